"""Each new test can fail and does pass, or else is a well-founded suspected bug."""

import hashlib
from collections.abc import Iterator

from scate.supervisor.gates.cheats import READS_SOURCE, find_source_readers
from scate.supervisor.gates.trial import GateTrial
from scate.supervisor.model.results import (
    CaseResult,
    CaseStatus,
    Failure,
    describe_result,
    function_of,
)
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.source import decode

SLIPS = {"NameError", "ImportError", "ModuleNotFoundError", "FixtureLookupError"}


def check_can_fail(trial: GateTrial) -> Iterator[Rejection]:
    context = trial.context
    texts = [decode(trial.files[path]) for path in trial.changed if path.endswith(".py")]
    readers = find_source_readers(texts, context.project_modules, context.module)
    for test in trial.fresh:
        if function_of(test).rpartition("::")[2] in readers:
            yield Rejection(test, READS_SOURCE)
        elif flaw := trial.flaws.get(test):
            yield Rejection(test, flaw.value)


def check_passes_alone(trial: GateTrial) -> Iterator[Rejection]:
    for test in trial.fresh:
        together = trial.together.results.get(test)
        if together is None:
            yield Rejection(test, "it does not run: the project's settings deselect it")
        elif together.status is CaseStatus.SKIPPED:
            yield Rejection(test, f"it is skipped here ({together.reason}), so it checks nothing")
        elif together.status is CaseStatus.CRASHED:
            yield Rejection(test, f"it never finished: {describe_result(together)}")
        elif rejection := _judge_alone(trial, together):
            yield rejection


def check_earlier_flakes(trial: GateTrial) -> Iterator[Rejection]:
    for test in trial.fresh if trial.context.flaky else ():
        if digest_test(trial, test) in trial.context.flaky:
            reason = "its result varied in an earlier turn, and it is unchanged: rewrite it"
            yield Rejection(test, reason, flaky=digest_test(trial, test))


def check_suspected_bugs(trial: GateTrial) -> Iterator[Rejection]:
    for test in trial.fresh:
        result = trial.together.results.get(test)
        if (
            result
            and result.status is CaseStatus.XFAILED
            and (reason := _object_to_bug(trial, result))
        ):
            yield Rejection(test, reason)


def digest_test(trial: GateTrial, test: str) -> str:
    return hashlib.sha256(f"{test}\n{_read_test(trial, test)}".encode()).hexdigest()[:16]


def is_well_marked(bug: CaseResult) -> bool:
    """Whether an `xfail` test is strict, gives a reason, and has really run."""
    return bool(bug.strict and bug.reason.strip() and bug.failure)


def _judge_alone(trial: GateTrial, together: CaseResult) -> Rejection | None:
    test, lost = together.id, Failure("Missing", "", "its id is not the same in every run")
    alone = trial.alone[test].results.get(test, CaseResult(test, CaseStatus.FAILED, failure=lost))
    if alone.status is CaseStatus.XPASSED:
        return Rejection(test, "it is marked xfail but passes: remove the mark")
    if alone.status in (CaseStatus.PASSED, CaseStatus.XFAILED):
        return None
    if together.status is not CaseStatus.FAILED:
        problem = "it passed once, but not alone"
        return Rejection(
            test, f"{problem}: {describe_result(alone)}", flaky=digest_test(trial, test)
        )
    return Rejection(test, f"it fails: {describe_result(together)}", source=_read_test(trial, test))


def _read_test(trial: GateTrial, test: str) -> str:
    path, _, name = test.partition("::")
    return extract_test(decode(trial.files[path]), name).encode(errors="replace").decode()


def _object_to_bug(trial: GateTrial, bug: CaseResult) -> str:
    if not (bug.failure and is_well_marked(bug)):
        return "a suspected bug needs xfail(strict=True, reason=...), and must really run"
    in_test = trial.project.is_test_side(bug.failure.place.rpartition(":")[0])
    if bug.failure.kind in SLIPS and (in_test or not bug.failure.place):
        return f"it fails by a slip of its own, not by a bug: {describe_result(bug)}"
    coverage = trial.together.coverage
    for path, spans in trial.context.spans.items():
        lines = coverage[path].lines_of([bug.id]) if path in coverage else ()
        if any(line in span for span in spans for line in lines):
            return ""
    return "it is marked as a suspected bug, but runs none of the target's code"
