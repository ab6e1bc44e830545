"""Which tests would not notice a change in the project, as the probe finds by running them."""

from collections.abc import Collection, Iterable, Mapping
from enum import Enum
from math import ceil

from scate.supervisor.model.results import CaseResult, CaseStatus, SuiteRun, file_of
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.workspace import Workspace

WATCHING_MAY_SLOW_BY = 10
SPARE_SECONDS = 3


class Flaw(Enum):
    """What was seen, and what to mend. The probe remarks on each by its name."""

    NO_ASSERTION = (
        "It has no assertion: assert on what the code returns, raises or changes. If it only has "
        "to return, say so with `assert f() is None`."
    )
    UNREACHED = (
        "Its assertions never ran: take them out of the `if`, the empty loop or the unused "
        "function, or choose an input that reaches them."
    )
    SWALLOWED = (
        "It catches its own failure: move the assertion or the `raise` out of the `try`, "
        "`suppress` or `raises` block, or out of the thread."
    )
    CONSTANT = (
        "Its assertions look at nothing that the project's code returned or could change: call the "
        "real code, not a copy, and compare its result with the value that you expect."
    )
    SELF_COMPARED = (
        "Its assertions still hold when the code's result is changed: compare the result with a "
        "value that you spell out, not with itself."
    )
    ONLY_EXISTS = (
        "It only asserts that a function, class or method exists: call it, and assert on the "
        "result. A mock's `assert_called_once` too has to be called."
    )
    MOCKED = (
        "It mocks the very thing that it checks: call the real code, and mock only what that code "
        "depends on."
    )
    UNRELATED = "Its assertions use none of the project's code: call it, and assert on the result."

    @property
    def cannot_fail(self) -> bool:
        """Whether nothing could fail the test. A crash, a file or a library can fail the others."""
        return self not in (Flaw.NO_ASSERTION, Flaw.UNRELATED)


def plan_flaw_search(
    workspace: Workspace, results: Iterable[CaseResult], new_files: Collection[str] = ()
) -> Mapping[str, object]:
    """Plan for a run to judge those of these tests that passed."""
    project, longest = workspace.project, workspace.settings.tests.timeout / 2
    limits = {
        each.id: ceil(min(SPARE_SECONDS + WATCHING_MAY_SLOW_BY * each.seconds, longest))
        for each in results
        if each.status is CaseStatus.PASSED
    }
    code = (path for path in {*project.files, *new_files} if path.endswith(".py"))
    return {"limits": limits, "test_files": sorted(filter(project.is_test_side, code))}


def read_flaws(run: SuiteRun) -> dict[str, Flaw]:
    kinds = {flaw.name.lower(): flaw for flaw in Flaw}
    return {each.about: kinds[each.kind] for each in run.remarks if each.kind in kinds}


def list_unjudged(run: SuiteRun) -> list[str]:
    """List the tests that could not be followed, and so have the benefit of the doubt."""
    return [each.about for each in run.remarks if each.kind == "unjudged"]


def find_flaws(workspace: Workspace, baseline: Baseline, tests: Collection[str]) -> dict[str, Flaw]:
    """Judge some of the project's own tests, in one run of pytest."""
    results = [baseline.results[test] for test in tests if test in baseline.results]
    files = sorted({file_of(each.id) for each in results})
    checks = plan_flaw_search(workspace, results)
    selection = PytestSelection(files, only=[], alone=True, checks=checks)
    return read_flaws(run_tests(workspace.launcher, selection.allow_time(workspace.settings.tests)))
