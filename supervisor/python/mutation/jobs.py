"""What workers are asked to do, and how long it may take."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.results import CaseResult, file_of
from scate.supervisor.python.mutation.generate import Units, site_of
from scate.supervisor.python.mutation.workers import TrialStep
from scate.supervisor.python.source import Function, Source, first_line

SLOWDOWN = 8
"""A mutant may take this many times as long as the original, and a little more."""
SPARE_CPU_SECONDS = 0.1
SPARE_SECONDS = 1.0
UNMUTATED_SECONDS = 120.0
LEAST_MEGABYTES = 350
SPARE_SHARED_SECONDS = 0.25
"""In the shared process, where running out of time by the clock only leads to a true trial."""


@dataclass(frozen=True)
class Route:
    """How a trial starts: warm, with all collected, or early, importing and collecting `files`."""

    files: frozenset[str] | None = None

    def narrow(self, tests: Iterable[str]) -> "Route":
        return self if self.files is None else early_route(tests)


WARM = Route()


def early_route(tests: Iterable[str]) -> Route:
    return Route(frozenset(map(file_of, tests)))


class WorkerJobs:
    """Writes jobs. Limits start from the scout's timings, and grow when a control is slower."""

    def __init__(self, source: Source, tests: Mapping[str, CaseResult]) -> None:
        self.units = Units(source)
        self._cpu: dict[str, float] = {}
        self._wall = {IMPORT: 0.0} | {test: result.seconds for test, result in tests.items()}
        self._cases: dict[str, int | None] = {}
        self._megabytes = 0.0

    def is_in_body(self, mutant: Mutant) -> bool:
        return self.units.at(mutant.line).has_in_body(site_of(mutant).node)

    def can_swap(self, mutant: Mutant) -> bool:
        default = self.units.at(mutant.line).find_default(site_of(mutant).node)
        return default is not None or self.is_in_body(mutant)

    def learn(self, steps: Iterable[TrialStep]) -> None:
        for step in steps:
            test, facts = step.test, step.facts
            self._cpu[test] = max(self._cpu.get(test, 0.0), facts.get("cpu", 0.0))
            self._wall[test] = max(self._wall[test], facts.get("wall", 0.0))
            self._megabytes = max(self._megabytes, facts.get("megabytes", 0.0))
            self._cases.setdefault(test, facts.get("case"))

    def was_fair(self, limits: Mapping[str, Any]) -> bool:
        """Whether a step's limits still look generous, now that its control has been timed."""
        now = self._limit(limits["test"], SPARE_CPU_SECONDS, SPARE_SECONDS)
        return bool(limits["cpu"] > 0.7 * now["cpu"] and limits["wall"] > 0.7 * now["wall"])

    def write_trial(
        self, mutant: Mutant, route: Route, tests: Sequence[str], *, twice: bool, in_order: bool
    ) -> dict[str, Any]:
        """Write a job that ends at a failure, or runs the tests `in_order` with all between them.

        With `twice`, a first test that fails runs again. A later one must be tried alone anyway.
        """
        last = mutant.line + mutant.before.count("\n")
        return self._make_job(route, tests, SPARE_CPU_SECONDS, SPARE_SECONDS) | {
            "edit": (mutant.line, last, mutant.after),
            "swap": self._describe_swap(mutant) if route == WARM else None,
            "exhaustive": in_order,
            "twice": twice,
            "in_order": in_order,
        }

    def write_shared_trial(self, mutant: Mutant, tests: Sequence[str]) -> dict[str, Any]:
        job = self._make_job(WARM, tests, SPARE_CPU_SECONDS, SPARE_SHARED_SECONDS)
        job["steps"][0] = self._limit(IMPORT, SPARE_SECONDS, SPARE_SECONDS)  # it may be starting
        return job | {"route": "shared", "swap": self._describe_swap(mutant)}

    def write_control(
        self, route: Route, tests: Sequence[str], *, in_order: bool = False
    ) -> dict[str, Any]:
        job = self._make_job(route, tests, UNMUTATED_SECONDS, UNMUTATED_SECONDS)
        return job | {"megabytes": float("inf"), "in_order": in_order}

    def write_scout(
        self,
        mutants: Sequence[Mutant],
        route: Route,
        tests: Sequence[str],
        covering: Container[str],
    ) -> dict[str, Any]:
        """Write the scout's job, which with no mutants lists calls. `covering` tests run twice."""
        sites = [vars(site_of(each)) for each in mutants]
        job = self.write_control(route, tests) | {"sites": sites}
        for step in job["steps"]:
            step["covers"] = step["test"] in covering
        return job

    def _make_job(
        self, route: Route, tests: Sequence[str], spare_cpu: float, spare: float
    ) -> dict[str, Any]:
        return {
            "route": "warm" if route == WARM else "early",
            "files": sorted(route.files or ()),
            "edit": None,
            "swap": None,
            "sites": None,
            "steps": [self._limit(test, spare_cpu, spare) for test in (IMPORT, *tests)],
            "exhaustive": True,
            "in_order": False,
            "twice": False,
            "megabytes": max(LEAST_MEGABYTES, 2 * self._megabytes),
        }

    def _describe_swap(self, mutant: Mutant) -> tuple[str, int, dict[str, Any]]:
        unit, site = self.units.at(mutant.line), site_of(mutant)
        assert isinstance(unit.node, Function)
        change: dict[str, Any] = {"fragment": self.units.fragment(unit, mutant)}
        if (place := unit.find_default(site.node)) is not None:
            change = {"default": (place, f"({site.replacement})")}
        return unit.node.name, first_line(unit.node), change

    def _limit(self, test: str, spare_cpu: float, spare: float) -> dict[str, Any]:
        wall = self._wall[test]
        return {
            "test": test,
            "case": self._cases.get(test),
            "cpu": round(spare_cpu + SLOWDOWN * self._cpu.get(test, wall), 3),
            "wall": round(spare + SLOWDOWN * wall, 3),
        }
