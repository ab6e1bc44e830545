"""Every decision, instruction, transcript, cost and verdict. Each method is one transaction."""

import json
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from scate.adapters.base import Outcome, Reply
from scate.policies.base import Choice, Experience, Result, Situation
from scate.supervisor.model.bugs import Claim
from scate.supervisor.model.gain import Gain, Headroom
from scate.supervisor.model.job import Job
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import IN_SESSION, RunHeader, StepSession
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.turn import Cost
from scate.supervisor.model.work import FinalTests
from scate.supervisor.store.database import connect
from scate.supervisor.store.history import read_decisions, rescore

LAST_TURN = "(SELECT max(id) FROM turns WHERE run = ?1 AND target = ?2)"
"""The row of a target's pending turn. Jobs hold no row ids, so they can move between stores."""
UNANSWERED = Reply(Outcome.INTERRUPTED, detail="It was cut off before its cost was recorded.")
Distrust = Literal["flaky", "installed"]


class Store:
    def __init__(self, home: Path) -> None:
        self.home, self.db = home, connect(home)

    def close(self) -> None:
        self.db.close()

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """What is written within goes in together, or not at all."""
        if self.db.in_transaction:
            yield
            return
        with self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    def write(self, statement: str, *values: object) -> int:
        """Run one statement, and return the id of the row that it inserted."""
        with self.atomically():
            return self.db.execute(statement, values).lastrowid or 0

    def read(self, query: str, *values: object) -> Any:
        """Return the first value of the first row, or None."""
        row = self.db.execute(query, values).fetchone()
        return row[0] if row else None

    # Runs

    def save_run(
        self, run: str, repo: Path, workspace: str, header: RunHeader, survey: Survey
    ) -> None:
        """Record a run as under way, whether it is new, resumed or measured again."""
        self.write(
            "INSERT INTO runs (id, started, repo, workspace, header, survey)"
            " VALUES (?, ?, ?, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE SET"
            " workspace = ?4, header = ?5, survey = ?6, ended = NULL, report = NULL, final = NULL",
            *(run, time.time(), str(repo), workspace, to_json(header), to_json(survey)),
        )

    def read_open_run(self, run: str) -> tuple[str, RunHeader, Survey] | None:
        """Return the workspace's JSON, the header and the survey of a run that can go on."""
        query = "SELECT workspace, header, survey FROM runs WHERE id = ? AND workspace IS NOT NULL"
        row = self.db.execute(query, [run]).fetchone()
        return (row[0], from_json(RunHeader, row[1]), from_json(Survey, row[2])) if row else None

    def list_resumable_runs(self) -> list[tuple[str, Path]]:
        """List the id and the repo of each `scate run` that can go on, the latest first."""
        rows = self.db.execute(
            "SELECT id, repo FROM runs WHERE workspace IS NOT NULL"
            " AND id NOT IN (SELECT id FROM campaigns)"
            " AND json_extract(header, '$.agent_version') != ? ORDER BY started DESC",
            [IN_SESSION],
        )
        return [(run, Path(repo)) for run, repo in rows]

    def end_run(self, report: RunReport, final: FinalTests, *, resumable: bool = False) -> None:
        self.write(
            "UPDATE runs SET ended = ?, report = ?, final = ?,"
            " workspace = CASE WHEN ? THEN workspace END WHERE id = ?",
            *(time.time(), to_json(report), to_json(final), resumable, report.run),
        )

    def read_report(self, run: str) -> RunReport | None:
        text = self.read("SELECT report FROM runs WHERE id = ?", run)
        return from_json(RunReport, text) if text else None

    def drop_transcripts(self, ended_before: float, *, dry_run: bool) -> int:
        """Empty the transcripts of old runs, and return their size."""
        old = "transcript != '' AND run IN (SELECT id FROM runs WHERE ended < ?)"
        with self.atomically():
            query = f"SELECT total(length(transcript)) FROM replies WHERE {old}"
            (size,) = self.db.execute(query, [ended_before]).fetchone()
            if not dry_run:
                self.db.execute(f"UPDATE replies SET transcript = '' WHERE {old}", [ended_before])
        return int(size)

    def read_end_times(self) -> dict[str, float | None]:
        """Return when each run ended, or None for one that can go on."""
        query = "SELECT id, CASE WHEN workspace IS NULL THEN ended END FROM runs"
        return dict(self.db.execute(query))

    def distrust(self, run: str, why: Distrust, names: Iterable[str]) -> None:
        """Remember existing tests that are flaky, or packages that an agent installed."""
        with self.atomically():
            for name in names:
                self.write("REPLACE INTO distrusted VALUES (?, ?, ?)", run, why, name)

    def list_distrusted(self, run: str, why: Distrust) -> set[str]:
        query = "SELECT name FROM distrusted WHERE run = ? AND why = ?"
        return {name for (name,) in self.db.execute(query, [run, why])}

    # Sessions of `scate step`

    def read_session(self, repo: Path) -> StepSession | None:
        text = self.read("SELECT session FROM sessions WHERE repo = ?", str(repo))
        return from_json(StepSession, text) if text else None

    def save_session(self, repo: Path, session: StepSession) -> None:
        self.write("REPLACE INTO sessions VALUES (?, ?)", str(repo), to_json(session))

    def forget_session(self, repo: Path) -> None:
        self.write("DELETE FROM sessions WHERE repo = ?", str(repo))

    # Jobs

    def begin_job(self, run: str, job: Job, source: str) -> None:
        self.write(
            "INSERT INTO targets (run, label, source, job) VALUES (?, ?, ?3, ?4)"
            " ON CONFLICT (run, label) DO UPDATE SET source = ?3, job = ?4",
            *(run, job.target.label, source, to_json(job)),
        )

    def save_job(self, run: str, job: Job) -> None:
        update = "UPDATE targets SET job = ? WHERE run = ? AND label = ?"
        self.write(update, to_json(job), run, job.target.label)

    def list_begun(self, run: str) -> set[str]:
        """List the labels of the targets that have a job."""
        return {
            label for (label,) in self.db.execute("SELECT label FROM targets WHERE run = ?", [run])
        }

    def drop_job(self, run: str, label: str) -> None:
        """Forget a target's job. Its turns stay in the log, and their cost in the run's."""
        self.write("DELETE FROM targets WHERE run = ? AND label = ?", run, label)

    def read_job(self, run: str, label: str) -> Job | None:
        """Return a job that stands alone, as a campaign's do."""
        text = self.read("SELECT job FROM targets WHERE run = ? AND label = ?", run, label)
        return from_json(Job, text) if text else None

    def list_jobs(self, run: str, *, stacked: bool = True) -> list[Job]:
        """List the jobs in the order in which they began, each `stacked` on the one before."""
        jobs: list[Job] = []
        query = "SELECT job FROM targets WHERE run = ? ORDER BY rowid"
        for (text,) in self.db.execute(query, [run]):
            job = from_json(Job, text)
            jobs.append(replace(job, earlier=jobs[-1].work) if jobs and stacked else job)
        return jobs

    def find_last_job(self, repo: Path, label: str, source: str) -> tuple[RunHeader, Job] | None:
        """Find a project's latest job on this target in this state, and its run's header."""
        row = self.db.execute(
            "SELECT header, job FROM targets JOIN runs ON runs.id = run"
            " WHERE repo = ? AND label = ? AND source = ? ORDER BY started DESC",
            [str(repo), label, source],
        ).fetchone()
        return (from_json(RunHeader, row[0]), from_json(Job, row[1])) if row else None

    def list_claims(self, repo: Path, path: str = "") -> list[Claim]:
        """List a project's claims, the latest first: all, or those made of or found in a file."""
        rows = self.db.execute(
            "SELECT label, json_extract(job, '$.claims') FROM targets JOIN runs ON runs.id = run"
            " WHERE repo = ?1 AND (instr(label, ?2) = 1 OR instr(job, ?2 || ':'))"
            " ORDER BY started DESC, targets.rowid",
            [str(repo), path],
        )
        return [
            claim
            for label, text in rows
            for claim in from_json(list[Claim], text or "[]")
            if label.startswith(path) or claim.where.startswith(f"{path}:")
        ]

    def note_bug_check(self, repo: Path, bug: str, *, is_fixed: bool) -> None:
        self.write(
            "REPLACE INTO bug_checks VALUES (?, ?, ?, ?)", str(repo), bug, time.time(), is_fixed
        )

    def read_bug_checks(self, repo: Path) -> dict[str, tuple[float, bool]]:
        """Return when each bug's test was last run on the checkout, and whether it passed."""
        query = "SELECT bug, checked, is_fixed FROM bug_checks WHERE repo = ?"
        return {bug: (at, bool(fixed)) for bug, at, fixed in self.db.execute(query, [str(repo)])}

    # Turns

    def begin_turn(
        self,
        run: str,
        job: Job,
        learner: str,
        situation: Situation,
        weights: Mapping[str, float],
        choice: Choice,
        headroom: Headroom | None = None,
    ) -> None:
        """Log a decision, together with the job that it has moved on."""
        plan = "SELECT max(id) FROM turns WHERE run = ? AND target = ? AND part_of IS NULL"
        with self.atomically():
            self.write(
                "INSERT INTO turns (run, target, started, learner, situation, weights, arm,"
                " probability, headroom, part_of) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(run, job.target.label, time.time(), learner, to_json(situation)),
                *(json.dumps(dict(weights)), choice.arm, choice.probability),
                headroom and to_json(dict(headroom)),
                self.read(plan, run, job.target.label) if job.continuing else None,
            )
            self.save_job(run, job)

    def score_turn(self, run: str, label: str, gain: Gain, result: Result, *, lost: bool) -> None:
        update = f"UPDATE turns SET gain = ?3, result = ?4, learnable = ?5 WHERE id = {LAST_TURN}"
        self.write(update, run, label, to_json(gain), to_json(result), not lost)

    def end_turn(self, run: str, job: Job, gain: Gain) -> None:
        """Record the job's last turn, together with its tests."""
        turn, label, bugs = job.turns[-1], job.target.label, job.own.bugs
        verdicts = [
            *((test, "kept", "") for test in turn.kept if test not in bugs),
            *((test, "suspected_bug", bugs[test].reason) for test in turn.kept if test in bugs),
            *((each.what, "rejected", each.reason) for each in turn.rejected),
        ]
        with self.atomically():
            self.score_turn(run, label, gain, turn.result, lost=turn.lost)
            insert = f"INSERT INTO verdicts VALUES ({LAST_TURN}, ?3, ?4, ?5)"
            self.db.executemany(insert, [(run, label, *verdict) for verdict in verdicts])
            self.save_job(run, job)

    def count_turns(self, run: str) -> int:
        return int(self.read("SELECT count(*) FROM turns WHERE run = ? AND gain IS NOT NULL", run))

    def read_history(self, learner: str, worth_usd: float | None = None) -> list[Experience]:
        """Read an agent's log, oldest first, as `rescore` scores it."""
        return rescore(read_decisions(self.db, learner), worth_usd)

    # Calls to an agent

    def open_call(self, run: str, label: str, text: str, usd: float, *, is_question: bool) -> int:
        """Record a call of the target's pending turn at an estimate, and return its id."""
        return self.write(
            "INSERT INTO replies"
            " (run, turn, cost_usd, cost_source, instruction, reply, transcript, side)"
            f" VALUES (?1, {LAST_TURN}, ?3, 'estimated', ?4, ?5, '', ?6)",
            *(run, label, usd, text, to_json(UNANSWERED), is_question),
        )

    def find_last_call(self, run: str, label: str) -> int:
        return int(
            self.read(f"SELECT max(id) FROM replies WHERE turn = {LAST_TURN}", run, label) or 0
        )

    def raise_estimate(self, call: int, usd: float) -> None:
        self.write(
            "UPDATE replies SET cost_usd = max(cost_usd, ?)"
            " WHERE id = ? AND cost_source = 'estimated'",
            *(usd, call),
        )

    def close_call(self, call: int, reply: Reply, cost: Cost, transcript: str) -> None:
        self.write(
            "UPDATE replies SET cost_usd = ?, cost_source = ?, reply = ?, transcript = ?"
            " WHERE id = ?",
            # Zeros at the end of a value would be taken for damage.
            *(cost.usd, cost.source, to_json(reply), transcript.rstrip("\0"), call),
        )

    def list_questions(self, run: str, label: str) -> list[tuple[str, Reply, float]]:
        """List the pending turn's questions that got a reply, each with it and with its cost."""
        rows = self.db.execute(
            f"SELECT instruction, reply, cost_usd FROM replies WHERE turn = {LAST_TURN} AND side"
            " AND json_extract(reply, '$.outcome') != 'interrupted' ORDER BY id",
            [run, label],
        )
        return [(text, from_json(Reply, reply), usd) for text, reply, usd in rows]

    def sum_question_costs(self, run: str, opening: str) -> tuple[int, float]:
        """Of the run's questions that began with these words: how many were answered, at what."""
        query = (
            "SELECT total(json_extract(reply, '$.outcome') = 'done'), total(cost_usd) FROM replies"
            " WHERE run = ? AND side AND substr(instruction, 1, ?) = ?"
            " AND json_extract(reply, '$.outcome') != 'interrupted'"
        )
        count, usd = self.db.execute(query, (run, len(opening), opening)).fetchone()
        return int(count), float(usd)

    def sum_costs(self, run: str) -> dict[str, float]:
        """Return the dollars spent, by how they are known."""
        query = "SELECT cost_source, sum(cost_usd) FROM replies WHERE run = ? GROUP BY 1"
        return dict(self.db.execute(query, [run]).fetchall())

    def sum_spent(self, run: str, label: str | None = None) -> float:
        """Return the dollars spent on a run, or on one of its targets."""
        if label is None:
            return float(self.read("SELECT total(cost_usd) FROM replies WHERE run = ?", run))
        turns = "SELECT id FROM turns WHERE run = ? AND target = ?"
        query = f"SELECT total(cost_usd) FROM replies WHERE turn IN ({turns})"
        return float(self.read(query, run, label))

    def sum_turn_cost(self, run: str, label: str) -> float:
        """Return the pending turn's cost, with its questions and retries but no cut-off call."""
        query = (
            f"SELECT total(cost_usd) FROM replies WHERE turn = {LAST_TURN} AND cost_source != ?3"
        )
        return float(self.read(query, run, label, "estimated"))

    def estimate_cost(self, learner: str) -> float:
        """Return the mean cost of this agent's latest turns, or 0."""
        latest = "SELECT result FROM turns WHERE learner = ? AND learnable = 1 ORDER BY id DESC"
        query = f"SELECT avg(json_extract(result, '$.cost_usd')) FROM ({latest} LIMIT 20)"
        return float(self.read(query, learner) or 0)
