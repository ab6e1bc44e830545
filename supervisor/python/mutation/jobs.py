"""What a worker is asked to do, and how long each part of it may take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.mutants import Mutant, Site
from scate.supervisor.model.results import CaseResult, file_of
from scate.supervisor.python.mutation.units import Units
from scate.supervisor.python.mutation.worker import Step
from scate.supervisor.python.source import Function, Source, first_line

SLOWDOWN = 5
"""A mutant may take this many times as long as the original, and a little more."""
SPARE_CPU_SECONDS = 0.1
SPARE_SECONDS = 1.0
UNMUTATED_SECONDS = 120.0
LEAST_MEGABYTES = 350


@dataclass(frozen=True)
class Route:
    """A warm trial starts with everything collected. An early one imports and collects `files`."""

    files: frozenset[str] | None = None

    def narrowed(self, tests: Iterable[str]) -> "Route":
        return self if self.files is None else early(tests)


WARM = Route()


def early(tests: Iterable[str]) -> Route:
    return Route(frozenset(map(file_of, tests)))


def site_of(mutant: Mutant) -> Site:
    if mutant.site is None:
        raise ValueError(f"{mutant.id} did not come from `mutants_of`")
    return mutant.site


class Jobs:
    """Limits start from the scout's timings and grow whenever a control takes longer."""

    def __init__(self, source: Source, tests: Mapping[str, CaseResult]) -> None:
        self._text, self._units = source.text, Units(source)
        self._cpu: dict[str, float] = {}
        self._wall = {IMPORT: 0.0} | {test: result.seconds for test, result in tests.items()}
        self._cases: dict[str, int | None] = {}
        self._megabytes = 0.0

    def can_swap(self, mutant: Mutant) -> bool:
        return self._units.at(mutant.line).has_in_body(site_of(mutant).node)

    def learn(self, steps: Iterable[Step]) -> None:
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

    def scouting(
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
