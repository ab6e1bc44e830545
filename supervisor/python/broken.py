"""Which of the project's own tests a change broke: they pass at the merge base, and fail now."""

import math
import re
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field, replace

from scate.supervisor.model.change import Change
from scate.supervisor.model.results import CaseStatus, SuiteRun, file_of
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.project import is_within
from scate.supervisor.workspace.workspace import Workspace

FAILING = (CaseStatus.FAILED, CaseStatus.CRASHED)
QUICK_SECONDS = 3
MORE_ROUNDS = 2
"""Each makes it four times less likely that a test which fails half the time is called broken."""


class OldSideUnrunnable(Exception):
    """pytest does not get to its end at the merge base. The message is its own."""


def find_broken_tests(workspace: Workspace, change: Change, baseline: Baseline) -> dict[str, str]:
    """Return each broken test with its failure. Only tests that fail now are run again.

    The whole suite is, if one of them may end otherwise for being run without the others.
    """
    failing = [test for test in baseline.failing if test not in baseline.flaky]
    if not (failing or baseline.broken):
        return {}
    wanted, files = set(failing), sorted({*map(file_of, failing), *baseline.broken})
    sides = _Sides(workspace, change, files, [t for t in baseline.results if t not in wanted])
    old = sides.run_old()
    broken = sides.confirm(old)
    homes, now = set(map(file_of, broken)), SuiteRun(baseline.results)

    def is_unsure(test: str) -> bool:
        if not (then := old.results.get(test)):
            return False  # the change has added it
        if then.status is CaseStatus.PASSED:
            return test not in broken and test not in sides.flaky
        is_alike = _blur(_describe_failure(old, test)) == _blur(_describe_failure(now, test))
        return then.status in FAILING and (not is_alike or file_of(test) in homes)

    if unsure := set(filter(is_unsure, failing)):
        broken |= compare_whole_suite(workspace, change, unsure)
    return broken


def compare_whole_suite(
    workspace: Workspace, change: Change, among: Container[str] | None = None
) -> dict[str, str]:
    """Find the broken tests by running all of them on both sides."""
    sides = _Sides(workspace, change, workspace.launcher.test_paths)
    return sides.confirm(sides.run_old(), among)


@dataclass(frozen=True)
class _Sides:
    """Runs some tests on either side of a change. Those in renamed files go by their new ids."""

    workspace: Workspace
    change: Change
    paths: Sequence[str]
    skip: Sequence[str] = ()
    flaky: set[str] = field(default_factory=set)
    """Tests that seemed broken in one round, and not in another."""

    def run_old(self) -> SuiteRun:
        renamed = {each.path: each.old_path for each in self.change.files if each.old_path}
        back = {old: new for new, old in renamed.items()}
        paths, skip = ([_rename(e, renamed) for e in names] for names in (self.paths, self.skip))
        run = self._run(self.change.undo(keep=self._is_new_pytest_file), paths, skip)
        if run.fatal:
            raise OldSideUnrunnable(run.fatal)
        return replace(run, results={_rename(t, back): each for t, each in run.results.items()})

    def confirm(self, old: SuiteRun, among: Container[str] | None = None) -> dict[str, str]:
        """Find which tests that passed there fail now, and do so again if that is quick."""
        broken, seconds = self._find_failing(old, among)
        for _ in range(MORE_ROUNDS if old.seconds + seconds < QUICK_SECONDS else 0):
            again = self._find_failing(self.run_old(), broken)[0] if broken else {}
            self.flaky.update(broken.keys() - again.keys())
            broken = again
        return broken

    def _find_failing(
        self, old: SuiteRun, among: Container[str] | None
    ) -> tuple[dict[str, str], float]:
        """Find which of the old side's passing tests fail now, and how long that run took."""
        passed = [
            test
            for test, each in old.results.items()
            if each.status is CaseStatus.PASSED
            and (among is None or test in among)
            and not self.change.file(file_of(test)).is_deleted
        ]
        patience = self.workspace.settings.tests.timeout + 10 * old.seconds
        new = self._run({}, self.paths, self.skip, patience) if passed else SuiteRun()
        return {test: why for test in passed if (why := _describe_failure(new, test))}, new.seconds

    def _run(
        self,
        files: Mapping[str, bytes | None],
        paths: Sequence[str],
        skip: Sequence[str],
        patience: float = math.inf,
    ) -> SuiteRun:
        workspace = self.workspace
        selection = PytestSelection(paths, skip=skip).allow_time(workspace.settings.tests)
        selection = replace(selection, test_timeout=min(selection.test_timeout, patience))
        try:
            workspace.copy.stage(files)
            workspace.clear_scratch()
            return run_tests(workspace.plain_launcher, selection)
        finally:
            workspace.copy.stage({})

    def _is_new_pytest_file(self, path: str) -> bool:
        """Whether the change added pytest's settings here. It would not start without them."""
        project = self.workspace.project
        is_settings = project.pytest.file == (project.root / path).resolve()
        return is_settings and self.change.file(path).old_path != path


def _describe_failure(run: SuiteRun, test: str) -> str:
    """Say why a test failed, or could not even be collected. Empty if neither is so."""
    if result := run.results.get(test):
        is_failing = result.status in FAILING
        return (result.failure.message if result.failure else "It failed.") if is_failing else ""
    errors = (error for path, error in run.broken.items() if is_within(file_of(test), path))
    error = next(errors, run.fatal).strip()
    return "\n".join(re.findall(r"(?m)^E {3}(.*)", error)) or error


def _blur(failure: str) -> str:
    """Take out of a failure what differs from run to run: times, ports and temporary folders."""
    return re.sub(r"\d+|/\S+", "", failure.partition("\n")[0])


def _rename(test: str, paths: Mapping[str, str]) -> str:
    path, separator, name = test.partition("::")
    return paths.get(path, path) + separator + name
