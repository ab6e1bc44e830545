"""Running tests with a change taken back: all of it, or as little as makes them pass."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, partial
from itertools import chain, groupby, pairwise, product
from typing import TypeVar

from scate.supervisor.model.bugs import Replacement
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.analysis.definitions import Outline, is_text
from scate.supervisor.python.edit.names import Import
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import (
    Edit,
    compiles,
    decode,
    encode,
    find_rows_in_strings,
    last_line,
    parse,
    split_lines,
    unparse,
)
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.workspace import Workspace

T = TypeVar("T")
StandIns = Mapping[str, bytes | None]
"""Files in place of the copy's own. None deletes one."""
MOST_TRIALS = 30
"""Runs of pytest in the search for one cure. Past that it is larger than it need be."""
MOST_PAIRS = 900
ALIKE = 0.6
"""How like an old line a new one must be to count as an edit of it."""


@dataclass(frozen=True)
class ReverseHunk:
    """One piece of a change, as what takes it back."""

    path: str
    rows: range | None = None
    """Today's lines, from 0. None for a file that is taken back whole."""
    new: tuple[str, ...] = ()
    old: tuple[str, ...] = ()

    def lies_in(self, lines: Set[int]) -> bool:
        return self.rows is not None and self.rows.start + bool(self.new) in lines


def run_reverted(
    workspace: Workspace, source: StandIns, files: Files, selection: PytestSelection
) -> Mapping[str, CaseResult]:
    """Run today's tests, with these new `files`, on other source.

    A test is not lost because its file also names something that only the change has added.
    """
    copy, project = workspace.copy, workspace.project
    shared = (path for path in project.files if os.path.basename(path) == "conftest.py")
    loaded = {path for path in (*shared, *files, *selection.paths) if path.endswith(".py")}
    texts = {path: files.get(path) or copy.original(path) or b"" for path in loaded}
    lenient = {path: encode(_forgive(decode(text)), like=text) for path, text in texts.items()}
    copy.stage({**files, **lenient, **source})
    return run_tests(workspace.launcher, selection).results


def list_passing(results: Mapping[str, CaseResult]) -> set[str]:
    passing = (CaseStatus.PASSED, CaseStatus.XPASSED)
    return {test for test, result in results.items() if result.status in passing}


def find_cure(
    observer: Observer, files: Files, selection: PytestSelection, tests: Collection[str]
) -> tuple[list[ReverseHunk], set[str]]:
    """Find the fewest hunks to take back for these tests to pass, and the tests that then do."""
    trials = 0

    @cache
    def list_cured(hunks: tuple[ReverseHunk, ...]) -> set[str]:
        nonlocal trials
        source = revert(observer, hunks)
        edited = {each.path for each in hunks if each.rows is not None}
        if trials >= MOST_TRIALS or not all(compiles(decode(source[path])) for path in edited):
            return set()
        trials += 1
        return list_passing(run_reverted(observer.workspace, source, files, selection)) & {*tests}

    def cures(hunks: Iterable[ReverseHunk]) -> bool:
        return list_cured(tuple(hunks)) >= curable

    everything = list(_list_hunks(observer))
    if not (curable := list_cured(tuple(chain(*everything)))):
        return [], set()
    # Code that has moved could also be cured by going back to its old home, which the new tests
    # do not import.
    edits = [group for group in everything if not all(map(_is_move, group))]
    groups = edits if edits and cures(chain(*edits)) else everything
    # Half of a large change may not even import, so first try the functions that the tests enter.
    entered = cache(partial(_list_entered, observer, curable))
    near = [group for group in groups if any(e.lies_in(entered(e.path)) for e in group)]
    groups = near if near and cures(chain(*near)) else groups
    groups = _shrink(groups, lambda some: cures(chain(*some)))
    return _shrink([*chain(*groups)], cures), curable


def _list_entered(observer: Observer, tests: Collection[str], path: str) -> set[int]:
    """List the lines of a file's functions that one of these tests was seen to enter."""
    if not (coverage := observer.baseline.coverage.get(path)):
        return set()
    target, ran = observer.target(TargetSpec(path)), coverage.lines_of(tests)
    functions = (e.span for e in Outline(target.tree, target.text).definitions if not e.is_class)
    return {line for span in functions if ran.intersection(span) for line in span}


def revert(observer: Observer, hunks: Iterable[ReverseHunk]) -> dict[str, bytes | None]:
    """Return the files that differ once these hunks are taken back."""
    files: dict[str, bytes | None] = {}
    for path, own in groupby(hunks, lambda each: each.path):
        content = observer.workspace.copy.original(path) or b""
        lines = split_lines(decode(content))
        for hunk in reversed(list(own)):
            if hunk.rows is None:
                files[path] = observer.old_side[path]
            else:
                lines[hunk.rows.start : hunk.rows.stop] = hunk.old
                files[path] = encode("".join(lines), like=content)
    return files


def write_edits(observer: Observer, hunks: Sequence[ReverseHunk]) -> Iterator[Replacement]:
    """Express hunks as a trial fix, each with as much round it as makes its place certain."""
    for path, own in groupby(hunks, lambda each: each.path):
        lines = split_lines(decode(observer.workspace.copy.original(path)))
        shift = 0
        for hunk in own:
            assert hunk.rows is not None
            start, stop = hunk.rows.start + shift, hunk.rows.stop + shift
            for margin in range(len(lines) + 1):
                above, below = lines[max(start - margin, 0) : start], lines[stop : stop + margin]
                found, text = "".join([*above, *hunk.new, *below]), "".join(lines)
                if text.find(found) == text.rfind(found):
                    break
            yield Replacement(path, found, "".join([*above, *hunk.old, *below]))
            lines[start:stop] = hunk.old
            shift += len(hunk.old) - len(hunk.new)


def _forgive(text: str) -> str:
    """Let each statement of a module, and each name of an import, fail without the others."""
    if not (source := parse(text)):
        return text
    edits = []
    for statement in filter(source.stands_alone, source.tree.body):
        rows = source.rows(statement)
        if getattr(statement, "module", "") == "__future__" or is_text(statement):
            continue
        if isinstance(statement, Import):
            opening = f" {unparse(statement)}".partition(" import ")[0]
            parts = [f"{opening} import {unparse(name)}" for name in statement.names]
        else:
            quoted = find_rows_in_strings(statement)
            parts = ["".join(" " * (row not in quoted) + source.lines[row] for row in rows)]
        tried = "".join(f"try:\n{each}\nexcept Exception:\n pass\n" for each in parts)
        edits.append(Edit(source.starts[rows.start], source.starts[last_line(statement)], tried))
    return forgiving if compiles(forgiving := source.edit(edits)) else text


def _list_hunks(observer: Observer) -> Iterator[list[ReverseHunk]]:
    """List each run of edited lines, split as finely as makes sense, and each other file."""
    change, olds = observer.survey.change, observer.old_side
    for path in sorted(olds):
        today = observer.workspace.copy.original(path)
        before = change.file(path).old if change else None  # under its old name, if it had one
        if today is None or before is None or not path.endswith(".py"):
            yield [ReverseHunk(path)]
            continue
        new = split_lines(decode(today))
        end = "\r\n" if b"\r\n" in today else "\n"
        old = [line.rstrip("\r\n") + end for line in split_lines(decode(before))]
        matcher = SequenceMatcher(None, old, new, autojunk=False)
        for tag, old_start, old_stop, start, stop in matcher.get_opcodes():
            if tag != "equal":
                yield list(_split(path, start, new[start:stop], old[old_start:old_stop]))


def _split(path: str, start: int, new: Sequence[str], old: Sequence[str]) -> Iterator[ReverseHunk]:
    """Part each edited line from its neighbours, which may be a feature that is added beside it."""

    def rate(pair: tuple[int, int]) -> float:
        now, then = new[pair[0]].strip(), old[pair[1]].strip()
        return SequenceMatcher(None, now, then).ratio() if now and then else 0.0

    pairs = product(range(len(new)), range(len(old))) if len(new) * len(old) <= MOST_PAIRS else ()
    if (best := max(pairs, key=rate, default=None)) and rate(best) >= ALIKE:
        here, there = best
        yield from _split(path, start, new[:here], old[:there])
        yield ReverseHunk(path, range(start + here, start + here + 1), (new[here],), (old[there],))
        yield from _split(path, start + here + 1, new[here + 1 :], old[there + 1 :])
    elif new or old:
        gaps = [n for n in range(1, len(new)) if new[n - 1].strip() and not new[n].strip()]
        for first, stop in pairwise([0, *gaps, len(new)]):
            rows = range(start + first, start + stop)
            yield ReverseHunk(path, rows, tuple(new[first:stop]), () if first else tuple(old))


def _is_move(hunk: ReverseHunk) -> bool:
    lines = filter(str.strip, (*hunk.old, *hunk.new))
    return all(line.startswith(("import ", "from ")) for line in lines)


def _shrink(parts: list[T], is_enough: Callable[[list[T]], bool]) -> list[T]:
    """Drop ever smaller runs of the parts, for as long as the rest are enough."""
    size = len(parts)
    while size > 1:
        size = (min(size, len(parts)) + 1) // 2
        for run in [parts[start : start + size] for start in range(0, len(parts), size)]:
            if (rest := [each for each in parts if each not in run]) and is_enough(rest):
                parts = rest
    return parts
