"""`rule`, the baseline that the bandit has to beat: set by hand, and blind to other targets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scate.policies.base import NO_PRIOR, STOP, Experience, Option, Prior, Situation
from scate.policies.stopping import awaits_repair, count_dry_turns, is_exhausted
from scate.policies.tuning import Tuning

MOST_YIELD = 3.0
"""Tests for a listed branch also cover lines and kill mutants that were not listed."""
FADE_ON_TARGET = 0.6
"""What an arm's turn on this target still counts after its next one."""
AFTER_DRY = 0.4
"""What is left of every arm's yield after a dry turn."""
LUCK = 0.25
"""How far one turn may beat a forecast that rests on plenty of evidence."""
UNTRIED_YIELD = 0.3
"""What an arm that was never tried may yield above its prior."""
WELL_TESTED = 0.6
"""Of the branches and of the mutants. Above it, what one turn cannot add to is seldom in reach."""


@dataclass(frozen=True)
class ArmForecast:
    option: Option
    gain: float
    cost_usd: float
    doubt: float
    """1 for an arm never tried, falling towards 0 with evidence."""
    turns: float


@dataclass(frozen=True)
class Rule:
    """The arm with the best forecast, until none is likely to repay its cost."""

    tuning: Tuning
    priors: Mapping[str, Prior]
    patience: int

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        if not (hopeful := self._list_hopeful(situation)):
            return {STOP: 1.0}
        best = max(hopeful, key=lambda e: (e.gain * situation.worth_usd - e.cost_usd) / e.turns)
        return {best.option.arm: 1.0}

    def forecast(self, situation: Situation, option: Option) -> ArmForecast:
        """Average the arm's prior, which counts as one turn, with its turns on this target."""
        prior, alike = self._get_prior(option.arm), self._narrow(situation, option.arm)
        turns = sum(each.turns for each in situation.earlier)
        any_cost = sum(each.cost_usd for each in situation.earlier) / turns if turns else 0.0
        gain = prior.get_yield(is_first=not alike.earlier) * option.headroom
        cost, count, weight, left_then = any_cost * prior.turns, 1.0, 1.0, alike.headroom
        earlier = alike.earlier[:-1] if awaits_repair(alike.earlier) else alike.earlier
        for step, result in reversed(list(enumerate(earlier))):
            left_then += (won := max(result.gain, 0))
            if result.arm == option.arm:
                # The first turn takes the easy part, so it promises less for the next.
                easy = prior.usual_yield / prior.get_yield(is_first=step == 0)
                gain += weight * won * easy * alike.headroom / left_then if won else 0.0
                cost, count = cost + weight * result.cost_usd, count + weight
                weight *= FADE_ON_TARGET
        hope = AFTER_DRY ** count_dry_turns(alike.earlier)
        gain = min(hope * gain / count, _find_ceiling(option, alike))
        return ArmForecast(option, gain, cost / count, hope / count, prior.turns)

    def _list_hopeful(self, situation: Situation) -> list[ArmForecast]:
        forecasts = [self.forecast(situation, option) for option in situation.options]
        if not situation.earlier:
            return forecasts if situation.headroom > 0 else []
        if is_exhausted(situation.earlier, self.patience):
            return []
        if self._was_finished(situation):
            forecasts = [e for e in forecasts if self._get_prior(e.option.arm).beyond_coverage]
        return [each for each in forecasts if self._hope_usd(each, situation) > 0]

    def _was_finished(self, situation: Situation) -> bool:
        """It came well tested, and the agent has been asked for more and has added nothing."""
        earlier, features = situation.earlier, situation.features
        return (
            count_dry_turns(earlier) == len(earlier)
            and not all(self._get_prior(result.arm).beyond_coverage for result in earlier)
            and features.get("branch_coverage", 0) >= WELL_TESTED
            and features.get("mutation_score", 0) >= WELL_TESTED
        )

    def _hope_usd(self, forecast: ArmForecast, situation: Situation) -> float:
        """An optimistic estimate of the arm's reward."""
        gain, optimism = _find_ceiling(forecast.option, situation), self.tuning.optimism
        if not awaits_repair(situation.earlier):
            untried = UNTRIED_YIELD * forecast.doubt * forecast.option.headroom
            gain = min(gain, forecast.gain + optimism * (LUCK * forecast.gain + untried))
        cost = forecast.cost_usd / (1 + optimism * LUCK * forecast.doubt)
        return gain * situation.worth_usd - cost

    def _narrow(self, situation: Situation, arm: str) -> Situation:
        """Keep the options and the turns of the arms that are after the same thing as this one."""
        hunts = self._get_prior(arm).hunts
        return replace(
            situation,
            options=tuple(e for e in situation.options if self._get_prior(e.arm).hunts == hunts),
            earlier=tuple(e for e in situation.earlier if self._get_prior(e.arm).hunts == hunts),
        )

    def _get_prior(self, arm: str) -> Prior:
        return self.priors.get(arm, NO_PRIOR)


def _find_ceiling(option: Option, situation: Situation) -> float:
    return min(MOST_YIELD * option.headroom, situation.headroom)
