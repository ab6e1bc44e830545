"""Which arms deserve another turn. With none, the policy stops."""

from collections.abc import Sequence

from scate.policies.base import Situation
from scate.policies.forecast import REQUIREMENTS, Forecast, awaits_repair, ceiling, dry_turns

PATIENCE = 3
"""Fruitless turns in a row. A nearly free agent would never be stopped by its cost."""
LUCK = 0.25
"""How far one turn may beat a forecast that rests on plenty of evidence."""
UNTRIED_YIELD = 0.3
"""What an arm that was never tried may yield above its prior."""
WELL_TESTED = 0.6
"""Of the branches and of the mutants. Above it, what one turn cannot add to is seldom in reach."""


def worth_a_turn(
    situation: Situation, forecasts: Sequence[Forecast], optimism: float
) -> list[Forecast]:
    if not situation.earlier:
        # Stopping yields no data, so no record may deny a target its first turn.
        return list(forecasts) if situation.headroom > 0 else []
    if exhausted(situation):
        return []
    if _was_finished(situation):
        # Neither coverage nor mutants can see a requirement that the code forgot.
        forecasts = [each for each in forecasts if each.option.arm == REQUIREMENTS]
    return [each for each in forecasts if _hope_usd(each, situation, optimism) > 0]


def exhausted(situation: Situation) -> bool:
    latest = situation.earlier[-PATIENCE:]
    stalled = len(latest) == PATIENCE and all(result.fruitless for result in latest)
    return stalled and not awaits_repair(situation.earlier)


def _was_finished(situation: Situation) -> bool:
    """It came well tested, and the agent has been asked for more and has added nothing."""
    earlier, features = situation.earlier, situation.features
    return (
        dry_turns(earlier) == len(earlier)
        and any(result.arm != REQUIREMENTS for result in earlier)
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
