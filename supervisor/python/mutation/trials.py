"""Trying one mutant, and making sure that a failure is the mutant's doing."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Fate, Mutant
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.python.mutation.jobs import WARM, Reach, Route, WorkerJobs, early
from scate.supervisor.python.mutation.workers import MutationWorker, StepOutcome, TrialStep

OUT_OF_TIME = (StepOutcome.TIMED_OUT, StepOutcome.BLOCKED)
REPEATS = {StepOutcome.SHAKY: 2, StepOutcome.BLOCKED: 1, StepOutcome.CRASHED: 1}
"""Outcomes that chance can bring about must be seen this many more times."""
VETTING_RUNS = 8
HARMLESS = (StepOutcome.PASSED, StepOutcome.MISSING)

OVERHEAD_SECONDS = 0.001


@dataclass(frozen=True)
class Kill:
    test: str
    fate: Fate
    needs: tuple[str, ...]
    """The tests that it was seen with. It stands for as long as they do."""


@dataclass
class Finding:
    kills: list[Kill] = field(default_factory=list)
    spared: set[str] = field(default_factory=set)
    """Tests that are known to pass."""
    runner_failed: bool = False


class _Unfit(Exception):
    """The warm route cannot run this mutant truly."""


class _RunnerFailed(Exception):
    pass


class Trials:
    """Finds mutants' killers. The pool's threads share it: a race can only repeat a control."""

    def __init__(
        self,
        jobs: WorkerJobs,
        reach: Reach,
        order: Sequence[str],
        ranks: Mapping[str, int],
        kills: int = 1,
    ) -> None:
        """A mutant's trials end once it has this many `kills`."""
        self._kills = kills
        self.unreliable: set[str] = set()
        """Tests that have failed with no mutant. They kill nothing."""
        self._jobs, self._reach = jobs, reach
        self._order = [test for test in order if test in reach.seconds]
        self._ranking = KillerRanking(reach, ranks)
        self._controls: dict[tuple[Route, tuple[str, ...]], frozenset[str]] = {}
        self._needy: set[str] = set()
        """Tests whose outcome depends on those before them."""
        self._steady: set[str] = set()

    def run(self, worker: MutationWorker, mutant: Mutant, tests: Collection[str]) -> Finding:
        """Find a test among `tests` that kills the mutant."""
        reaching = self._reach.direct[mutant.id] | self._reach.indirect[mutant.id]
        able = [test for test in self._order if test in tests and test not in self.unreliable]
        likely = [test for test in able if test in reaching]
        warm = IMPORT not in reaching and self._jobs.can_swap(mutant)
        for route in [WARM] * warm + [early(likely)]:
            finding = Finding(spared=set(able) - reaching)
            try:
                self._find(worker, mutant, route, likely, finding)
            except _Unfit:
                continue
            except _RunnerFailed:
                finding.runner_failed = True
            break
        return finding

    def audit(self, worker: MutationWorker, killers: Collection[str]) -> None:
        """Run the killers once more with no mutant, in case one has gone bad meanwhile."""
        needy = not self._needy.isdisjoint(killers)
        tests = [test for test in self._order if needy or test in killers]
        self._controls.clear()
        self._steady.clear()
        with suppress(_RunnerFailed):  # each kill has had its own control
            for test in self._run_control(worker, early(tests), tests).intersection(killers):
                self._is_steady(worker, test)

    def _is_steady(self, worker: MutationWorker, test: str) -> bool:
        """Vet a test that may be flaky, by running it several times with no mutant."""
        if test != IMPORT and test not in self._steady | self.unreliable:
            tests = self._up_to([test]) if test in self._needy else [test]
            job = self._jobs.control(early(tests), tests)
            lasts = (_check(worker.run(job))[-1] for _ in range(VETTING_RUNS))
            passes = all(last.outcome is StepOutcome.PASSED for last in lasts)
            (self._steady if passes else self.unreliable).add(test)
        return test not in self.unreliable

    def _up_to(self, tests: Collection[str]) -> list[str]:
        return self._order[: 1 + max(map(self._order.index, tests))]

    def _find(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        tests: list[str],
        finding: Finding,
    ) -> None:
        doubtful = [test for test in tests if test in self._needy]
        ranked = self._ranking.order(mutant, (test for test in tests if test not in doubtful))
        for batch in _batches(route, ranked):
            while batch:
                steps = self._try(worker, mutant, route.narrow(batch), batch)
                finding.spared.update(step.test for step in steps[1:] if step.outcome in HARMLESS)
                last = steps[-1]
                if last.outcome in HARMLESS:
                    break
                if kill := self._confirm(worker, mutant, route, batch, steps):
                    self._ranking.credit(mutant, kill.test)
                    finding.kills.append(kill)
                    if len(finding.kills) >= self._kills or kill.test == IMPORT:
                        return
                else:
                    doubtful += batch if last.test == IMPORT else [last.test]
                batch = [] if last.test == IMPORT else batch[len(steps) - 1 :]
        if doubtful and not finding.kills:
            self._find_in_order(worker, mutant, doubtful, finding)

    def _confirm(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        batch: list[str],
        steps: list[TrialStep],
    ) -> Kill | None:
        """Check that a test fails alone with the mutant, and passes alone without it."""
        last = steps[-1]
        alone = [] if last.test == IMPORT else [last.test]
        route = route.narrow(alone or batch)
        if self._run_control(worker, route, alone):
            self._needy.update(alone)
            return None
        for _ in range((len(steps) > 2) + REPEATS.get(last.outcome, 0)):
            if last.outcome is StepOutcome.SHAKY and not self._is_steady(worker, last.test):
                return None
            last = self._try(worker, mutant, route, alone)[-1]
            if last.outcome in HARMLESS:
                return None
        return _kill(last, alone or batch) if last.test == steps[-1].test else None

    def _find_in_order(
        self, worker: MutationWorker, mutant: Mutant, doubtful: list[str], finding: Finding
    ) -> None:
        """Some tests pass, or fail, only after their neighbours: run them as pytest would."""
        route = early(self._order)
        self.unreliable |= self._run_control(worker, route, self._order)
        suspects = set(doubtful) - self.unreliable
        if IMPORT in self.unreliable:
            raise _RunnerFailed
        if not suspects:
            return
        tests = self._up_to(suspects)
        failures = self._run_all(worker, mutant, route, tests)
        again = {step.test for step in failures and self._run_all(worker, mutant, route, tests)}
        self._needy |= again
        finding.kills += [
            _kill(step, tests)
            for step in failures
            if step.test in again and self._is_steady(worker, step.test)
        ]
        finding.spared |= suspects - {step.test for step in failures}

    def _run_all(
        self, worker: MutationWorker, mutant: Mutant, route: Route, tests: list[str]
    ) -> list[TrialStep]:
        steps = self._try(worker, mutant, route, tests, exhaustive=True)
        return [s for s in steps if s.outcome not in HARMLESS and s.test not in self.unreliable]

    def _try(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        tests: Sequence[str],
        exhaustive: bool = False,
    ) -> list[TrialStep]:
        """Run a trial. A timeout stands only once its control has had time to spare."""
        while True:
            job = self._jobs.trial(mutant, route, tests, exhaustive=exhaustive)
            steps = _check(worker.run(job))
            if steps[-1].outcome not in OUT_OF_TIME:
                return steps
            self._run_control(worker, route, tests[: len(steps) - 1][-1:])
            if self._jobs.was_fair(job["steps"][len(steps) - 1]):
                return steps

    def _run_control(
        self, worker: MutationWorker, route: Route, tests: Sequence[str]
    ) -> frozenset[str]:
        """Find the steps that do not pass when there is no mutant."""
        key = route, tuple(tests)
        if (known := self._controls.get(key)) is None:
            steps = _check(worker.run(self._jobs.control(route, tests)))
            self._jobs.learn(steps)
            passed = {step.test for step in steps if step.outcome is StepOutcome.PASSED}
            known = self._controls[key] = frozenset({IMPORT, *tests} - passed)
        return known


def _batches(route: Route, ranked: list[str]) -> Iterator[list[str]]:
    """Collecting costs more than most tests, so an early trial tries the likeliest file first."""
    if route == WARM or not ranked:
        yield ranked
    else:
        yield [test for test in ranked if file_of(test) == file_of(ranked[0])]
        yield [test for test in ranked if file_of(test) != file_of(ranked[0])]


def _check(steps: list[TrialStep]) -> list[TrialStep]:
    if steps[-1].outcome is StepOutcome.UNFIT:
        raise _Unfit
    if steps[-1].outcome is StepOutcome.ERROR:
        raise _RunnerFailed
    return steps


def _kill(step: TrialStep, needs: Sequence[str]) -> Kill:
    fate = Fate.TIMED_OUT if step.outcome in OUT_OF_TIME else Fate.KILLED
    return Kill(step.test, fate, tuple(needs))


class KillerRanking:
    """The order to try tests in: the best chance of a kill for the time, learned as we go."""

    def __init__(self, reach: Reach, ranks: Mapping[str, int]) -> None:
        """A test of a lower rank goes first, whatever its chance."""
        self._reach, self._ranks = reach, ranks
        self._kills: Counter[tuple[object, str]] = Counter()
        self._functions = {test: function_of(test) for test in reach.seconds}

    def credit(self, mutant: Mutant, test: str) -> None:
        self._kills.update([(mutant.line, test), (mutant.function, test), (None, test)])

    def order(self, mutant: Mutant, tests: Iterable[str]) -> list[str]:
        worth = {test: self._worth(mutant, test) for test in tests}
        siblings: Counter[str] = Counter()
        for test in sorted(worth, key=worth.__getitem__, reverse=True):
            # Cases of one `parametrize` tend to pass or fail together.
            siblings[self._functions[test]] += 1
            worth[test] /= siblings[self._functions[test]]
        return sorted(worth, key=lambda test: (self._ranks.get(test, 0), -worth[test]))

    def _worth(self, mutant: Mutant, test: str) -> float:
        kills = self._kills
        chance = 1.0 + 30 * kills[mutant.line, test] + 10 * min(3, kills[mutant.function, test])
        chance += 2 * min(1, kills[None, test])
        if test not in self._reach.direct[mutant.id]:
            chance /= 5
        return chance / (self._reach.seconds[test] + OVERHEAD_SECONDS)
