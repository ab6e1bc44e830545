"""Plans, and what came of them. They are the arm's state."""

from dataclasses import dataclass
from enum import StrEnum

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
