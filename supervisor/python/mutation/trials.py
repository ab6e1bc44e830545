"""Trying one mutant, and making sure that a failure is the mutant's doing."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from math import inf

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Fate, Mutant
from scate.supervisor.model.results import file_of
from scate.supervisor.python.mutation.controls import Controls, RunnerFailed, Unfit, require_usable
from scate.supervisor.python.mutation.jobs import WARM, Route, WorkerJobs, early_route
from scate.supervisor.python.mutation.ranking import KillerRanking
from scate.supervisor.python.mutation.reach import Reach
from scate.supervisor.python.mutation.workers import MutationWorker, StepOutcome, TrialStep

OUT_OF_TIME = (StepOutcome.TIMED_OUT, StepOutcome.BLOCKED)
REPEATS = {StepOutcome.SHAKY: 2, StepOutcome.BLOCKED: 1, StepOutcome.CRASHED: 1}
"""Outcomes that chance can bring about must be seen this many more times."""
HARMLESS = (StepOutcome.PASSED, StepOutcome.SKIPPED, StepOutcome.MISSING)
SEARCH_SECONDS = 0.005
"""The time for tests in the shared process, before a mutant gets a fork."""


@dataclass(frozen=True)
class Kill:
    test: str
    fate: Fate
    needs: tuple[str, ...]
    """The tests that it was seen with. It stands for as long as they do."""


@dataclass
class TrialResult:
    kills: list[Kill] = field(default_factory=list)
    spared: set[str] = field(default_factory=set)
    """Tests that are known to pass."""
    runner_failed: bool = False


class Trials:
    """Finds mutants' killers. The pool's threads share it."""

    def __init__(
        self,
        jobs: WorkerJobs,
        reach: Reach,
        controls: Controls,
        ranking: KillerRanking,
        kills: int = 1,
    ) -> None:
        """A mutant's trials end once it has this many `kills`."""
        self._jobs, self._reach, self._controls = jobs, reach, controls
        self._ranking, self._kills = ranking, kills
        self._places = {test: place for place, test in enumerate([IMPORT, *controls.order])}
        self._quick = set(reach.quick if kills == 1 else ())

    def run(self, worker: MutationWorker, mutant: Mutant, tests: Set[str]) -> TrialResult:
        """Find a test among `tests` that kills the mutant."""
        reaching = self._reach.direct[mutant.id] | self._reach.indirect[mutant.id]
        if mutant.id in self._reach.latent and not self._ranking.ranks:
            tests = tests | reaching  # an earlier test may be what leads a later one to it
        able = (self._reach.seconds.keys() & tests) - self._controls.unreliable
        needy = able & self._controls.needy
        # One that needs an earlier test may see the mutant through what that test has left.
        first = min(map(self._places.__getitem__, reaching), default=len(self._places))
        doubtful = {test for test in needy if self._places[test] >= first}
        likely = (able & reaching) - needy
        if mutant.id in self._reach.unread and not likely:  # it may still break the import
            if witnesses := (able - needy) & self._reach.covering:
                likely = {min(witnesses, key=self._reach.seconds.__getitem__)}
            else:
                likely, doubtful = able - needy, needy
        warm = IMPORT not in reaching and self._jobs.can_swap(mutant)
        for route in [WARM] * warm + [early_route(likely)]:
            result = TrialResult(spared=able - likely - doubtful)
            try:
                doubtful |= self._find(worker, mutant, route, likely, result)
                if doubtful and not result.kills:
                    self._find_in_order(worker, mutant, route, doubtful, result)
            except Unfit:
                continue
            except RunnerFailed:
                result.runner_failed = True
            break
        return result

    def _find(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        tests: set[str],
        result: TrialResult,
    ) -> set[str]:
        """Try the tests, the likeliest first, and return those that cannot be judged alone."""
        ranked = self._ranking.order(mutant, tests)
        if route == WARM and (kill := self._kill_in_shared(worker, mutant, ranked)):
            self._ranking.credit(mutant, kill.test)
            result.kills.append(kill)
            return set()
        doubtful: set[str] = set()
        for batch in _split_batches(route, ranked):
            while batch:
                steps = self._try(worker, mutant, route.narrow(batch), batch, twice=True)
                for step in steps[1:]:
                    if step.outcome is StepOutcome.SKIPPED:  # by the mutant, or for want of another
                        doubtful.add(step.test)
                    elif step.outcome in HARMLESS:
                        result.spared.add(step.test)
                last = steps[-1]
                if last.outcome in HARMLESS:
                    break
                if kill := self._confirm(worker, mutant, route, batch, steps):
                    self._ranking.credit(mutant, kill.test)
                    result.kills.append(kill)
                    if len(result.kills) >= self._kills or kill.test == IMPORT:
                        return set()
                else:
                    doubtful.update(batch if last.test == IMPORT else [last.test])
                batch = [] if last.test == IMPORT else batch[len(steps) - 1 :]
        return doubtful

    def _kill_in_shared(
        self, worker: MutationWorker, mutant: Mutant, ranked: list[str]
    ) -> Kill | None:
        """Try the first few tests with no fork. One that ends oddly moves to the front."""
        tests, seconds = list[str](), 0.0
        for test in ranked if mutant.id not in self._reach.latent else ():
            is_equal = self._ranking.ranks.get(test) == self._ranking.ranks.get(ranked[0])
            if test not in self._quick or not is_equal or seconds > SEARCH_SECONDS:
                break
            tests.append(test)
            seconds += self._reach.seconds[test]
        if not tests:
            return None
        job = self._jobs.write_shared_trial(mutant, tests)
        last = (steps := worker.run(job))[-1]
        if last.test == IMPORT and last.outcome is not StepOutcome.UNFIT:
            self._quick.clear()  # the project's state cannot be put back
        if last.test == IMPORT or last.outcome is StepOutcome.PASSED:
            return None
        if last.outcome is StepOutcome.FAILED or (
            last.outcome is StepOutcome.TIMED_OUT
            and self._controls.passes_alone(worker, WARM, last.test)
            and self._jobs.was_fair(job["steps"][len(steps) - 1] | {"wall": inf})
        ):
            return _make_kill(last, [last.test])
        if last.outcome not in OUT_OF_TIME:
            self._quick.discard(last.test)
        if last.outcome is StepOutcome.SHAKY:
            self._controls.is_steady(worker, last.test)
        ranked.insert(0, ranked.pop(ranked.index(last.test)))
        return None

    def _confirm(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        batch: list[str],
        steps: list[TrialStep],
    ) -> Kill | None:
        """Check that a test fails alone with the mutant, and passes alone without it."""
        last, controls = steps[-1], self._controls
        alone = [] if last.test == IMPORT else [last.test]
        is_plain = route == WARM and last.outcome is StepOutcome.FAILED and len(steps) > 2
        if is_plain and (kill := self._kill_in_shared(worker, mutant, alone)):
            return kill
        route = route.narrow(alone or batch)
        if alone and not controls.passes_alone(worker, route, last.test):
            return None
        if not alone and controls.find_failures(worker, route, alone):
            return None
        for _ in range((len(steps) > 2) + REPEATS.get(last.outcome, 0)):
            if last.outcome is StepOutcome.SHAKY and not controls.is_steady(worker, last.test):
                return None
            twice = last.outcome is not StepOutcome.FAILED
            last = self._try(worker, mutant, route, alone, twice=twice)[-1]
            if last.outcome in HARMLESS:
                if alone:
                    controls.is_steady(worker, last.test)
                return None
        return _make_kill(last, alone or batch) if last.test == steps[-1].test else None

    def _find_in_order(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        doubtful: set[str],
        result: TrialResult,
    ) -> None:
        """Run the tests as pytest would, since some pass or fail only after their neighbours."""
        controls = self._controls
        if not doubtful - controls.unreliable:
            return
        controls.check_order(worker)
        if not (suspects := doubtful - controls.unreliable):
            return
        route = route.narrow(controls.order)
        if controls.find_failures(worker, route) - controls.unreliable:
            raise Unfit  # they pass by the early route
        tests = controls.order[: max(map(self._places.__getitem__, suspects))]
        failures = self._run_all(worker, mutant, route, tests)
        again = {step.test for step in failures and self._run_all(worker, mutant, route, tests)}
        if failures:
            controls.vet_order(worker)
        killers = again - controls.unreliable
        result.kills += [_make_kill(step, tests) for step in failures if step.test in killers]
        result.spared |= suspects - killers

    def _run_all(
        self, worker: MutationWorker, mutant: Mutant, route: Route, tests: Sequence[str]
    ) -> list[TrialStep]:
        steps = self._try(worker, mutant, route, tests, in_order=True)
        unreliable = self._controls.unreliable
        return [s for s in steps if s.outcome not in HARMLESS and s.test not in unreliable]

    def _try(
        self,
        worker: MutationWorker,
        mutant: Mutant,
        route: Route,
        tests: Sequence[str],
        *,
        twice: bool = False,
        in_order: bool = False,
    ) -> list[TrialStep]:
        """Run a trial. A timeout stands only once its control has had time to spare."""
        while True:
            job = self._jobs.write_trial(mutant, route, tests, twice=twice, in_order=in_order)
            steps = require_usable(worker.run(job))
            if steps[-1].outcome not in OUT_OF_TIME:
                return steps
            self._controls.find_failures(worker, route, tests[: len(steps) - 1][-1:])
            if self._jobs.was_fair(job["steps"][len(steps) - 1]):
                return steps


def _split_batches(route: Route, ranked: list[str]) -> Iterator[list[str]]:
    """Put an early trial's likeliest file first, since collecting costs more than most tests."""
    if route == WARM or not ranked:
        yield ranked
    else:
        yield [test for test in ranked if file_of(test) == file_of(ranked[0])]
        yield [test for test in ranked if file_of(test) != file_of(ranked[0])]


def _make_kill(step: TrialStep, needs: Sequence[str]) -> Kill:
    fate = Fate.TIMED_OUT if step.outcome in OUT_OF_TIME else Fate.KILLED
    return Kill(step.test, fate, tuple(needs))
