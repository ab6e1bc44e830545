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
from scate.supervisor.report.details import RunDetails
from scate.supervisor.report.headline import make_headline
from scate.supervisor.report.listed_tests import list_dropped_tests
from scate.supervisor.report.run_text import list_headline, show_run
from scate.supervisor.report.state import list_ways_on, name_state, resume_command, state_of
from scate.supervisor.report.terminal import say, table
from scate.supervisor.store.reading import read_entry
from scate.supervisor.store.store import Store

COUNTS = {
    "Passing": "passing_tests",
    "Xfails": "xfail_tests",
    "Bugs": "suspected_bugs",
    "Changes": "behaviour_changes",
    "Broken": "broken_tests",
}
"""The columns of `scate runs` that come from the headline."""
ONLY_OF_A_CHANGE = ("Changes", "Broken")


def show_details(out: Console, details: RunDetails) -> None:
    entry, report = details.entry, details.report
    state = name_state(details.state, report.is_stopped)
    head = [(f"Run {entry.id} in {entry.repo}: {state}.", "")]
    if notice := details.notice:
        head.append((f"{notice} {report.error or ''}".strip(), "yellow"))
    show_run(out, report, [*head, *list_headline(details.headline)])
    say(out, f"Source, mutants, tests and turns: scate report {entry.id} --html report.html", "dim")


def dump_details(details: RunDetails) -> dict[str, Any]:
    """Give what `scate run --json` printed, and more."""
    return asdict(details.report) | {
        "headline": asdict(details.headline),
        "state": details.state,
        "stopped": details.report.is_stopped,
        "resume_command": details.resume_command,
        "started": _format_time(details.entry.started),
        "ended": _format_time(details.entry.ended),
        "before": asdict(details.before),
        "after": asdict(details.after),
        "earned": {
            details.spell(test): [vars(each) for each in reasons]
            for test, reasons in details.earned.items()
        },
        "dropped_tests": [
            vars(each) for own in list_dropped_tests(details).values() for each in own
        ],
    }


def dump_listing(store: Store, run: str) -> dict[str, Any]:
    """Give a run as `scate runs --json` lists it. What it has delivered is null until it ends."""
    entry = read_entry(store, run)
    report, state = entry.report, state_of(store, entry)
    headline = report and make_headline(report, going_on=list_ways_on(store, entry, state))
    return {
        "run": entry.id,
        "state": state,
        "stopped": bool(report and report.is_stopped),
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
        "headline": headline and asdict(headline),
    }


def show_runs(out: Console, runs: Sequence[dict[str, Any]], older: int) -> None:
    if not runs:
        say(out, "No run is on record. Start one with `scate run`.")
        return
    headlines = [run["headline"] or {} for run in runs]
    counts = {
        title: key
        for title, key in COUNTS.items()
        if title not in ONLY_OF_A_CHANGE or any(each.get(key) for each in headlines)
    }
    rows = table("Run", "State", "Project", "Agent", "Targets", *counts, "Spent")
    rows.collapse_padding = rows.columns[0].no_wrap = True
    for column in rows.columns[1:4]:
        column.justify = "left"
    for run, headline in zip(runs, headlines, strict=True):
        state = name_state(run["state"], run["stopped"])
        cells = [run["run"], state, PurePath(run["repo"]).name, run["agent"], run["targets"]]
        cells += [*(headline.get(key, "-") for key in counts.values())]
        rows.add_row(*(Text(printable(str(c))) for c in cells), words.dollars(run["cost_usd"]))
    out.print(rows)
    for run in (run for run in runs if run["resume_command"]):
        say(out, f"{run['run']} can go on: {run['resume_command']}")
    if older:
        say(out, f"{count(older, 'older run')} not shown. Raise --limit to see more.", "dim")
    say(out, f"Passing and Xfails count new tests. {words.XFAIL}", "dim")
    if counts.keys() & ONLY_OF_A_CHANGE:
        say(
            out,
            "Changes of behaviour and broken tests passed before a change, and fail now.",
            "dim",
        )
    say(out, f"For what one found, and how to take it: scate report {runs[0]['run']}", "dim")


def _format_time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")
