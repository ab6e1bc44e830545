"""Which arms deserve another turn. With none, the policy stops."""

from collections.abc import Mapping, Sequence

from scate.policies.base import Prior, Situation
from scate.policies.forecast import Forecast, awaits_repair, ceiling, count_dry_turns

LUCK = 0.25
"""How far one turn may beat a forecast that rests on plenty of evidence."""
UNTRIED_YIELD = 0.3
"""What an arm that was never tried may yield above its prior."""
WELL_TESTED = 0.6
"""Of the branches and of the mutants. Above it, what one turn cannot add to is seldom in reach."""


def worth_a_turn(
    situation: Situation,
    forecasts: Sequence[Forecast],
    priors: Mapping[str, Prior],
    optimism: float,
    patience: int,
) -> list[Forecast]:
    if not situation.earlier:
        # Stopping yields no data, so no record may deny a target its first turn.
        return list(forecasts) if situation.headroom > 0 else []
    if is_exhausted(situation, patience):
        return []
    beyond_coverage = {arm for arm, prior in priors.items() if prior.beyond_coverage}
    if _was_finished(situation, beyond_coverage):
        forecasts = [each for each in forecasts if each.option.arm in beyond_coverage]
    return [each for each in forecasts if _hope_usd(each, situation, optimism) > 0]


def is_exhausted(situation: Situation, patience: int) -> bool:
    """The last `patience` turns were fruitless. Cost would never stop a nearly free agent."""
    latest = situation.earlier[-patience:]
    stalled = len(latest) == patience and all(result.fruitless for result in latest)
    return stalled and not awaits_repair(situation.earlier)


def _was_finished(situation: Situation, beyond_coverage: set[str]) -> bool:
    """It came well tested, and the agent has been asked for more and has added nothing."""
    earlier, features = situation.earlier, situation.features
    return (
        count_dry_turns(earlier) == len(earlier)
        and any(result.arm not in beyond_coverage for result in earlier)
        and features.get("branch_coverage", 0) >= WELL_TESTED
        and features.get("mutation_score", 0) >= WELL_TESTED
    )


def _hope_usd(forecast: Forecast, situation: Situation, optimism: float) -> float:
    """An optimistic estimate of the arm's reward."""
    gain = ceiling(forecast.option, situation)
    if not awaits_repair(situation.earlier):
        margin = LUCK * forecast.gain + UNTRIED_YIELD * forecast.doubt * forecast.option.headroom
        gain = min(gain, forecast.gain + optimism * margin)
    return gain * situation.worth_usd - forecast.cost_usd / (1 + optimism * LUCK * forecast.doubt)
