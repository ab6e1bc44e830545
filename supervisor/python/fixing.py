"""Trial fixes: changing the source in the private copy, and running the tests that can tell."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import takewhile
from operator import eq

from scate.supervisor.errors import ScateError
from scate.supervisor.model.bugs import Replacement, TrialFix
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode, encode, syntax_error
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.workspace import Workspace


class Misfit(ScateError):
    """An edit cannot be made. The message is the reason alone."""


def apply_edits(edits: Iterable[Replacement], read: Callable[[str], bytes | None]) -> Files:
    """Return the files that these edits change. Each keeps its encoding and its line ends."""
    files: dict[str, bytes] = {}
    for edit in edits:
        if (content := files.get(edit.path) or read(edit.path)) is None:
            raise Misfit(f"there is no file {edit.path}")
        text = decode(content)
        old, new = (_fit_line_ends(each, text) for each in (edit.old, edit.new))
        if not old or (places := text.count(old)) != 1:
            found = f"is in {places} places of" if old and places else "is not in"
            raise Misfit(f"the text to replace {found} {edit.path}")
        files[edit.path] = encode(text.replace(old, new), like=content)
    return files


def try_fix(
    observer: Observer, work: Work, edits: Sequence[Replacement], cases: Collection[str]
) -> TrialFix:
    """See whether these edits make a claim's `cases` pass, and what else they cure or break."""
    workspace, baseline = observer.workspace, observer.baseline.results
    try:
        source = _edit_source(workspace, edits)
    except Misfit as error:
        return TrialFix(tuple(edits), str(error))
    xfails = [*work.bugs, *(t for t in baseline if baseline[t].status is CaseStatus.XFAILED)]
    reaching = _find_reaching(observer, edits)
    own = [test for test in observer.killers(baseline) if reaching is None or test in reaching]
    results = run_with(workspace, {**work.files, **source}, [*own, *xfails], baseline)
    cures = tuple(test for test in xfails if has_status(results, test, CaseStatus.XPASSED))
    if failing := [test for test in cases if test not in cures]:
        failure = results[failing[0]].failure if failing[0] in results else None
        problem = f"still fails with it: {failure.message}" if failure else "does not run with it"
        return TrialFix(tuple(edits), f"the test {problem}")
    breaks = [test for test in own if not has_status(results, test, CaseStatus.PASSED)]
    if breaks or not baseline.keys().isdisjoint(cures):  # they may only lack their neighbours
        control = run_with(workspace, work.files, [*own, *xfails], baseline)
        breaks = [test for test in breaks if has_status(control, test, CaseStatus.PASSED)]
        cures = tuple(test for test in cures if has_status(control, test, CaseStatus.XFAILED))
    where = f"{edits[0].path}:{_find_lines(workspace, edits[0]).start}"
    return TrialFix(tuple(edits), "", workspace.copy.patch(source), where, cures, tuple(breaks))


def run_with(
    workspace: Workspace, files: Files, tests: Sequence[str], known: Mapping[str, CaseResult]
) -> Mapping[str, CaseResult]:
    """Run these tests with these files in place."""
    workspace.copy.stage(files)
    return run_tests(workspace.launcher, select_tests(workspace, tests, known)).results


def select_tests(
    workspace: Workspace, tests: Sequence[str], known: Mapping[str, CaseResult]
) -> PytestSelection:
    """Select these tests, in this order. `known` says how long they usually take."""
    slowest = max((known[test].seconds for test in tests if test in known), default=0)
    selection = PytestSelection(sorted(set(map(file_of, tests))), only=tests)
    return selection.limit_time(workspace.settings.tests, slowest)


def has_status(results: Mapping[str, CaseResult], test: str, *statuses: CaseStatus) -> bool:
    return test in results and results[test].status in statuses


def _edit_source(workspace: Workspace, edits: Sequence[Replacement]) -> Files:
    project = workspace.project
    for path in (edit.path for edit in edits):
        is_source = project.holds(path) and project.is_source(path)
        if not is_source or path.startswith("../") or os.path.islink(workspace.copy.root / path):
            raise Misfit(f"{path} is not a Python file of the project's source")
    source = apply_edits(edits, workspace.copy.original)
    for path, content in source.items():
        if error := syntax_error(decode(content)):
            raise Misfit(f"{path} does not compile with it: {error}")
    return source


def _find_reaching(observer: Observer, edits: Sequence[Replacement]) -> set[str] | None:
    """Find the project's tests that run an edited function. None if any test might notice."""
    tests: set[str] = set()
    for edit in edits:
        if not (coverage := observer.baseline.coverage.get(edit.path)):
            return None
        target = observer.target(TargetSpec(edit.path))
        lines = _find_lines(observer.workspace, edit)
        functions = (e for e in Outline(target.tree, target.text).definitions if not e.is_class)
        bodies = (each.body_span for each in functions)
        body = next((each for each in bodies if lines[0] in each and lines[-1] in each), None)
        if body is None or IMPORT in (reach := coverage.within(body).reach):
            return None
        tests.update(reach)
    return tests


def _find_lines(workspace: Workspace, edit: Replacement) -> range:
    """Find the lines of the original file from the first that an edit changes to its last."""
    text = decode(workspace.copy.original(edit.path)).replace("\r\n", "\n")
    old, new = (each.replace("\r\n", "\n") for each in (edit.old, edit.new))
    if old not in text:  # it edits what an earlier edit has written
        return range(1, text.count("\n") + 2)
    start = text.count("\n", 0, text.index(old)) + 1
    last = start + old.rstrip("\n").count("\n")
    alike = list(takewhile(bool, map(eq, old.split("\n"), new.split("\n"))))
    return range(min(start + len(alike), last), last + 1)


def _fit_line_ends(part: str, text: str) -> str:
    return part.replace("\r\n", "\n").replace("\n", "\r\n" if "\r\n" in text else "\n")
