"""Runs with no mutant, which show the tests that need their neighbours or cannot be trusted."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from enum import StrEnum

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.python.mutation.jobs import WARM, Route, WorkerJobs, early_route
from scate.supervisor.python.mutation.workers import MutationWorker, StepOutcome, TrialStep

VETTING_RUNS = 8
VETTING_RUNS_IN_ORDER = 3
MOST_VETTED = 5
"""If more tests than this fail only in the scout's run, its instruments are to blame."""


class Quirk(StrEnum):
    NEEDY = "needy"  # passes only after the tests before it
    FLAKY = "flaky"  # has both passed and failed in runs that were the same
    UNREPEATABLE = "unrepeatable"  # passed when it was measured, and never since


class Unfit(Exception):
    """The warm route cannot run this job truly."""


class RunnerFailed(Exception):
    """pytest itself failed."""


def require_usable(steps: list[TrialStep]) -> list[TrialStep]:
    """Raise if the steps say nothing of the tests."""
    if steps[-1].outcome is StepOutcome.UNFIT:
        raise Unfit
    if steps[-1].outcome is StepOutcome.ERROR:
        raise RunnerFailed
    return steps


class Controls:
    """The pool's threads share it: a race can only repeat a run."""

    def __init__(self, jobs: WorkerJobs, order: Sequence[str], known: Mapping[str, Quirk]) -> None:
        """`order` is pytest's, and `known` what earlier runs have shown."""
        self.order = order
        self.quirks = dict(known)
        self._jobs = jobs
        self._failures: dict[tuple[Route, tuple[str, ...] | None], frozenset[str]] = {}
        self._vetted: set[tuple[str, ...]] = set()

    @property
    def needy(self) -> set[str]:
        return {test for test, quirk in self.quirks.copy().items() if quirk is Quirk.NEEDY}

    @property
    def unreliable(self) -> set[str]:
        """Tests that fail with no mutant. They kill nothing."""
        return {test for test, quirk in self.quirks.copy().items() if quirk is not Quirk.NEEDY}

    def find_failures(
        self, worker: MutationWorker, route: Route, tests: Sequence[str] | None = None
    ) -> frozenset[str]:
        """Find the steps that do not pass by this route. Each control is paid for once.

        By default it runs all the tests, as pytest would.
        """
        known = self._failures.get((route, None if tests is None else tuple(tests)))
        return self._run(worker, route, tests) if known is None else known

    def passes_alone(self, worker: MutationWorker, route: Route, test: str) -> bool:
        """Whether a test can be judged by itself on this route."""
        if self.find_failures(worker, route.narrow([test]), [test]):
            self.quirks.setdefault(test, Quirk.NEEDY)
        return test not in self.quirks

    def find_needy(self, worker: MutationWorker, tests: list[str], failed: set[str]) -> None:
        """Run tests backwards, so that none follows what it needs. `failed` failed the scout."""
        with suppress(RunnerFailed):  # the trials will say so
            suspects = self._run_quickest(worker, tests[::-1]) if tests else frozenset()
            if suspects:
                self._run_quickest(worker, tests[::-1])  # chance would hardly strike the same ones
            for test in (suspects | failed) - {IMPORT, *self.quirks}:
                if self._run_quickest(worker, [test]):
                    self.quirks.setdefault(test, Quirk.NEEDY)
                elif test not in suspects and len(failed) <= MOST_VETTED:
                    self.is_steady(worker, test)

    def check_order(self, worker: MutationWorker) -> None:
        """Make sure that the tests pass in pytest's order, and set aside those that do not."""
        failures = self.find_failures(worker, early_route(self.order))
        if IMPORT in failures:
            raise RunnerFailed
        if failures - self.unreliable:
            self.vet_order(worker)

    def check_needy(self, worker: MutationWorker) -> None:
        """Make sure that the tests that failed alone did not just fail by chance."""
        with suppress(RunnerFailed):  # the trials will say so
            self.check_order(worker)
            self.vet_order(worker)

    def vet_order(self, worker: MutationWorker) -> None:
        """Run all the tests a few times more, since one that needs the others may be flaky too."""
        if () not in self._vetted:
            for _ in range(VETTING_RUNS_IN_ORDER):
                failures = self._run(worker, early_route(self.order))
            never = failures - self.unreliable - {IMPORT}
            self.quirks.update(dict.fromkeys(never, Quirk.UNREPEATABLE))
            self._vetted.add(())

    def is_steady(self, worker: MutationWorker, test: str) -> bool:
        """Vet a test that may be flaky, by running it alone several times."""
        for _ in range(VETTING_RUNS):
            if test in self.unreliable or (test,) in self._vetted:
                break
            if self._run_quickest(worker, [test]):
                self.quirks.setdefault(test, Quirk.NEEDY)
        self._vetted.add((test,))
        if test in self.needy:
            self._run(worker, early_route(self.order))
            self.check_order(worker)
        return test not in self.quirks

    def audit(self, worker: MutationWorker, killers: Collection[str]) -> None:
        """Run the killers once more, in case one has gone bad meanwhile."""
        with suppress(RunnerFailed):  # each kill has had its own control
            if not self.needy.isdisjoint(killers):
                self._run(worker, early_route(self.order))
            tests = [test for test in self.order if test in killers and test not in self.quirks]
            for test in (self._run_quickest(worker, tests) if tests else frozenset()) - {IMPORT}:
                self._vetted.discard((test,))
                self.is_steady(worker, test)

    def _run_quickest(self, worker: MutationWorker, tests: Sequence[str]) -> frozenset[str]:
        try:
            return self._run(worker, WARM, tests)
        except Unfit:
            return self._run(worker, early_route(tests), tests)

    def _run(
        self, worker: MutationWorker, route: Route, some: Sequence[str] | None = None
    ) -> frozenset[str]:
        """Run a control. A test that ends otherwise than in the same run before is flaky."""
        tests = self.order if some is None else some
        job = self._jobs.write_control(route, tests, in_order=some is None)
        steps = require_usable(worker.run(job))
        self._jobs.learn(steps)
        passed = {step.test for step in steps if step.outcome is StepOutcome.PASSED}
        failures = frozenset({IMPORT, *tests} - passed)
        before = self._failures.setdefault((route, None if some is None else tuple(some)), failures)
        changed = [test for test in tests if (test in before) != (test in failures)]
        ended = {step.test for step in steps}  # those after a crash did not run
        self.quirks.update((test, Quirk.FLAKY) for test in changed if test in ended)
        return failures
