"""What a policy is shown, and what it answers.

Gain and headroom are in points: branches, lines and kills, weighted by complexity.
"""

import math
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Protocol, runtime_checkable

STOP = "stop"
CONTINUE = "continue"


@dataclass(frozen=True)
class Prior:
    """What to expect of an arm before the log says anything. A yield is a share of its headroom."""

    usual_yield: float = 0.5
    opening_yield: float | None = None
    """On a target's first turn, if that differs."""
    turns: float = 1.0
    """How many turns one choice of it takes."""
    beyond_coverage: bool = False
    """It looks for what coverage and mutants cannot see, so a well-tested target may need it."""
    hunts: bool = False
    """It is after bugs, so its turns say nothing of the arms for tests, nor theirs of it."""

    def __post_init__(self) -> None:
        yields = {self.usual_yield, self.opening_yield} - {None}
        if (
            not all(each and 0 < each < math.inf for each in yields)
            or not 1 <= self.turns < math.inf
        ):
            raise ValueError("a prior needs yields above 0, and 1 turn or more")

    def get_yield(self, *, is_first: bool) -> float:
        return (is_first and self.opening_yield) or self.usual_yield


NO_PRIOR = Prior()


@dataclass(frozen=True)
class Option:
    """An arm that has something to say."""

    arm: str
    headroom: float
    """The points that it aims at."""


@dataclass(frozen=True)
class Result:
    """One turn's own measurements."""

    arm: str
    gain: float
    cost_usd: float
    lines: float = 0.0
    """Newly covered lines, as a share of the target's."""
    branches: float = 0.0
    """Newly covered branches, as a share of the target's."""
    kept: int = 0
    rejected: int = 0
    turns: int = 1
    """More for a plan, whose steps are summed."""
    claims: int = 0
    """New claims of bugs. One that earns nothing is still no sign of a lazy agent."""
    rung: str = ""
    """The rung of a ladder of models that took the turn."""

    @property
    def fruitless(self) -> bool:
        """Nothing came of it."""
        return self.gain <= 0 and not self.kept

    @property
    def idle(self) -> bool:
        """The agent wrote nothing, not even a test to reject."""
        return self.fruitless and not self.rejected


@dataclass(frozen=True)
class Situation:
    features: Mapping[str, float]
    """The target now: loc, wmc, rfc, lcom, coupling, nesting, maintainability, setup_difficulty,
    missed_complexity, and line_coverage, branch_coverage, mutation_score and requirement_coverage
    from 0 to 1."""
    options: tuple[Option, ...]
    """Never empty, and never `stop`, which is always allowed."""
    earlier: tuple[Result, ...]
    """This run's turns on this target, oldest first."""
    worth_usd: float
    """What one point is worth."""
    rung: str = ""
    """The rung of a ladder of models that is being asked about."""

    @property
    def headroom(self) -> float:
        """The most that any arm aims at."""
        return max(option.headroom for option in self.options)

    @property
    def on_this_rung(self) -> tuple[Result, ...]:
        """Those of `earlier` that this rung took. Without a ladder, all of them."""
        return tuple(result for result in self.earlier if result.rung == self.rung)


@dataclass(frozen=True)
class Experience:
    """One logged turn of this agent and model, in any repository."""

    episode: str
    """The same for all turns of one run on one target."""
    situation: Situation
    probability: float
    result: Result
    age_days: float = 0.0


@dataclass(frozen=True)
class Rung:
    """One model and effort of a ladder."""

    name: str
    history: Sequence[Experience]
    """Its own log, which runs that use it alone add to as well."""
    options: tuple[Option, ...] = ()
    """What is on offer there, if that differs: it may be asked what a lower rung gave up on."""

    def place(self, situation: Situation) -> Situation:
        """Return the situation as it is on this rung."""
        return replace(situation, rung=self.name, options=self.options or situation.options)


@dataclass(frozen=True)
class Choice:
    arm: str
    probability: float


class Policy(Protocol):
    """A policy keeps no state: the log is the truth, and it learns from the log each time."""

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        """The probability of each arm, or `{STOP: 1.0}`. `history` is oldest first."""


@runtime_checkable
class WeighsRungs(Protocol):
    """A policy that also chooses the model. `weigh` is then asked about the rung that is drawn."""

    def weigh_rungs(self, situation: Situation, rungs: Sequence[Rung]) -> Mapping[str, float]:
        """The probability of each rung, by name. The first is the situation's, and the cheapest."""


@runtime_checkable
class GivesReasons(Protocol):
    def give_reason(self, situation: Situation, history: Sequence[Experience], arm: str) -> str:
        """One short sentence for the user on why this arm, which may be `STOP`, was chosen."""


class BadWeights(ValueError):
    """A policy's answer was no set of probabilities over what it was offered."""


def check_weights(weights: Mapping[str, float], allowed: Sequence[str]) -> Mapping[str, float]:
    """Return a policy's answer, or raise `BadWeights`. A plugin may have answered anything."""
    chances = weights.values() if isinstance(weights, Mapping) else ()
    is_sound = all(isinstance(each, Real) and 0 <= each < math.inf for each in chances)
    if not (is_sound and any(chances) and weights.keys() <= set(allowed)):
        raise BadWeights(
            f"answered {weights!r}. It must give probabilities to some of {', '.join(allowed)}."
        )
    return weights


def list_allowed(situation: Situation) -> list[str]:
    return [*(option.arm for option in situation.options), STOP]


def choose(weights: Mapping[str, float], rng: random.Random) -> Choice:
    (arm,) = rng.choices(list(weights), list(weights.values()))
    return Choice(arm, weights[arm] / sum(weights.values()))


def reward_usd(result: Result, worth_usd: float) -> float:
    return result.gain * worth_usd - result.cost_usd
