"""The project's own tests under the conditions. New tests are held to no more than these meet."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from scate.supervisor.model.results import CaseStatus, SuiteRun, file_of, function_of
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python.baseline_cache import fingerprint, locate_baseline
from scate.supervisor.python.portability.causes import Cause, find_causes, list_failures
from scate.supervisor.python.portability.conditions import (
    Conditions,
    plan_conditions,
    with_hash_seed,
)
from scate.supervisor.python.portability.dependencies import Package, find_undeclared
from scate.supervisor.python.portability.impose import run_under
from scate.supervisor.python.portability.seeds import choose_hash_seeds
from scate.supervisor.python.suite import PytestSelection
from scate.supervisor.workspace.copy import write_whole
from scate.supervisor.workspace.targets import module_name
from scate.supervisor.workspace.workspace import Workspace

LONGEST_TRIAL = 120
"""Of a suite that takes more seconds than this, only the related tests are asked."""
XDIST = "xdist"


@dataclass(frozen=True)
class _Record:
    """What is known of one state of a project. It lies beside the baseline, and lasts as long."""

    fingerprint: str
    undeclared: tuple[Package, ...] = ()
    held: tuple[str, ...] = ()
    """The descriptions of the conditions that its tests have passed under."""
    dropped: Mapping[str, str] = field(default_factory=dict)
    """By a condition's name, what to tell the user of it."""


class OwnTests:
    """Says which conditions are fair. The suite is asked only once a new test fails under one."""

    def __init__(self, workspace: Workspace, baseline: Baseline) -> None:
        self.workspace, self.baseline = workspace, baseline
        self.record, now = _load(workspace), fingerprint(workspace)
        if self.record.fingerprint != now:
            self._save(_Record(now, tuple(find_undeclared(workspace))))

    def plan(self) -> list[Conditions]:
        """List the conditions of three runs, less those that the suite is known to fail under."""
        return list(map(self.keep_fair, self._plan_all()))

    def keep_fair(self, conditions: Conditions) -> Conditions:
        return tuple(each for each in conditions if each.name not in self.record.dropped)

    def hold_under(self, cause: Cause, related: Collection[str] | None = None) -> bool:
        """Whether the project's tests pass, and its modules import, where a new test has failed."""

        def find_failure() -> str:
            is_slow = related is not None and self.baseline.seconds > LONGEST_TRIAL
            failing = self._list_passing(related or () if is_slow else self.baseline.results)
            sources = [*self.baseline.coverage, *re.findall(r" at (\S+\.py):\d", cause.failure)]
            failing += (path for path in dict.fromkeys(sources) if self._is_source(path))
            for is_present in (True, False, True):
                failures = self._attempt(cause.conditions if is_present else (), failing)
                failing = [each for each in failing if (each in failures) == is_present]
            if not failing:
                return ""
            first, shown = failing[0], self.workspace.project.spell(failing[0])
            return (
                f"The project's own {shown} fails {cause.description}, so new tests are not held "
                f"to that: {failures[first].splitlines()[0][:160]}"
            )

        return self._ask([each.name for each in cause.conditions], cause.description, find_failure)

    def suit_xdist(self) -> bool:
        def find_failure() -> str:
            return "".join(
                f"xdist cannot collect the project's own {self.workspace.project.spell(function)}, "
                "whose cases differ from process to process, so new tests are not held to that."
                for function in self.find_unsteady_ids()[:1]
            )

        return self._ask([XDIST], XDIST, find_failure)

    def find_unportable(self, tests: Collection[str]) -> dict[str, Cause]:
        """Find those of these tests that pass here and now, and fail under some condition.

        What the source itself cannot import there, such as a file that the build makes, is not
        held against them.
        """

        def is_fair(cause: Cause) -> bool:
            found = re.match(r"(?:Import|ModuleNotFound)Error.*? at (\S+\.py):\d", cause.failure)
            return not (found and self._is_source(found[1]))

        left, found = self._list_passing(tests), dict[str, Cause]()
        planned = self._plan_all()
        for conditions, seed in zip(planned, self._draw_seeds(len(planned)), strict=True):
            failing = self._attempt((*conditions, seed), left)
            causes = find_causes(self._attempt, (*conditions, seed), failing, is_fair)
            found |= {test: cause for test, cause in causes.items() if cause}
            left = [test for test in left if test not in found]
        return found

    def find_unsteady_ids(self) -> list[str]:
        """Find the functions whose cases are not the same, in the same order, in every process."""
        selection = PytestSelection(self.workspace.launcher.test_paths, only=[])
        first, *others = map(partial(self._run, selection), [(), *zip(self._draw_seeds(3))])
        changing = (name for name, ids in self.baseline.cases.items() if ids[0] == f"{name}[#0]")
        moved = (name for run in others for name in find_moved(first.collected, run.collected))
        return list(dict.fromkeys([*changing, *moved]))

    def _plan_all(self) -> Sequence[Conditions]:
        ignored = self.workspace.project.ignored
        return plan_conditions(ignored, self.record.undeclared, datetime.now(UTC))

    def _ask(self, names: Sequence[str], description: str, find_failure: Callable[[], str]) -> bool:
        record = self.record
        if description not in record.held and record.dropped.keys().isdisjoint(names):
            if note := find_failure():
                self._save(
                    replace(record, dropped={**record.dropped, **dict.fromkeys(names, note)})
                )
            else:
                self._save(replace(record, held=(*record.held, description)))
        return self.record.dropped.keys().isdisjoint(names)

    def _attempt(self, conditions: Conditions, subjects: Collection[str]) -> dict[str, str]:
        """Run the files of these tests, and import those that are paths of source files."""
        if not subjects:
            return {}
        project, tests = self.workspace.project, [each for each in subjects if "::" in each]
        imports = [(path, module_name(project, path), "") for path in subjects if "::" not in path]
        files = set(map(file_of, tests))
        is_whole = files == set(map(file_of, self._list_passing(self.baseline.results)))
        paths = project.test_paths if is_whole else sorted(files)
        run = self._run(PytestSelection(paths, imports=imports), conditions)
        unusable = {path: run.unusable.get(path, run.fatal) for path, _, _ in imports}
        return list_failures(run, tests) | {path: why for path, why in unusable.items() if why}

    def _run(self, selection: PytestSelection, conditions: Conditions) -> SuiteRun:
        workspace, results = self.workspace, self.baseline.results
        crashed = [test for test in results if results[test].status is CaseStatus.CRASHED]
        selection = replace(selection, skip=crashed).allow_time(workspace.settings.tests)
        workspace.copy.stage({})
        return run_under(workspace, workspace.launcher, selection, conditions)

    def _list_passing(self, tests: Iterable[str]) -> list[str]:
        results, sound = self.baseline.results, (CaseStatus.PASSED, CaseStatus.XFAILED)
        steady = (test for test in tests if test in results and test not in self.baseline.flaky)
        return [test for test in steady if results[test].status in sound]

    def _is_source(self, path: str) -> bool:
        return self.workspace.project.holds(path) and not self.workspace.project.is_test_side(path)

    def _draw_seeds(self, count: int) -> Conditions:
        seeds = choose_hash_seeds((), self.workspace.project.python.version, count)
        return tuple(map(with_hash_seed, seeds))

    def _save(self, record: _Record) -> None:
        self.record = record
        write_whole(_locate(self.workspace), to_json(record))


def find_moved(before: Sequence[str], after: Sequence[str]) -> list[str]:
    """Find the functions whose cases, or which themselves, two collections order differently."""
    both = set(before) & set(after)
    pairs = zip(
        *([test for test in each if test in both] for each in (before, after)), strict=False
    )
    return list(dict.fromkeys(function_of(one) for one, other in pairs if one != other))


def list_dropped(workspace: Workspace) -> list[str]:
    """Say which conditions new tests have been spared, and why."""
    record = _load(workspace)
    is_current = record.dropped and record.fingerprint == fingerprint(workspace)
    return list(dict.fromkeys(record.dropped.values())) if is_current else []


def _load(workspace: Workspace) -> _Record:
    try:
        return from_json(_Record, _locate(workspace).read_text("utf-8"))
    except (OSError, ValueError):
        return _Record("")


def _locate(workspace: Workspace) -> Path:
    return locate_baseline(workspace).with_suffix(".conditions")
