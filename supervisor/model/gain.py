"""What a turn gained, in points. The log keeps the parts, so that the weights can change."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from operator import add

BRANCH = 1.0
LINE = 0.25
# An agent kills what it is shown and little else, so the hidden mutants carry most of the worth.
SHOWN_KILL = 0.2
HIDDEN_KILL = 1.2
BUG = 2.0
REQUIREMENT = 2.0
CLAIM = 0.25
"""For a requirement that a new test names, where no judge can say whether it is covered."""
TIDINESS = 0.2
"""The most by which MIST-RL's view of the tests moves a turn's gain, either way."""


@dataclass(frozen=True)
class Gain:
    """Each count but of bugs and claims is weighted by the complexity of its function."""

    lines: float = 0.0
    branches: float = 0.0
    shown_kills: float = 0.0
    hidden_kills: float = 0.0
    bugs: int = 0
    tidiness: float = 0.0
    """From -1 to 1."""
    requirements: float = 0.0
    claims: int = 0

    def __add__(self, other: "Gain") -> "Gain":
        return Gain(*map(add, astuple(self), astuple(other)))

    @property
    def points(self) -> float:
        reached = LINE * self.lines + BRANCH * self.branches
        killed = SHOWN_KILL * self.shown_kills + HIDDEN_KILL * self.hidden_kills
        met = REQUIREMENT * self.requirements + CLAIM * self.claims
        return (reached + killed) * (1 + TIDINESS * self.tidiness) + met + BUG * self.bugs


Headroom = Mapping[str, Gain]
"""What each arm on offer aims at."""
