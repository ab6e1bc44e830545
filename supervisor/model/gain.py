"""What a turn gained, in points. The log keeps the parts, so that the weights can change."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, replace
from operator import add
from typing import Literal

Goal = Literal["tests", "bugs", "both"]

BRANCH = 1.0
LINE = 0.25
# An agent kills what it is shown and little else, so the hidden mutants carry most of the worth.
SHOWN_KILL = 0.2
HIDDEN_KILL = 1.2
REQUIREMENT = 2.0
CLAIM = 0.25
"""For a requirement that a new test names, where no judge can say whether it is covered."""
TIDINESS = 0.2
"""The most by which MIST-RL's view of the tests moves a turn's gain, either way."""
BUG_SCORE_A_LINE = 0.013
"""What the confirmed bugs in a target are expected to score, for each of its statements."""


@dataclass(frozen=True)
class Gain:
    """Lines, branches, kills and requirements are weighted by their function's complexity."""

    lines: float = 0.0
    branches: float = 0.0
    shown_kills: float = 0.0
    hidden_kills: float = 0.0
    bugs: int = 0
    """Unchecked claims, which format 2 paid for. They are worth nothing."""
    tidiness: float = 0.0
    """From -1 to 1."""
    requirements: float = 0.0
    claims: int = 0
    bug_points: float = 0.0
    """The scores of confirmed bugs, times the worth of one."""

    def __add__(self, other: "Gain") -> "Gain":
        return Gain(*map(add, astuple(self), astuple(other)))

    @property
    def points(self) -> float:
        reached = LINE * self.lines + BRANCH * self.branches
        killed = SHOWN_KILL * self.shown_kills + HIDDEN_KILL * self.hidden_kills
        met = REQUIREMENT * self.requirements + CLAIM * self.claims
        return (reached + killed) * (1 + TIDINESS * self.tidiness) + met + self.bug_points

    def within(self, goal: Goal) -> "Gain":
        """Keep the part that is paid for."""
        if goal == "bugs":
            return Gain(bug_points=self.bug_points)
        return replace(self, bug_points=0.0) if goal == "tests" else self


Headroom = Mapping[str, Gain]
"""What each arm on offer aims at."""
