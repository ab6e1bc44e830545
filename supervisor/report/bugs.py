"""A project's bugs as a list, and one of them for a terminal or a tracker."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from rich.console import Console

from scate.adapters.transcript import Redactor
from scate.supervisor.model.bugs import BugVerdict, TrialFix, describe_failure
from scate.supervisor.model.job import find_bugs
from scate.supervisor.model.quoting import block, clip, code, count, printable
from scate.supervisor.model.reports import SuspectedBug
from scate.supervisor.model.results import CaseResult, file_of, function_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.excerpt import excerpt_test, write_excerpt
from scate.supervisor.python.source import decode, split_lines
from scate.supervisor.report import words
from scate.supervisor.report.details import RunDetails, TargetDetails, load_details
from scate.supervisor.report.terminal import say
from scate.supervisor.settings.home import run_folder
from scate.supervisor.store.store import Store

CONTEXT = 2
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

    @property
    def first(self) -> SuspectedBug:
        return self.cases[0]

    def list_marked(self) -> list[str]:
        """List its tests that stand in the checkout with their `xfail`."""

        def is_marked(test: str) -> bool:
            file = self.repo / file_of(test)
            text = decode(file.read_bytes()) if file.is_file() else ""
            return "xfail" in extract_test(text, test.partition("::")[2])

        return list(filter(is_marked, dict.fromkeys(function_of(e.test) for e in self.cases)))


@dataclass(frozen=True)
class BugFile:
    """What the store holds on one bug beyond its report."""

    details: RunDetails
    target: TargetDetails
    work: Work
    result: CaseResult
    fix: TrialFix | None

    @property
    def test(self) -> str:
        """Its test as a module of its own, without the `xfail`."""
        path, _, name = self.result.id.partition("::")
        excerpt = excerpt_test(decode(self.work.files.get(path)), name)
        return Redactor(os.environ).in_code(write_excerpt(excerpt)) if excerpt else ""

    @property
    def old_result(self) -> str:
        return self.result.difference.old if self.result.difference else ""

    @property
    def diff(self) -> str:
        patch = self.fix.patch.decode(errors="replace").replace("\r\n", "\n") if self.fix else ""
        return Redactor(os.environ).in_code(re.sub(r"(?m)^(diff --git|index) .*\n", "", patch))


def open_bug_file(store: Store, bug: Bug) -> BugFile:
    details = load_details(store, bug.run)
    jobs = [(each, each.job) for each in details.targets if each.job]
    claims = find_bugs(job for _, job in jobs)
    fix = claims[bug.first.id].working_fix if bug.first.id in claims else None
    name = function_of(bug.first.test), bug.first.reason
    return next(
        BugFile(details, target, job.own, result, fix)
        for target, job in jobs
        for result in job.own.bugs.values()
        if (details.shown(function_of(result.id)), result.reason) == name
    )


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
        say(out, f"  {clip(' '.join(bug.first.reason.split()), 300)}")
        for line in _advise(bug):
            say(out, f"  {line}", "yellow")
    if not listed:
        say(out, "No bug is open." if bugs else "No bug is on record. Hunt: scate run --goal bugs")
    if hidden := len(bugs) - len(listed):
        say(out, f"Refuted, fixed or dismissed: {hidden} more, which --all shows.", "dim")
    if listed:
        say(out, f"To reproduce, fix or dismiss one: scate bugs show {listed[0].first.id}", "dim")


def show_bug(out: Console, bug: Bug, file: BugFile) -> None:
    first = bug.first
    say(out, first.reason, "bold")
    say(out, f"{first.id}, {_describe_state(bug)}. {words.BUG_VERDICTS[first.verdict]}")
    for line in (*first.warnings, *_advise(bug)):
        say(out, line, "yellow")
    next_steps = [f"scate bugs fix {first.id}"] * bool(file.fix and bug.state is BugState.OPEN)
    next_steps += [f"scate bugs issue {first.id}", f"scate dismiss {first.id} --why TEXT"]
    parts = {
        first.where: "\n".join(_quote_source(bug, file)),
        "Before the change": file.old_result,
        "Expected": first.expected,
        "Got": describe_failure(file.result),
        "Basis": _give_basis(first),
        "Second opinion": first.opinion,
        f"Test ({count(len(bug.cases), 'case')}): {first.test}": file.test,
        "Reproduce": _write_reproduction(bug, file),
        "Trial fix": file.diff,
        "Next": "\n".join(next_steps),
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

    place = f"In {code(first.where or file.target.summary.path, 300)}"
    parts = {
        "To reproduce, run this with pytest": fence(file.test, "python"),
        "Before the change": fence(file.old_result),
        "Expected": fence(first.expected),
        "Got": fence(describe_failure(file.result)),
        "The project says": fence(_give_basis(first)),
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


def _describe_state(bug: Bug) -> str:
    if bug.state is BugState.OPEN:
        return words.standing(bug.first)
    return f"{bug.state} ({bug.why})" if bug.why else bug.state


def _advise(bug: Bug) -> Iterator[str]:
    for test in bug.list_marked() if bug.state is BugState.FIXED else ():
        yield f"{test} passes now, so remove its xfail mark: scate bugs fix {bug.first.id}"


def _give_basis(bug: SuspectedBug) -> str:
    promised = (f'"{each.text}" ({each.path}:{each.line})' for each in bug.contradicts)
    return bug.basis or next(promised, "")


def _quote_source(bug: Bug, file: BugFile) -> Iterator[str]:
    """Quote the lines round the bug: as the run saw them, if it kept that file."""
    path, _, number = bug.first.where.rpartition(":")
    if not number.isdigit():
        return
    kept = (each.source for each in file.details.targets if each.summary.path == path)
    today = bug.repo / path
    text = next(filter(None, kept), None) or decode(today.read_bytes() if today.is_file() else b"")
    for row, line in enumerate(split_lines(text), 1):
        if abs(row - int(number)) <= CONTEXT:
            yield f"{'>' if row == int(number) else ' '} {row:4} {clip(line.rstrip(), 200)}"


def _write_reproduction(bug: Bug, file: BugFile) -> str:
    """Give the command that fails. A test that the checkout lacks is written beside the run."""
    python = file.details.entry.header.python
    place = "" if bug.repo == Path.cwd() else f"cd {shlex.quote(str(bug.repo))} && "
    pytest = f"{shlex.quote(python)} -m pytest"
    if (test := function_of(bug.first.test)) in bug.list_marked():
        return f"{place}{pytest} --runxfail {shlex.quote(test)}"
    # Beside the other tests, it has their fixtures and their import path.
    name = shlex.quote(os.path.join(os.path.dirname(file_of(test)), f"test_bug_{bug.first.id}.py"))
    saved = run_folder(bug.run) / "bugs" / f"test_bug_{bug.first.id}.py"
    saved.parent.mkdir(parents=True, exist_ok=True)
    saved.write_text(f"{file.test}\n", "utf-8", "backslashreplace")
    folder = os.path.dirname(file_of(test))
    make = "" if (bug.repo / folder).is_dir() else f"mkdir -p {shlex.quote(folder)} && "
    return f"{place}{make}cp {shlex.quote(str(saved))} {name} && {pytest} {name}"
