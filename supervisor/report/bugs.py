"""A project's bugs as a list, and one of them for a terminal or a tracker."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from rich.console import Console

from scate.supervisor.model.bugs import BugVerdict
from scate.supervisor.model.quoting import block, code, printable
from scate.supervisor.model.reports import SuspectedBug
from scate.supervisor.model.results import function_of
from scate.supervisor.report import words
from scate.supervisor.report.bug_file import BugFile, is_marked, open_bug_files
from scate.supervisor.report.details import load_details
from scate.supervisor.report.headline import reach
from scate.supervisor.report.terminal import say
from scate.supervisor.store.store import Store

LONGEST_BLOCK = 6000


class BugState(StrEnum):
    OPEN = "open"
    FIXED = "fixed"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class Bug:
    cases: tuple[SuspectedBug, ...]
    run: str
    """The latest that claimed it."""
    repo: Path
    checked: float
    """When its tests last ran on the project's code."""
    state: BugState = BugState.OPEN
    why: str = ""
    """It was dismissed."""
    other_branch: str = ""
    """The user's branch on which it was found, if HEAD lacks that work."""

    @property
    def first(self) -> SuspectedBug:
        return self.cases[0]

    def list_marked(self) -> list[str]:
        """List its tests that stand in the checkout with their `xfail`."""
        tests = dict.fromkeys(function_of(each.test) for each in self.cases)
        return [test for test in tests if is_marked(self.repo, test)]


def open_bug_file(store: Store, bug: Bug) -> BugFile:
    return open_bug_files(load_details(store, bug.run))[bug.first.id]


def dump_bug(bug: Bug) -> dict[str, Any]:
    tests = [each.test for each in bug.cases]
    return asdict(bug.first) | {"tests": tests, "state": bug.state, "why": bug.why, "run": bug.run}


def show_bugs(out: Console, bugs: Sequence[Bug], *, shows_all: bool) -> None:
    def is_pressing(bug: Bug) -> bool:
        if bug.state is BugState.FIXED:
            return bool(bug.list_marked())
        return bug.state is BugState.OPEN and bug.first.verdict is not BugVerdict.REFUTED

    listed = [bug for bug in bugs if shows_all or is_pressing(bug)]
    for bug in listed:
        say(out, f"{bug.first.id}  {_describe_state(bug)}  {bug.first.where}".rstrip(), "bold")
        say(out, f"  {words.one_line(bug.first.reason)}")
        for line in _advise(bug):
            say(out, f"  {line}", "yellow")
    if not listed:
        say(out, "No bug is open." if bugs else "No bug is on record. Hunt: scate run --goal bugs")
    if hidden := len(bugs) - len(listed):
        say(out, f"Refuted, fixed or dismissed: {hidden} more, which --all shows.", "dim")
    for term in words.explain_verdicts(bug.cases for bug in listed if bug.state is BugState.OPEN):
        say(out, str(term), "dim")
    for bug in listed[:1]:
        command = f"{reach(str(bug.repo))}scate bugs show {bug.first.id}"
        say(out, f"To reproduce, fix or dismiss one: {command}", "dim")


def show_bug(out: Console, bug: Bug, file: BugFile) -> None:
    first = bug.first
    say(out, first.reason, "bold")
    say(out, f"{first.id}, {_describe_state(bug)}. {words.BUG_VERDICTS[first.verdict]}")
    for line in (*first.warnings, *_advise(bug)):
        say(out, line, "yellow")
    here, blamed = os.getcwd(), file.place[1]
    commands = {step.label: step.inside(here) for step in file.list_steps()}
    fixing = [commands["Fix"]] if file.fix and bug.state is BugState.OPEN else []
    issue = f"{reach(str(bug.repo))}scate bugs issue {first.id}"
    source = (f"{'>' if n == blamed else ' '} {n:4} {text}" for n, text in file.quote_source())
    parts = {
        file.where: "\n".join(source),
        "Before the change": file.old_result,
        "Expected": first.expected,
        "Got": file.failure,
        "Basis": words.give_basis(first),
        "Second opinion": first.opinion,
        f"Test: {first.test}": file.test,
        "Other tests of the same bug": "\n".join(_list_other_tests(bug)),
        "New files that it reads, so take the tests first": "\n".join(file.data_files),
        "Reproduce": commands["Reproduce"],
        "Trial fix": file.diff,
        "Next": "\n".join([*fixing, issue, commands["Dismiss"]]),
    }
    for title, text in parts.items():
        if text:
            say(out, f"\n{title}", "bold")
            say(out, "\n".join(f"  {line}".rstrip() for line in text.splitlines()))


def write_issue(bug: Bug, file: BugFile) -> str:
    """Write a report for a tracker. Others' words stand in code, where they mention nobody."""
    first, head = bug.first, file.details.entry.header.head

    def fence(text: str, language: str = "") -> str:
        return text and block(text, language, LONGEST_BLOCK, width=1000)

    place = f"In {code(file.where, 300)}"
    parts = {
        "To reproduce, run this with pytest": fence(file.test, "python"),
        "Before the change": fence(file.old_result),
        "Expected": fence(first.expected),
        "Got": fence(file.failure),
        "The project says": fence(words.give_basis(first)),
        "Cause": fence(first.opinion if first.verdict is not BugVerdict.REFUTED else ""),
        "A fix with which that test passes": fence(file.diff, "diff"),
        "Beware": fence("\n".join(first.warnings)),
    }
    sections = [f"**{title}:**\n\n{text}" for title, text in parts.items() if text]
    origin = f"A coding agent found this under scate. {words.BUG_VERDICTS[first.verdict]}"
    origin += " That opinion was the finder's own." * (first.reviewer == "finder")
    opening = [
        f"# {code(first.reason, 200)}",
        f"{place}{f', at commit {head[:10]}' if head else ''}.",
    ]
    return printable("\n\n".join([*opening, *sections, origin]))


def _list_other_tests(bug: Bug) -> Iterator[str]:
    for each in bug.cases[1:]:
        is_alike = each.reason == bug.first.reason
        yield each.test if is_alike else f"{each.test}: {words.one_line(each.reason)}"


def _describe_state(bug: Bug) -> str:
    if bug.state is BugState.OPEN:
        return words.standing(bug.first)
    if bug.state is BugState.FIXED and bug.other_branch:
        return f"fixed (it was found on the branch {bug.other_branch})"
    return f"{bug.state} ({bug.why})" if bug.why else bug.state


def _advise(bug: Bug) -> Iterator[str]:
    if bug.other_branch and bug.state is BugState.OPEN:
        yield f"It was found on the branch {bug.other_branch}, and may not be in this one."
    for test in bug.list_marked() if bug.state is BugState.FIXED else ():
        command = f"{reach(str(bug.repo))}scate bugs fix {bug.first.id}"
        yield f"{test} passes now, so remove its xfail mark: {command}"
