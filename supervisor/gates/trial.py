"""The runs of pytest that judge one draft. Each is made when a gate first asks for it."""

import random
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.results import (
    CaseResult,
    CaseStatus,
    Failure,
    SuiteRun,
    file_of,
    function_of,
)
from scate.supervisor.python.suite import PytestSelection, WriteWatch, run_tests
from scate.supervisor.workspace.copy import Files

EXISTING_TESTS_MAY_SLOW_BY = 5


@dataclass(frozen=True)
class Attempt:
    plan: PytestSelection
    run: SuiteRun
    litter: tuple[str, ...]


@dataclass(frozen=True)
class Trial:
    ground: GateContext
    files: Files

    @cached_property
    def changed(self) -> list[str]:
        """What is new since the last verdict, helpers before the tests that need them."""
        accepted, project = self.ground.accepted.files, self.ground.workspace.project
        paths = [path for path, content in self.files.items() if accepted.get(path) != content]
        return sorted(paths, key=lambda path: (project.is_test_module(path), path))

    @cached_property
    def standing(self) -> dict[str, CaseResult]:
        """Tests from earlier turns that need no new proof, since their files are as they were."""
        ground = self.ground
        return {
            test: result
            for test, result in ground.accepted.tests.items()
            if test in ground.protected.tests
            or self.files.get(file_of(test)) == ground.accepted.files.get(file_of(test))
        }

    @cached_property
    def settled(self) -> dict[str, CaseResult]:
        """The tests in this trial's runs that must go on as before."""
        everything = {**self.ground.baseline.results, **self.standing}
        paths = None if self.ground.related is None else set(self._paths)
        return {
            test: result
            for test, result in everything.items()
            if result.status in (CaseStatus.PASSED, CaseStatus.XFAILED)
            and (paths is None or file_of(test) in paths)
        }

    @cached_property
    def fresh(self) -> list[str]:
        """The tests on trial."""
        # By function, since the ids of an existing test's cases may vary from run to run.
        existing, changed = set(map(function_of, self.ground.baseline.collected)), set(self.changed)
        return [
            test
            for test in self.together.run.collected
            if file_of(test) in changed
            and test not in self.standing
            and function_of(test) not in existing
        ]

    @cached_property
    def together(self) -> Attempt:
        """With their neighbours, in pytest's order, under coverage."""
        plan = replace(self._plan(self._paths, neighbours=True), untraced=self.ground.untraced)
        return self.run(replace(plan, cover=list(self.ground.spans), new_files=list(self.files)))

    @cached_property
    def alone(self) -> dict[str, CaseResult]:
        """How each test on trial ends by itself."""
        ran = {test: r for each in self.runs_alone for test, r in each.run.results.items()}
        lost = Failure("Missing", "", "its id is not the same in every run")
        return {t: ran.get(t, CaseResult(t, CaseStatus.FAILED, failure=lost)) for t in self.fresh}

    @cached_property
    def runs_alone(self) -> list[Attempt]:
        """A run for each file, which forks for each test."""
        by_file, ran = defaultdict(list), self.together.run.results
        for test in self.fresh:
            if test in ran and ran[test].status not in (CaseStatus.CRASHED, CaseStatus.SKIPPED):
                by_file[file_of(test)].append(test)
        runs = []
        for path, tests in by_file.items():
            plan = replace(self._plan([path]), hash_seed=self._seed(1))
            runs.append(self.run(replace(plan, only=tests, alone=True)))
            forked = runs[-1].run
            unforkable = (t for t in tests if t not in forked.results and t in forked.collected)
            runs += [self.run(replace(plan, only=[test])) for test in unforkable]
        return runs

    @cached_property
    def shuffled(self) -> list[Attempt]:
        """Once before their neighbours, then in the reverse order, then in another."""
        rng = random.Random(self.ground.workspace.settings.seed)
        first, second = (rng.sample(self.fresh, len(self.fresh)) for _ in range(2))
        # Existing tests keep their order, on which they are free to depend.
        neighbours = [test for test in self.together.run.results if test in self.settled]
        apart = self._plan(list(dict.fromkeys(map(file_of, self.fresh))))
        plans = [
            replace(self._plan(self._paths, neighbours=True), only=first + neighbours),
            replace(apart, only=first[::-1]),
            replace(apart, only=second),
        ]
        seeded = (replace(plan, hash_seed=self._seed(n)) for n, plan in enumerate(plans, 2))
        return [self.run(plan) for plan in seeded] if self.fresh else []

    def run(self, plan: PytestSelection, files: Files | None = None) -> Attempt:
        workspace, files = self.ground.workspace, self.files if files is None else files
        workspace.copy.stage(files)
        run = run_tests(self.ground.launcher, plan)
        strays = workspace.copy.strays(files)
        return Attempt(plan, run, tuple(p for p in strays if p not in self.ground.baseline.litter))

    def run_only(self, plan: PytestSelection, tests: Collection[str]) -> Attempt:
        """Again, without coverage and without the other tests on trial."""
        others = set(self.fresh) - set(tests)
        return self.run(replace(plan, cover=(), skip={*plan.skip, *others}))

    @cached_property
    def _paths(self) -> Sequence[str]:
        workspace, related = self.ground.workspace, self.ground.related
        if related is None:
            return workspace.project.test_paths
        own = [
            path for path in self.files if self.files[path] != self.ground.protected.files.get(path)
        ]
        return sorted({*related, *filter(workspace.project.is_test_module, own)})

    def _plan(self, paths: Sequence[str], neighbours: bool = False) -> PytestSelection:
        ground, limits = self.ground, self.ground.workspace.settings.tests
        seconds = [result.seconds for result in self.settled.values() if neighbours]
        # Collection too must fit in the time between two signs of life.
        start_up = ground.baseline.seconds - sum(
            r.seconds for r in ground.baseline.results.values()
        )
        slowest = max([0, *seconds, min(start_up, limits.timeout)])
        return PytestSelection(
            paths,
            skip=_crashed(ground.baseline.results),
            test_timeout=max(limits.timeout, EXISTING_TESTS_MAY_SLOW_BY * slowest),
            timeout=limits.suite_timeout,
            watch=self._watch,
        )

    @cached_property
    def _watch(self) -> WriteWatch:
        baseline, changed = self.ground.baseline, set(self.changed)
        old = {
            function_of(t) for t in (*baseline.collected, *self.standing) if file_of(t) in changed
        }
        return WriteWatch(
            self.changed, sorted(old), sorted(baseline.changes), sorted(baseline.litter)
        )

    def _seed(self, run: int) -> int:
        return (4 * self.ground.workspace.settings.seed + run) % 2**32


def _crashed(results: Mapping[str, CaseResult]) -> list[str]:
    return [test for test, result in results.items() if result.status is CaseStatus.CRASHED]
