"""A situation as the numbers that Vowpal Wabbit sees, each near the range -1 to 1."""

import math
from collections.abc import Sequence

from scate.policies.base import Situation
from scate.policies.forecast import Forecast
from scate.policies.vw import Features

TYPICAL = {
    "loc": 300.0,
    "wmc": 50.0,
    "rfc": 55.0,
    "lcom": 0.5,
    "coupling": 5.0,
    "nesting": 3.0,
    "maintainability": 50.0,
    "setup_difficulty": 3.0,
    "missed_complexity": 25.0,
    "line_coverage": 0.5,
    "branch_coverage": 0.5,
    "mutation_score": 0.5,
    "requirement_coverage": 0.5,
}
"""The value of each measure that maps to 0."""


def stake_usd(situation: Situation, forecasts: Sequence[Forecast]) -> float:
    """The size of a decision, the same for all its arms, so that targets of any size compare."""
    stake = max(
        ((each.gain + 0.1 * each.option.headroom) * situation.worth_usd + each.cost_usd)
        / each.turns
        for each in forecasts
    )
    return max(stake, 1e-6)


def scaled(usd: float, stake: float) -> float:
    """Strictly rising, nearly linear up to the stake, and gentle on windfalls."""
    return math.asinh(usd / stake)


def describe(forecast: Forecast, situation: Situation, stake: float) -> Features:
    arm, worth = forecast.option.arm, situation.worth_usd
    own = [result for result in situation.earlier if result.arm == arm]
    shared = {
        "headroom": forecast.option.headroom / (situation.headroom or 1),
        "cost": forecast.cost_usd / stake,
        "tried": float(bool(own)),
        "last_gain": math.tanh(own[-1].gain * worth / stake) if own else 0.0,
        "last_failed": float(bool(own) and own[-1].gain <= 0),
    }
    return {
        "forecast": {"reward": scaled(forecast.reward_a_turn(worth), stake)},
        "shared": shared,
        "arm": {arm: 1.0},
        "target": _target(situation),
    }


def _target(situation: Situation) -> dict[str, float]:
    target = {
        name: (value - typical) / (value + typical)
        for name, typical in TYPICAL.items()
        if 0 <= (value := situation.features.get(name, typical)) < math.inf
    }
    if situation.earlier:
        target[f"after {situation.earlier[-1].arm}"] = 0.5
    return target
