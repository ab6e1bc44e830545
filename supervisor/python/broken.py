"""Which of the project's own tests a change broke: they pass at the merge base, and fail now."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from scate.supervisor.model.change import Change
from scate.supervisor.model.results import CaseStatus, SuiteRun, file_of
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.project import is_within
from scate.supervisor.workspace.workspace import Workspace

FAILING = (CaseStatus.FAILED, CaseStatus.CRASHED)


class OldSideUnrunnable(Exception):
    """pytest does not get to its end at the merge base. The message is its own."""


def find_broken_tests(workspace: Workspace, change: Change, baseline: Baseline) -> dict[str, str]:
    """Return each broken test with its failure. Only tests that fail now are run again.

    The whole suite is, if one of them may end otherwise for being run without the others.
    """
    failing = [test for test in baseline.failing if test not in baseline.flaky]
    if not (failing or baseline.broken):
        return {}
    sides = _Sides(workspace, change)
    files = sorted({*map(file_of, failing), *baseline.broken})
    wanted = set(failing)
    others = [test for test in baseline.results if test not in wanted]
    old = sides.run_old(files, skip=others)
    broken = sides.confirm(old, files, skip=others)
    homes = set(map(file_of, broken))

    def is_unsure(test: str) -> bool:
        if not (then := old.results.get(test)):
            return False  # the change has added it
        if then.status is CaseStatus.PASSED:
            return test not in broken
        now = _describe_failure(SuiteRun(baseline.results), test)
        is_alike = _blur(_describe_failure(old, test)) == _blur(now)
        return then.status in FAILING and (not is_alike or file_of(test) in homes)

    if unsure := list(filter(is_unsure, failing)):
        whole = find_failing_since(workspace, change)
        broken |= {test: whole[test] for test in unsure if test in whole}
    return broken


def find_failing_since(workspace: Workspace, change: Change) -> dict[str, str]:
    """Compare a run of the whole suite at the merge base with one now."""
    sides, paths = _Sides(workspace, change), workspace.launcher.test_paths
    return sides.confirm(sides.run_old(paths), paths)


@dataclass(frozen=True)
class _Sides:
    """Runs tests on either side of a change. Tests in renamed files go by their new ids."""

    workspace: Workspace
    change: Change

    def run_old(self, paths: Collection[str], skip: Collection[str] = ()) -> SuiteRun:
        renamed = {each.path: each.old_path for each in self.change.files if each.old_path}
        back = {old: new for new, old in renamed.items()}
        files = self.change.undo(keep=self._is_new_pytest_file)
        old_paths = [renamed.get(path, path) for path in paths]
        run = self._run(files, old_paths, [_rename(test, renamed) for test in skip])
        if run.fatal:
            raise OldSideUnrunnable(run.fatal)
        return replace(run, results={_rename(t, back): each for t, each in run.results.items()})

    def confirm(
        self, old: SuiteRun, paths: Collection[str], skip: Collection[str] = ()
    ) -> dict[str, str]:
        """Run the same tests on today's code, and return those that only passed before."""
        passed = [test for test, each in old.results.items() if each.status is CaseStatus.PASSED]
        if not passed:
            return {}
        new, gone = self._run({}, paths, skip), {e.path for e in self.change.files if e.is_deleted}
        failures = {t: _describe_failure(new, t) for t in passed if file_of(t) not in gone}
        return {test: failure for test, failure in failures.items() if failure}

    def _run(
        self, files: Mapping[str, bytes | None], paths: Collection[str], skip: Collection[str]
    ) -> SuiteRun:
        workspace = self.workspace
        selection = PytestSelection(list(paths), skip=skip).patient(workspace.settings.tests)
        try:
            workspace.copy.stage(files)
            workspace.clear_scratch()
            return run_tests(workspace.plain_launcher, selection)
        finally:
            workspace.copy.stage({})

    def _is_new_pytest_file(self, path: str) -> bool:
        """pytest is told the name of its settings, and would not start without them."""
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
    """Times, ports and temporary folders differ from run to run."""
    return re.sub(r"\d+|/\S+", "", failure.partition("\n")[0])


def _rename(test: str, paths: Mapping[str, str]) -> str:
    path, separator, name = test.partition("::")
    return paths.get(path, path) + separator + name
