"""What each arm is likely to gain and cost: a prior, the agent's record, then this target."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile

from scate.policies.base import Option, Prior, Result, Situation
from scate.policies.evidence import WeightedTurn

NO_PRIOR = Prior()
MOST_YIELD = 3.0
"""Tests for a listed branch also cover lines and kill mutants that were not listed."""
PRIOR_TURNS = 1.0
"""How many logged turns a prior is worth."""
RECORD_TURNS = 3.0
"""However long an arm's record is, it is worth at most so many turns on the target at hand."""
FADE_ON_TARGET = 0.6
"""What an arm's turn on this target still counts after its next one."""
AFTER_DRY = 0.4
"""What is left of every arm's yield after a dry turn, until the agent's record says otherwise."""
AFTER_DRY_TURNS = 2.0
"""How many logged turns that prior is worth."""


@dataclass(frozen=True)
class Forecast:
    option: Option
    gain: float
    cost_usd: float
    doubt: float
    """1 for an arm never tried, falling towards 0 with evidence."""
    turns: float = 1.0

    def reward_usd(self, worth_usd: float) -> float:
        return self.gain * worth_usd - self.cost_usd

    def reward_a_turn(self, worth_usd: float) -> float:
        """Turns are limited, so arms are ranked by this."""
        return self.reward_usd(worth_usd) / self.turns


@dataclass
class _Mean:
    total: float = 0.0
    weight: float = 0.0

    def add(self, value: float, weight: float) -> None:
        self.total += value * weight
        self.weight += weight

    def given(self, prior: float, prior_weight: float) -> float:
        return (self.total + prior * prior_weight) / (self.weight + prior_weight)


class Forecaster:
    """Forecasts each arm from its prior and the agent's usual yield and cost.

    Opening turns gain more, so stand apart. So do turns after a dry one: of one agent a dry turn
    says that the rest is beyond it, and of another only that it was unlucky.
    """

    def __init__(self, priors: Mapping[str, Prior]) -> None:
        self._priors = priors
        self._yields: defaultdict[tuple[str, bool], _Mean] = defaultdict(_Mean)
        self._costs: defaultdict[tuple[str, bool], _Mean] = defaultdict(_Mean)
        self._turns: defaultdict[str, _Mean] = defaultdict(_Mean)
        self._any_cost = _Mean()
        self._after_dry = _Mean()

    def add(self, logged: WeightedTurn) -> None:
        result = logged.result
        earlier = self._narrow(logged.situation, result.arm).earlier
        key = (result.arm, not earlier)
        if (aimed_at := logged.aimed_at) > 0:
            won = min(max(result.gain, 0) / aimed_at, MOST_YIELD)
            if count_dry_turns(earlier):
                self._after_dry.add(min(won / self._usual_yield(key), MOST_YIELD), logged.weight)
            else:
                self._yields[key].add(won, logged.weight)
        self._costs[key].add(result.cost_usd, logged.weight)
        self._turns[result.arm].add(result.turns, logged.weight)
        self._any_cost.add(result.cost_usd / result.turns, logged.weight)

    def forecast(self, situation: Situation) -> list[Forecast]:
        """One forecast for each option, in order."""
        any_cost = self._cost_of_any_turn(situation.earlier)
        return [
            self._forecast(option, self._narrow(situation, option.arm), any_cost)
            for option in situation.options
        ]

    def _narrow(self, situation: Situation, arm: str) -> Situation:
        """Keep the options and the turns of the arms that are after the same thing as this one."""

        def is_alike(other: str) -> bool:
            return self._priors.get(other, NO_PRIOR).hunts == self._priors.get(arm, NO_PRIOR).hunts

        options = tuple(each for each in situation.options if is_alike(each.arm))
        earlier = tuple(each for each in situation.earlier if is_alike(each.arm))
        return Situation(situation.features, options, earlier, situation.worth_usd)

    def _usual_yield(self, key: tuple[str, bool]) -> float:
        arm, opening = key
        prior = _prior_yield(self._priors.get(arm, NO_PRIOR), opening)
        return self._yields[key].given(prior, PRIOR_TURNS)

    def _forecast(self, option: Option, situation: Situation, any_cost: float) -> Forecast:
        after_dry = min(self._after_dry.given(AFTER_DRY, AFTER_DRY_TURNS), 1.0)
        hope = after_dry ** count_dry_turns(situation.earlier)
        key = (option.arm, not situation.earlier)
        yields, prior = self._yields[key], self._priors.get(option.arm, NO_PRIOR)
        usual_gain = self._usual_yield(key) * option.headroom
        turns = self._turns[option.arm].given(prior.turns, PRIOR_TURNS)
        usual_cost = self._costs[key].given(any_cost * turns, PRIOR_TURNS)
        trust = min(PRIOR_TURNS + yields.weight / 4, RECORD_TURNS)
        gains, costs = _on_this_target(option.arm, prior, situation)
        return Forecast(
            option,
            gain=min(hope * gains.given(usual_gain, trust), ceiling(option, situation)),
            cost_usd=costs.given(usual_cost, PRIOR_TURNS),
            doubt=hope / math.sqrt(1 + yields.weight) / (1 + gains.weight),
            turns=turns,
        )

    def _cost_of_any_turn(self, earlier: tuple[Result, ...]) -> float:
        if earlier:
            return sum(each.cost_usd for each in earlier) / sum(each.turns for each in earlier)
        return self._any_cost.total / self._any_cost.weight if self._any_cost.weight else 0.0


def ceiling(option: Option, situation: Situation) -> float:
    """The most that an arm could gain."""
    return min(MOST_YIELD * option.headroom, situation.headroom)


def awaits_repair(earlier: tuple[Result, ...]) -> bool:
    """The last turn's tests were all rejected, and the agent has had no chance to fix them."""
    spoiled = [result.fruitless and not result.idle for result in earlier[-2:]]
    return spoiled in ([True], [False, True])


def count_dry_turns(earlier: tuple[Result, ...]) -> int:
    """How many of the latest turns gained nothing, with no test rejected and no bug claimed."""

    def is_dry(turn: Result) -> bool:
        return turn.gain <= 0 and not turn.rejected and not turn.claims

    return len(list(takewhile(is_dry, earlier[::-1])))


def _prior_yield(prior: Prior, opening: bool) -> float:
    return (opening and prior.opening_yield) or prior.usual_yield


def _on_this_target(arm: str, prior: Prior, situation: Situation) -> tuple[_Mean, _Mean]:
    """The arm's gains, shrunk to what is left now, and its costs."""
    gains, costs = _Mean(), _Mean()
    earlier = situation.earlier[:-1] if awaits_repair(situation.earlier) else situation.earlier
    left = left_then = situation.headroom
    weight = 1.0
    for step, result in reversed(list(enumerate(earlier))):
        gain = max(result.gain, 0)
        left_then += gain
        if result.arm == arm:
            # The opening turn takes the easy part, so it promises less for the next.
            easy = prior.usual_yield / _prior_yield(prior, step == 0)
            gains.add(gain * easy * left / left_then if gain else 0.0, weight)
            costs.add(result.cost_usd, weight)
            weight *= FADE_ON_TARGET
    return gains, costs
