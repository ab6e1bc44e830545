"""What the planner remembers: its plans, what came of them, and the map of what is reached."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from scate.supervisor.model.coverage import Item
from scate.supervisor.model.observation import Observation
from scate.supervisor.python.analysis.definitions import Definition
from scate.supervisor.python.analysis.gaps import Gaps, Shortfall, split_items

BRANCHES = "branches"
LINES_AND_BRANCHES = "lines and branches"


@dataclass(frozen=True)
class Plan:
    steps: tuple[str, ...]
    aim: tuple[str, ...]
    """The functions that it was drawn up for."""
    is_static: bool = False
    """scate wrote it, so its steps are already quoted."""


@dataclass(frozen=True)
class PlanScore:
    immediate: float
    future: float
    q: float
    unit: str
    """What the three count: `branches`, or `lines and branches`."""
    scorer: str
    """`bayesian`, `published`, or `static` where the model gave no usable score."""
    runs: tuple[str, ...] = ()
    """The functions that the plan should get further into."""
    opens: tuple[str, ...] = ()
    """The functions that it should make reachable."""
    ignored: tuple[str, ...] = ()
    """What the model named that does not exist, or that the call graph does not bear out."""


@dataclass(frozen=True)
class StepProgress:
    """What one step did."""

    lines: int
    branches: int
    functions: tuple[str, ...]
    """Those that it got further into."""
    failed: bool
    """Nothing that it wrote was kept."""


class PlanEnding(StrEnum):
    FINISHED = "finished"
    REACHED = "reached_its_aim"
    ABANDONED = "abandoned"


@dataclass(frozen=True)
class PlanAttempt:
    """The plan that was chosen."""

    plan: Plan
    score: PlanScore
    rivals: tuple[PlanScore, ...] = ()
    planning_usd: float = 0.0
    fallback: str = ""
    """Why the plan came from static analysis, if it did."""
    progress: tuple[StepProgress, ...] = ()
    ending: PlanEnding | None = None

    @property
    def goals(self) -> tuple[str, ...]:
        """A plan often goes further than the functions that it was drawn up for."""
        return tuple(dict.fromkeys((*self.plan.aim, *self.score.runs)))

    @property
    def realised(self) -> int:
        """The gain, in the unit of its score."""
        with_lines = self.score.unit == LINES_AND_BRANCHES
        return sum(step.branches + with_lines * step.lines for step in self.progress)

    @property
    def advanced(self) -> frozenset[str]:
        return frozenset(name for step in self.progress for name in step.functions)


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
        for shortfall in self.gaps.list_shortfalls():
            if (function := shortfall.function) and function.name not in found:
                found[function.name] = Frontier(function, shortfall, self._belief(function.name))
        return found

    @cached_property
    def reached(self) -> list[str]:
        """The functions that some test enters."""
        never_run = {each.name for each in self.frontiers.values() if not each.shortfall.entered}
        target, definitions = self.observation.target, self.gaps.outline.definitions
        names = (
            each.name for each in definitions if not each.is_class and target.touches(each.span)
        )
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


def list_missed(frontiers: Iterable[Frontier]) -> list[Item]:
    return [item for each in frontiers for item in each.shortfall.items]
