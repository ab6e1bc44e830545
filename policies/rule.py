"""The hand-written rule: it watches this target closely, and remembers no other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.policies.base import STOP, Experience, Prior, Situation
from scate.policies.forecast import Forecaster
from scate.policies.stopping import worth_a_turn
from scate.policies.tuning import Tuning


@dataclass(frozen=True)
class Rule:
    """The arm with the best forecast, until none is likely to repay its cost."""

    tuning: Tuning
    priors: Mapping[str, Prior]
    patience: int

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        forecasts = Forecaster(self.priors).forecast(situation)
        hopeful = worth_a_turn(
            situation, forecasts, self.priors, self.tuning.optimism, self.patience
        )
        if not hopeful:
            return {STOP: 1.0}
        best = max(hopeful, key=lambda forecast: forecast.reward_a_turn(situation.worth_usd))
        return {best.option.arm: 1.0}
