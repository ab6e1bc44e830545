"""What another policy would have earned in the logged decisions, one decision at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from scate.policies.base import (
    STOP,
    Experience,
    Policy,
    Prior,
    Situation,
    check_weights,
    list_allowed,
    reward_usd,
)
from scate.policies.estimate import FEWEST_EPISODES, Estimate, estimate_mean
from scate.policies.evidence import WeightedTurn
from scate.policies.predictor import Predictor

FEWEST_EFFECTIVE = 30
"""With a smaller sample a few turns carry the estimate, and its interval is too narrow."""


class Conclusion(StrEnum):
    BETTER = "better"
    WORSE = "worse"
    UNCLEAR = "unclear"
    SAME = "same"
    TOO_LITTLE = "too_little_data"
    NO_SUPPORT = "no_support"


@dataclass(frozen=True)
class LoggedChoice:
    turn: Experience
    weights: Mapping[str, float]
    """What the policy that was in charge gave each arm."""


@dataclass(frozen=True)
class ReplayedChoice:
    """One decision, put to the other policy. Both sets of chances are given that it goes on."""

    turn: Experience
    logged: Mapping[str, float]
    other: Mapping[str, float]
    """Empty if it would have stopped."""
    forecast: Mapping[str, float]
    """Each arm's reward, as the turns before this one foretold it."""

    @property
    def supported(self) -> bool:
        return self.other.keys() <= self.logged.keys()

    @property
    def reward(self) -> float:
        """For a plan, that of its mean step."""
        return reward_usd(self.turn.result, self.turn.situation.worth_usd) / self.turn.result.turns

    @property
    def ratio(self) -> float:
        arm = self.turn.result.arm
        return self.other.get(arm, 0.0) / self.logged[arm]

    @property
    def expected_square(self) -> float:
        """Of the ratio, over every arm that the log might have held."""
        return sum(chance**2 / self.logged[arm] for arm, chance in self.other.items())

    @property
    def doubly_robust(self) -> float:
        foretold = sum(chance * self.forecast[arm] for arm, chance in self.other.items())
        return foretold + self.ratio * (self.reward - self.forecast[self.turn.result.arm])


@dataclass(frozen=True)
class Evaluation:
    """Estimates are dollars of reward a decision, over those that were judged."""

    verdict: Conclusion
    judged: int
    would_stop: int
    """Left out, since the policy would have stopped."""
    unsupported: int
    """Left out, since the policy might take an arm that had no chance of being logged."""
    episodes: int = 0
    effective_sample_size: float = 0.0
    expected_sample_size: float = 0.0
    """The same from the probabilities alone. It sees rare choices that the log happens to lack."""
    logged: Estimate | None = None
    inverse_propensity: Estimate | None = None
    doubly_robust: Estimate | None = None
    difference: Estimate | None = None
    """The doubly robust estimate less the logged reward, decision by decision."""


def replay(
    policy: Policy,
    log: Sequence[LoggedChoice],
    start: int,
    memory: int,
    priors: Mapping[str, Prior],
) -> Iterator[ReplayedChoice]:
    """Each decision from `start` on. The policy sees the `memory` turns before it, and no more."""
    turns, predictor = [each.turn for each in log], Predictor(priors)
    for position, (turn, decision) in enumerate(zip(turns, log, strict=True)):
        situation = turn.situation
        if position >= start:
            past = _age_as_of(turn, turns[max(0, position - memory) : position])
            predictions = predictor.predict(situation)
            yield ReplayedChoice(
                turn,
                normalise_arms(decision.weights, situation),
                normalise_arms(policy.weigh(situation, past), situation),
                {each.arm: each.reward_a_turn(situation.worth_usd).mean for each in predictions},
            )
        predictor.learn(WeightedTurn(turn.episode, situation, turn.result, 1.0))


def evaluate(replayed: Iterable[ReplayedChoice]) -> Evaluation:
    everything = list(replayed)
    going = [each for each in everything if each.other]
    judged = [each for each in going if each.supported]
    would_stop, unsupported = len(everything) - len(going), len(going) - len(judged)
    # Where a policy without chance agrees with the log, it says nothing of where they differ.
    if unsupported and all(len(each.logged) == 1 for each in judged):
        return Evaluation(Conclusion.NO_SUPPORT, 0, would_stop, len(going))
    if not any(each.ratio for each in judged):
        return Evaluation(Conclusion.TOO_LITTLE, len(judged), would_stop, unsupported)
    episodes, ratios = [each.turn.episode for each in judged], [each.ratio for each in judged]
    found = Evaluation(
        Conclusion.TOO_LITTLE,
        len(judged),
        would_stop,
        unsupported,
        episodes=len(set(episodes)),
        effective_sample_size=sum(ratios) ** 2 / sum(ratio**2 for ratio in ratios),
        expected_sample_size=len(judged) ** 2 / sum(each.expected_square for each in judged),
        logged=estimate_mean([each.reward for each in judged], episodes),
        inverse_propensity=estimate_mean([each.ratio * each.reward for each in judged], episodes),
        doubly_robust=estimate_mean([each.doubly_robust for each in judged], episodes),
        difference=estimate_mean([each.doubly_robust - each.reward for each in judged], episodes),
    )
    is_same = all(math.isclose(each.expected_square, 1) for each in judged)
    return replace(found, verdict=Conclusion.SAME if is_same else _conclude(found))


def normalise_arms(weights: Mapping[str, float], situation: Situation) -> dict[str, float]:
    """The chance of each arm that has one, given that the choice is not to stop."""
    check_weights(weights, list_allowed(situation))
    arms = {arm: weight for arm, weight in weights.items() if arm != STOP and weight}
    return {arm: weight / sum(arms.values()) for arm, weight in arms.items()}


def _age_as_of(now: Experience, past: Sequence[Experience]) -> list[Experience]:
    return [replace(each, age_days=max(0.0, each.age_days - now.age_days)) for each in past]


def _conclude(found: Evaluation) -> Conclusion:
    effective = min(found.effective_sample_size, found.expected_sample_size)
    if not found.difference or effective < FEWEST_EFFECTIVE or found.episodes < FEWEST_EPISODES:
        return Conclusion.TOO_LITTLE
    by_sign = {1: Conclusion.BETTER, -1: Conclusion.WORSE, 0: Conclusion.UNCLEAR}
    return by_sign[found.difference.sign]
