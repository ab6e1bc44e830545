"""The coverage map: what is reached, what is not, and how likely each function is to yield."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from scate.supervisor.arms.planner.model import PlanAttempt
from scate.supervisor.model.observation import Observation
from scate.supervisor.python.analysis.definitions import Definition
from scate.supervisor.python.analysis.gaps import Gaps, Item, Shortfall, split_items

PATIENCE = 2
"""A function is given up on after this many plans have aimed at it in vain."""


@dataclass(frozen=True, eq=False)
class Frontier:
    """A function in which something is missed."""

    function: Definition
    shortfall: Shortfall
    belief: float
    """The mean of a Beta distribution over whether a plan that names it gets further into it."""

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def size(self) -> int:
        return len(self.shortfall.items)

    @property
    def branches(self) -> int:
        return len(split_items(self.shortfall.items)[1])


class CoverageMap:
    def __init__(self, observation: Observation, attempts: Sequence[PlanAttempt]) -> None:
        self.observation = observation
        self.gaps = Gaps(observation)
        self.ended = [each for each in attempts if each.ending]

    @cached_property
    def frontiers(self) -> dict[str, Frontier]:
        """Of two with one name, such as a getter and its setter, the one that has missed more."""
        found: dict[str, Frontier] = {}
        for shortfall in self.gaps.shortfalls():
            if (function := shortfall.function) and function.name not in found:
                found[function.name] = Frontier(function, shortfall, self._belief(function.name))
        return found

    @cached_property
    def reached(self) -> list[str]:
        """The functions that some test enters."""
        never_run = {each.name for each in self.frontiers.values() if not each.shortfall.entered}
        span, definitions = self.observation.target.span, self.gaps.outline.definitions
        names = (each.name for each in definitions if not each.is_class and each.span[0] in span)
        return [name for name in dict.fromkeys(names) if name not in never_run]

    def worth_aiming_at(self) -> list[Frontier]:
        """The most promising first."""
        found = (each for each in self.frontiers.values() if self._defeats(each.name) < PATIENCE)
        return sorted(found, key=lambda each: (each.shortfall.orphan, -each.belief * each.size))

    def among(self, names: Iterable[str]) -> list[Frontier]:
        return [self.frontiers[name] for name in names if name in self.frontiers]

    def _belief(self, name: str) -> float:
        trials = [each for each in self.ended if name in (*each.score.runs, *each.score.opens)]
        return (1 + sum(name in each.advanced for each in trials)) / (2 + len(trials))

    def _defeats(self, name: str) -> int:
        return sum(name in each.plan.aim and name not in each.advanced for each in self.ended)


def missed_in(frontiers: Iterable[Frontier]) -> list[Item]:
    return [item for each in frontiers for item in each.shortfall.items]
