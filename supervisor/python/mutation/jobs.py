"""What workers are asked to do, how long it may take, and the first job: the scout's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.mutants import Mutant, MutantSite
from scate.supervisor.model.results import CaseResult, file_of
from scate.supervisor.python.mutation.generate import Units
from scate.supervisor.python.mutation.workers import (
    MutationWorker,
    StepOutcome,
    TrialStep,
    WorkerPool,
)
from scate.supervisor.python.source import Function, Source, first_line

SLOWDOWN = 5
"""A mutant may take this many times as long as the original, and a little more."""
SPARE_CPU_SECONDS = 0.1
SPARE_SECONDS = 1.0
UNMUTATED_SECONDS = 120.0
LEAST_MEGABYTES = 350

FIX = "Run the tests by hand, and fix what stops them."


@dataclass(frozen=True)
class Route:
    """How a trial starts: warm, with all collected, or early, importing and collecting `files`."""

    files: frozenset[str] | None = None

    def narrow(self, tests: Iterable[str]) -> "Route":
        return self if self.files is None else early(tests)


WARM = Route()


def early(tests: Iterable[str]) -> Route:
    return Route(frozenset(map(file_of, tests)))


def site_of(mutant: Mutant) -> MutantSite:
    if mutant.site is None:
        raise ValueError(f"{mutant.id} did not come from `draw_sample`")
    return mutant.site


class WorkerJobs:
    """Writes jobs. Limits start from the scout's timings, and grow when a control is slower."""

    def __init__(self, source: Source, tests: Mapping[str, CaseResult]) -> None:
        self._text, self._units = source.text, Units(source)
        self._cpu: dict[str, float] = {}
        self._wall = {IMPORT: 0.0} | {test: result.seconds for test, result in tests.items()}
        self._cases: dict[str, int | None] = {}
        self._megabytes = 0.0

    def can_swap(self, mutant: Mutant) -> bool:
        return self._units.at(mutant.line).has_in_body(site_of(mutant).node)

    def learn(self, steps: Iterable[TrialStep]) -> None:
        for step in steps:
            test, facts = step.test, step.facts
            self._cpu[test] = max(self._cpu.get(test, 0.0), facts.get("cpu", 0.0))
            self._wall[test] = max(self._wall[test], facts.get("wall", 0.0))
            self._megabytes = max(self._megabytes, facts.get("megabytes", 0.0))
            self._cases.setdefault(test, facts.get("case"))

    def was_fair(self, limits: Mapping[str, Any]) -> bool:
        """Whether a step's limits still look generous, now that its control has been timed."""
        now = self._limits(limits["test"])
        return bool(limits["cpu"] > 0.7 * now["cpu"] and limits["wall"] > 0.7 * now["wall"])

    def trial(
        self, mutant: Mutant, route: Route, tests: Sequence[str], *, exhaustive: bool = False
    ) -> dict[str, Any]:
        unit = self._units.at(mutant.line)
        swap = None
        if route == WARM and isinstance(unit.node, Function):
            swap = self._units.fragment(unit, mutant), unit.node.name, first_line(unit.node)
        return self.control(route, ()) | {
            "source": mutant.applied_to(self._text),
            "swap": swap,
            "steps": [self._limits(test) for test in (IMPORT, *tests)],
            "exhaustive": exhaustive,
            "megabytes": max(LEAST_MEGABYTES, 2 * self._megabytes),
        }

    def control(self, route: Route, tests: Sequence[str]) -> dict[str, Any]:
        return {
            "route": "warm" if route == WARM else "early",
            "files": sorted(route.files or ()),
            "source": None,
            "swap": None,
            "sites": None,
            "steps": [self._limits(test, UNMUTATED_SECONDS) for test in (IMPORT, *tests)],
            "exhaustive": True,
            "megabytes": float("inf"),
        }

    def scout(
        self, mutants: Sequence[Mutant], route: Route, tests: Sequence[str]
    ) -> dict[str, Any]:
        return self.control(route, tests) | {"sites": [vars(site_of(each)) for each in mutants]}

    def _limits(self, test: str, spare: float = 0.0) -> dict[str, Any]:
        wall = self._wall[test]
        return {
            "test": test,
            "case": self._cases.get(test),
            "cpu": spare + SPARE_CPU_SECONDS + SLOWDOWN * self._cpu.get(test, wall),
            "wall": spare + SPARE_SECONDS + SLOWDOWN * wall,
        }


@dataclass
class Reach:
    """Which tests could tell each mutant from the original."""

    direct: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each mutant, the tests that run it, and `IMPORT` if importing or collecting does."""
    indirect: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Tests that may see what it left in a module, a cache or a shared fixture."""
    seconds: dict[str, float] = field(default_factory=dict)
    """For each test that could be collected."""
    trouble: str = ""
    """Why none of these tests can judge a mutant, if that is so."""


def find_reach(
    pool: WorkerPool,
    jobs: WorkerJobs,
    mutants: Sequence[Mutant],
    coverage: FileCoverage,
    tests: Mapping[str, CaseResult],
) -> Reach:
    """Run the tests once with the target instrumented, to learn which mutants each meets."""

    def scout(worker: MutationWorker, share: list[str]) -> list[list[TrialStep]]:
        passes = []
        while share:  # a test that crashes ends a pass
            passes.append(worker.run(jobs.scout(mutants, early(tests), share)))
            _check_start(passes[-1][0])
            share = share[max(1, len(passes[-1]) - 1) :]
        return passes

    reach = Reach()
    passes = [steps for share in pool.map(scout, _share_out(tests, pool.size)) for steps in share]
    for steps in passes:
        jobs.learn(steps)
        _record_reach(reach, steps, mutants, coverage)
    reach.trouble = _find_trouble(reach, [step for steps in passes for step in steps], coverage)
    return reach


def _check_start(step: TrialStep) -> None:
    if step.outcome is not StepOutcome.PASSED:
        detail = step.facts.get("detail", "").strip() or step.outcome
        raise ScateError(f"pytest could not start, even with no mutant: {detail}\n{FIX}")


def _find_trouble(reach: Reach, steps: Sequence[TrialStep], coverage: FileCoverage) -> str:
    if not reach.seconds:
        detail = steps[0].facts["detail"] or "their ids change from run to run"
        return f"pytest could not collect the tests to try mutants on: {detail}\n{FIX}"
    seen = any(step.facts.get("loaded") or step.facts.get("elsewhere") for step in steps)
    if not seen and coverage.lines_of(reach.seconds):
        return (
            "The tests run the target without importing it (by `exec` or `runpy.run_path`, say), "
            "so mutants cannot reach them. Have the tests import it."
        )
    return ""


def _share_out(tests: Mapping[str, CaseResult], count: int) -> Iterator[list[str]]:
    """Runs of neighbours, of about equal time."""
    weights = {test: result.seconds + 0.001 for test, result in tests.items()}
    total, spent = sum(weights.values()), 0.0
    shares = defaultdict(list)
    for test, weight in weights.items():
        shares[int(count * spent / total)].append(test)
        spent += weight
    yield from shares.values()


def _record_reach(
    reach: Reach, steps: Sequence[TrialStep], mutants: Sequence[Mutant], coverage: FileCoverage
) -> None:
    steps = [step for step in steps if step.outcome is not StepOutcome.MISSING]
    blind = steps[0].facts["blind"]
    lasted: set[int] = set()
    for index, step in enumerate(steps):
        facts = step.facts
        hits, lasting = set(facts.get("hits", ())), set(facts.get("lasting", ()))
        if blind or facts.get("elsewhere") or step.outcome is not StepOutcome.PASSED:
            lines = coverage.lines_of([step.test])
            covered = {n for n, mutant in enumerate(mutants) if site_of(mutant).line in lines}
            hits |= covered
            if step.test == IMPORT or facts.get("lasting_elsewhere"):
                lasting |= covered
        for number in hits:
            reach.direct[mutants[number].id].add(step.test)
        for number in lasting - lasted:
            reach.indirect[mutants[number].id].update(later.test for later in steps[index + 1 :])
        lasted |= lasting
        if step.test != IMPORT:
            reach.seconds[step.test] = facts.get("wall" if facts.get("elsewhere") else "cpu", 1.0)
