"""Past runs in the terminal and as JSON: one of them, or a list."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime
from pathlib import PurePath
from typing import Any

from rich.console import Console
from rich.text import Text

from scate.supervisor.model.quoting import count, printable
from scate.supervisor.report import words
from scate.supervisor.report.details import RunDetails, list_dropped_tests
from scate.supervisor.report.state import resume_command, state_of
from scate.supervisor.report.terminal import console, say, show_findings, show_run, table
from scate.supervisor.store.reading import read_entry
from scate.supervisor.store.store import Store


def show_details(out: Console, details: RunDetails) -> None:
    entry, report = details.entry, details.report
    say(out, f"Run {entry.id} in {entry.repo}: {details.state}.", "bold")
    if notice := details.notice:
        say(out, f"{notice} {report.error or ''}".strip(), "yellow")
    if details.state.has_ended:
        show_run(out, report)
    else:
        show_findings(out, report)
        say(out, f"{count(len(report.tests), 'new test')} accepted so far.")
    say(out, f"Source, mutants, tests and turns: scate report {entry.id} --html report.html", "dim")


def dump_details(details: RunDetails) -> dict[str, Any]:
    """What `scate run --json` printed, and more."""
    return asdict(details.report) | {
        "state": details.state,
        "resume_command": details.resume_command,
        "started": _format_time(details.entry.started),
        "ended": _format_time(details.entry.ended),
        "before": asdict(details.before),
        "after": asdict(details.after),
        "earned": {
            details.shown(test): [vars(each) for each in reasons]
            for test, reasons in details.earned.items()
        },
        "dropped_tests": [
            vars(each) for own in list_dropped_tests(details).values() for each in own
        ],
    }


def dump_listing(store: Store, run: str) -> dict[str, Any]:
    """A run as `scate runs --json` lists it. What it has delivered is null until it ends."""
    entry = read_entry(store, run)
    report, state = entry.report, state_of(store, entry)
    return {
        "run": entry.id,
        "state": state,
        "resume_command": resume_command(store, run, state),
        "started": _format_time(entry.started),
        "ended": _format_time(entry.ended),
        "repo": entry.repo,
        "agent": entry.header.agent,
        "targets": entry.targets,
        "tests": report and len(report.tests),
        "suspected_bugs": report and len(report.bugs),
        "cost_usd": entry.cost_usd,
        "branch": report and report.branch,
    }


def show_runs(runs: Sequence[dict[str, Any]], older: int) -> None:
    out = console()
    if not runs:
        say(out, "No run is on record. Start one with `scate run`.")
        return
    rows = table("Run", "State", "Project", "Agent", "Targets", "Tests", "Bugs", "Spent")
    rows.collapse_padding = rows.columns[0].no_wrap = True
    for column in rows.columns[1:4]:
        column.justify = "left"
    for run in runs:
        cells = [run["run"], run["state"], PurePath(run["repo"]).name, run["agent"], run["targets"]]
        cells += [run["tests"], run["suspected_bugs"], words.dollars(run["cost_usd"])]
        rows.add_row(*(Text("-" if cell is None else printable(str(cell))) for cell in cells))
    out.print(rows)
    for run in (run for run in runs if run["resume_command"]):
        say(out, f"{run['run']} can go on: {run['resume_command']}")
    if older:
        say(out, f"{count(older, 'older run')} not shown. Raise --limit to see more.", "dim")


def _format_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
