"""Each new test can fail and does pass, or else is a well-founded suspected bug."""

import hashlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from scate.supervisor.gates.can_fail import reason_for, unsound_tests
from scate.supervisor.gates.trial import Trial
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.source import decode

SLIPS = {"NameError", "ImportError", "ModuleNotFoundError", "FixtureLookupError", "SyntaxError"}


def can_fail(trial: Trial) -> Iterator[Rejection]:
    ground = trial.ground
    for path in dict.fromkeys(map(file_of, trial.fresh)):
        text = decode(trial.files[path])
        unsound = unsound_tests(
            text,
            project_modules=ground.project_modules,
            target_module=ground.module,
            helpers=_helpers(trial, path, text),
        )
        for test in trial.fresh if unsound else ():
            file, _, name = test.partition("::")
            if file == path and (reason := reason_for(name, unsound, text)):
                yield Rejection(test, reason)


def passes_alone(trial: Trial) -> Iterator[Rejection]:
    for test in trial.fresh:
        together = trial.together.run.results.get(test)
        if together is None:
            yield Rejection(test, "it does not run: the project's settings deselect it")
        elif together.status is CaseStatus.SKIPPED:
            yield Rejection(test, f"it is skipped here ({together.reason}), so it checks nothing")
        elif together.status is CaseStatus.CRASHED:
            yield Rejection(test, f"it never finished: {describe_result(together)}")
        elif rejection := _alone(trial, together, trial.alone[test]):
            yield rejection


def was_not_flaky(trial: Trial) -> Iterator[Rejection]:
    for test in trial.fresh if trial.ground.flaky else ():
        if digest(trial, test) in trial.ground.flaky:
            reason = "its result varied in an earlier turn, and it is unchanged: rewrite it"
            yield Rejection(test, reason, flaky=digest(trial, test))


def bugs_are_founded(trial: Trial) -> Iterator[Rejection]:
    for test in trial.fresh:
        result = trial.together.run.results.get(test)
        if result and result.status is CaseStatus.XFAILED and (reason := _unfounded(trial, result)):
            yield Rejection(test, reason)


def describe_result(result: CaseResult | None) -> str:
    if result is None:
        return "it was not run"
    if result.failure is None:
        return f"it was {result.status}"
    place = f" at {result.failure.place}" if result.failure.place else ""
    return result.failure.message + place


def digest(trial: Trial, test: str) -> str:
    return hashlib.sha256(f"{test}\n{_source(trial, test)}".encode()).hexdigest()[:16]


def same_way(one: CaseResult, other: CaseResult | None) -> bool:
    """Whether both passed, or both failed with the same exception at the same place."""

    def way(result: CaseResult) -> tuple[object, ...]:
        return result.status, result.failure and (result.failure.kind, result.failure.place)

    return other is not None and way(one) == way(other)


def _alone(trial: Trial, together: CaseResult, alone: CaseResult) -> Rejection | None:
    test = together.id
    if alone.status is CaseStatus.XPASSED:
        return Rejection(test, "it is marked xfail but passes: remove the mark")
    if alone.status in (CaseStatus.PASSED, CaseStatus.XFAILED):
        return None
    if together.status is not CaseStatus.FAILED:
        problem = "it passed once, but not alone under another hash seed"
        return Rejection(test, f"{problem}: {describe_result(alone)}", flaky=digest(trial, test))
    return Rejection(test, f"it fails: {describe_result(alone)}", source=_source(trial, test))


def _source(trial: Trial, test: str) -> str:
    path, _, name = test.partition("::")
    return extract_test(decode(trial.files[path]), name).encode(errors="replace").decode()


def _unfounded(trial: Trial, bug: CaseResult) -> str:
    if not (bug.strict and bug.reason.strip() and bug.failure):
        return "a suspected bug needs xfail(strict=True, reason=...), and must really run"
    in_test = trial.ground.workspace.project.is_test_side(bug.failure.place.rpartition(":")[0])
    if bug.failure.kind in SLIPS and (in_test or not bug.failure.place):
        return f"it fails by a slip of its own, not by a bug: {describe_result(bug)}"
    coverage = trial.together.run.coverage
    for path, spans in trial.ground.spans.items():
        lines = coverage[path].lines_of([bug.id]) if path in coverage else ()
        if any(line in span for span in spans for line in lines):
            return ""
    return "it is marked as a suspected bug, but runs none of the target's code"


def _helpers(trial: Trial, path: str, text: str) -> dict[str, str]:
    project, copy = trial.ground.workspace.project, trial.ground.workspace.copy
    return {
        other: decode(trial.files.get(other) or copy.read(other))
        for other in {*project.files, *trial.files} - {path}
        if other.endswith(".py")
        and project.is_test_side(other)
        and (not project.is_test_module(other) or PurePosixPath(other).stem in text)
    }
