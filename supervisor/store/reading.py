"""Reading runs back for reports. Nothing here needs a checkout, a private copy or a transcript."""

import json
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from scate.adapters.transcript import Redactor
from scate.supervisor.errors import UsageError
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.job import Job
from scate.supervisor.model.quoting import some
from scate.supervisor.model.reports import RungReport, RunReport
from scate.supervisor.model.run import IN_SESSION, RunHeader
from scate.supervisor.model.serial import from_json
from scate.supervisor.model.survey import NO_BASELINE, Survey
from scate.supervisor.model.work import FinalTests
from scate.supervisor.store.store import Store

NO_RUN = "No run is on record. Start one with `scate run`, or check SCATE_HOME."
NO_HEADER = RunHeader("", "", "", "", None, "", {})
NO_SURVEY = Survey(NO_BASELINE, (), {})
RUNS = (
    "(SELECT id, started, ended, repo, header, survey, workspace, report, final FROM runs"
    " UNION ALL SELECT id, started, NULL, repo, NULL, NULL, NULL, NULL, NULL FROM campaigns"
    " WHERE id NOT IN (SELECT id FROM runs))"
)
"""A campaign has no row in `runs` until it has made its survey."""
IS_JUDGED = "gain IS NOT NULL AND (SELECT min(side) FROM replies WHERE turn = turns.id) IS NOT 1"
COST = "(SELECT total(cost_usd) FROM replies WHERE turn = turns.id)"


@dataclass(frozen=True)
class RunListing:
    """What a list of runs needs."""

    id: str
    started: float
    ended: float | None
    repo: str
    header: RunHeader
    report: RunReport | None
    targets: int
    cost_usd: float
    last_turn: float | None
    """When it began."""
    has_session: bool
    """It is driven from inside an agent's own session, and so has no process of its own."""


@dataclass(frozen=True)
class TurnRow:
    id: int
    arm: str
    weights: Mapping[str, float]
    """For every arm that was offered, with 0 for those that had no chance."""
    features: Mapping[str, float]
    """Of the target, before the turn."""
    is_judged: bool
    is_later_step: bool
    cost_usd: float
    instruction: str
    gain: Gain


@dataclass(frozen=True)
class StoredRun:
    entry: RunListing
    survey: Survey
    final: FinalTests | None
    """None until the run ends, and for a run of format 1."""
    root: str | None
    """Where pytest runs, until the run ends."""
    costs: Mapping[str, float]
    jobs: Mapping[str, Job]
    """By label, like the next two. Their `earlier` is empty, and beside `final` their mutants."""
    sources: Mapping[str, str]
    turns: Mapping[str, list[TurnRow]]
    rungs: tuple[RungReport, ...] = ()


def list_run_ids(store: Store, repo: str | None = None) -> list[str]:
    """List all runs, or one project's, the latest first."""
    query = f"SELECT id FROM {RUNS} WHERE repo = ifnull(?, repo) ORDER BY started DESC"
    return [run for (run,) in store.db.execute(query, [repo])]


def list_repos(store: Store) -> list[str]:
    """List the projects that have runs, that of the latest first."""
    query = f"SELECT repo FROM {RUNS} GROUP BY repo ORDER BY max(started) DESC"
    return [repo for (repo,) in store.db.execute(query)]


def match_run_ids(ids: Collection[str], given: str) -> list[str]:
    """List those that the user may mean by an id, either end of one, or a run's branch."""
    if (part := given.removeprefix("scate/")) in ids:
        return [part]
    return [run for run in ids if part and (run.startswith(part) or run.endswith(part))]


def find_run(store: Store, given: str) -> str:
    if not (ids := list_run_ids(store)):
        raise UsageError(NO_RUN)
    if not (found := match_run_ids(ids, given)):
        raise UsageError(f"There is no run {given!r}. `scate runs` lists them.")
    if len(found) > 1:
        raise UsageError(f"{given!r} could be {some(found, 4)}. Give more of the id.")
    return found[0]


def read_entry(store: Store, run: str) -> RunListing:
    ((started, ended, repo, header, report, targets, cost, last_turn, has_session),) = (
        _read_redacted(
            store,
            "SELECT started, ended, repo, header, report, json_array_length(survey, '$.targets'),"
            " (SELECT total(cost_usd) FROM replies WHERE run = :run),"
            " (SELECT max(started) FROM turns WHERE run = :run),"
            " EXISTS (SELECT 1 FROM sessions WHERE json_extract(session, '$.run') = :run)"
            f" FROM {RUNS} WHERE id = :run",
            run,
        )
    )
    header = from_json(RunHeader, header) if header else NO_HEADER
    report = report and _read_report(report, header)
    return RunListing(
        run, started, ended, repo, header, report, targets or 0, cost, last_turn, bool(has_session)
    )


def _read_report(text: str, header: RunHeader) -> RunReport:
    """Read a report, and add what formats 1 and 2 left out of it."""
    report = replace(from_json(RunReport, text), in_checkout=header.agent_version == IN_SESSION)
    if '"is_sampled":' in text:
        return report
    limit = header.settings.get("mutation", {}).get("limit") or None
    targets = (replace(each, is_sampled=each.after.mutants[1] == limit) for each in report.targets)
    return replace(report, targets=tuple(targets))


def read_record(store: Store, run: str) -> StoredRun:
    """Read all that a report needs of a run, as of one moment, though it may be writing."""
    store.db.execute("SAVEPOINT reading")
    try:
        query = f"SELECT survey, final, workspace FROM {RUNS} WHERE id = :run"
        ((survey, final, workspace),) = _read_redacted(store, query, run)
        # Mutants are most of a job, and `final` has them as they were last judged.
        job = "json_set(job, '$.mutants', json('[]'))" if final else "job"
        query = f"SELECT label, source, {job} FROM targets WHERE run = :run ORDER BY rowid"
        targets = list(_read_redacted(store, query, run))
        return StoredRun(
            read_entry(store, run),
            from_json(Survey, survey) if survey else NO_SURVEY,
            from_json(FinalTests, final) if final else None,
            json.loads(workspace)["project"]["root"] if workspace else None,
            store.sum_costs(run),
            {label: from_json(Job, job) for label, _, job in targets},
            {label: source for label, source, _ in targets},
            _read_turns(store, run),
            read_rungs(store, run),
        )
    finally:
        store.db.execute("RELEASE reading")


def read_rungs(store: Store, run: str) -> tuple[RungReport, ...]:
    """Add up each rung's turns and cost, if the run has or had a ladder."""
    ladder = store.read("SELECT json_extract(header, '$.rungs') FROM runs WHERE id = ?", run)
    found = {name: RungReport(name, 0, 0.0) for name in json.loads(ladder or "{}")}
    rows = list(
        _read_redacted(
            store,
            f"SELECT json_extract(situation, '$.rung'), learner, total({IS_JUDGED}), total({COST})"
            " FROM turns WHERE run = :run GROUP BY 1, 2 ORDER BY min(id)",
            run,
        )
    )
    for rung, learner, turns, usd in rows if found or any(row[0] for row in rows) else ():
        known = found.get(rung or learner) or RungReport(rung or learner, 0, 0.0)
        found[known.name] = RungReport(known.name, known.turns + int(turns), known.cost_usd + usd)
    return tuple(found.values())


def _read_turns(store: Store, run: str) -> dict[str, list[TurnRow]]:
    turns = defaultdict(list)
    for (
        number,
        target,
        arm,
        weights,
        situation,
        is_judged,
        is_later,
        cost,
        asked,
        gain,
    ) in _read_redacted(
        store,
        f"SELECT id, target, arm, weights, situation, {IS_JUDGED}, part_of IS NOT NULL, {COST},"
        " (SELECT instruction FROM replies WHERE turn = turns.id AND NOT side ORDER BY id DESC),"
        " gain FROM turns WHERE run = :run ORDER BY id",
        run,
    ):
        seen = json.loads(situation)
        offered = {option["arm"]: 0.0 for option in seen["options"]} | json.loads(weights)
        flags, gained = (bool(is_judged), bool(is_later)), from_json(Gain, gain or "{}")
        turns[target].append(
            TurnRow(number, arm, offered, seen["features"], *flags, cost, asked or "", gained)
        )
    return dict(turns)


def _read_redacted(store: Store, query: str, run: str) -> Iterator[list[Any]]:
    """Read rows without the keys that a project's source, or an older store, may hold."""
    redact = Redactor(os.environ).in_code
    for row in store.db.execute(query, {"run": run}).fetchall():
        yield [redact(value) if isinstance(value, str) else value for value in row]
