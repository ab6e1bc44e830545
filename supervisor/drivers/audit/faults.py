"""The faults of tests whose outcome is steady here. The gates' own machinery finds most."""

import ast
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from scate.supervisor.gates.can_fail import Flaw, find_flaws
from scate.supervisor.model.audit import AuditFinding, AuditKind, quote_failure
from scate.supervisor.model.results import CaseStatus, function_of, group_by_file
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.analysis.sameness import FileForms
from scate.supervisor.python.edit.names import Import, assignment, bound_names, mentions
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.portability.conditions import ADVICE, HASH_SEED
from scate.supervisor.python.portability.own_tests import OwnTests
from scate.supervisor.python.portability.versions import find_novelties, find_oldest_python, uses
from scate.supervisor.python.source import Function, Source, decode, last_line, parse
from scate.supervisor.workspace.checkout import is_dotenv

MISSING_FILE = re.compile(r"No such file or directory: '([^']+)'")
MEANT_AS_SMOKE = re.compile(
    r"(?i)smoke|benchmark|(no|not|n't|never|without).?(raise|crash|error|exce|throw)"
)


def find_unportable(observer: Observer, tests: Sequence[str]) -> Iterator[AuditFinding]:
    own = OwnTests(observer.workspace, observer.baseline)
    for test, cause in own.find_unportable(tests).items():
        kind = AuditKind.FLAKY if cause.kinds == (HASH_SEED,) else AuditKind.NOT_PORTABLE
        advice = "; ".join(ADVICE[each] for each in dict.fromkeys(cause.kinds))
        why = f"It fails {cause.description}: {advice}.{quote_failure(cause.failure)}"
        yield AuditFinding(test, kind, why)
    has_cases = any(test != function_of(test) for test in tests)
    unsteady = own.find_unsteady_ids() if has_cases else []
    why = "Its cases differ in name or order from process to process, which aborts pytest -n."
    pairs = [
        *_find_untracked_needs(observer, tests),
        *_find_too_new(observer, tests),
        *((test, why) for test in tests if function_of(test) in unsteady),
    ]
    yield from (AuditFinding(test, AuditKind.NOT_PORTABLE, why) for test, why in pairs)


def _find_untracked_needs(observer: Observer, tests: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Find the tests that fail for want of a file which the checkout has, and the copy lacks."""
    project, copy = observer.workspace.project, observer.workspace.copy
    for test in tests:
        failure = observer.baseline.results[test].failure
        for path in MISSING_FILE.findall(failure.message) if failure else ():
            is_left_out = os.path.exists(project.root / path) and not (copy.root / path).exists()
            if is_left_out and not os.path.isabs(path) and not is_dotenv(os.path.basename(path)):
                shown = project.spell(path)
                yield test, f"It fails without {shown}, which git does not track and a clone lacks."


def _find_too_new(observer: Observer, tests: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Find the tests that need a later Python than the project, and its own source, does."""
    workspace, oldest = observer.workspace, find_oldest_python(observer.workspace)
    if oldest is None or oldest >= workspace.project.python.version[1]:
        return
    code = [decode(workspace.copy.original(path)) for path in observer.baseline.coverage]
    for _, source, own in _read_files(observer, tests):
        outline = PytestOutline(source.tree)
        for novelty in find_novelties(source.text, oldest):
            if any(uses(text, novelty, oldest) for text in code):
                continue
            row = novelty.line - 1
            imports = (each for each in source.tree.body if isinstance(each, Import))
            imported = bound_names(each for each in imports if row in source.rows(each))
            why = (
                f"It needs Python 3.{novelty.minor} for {novelty.what} at line {novelty.line}, "
                f"and the project supports 3.{oldest}."
            )
            for test in own:
                for node in outline.definitions(test.partition("::")[2])[-1:]:
                    if row in source.rows(node) or imported & mentions(node):
                        yield test, why


def find_unfailing(observer: Observer, tests: Sequence[str]) -> Iterator[AuditFinding]:
    """Find the tests that no wrong result can fail, and that are no smoke tests."""
    observer.workspace.copy.stage({})
    flaws = find_flaws(observer.workspace, observer.baseline, tests)
    for test in (test for test, flaw in flaws.items() if flaw.cannot_fail):
        yield AuditFinding(test, AuditKind.CANNOT_FAIL, flaws[test].value)
    bare = [test for test, flaw in flaws.items() if flaw is Flaw.NO_ASSERTION]
    guarded = _find_guarded(observer, bare)
    why = "It has no assertion, so it passes whatever the code returns or changes."
    for _, source, own in _read_files(observer, bare):
        outline = PytestOutline(source.tree)
        for test in own:
            for node in outline.definitions(test.partition("::")[2])[-1:]:
                drops_result = isinstance(node, Function) and assignment(node.body[-1])
                is_smoke = MEANT_AS_SMOKE.search(source.block(source.rows(node)))
                if not is_smoke and (drops_result or function_of(test) not in guarded):
                    yield AuditFinding(test, AuditKind.CANNOT_FAIL, why)


def _find_guarded(observer: Observer, tests: Sequence[str]) -> set[str]:
    """Find the test functions that run a function with a `raise`. They check that it is avoided."""
    found = set()
    for path, coverage in observer.baseline.coverage.items():
        if not any(test in coverage.reach for test in tests):
            continue
        lines = {
            line
            for node in ast.walk(observer.target(TargetSpec(path)).tree)
            if isinstance(node, Function)
            and any(isinstance(part, ast.Raise | ast.Assert) for part in ast.walk(node))
            for line in range(node.lineno, last_line(node) + 1)
        }
        found |= {function_of(test) for test in tests if lines & coverage.lines_of([test])}
    return found


def find_repeats(observer: Observer, tests: Sequence[str]) -> Iterator[AuditFinding]:
    """Find the tests that read the same as another, and were seen to run the same code."""
    project, baseline, meant = observer.workspace.project, observer.baseline, set(tests)
    groups = defaultdict(list)
    for path, source, own in _read_files(observer, baseline.results):
        forms, folders = FileForms(path, source), PurePosixPath(path).parents
        conftests = tuple(f for f in folders if project.holds(str(f / "conftest.py")))
        for function in dict.fromkeys(map(function_of, own)):
            for test, form in forms.describe(baseline.cases.get(function, [function])).items():
                if test in baseline.results and baseline.results[test].status is CaseStatus.PASSED:
                    reach = tuple(each.reach.get(test) for each in baseline.coverage.values())
                    groups[conftests, form, reach].append(test)
    for same in groups.values():
        first, *repeats = sorted(same, key=meant.__contains__)
        why = (
            f"It makes the same calls and checks as {project.spell(first)}, with the same "
            "fixtures, and runs the same lines and branches."
        )
        yield from (AuditFinding(t, AuditKind.REDUNDANT, why) for t in repeats if t in meant)


def _read_files(
    observer: Observer, tests: Iterable[str]
) -> Iterator[tuple[str, Source, list[str]]]:
    """Each Python file of these tests, with its own among them."""
    for path, own in group_by_file(tests).items():
        if path.endswith(".py") and (
            source := parse(decode(observer.workspace.copy.original(path)))
        ):
            yield path, source, own
