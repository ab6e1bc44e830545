"""The hand-written rule: it watches this target closely, and remembers no other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.policies.base import STOP, Experience, Situation
from scate.policies.forecast import Record
from scate.policies.stopping import worth_a_turn
from scate.policies.tuning import Tuning


@dataclass(frozen=True)
class Rule:
    """The arm with the best forecast, until none is likely to repay its cost."""

    tuning: Tuning

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        hopeful = worth_a_turn(situation, Record().forecast(situation), self.tuning.optimism)
        if not hopeful:
            return {STOP: 1.0}
        best = max(hopeful, key=lambda forecast: forecast.reward_a_turn(situation.worth_usd))
        return {best.option.arm: 1.0}
