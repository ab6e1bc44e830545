"""New tests pass the project's own linters and type checkers.

In a turn these reject nothing, since a test is easier to mend than to write again. The last check
applies their fixes, and leaves out what is still wrong.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.offences import DraftCutter, Offence, drop_unchanged
from scate.supervisor.gates.trial import bisect_tests
from scate.supervisor.model.results import file_of
from scate.supervisor.model.work import Finding, Rejection
from scate.supervisor.python.checks.running import Checker, Complaint, load_plan, read_line
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.copy import Files

MOST_CUTS = 4
"""A cut can leave something else wrong. After this many, the files that still are go whole."""
SEARCH_SECONDS = 30


@contextmanager
def check_beside(context: GateContext, files: Files) -> Iterator[Callable[[], list[Finding]]]:
    """Start the checks on a turn's draft, and give a function that waits for their findings."""
    if context.is_last_check or not (plan := load_plan(context.workspace)).checks:
        yield list
        return
    is_over = threading.Event()
    find = partial(_list_findings, context, Checker(context.workspace, plan, is_over.is_set), files)
    with ThreadPoolExecutor(1) as thread:
        try:
            yield thread.submit(find).result if context.workspace.cores > 1 else find
        finally:
            is_over.set()


def keep_clean(context: GateContext, files: Files) -> tuple[Files, list[Rejection]]:
    """Apply the safe fixes, and cut out what is wrong all the same."""
    checker, rejected = Checker(context.workspace, load_plan(context.workspace)), []
    if not checker.plan.checks:
        return files, []
    for cuts in range(MOST_CUTS + 1):
        files = checker.fix(files, paths := _list_due(context, files))
        cutter = DraftCutter(files, context.workspace.copy.original)
        if not (said := _find_complaints(checker, cutter, paths)):
            break
        is_last = cuts == MOST_CUTS
        files, gone = cutter.cut([_make_offence(each, is_whole=is_last) for each in said])
        rejected += gone
    return drop_unchanged(context, files), rejected


def _list_findings(context: GateContext, checker: Checker, files: Files) -> list[Finding]:
    """List what no tool can fix. What no test needs is not worth a word: it is cut at the end."""
    fixed = checker.fix(files, paths := _list_due(context, files))
    cutter = DraftCutter(fixed, context.workspace.copy.original)
    return [
        Finding(
            each.check.name,
            each.path,
            each.message,
            code=read_line(decode(fixed[each.path]), each.line),
            tests=tuple(tests),
        )
        for each in _find_complaints(checker, cutter, paths)
        if (tests := cutter.list_lost(_make_offence(each)))
    ]


def _list_due(context: GateContext, files: Files) -> list[str]:
    changed = (path for path in files if files[path] != context.accepted.files.get(path))
    return sorted({*changed, *filter(files.__contains__, context.unmended)})


def _find_complaints(checker: Checker, cutter: DraftCutter, paths: list[str]) -> list[Complaint]:
    said = checker.find(cutter.files, paths)
    vague = {each.check: each for each in said if each.line is None}
    placed = (found for each in vague.values() for found in _locate(checker, cutter, each, paths))
    return [*(each for each in said if each.line), *placed]


def _locate(
    checker: Checker, cutter: DraftCutter, complaint: Complaint, paths: list[str]
) -> Iterator[Complaint]:
    """Find by bisection the tests for which a command fails without naming a line."""
    check = complaint.check
    lines, deadline = cutter.list_new_tests(paths), time.monotonic() + SEARCH_SECONDS

    def fails(tests: list[str]) -> bool:
        if time.monotonic() > deadline:
            return True
        left, _ = cutter.cut([Offence(file_of(t), lines[t], "") for t in lines.keys() - set(tests)])
        return bool(checker.ask(check, left, [path for path in paths if path in left]))

    for test in bisect_tests(fails, list(lines)):
        yield replace(complaint, path=file_of(test), line=lines[test])
    if not lines:
        yield from (replace(complaint, path=path, line=1) for path in check.select(paths))


def _make_offence(complaint: Complaint, *, is_whole: bool = False) -> Offence:
    reason = Finding(complaint.check.name, complaint.path, complaint.message).reason
    return Offence(complaint.path, 0 if is_whole else complaint.line or 0, reason)
