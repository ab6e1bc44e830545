"""Which target deserves the next dollar: what an agent's log says that it would gain and cost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scate.policies.base import Experience, Option, Prior, Result, Situation
from scate.policies.evidence import fade_history
from scate.policies.forecast import Forecast, Forecaster
from scate.policies.tuning import Tuning

FIRST_GUESS_USD = 0.2
"""A turn of an agent that has no record."""
LEAST_USD = 1e-6
"""Keeps a free agent's targets in the order of their gain."""
RECENT = 50


@dataclass(frozen=True)
class Projection:
    gain: float = 0.0
    cost_usd: float = 0.0
    turns: int = 0

    @property
    def gain_per_usd(self) -> float:
        return self.gain / max(self.cost_usd, LEAST_USD)


class Outlook:
    """Projects what one agent would gain and cost on a target."""

    def __init__(
        self, history: Sequence[Experience], tuning: Tuning, priors: Mapping[str, Prior]
    ) -> None:
        self._forecaster, evidence = Forecaster(priors), fade_history(history, tuning)
        for logged in evidence:
            self._forecaster.add(logged)
        costs = [logged.result.cost_usd for logged in evidence[-RECENT:]]
        self.turns = len(evidence)
        """How many logged turns it rests on."""
        self.usual_usd = sum(costs) / len(costs) if costs else None
        self.dearest_usd = max(costs, default=None)

    def next_turn(self, situation: Situation) -> Projection:
        best = self._best(situation)
        return Projection(best.gain, best.cost_usd, 1)

    def to_the_end(self, situation: Situation, most_turns: int) -> Projection:
        """One turn, and then each that is likely to repay its cost."""
        total = Projection()
        while total.turns < most_turns and situation.headroom > 0:
            best = self._best(situation)
            if situation.earlier and best.reward_usd(situation.worth_usd) <= 0:
                break
            total = Projection(
                total.gain + best.gain, total.cost_usd + best.cost_usd, total.turns + 1
            )
            situation = _advance(situation, best)
        return total

    def _best(self, situation: Situation) -> Forecast:
        """The forecast of the arm that a policy is likeliest to choose."""
        forecasts = self._forecaster.forecast(situation)
        if not self.turns and not situation.earlier:
            forecasts = [replace(each, cost_usd=FIRST_GUESS_USD) for each in forecasts]
        return max(forecasts, key=lambda each: each.reward_a_turn(situation.worth_usd))


def _advance(situation: Situation, turn: Forecast) -> Situation:
    left = 1 - turn.gain / situation.headroom
    return replace(
        situation,
        options=tuple(Option(each.arm, each.headroom * left) for each in situation.options),
        earlier=(*situation.earlier, Result(turn.option.arm, turn.gain, turn.cost_usd, kept=1)),
    )
