"""Exporting, importing and forgetting what was learned."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError
from rich.console import Console

from scate.supervisor.drivers.sharing.format import (
    FORMAT,
    LARGEST_FILE,
    VERSION,
    ExportFile,
    SharedDecision,
    read_export,
)
from scate.supervisor.errors import UsageError
from scate.supervisor.model.quoting import count
from scate.supervisor.report.terminal import say
from scate.supervisor.store import history, imported
from scate.supervisor.store.store import Store

MOST_EXPORTED = 2 * history.HISTORY
"""For each agent: all that a policy learns from, and what it had learned before those."""


@dataclass(frozen=True)
class ExportReport:
    file: str
    decisions: Mapping[str, int]
    left_out: int
    """Decisions with a value that the format does not allow."""


@dataclass(frozen=True)
class ImportReport:
    added: Mapping[str, int]
    already_known: int


@dataclass(frozen=True)
class ResetReport:
    forgotten: Mapping[str, int]


def select_learners(store: Store, agent: str | None) -> list[str]:
    """Find whose logs are meant: an agent's name, a name with its model, or None for all."""
    known = history.learners(store.db)
    chosen = [
        each
        for each in known
        if agent in (None, each, each.partition("/")[0], each.partition(" ")[0])
    ]
    if agent is not None and not chosen:
        fix = f"Name one of: {', '.join(known)}." if known else "Run it first, or import a file."
        raise UsageError(f"Nothing has been learned of {agent}. {fix}")
    return chosen


def export_to(store: Store, learners: Sequence[str], file: Path) -> ExportReport:
    agents: dict[str, list[SharedDecision]] = {}
    found = 0
    for learner in learners:
        for each in history.decisions(store.db, learner, MOST_EXPORTED):
            found += 1
            with suppress(ValidationError):
                decision = SharedDecision.of(each)
                agents.setdefault(history.shared_name(learner), []).append(decision)
    whole = ExportFile.model_construct(format=FORMAT, version=VERSION, agents=agents)
    data = whole.model_dump_json().encode() + b"\n"
    if len(data) > LARGEST_FILE:
        raise UsageError(f"The file would be over {LARGEST_FILE >> 20} MB. Choose an --agent.")
    file.write_bytes(data)
    counts = {name: len(decisions) for name, decisions in agents.items()}
    return ExportReport(str(file.absolute()), counts, found - sum(counts.values()))


def import_from(store: Store, file: Path) -> ImportReport:
    agents = read_export(file).agents
    with store.atomically():
        added = {
            name: imported.add(store, name, (each.logged() for each in decisions))
            for name, decisions in agents.items()
        }
    return ImportReport(added, sum(map(len, agents.values())) - sum(added.values()))


def reset(store: Store, learners: Sequence[str]) -> ResetReport:
    with store.atomically():
        counts = {each: sum(imported.sizes(store, each)) for each in learners}
        for each in learners:
            imported.forget(store, each)
    return ResetReport(counts)


def show_exported(out: Console, report: ExportReport) -> None:
    _show_counts(out, "Exported", report.decisions)
    if report.left_out:
        say(out, f"Left out {report.left_out} with values that the format does not allow.")
    say(out, f"Wrote {report.file}")


def show_imported(out: Console, report: ImportReport) -> None:
    _show_counts(out, "Added", report.added)
    if report.already_known:
        say(out, f"Known already: {report.already_known}.")


def show_forgotten(out: Console, report: ResetReport) -> None:
    _show_counts(out, "Forgot", report.forgotten)


def _show_counts(out: Console, verb: str, counts: Mapping[str, int]) -> None:
    for agent, number in counts.items():
        say(out, f"{verb} {count(number, 'decision')} of {agent}.")
    if not counts:
        say(out, f"{verb} nothing: there were no decisions.")
