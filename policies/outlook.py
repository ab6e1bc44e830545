"""Looking past the next turn: what a target would gain and cost, turn after turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from scate.policies.base import Experience, Option, Prior, Result, Situation
from scate.policies.evidence import credit_setup, fade_history
from scate.policies.features import find_kind
from scate.policies.predictor import Prediction, Predictor
from scate.policies.tuning import Tuning

LEAST_USD = 1e-6
"""Keeps a free agent's targets in the order of their gain."""
RECENT = 50
USUAL_TESTS = 10
"""For a turn of an agent with no record."""
LEFT_AT_LEAST = 0.05
"""Of its headroom, by a turn. Tidy tests earn more than they reach, so gain overstates progress."""


@dataclass(frozen=True)
class Projection:
    gain: float = 0.0
    cost_usd: float = 0.0
    turns: int = 0

    @property
    def gain_per_usd(self) -> float:
        return self.gain / max(self.cost_usd, LEAST_USD)


class Outlook:
    """What one agent's log leads to expect of it. The bandit and a campaign both go by it."""

    def __init__(
        self, history: Sequence[Experience], tuning: Tuning, priors: Mapping[str, Prior]
    ) -> None:
        evidence = fade_history(credit_setup(history, tuning.credit_discount, priors), tuning)
        self.predictor, self._priors = Predictor(priors, evidence), priors
        costs = [logged.result.cost_usd for logged in evidence[-RECENT:]]
        self.turns = len(evidence)
        """How many logged turns it rests on."""
        self.dearest_usd = max(costs, default=None)
        kept = [logged.result.kept for logged in evidence[-RECENT:]]
        self._kept = sum(kept) // len(kept) if kept else USUAL_TESTS

    def find_best(self, situation: Situation) -> Prediction:
        predictions = self.predictor.predict(situation)
        return max(predictions, key=lambda each: each.reward_a_turn(situation.worth_usd).mean)

    def next_turn(self, situation: Situation) -> Projection:
        """The turn that gives most for its cost."""
        predictions = self.predictor.predict(situation)
        turns = (Projection(each.gain.mean, each.cost_usd.mean, 1) for each in predictions)
        return max(turns, key=lambda each: each.gain_per_usd)

    def to_the_end(self, situation: Situation, most_turns: int) -> Projection:
        """One turn, and then each that is likely to repay its cost."""
        total = Projection()
        while total.turns < most_turns and situation.headroom > 0:
            best = self.find_best(situation)
            if situation.earlier and best.reward_a_turn(situation.worth_usd).mean <= 0:
                break
            gain, cost = total.gain + best.gain.mean, total.cost_usd + best.cost_usd.mean
            total = Projection(gain, cost, total.turns + 1)
            situation = self.advance(situation, best)
        return total

    def advance(self, situation: Situation, turn: Prediction) -> Situation:
        """Return the situation that a turn is expected to leave."""
        kind = find_kind(turn.arm, self._priors)
        alike = [each for each in situation.options if find_kind(each.arm, self._priors) == kind]
        left = max(1 - turn.gain.mean / (max(each.headroom for each in alike) or 1), LEFT_AT_LEAST)
        reached = 1 - left * (1 - situation.features.get("branch_coverage", 0.0))
        gain, cost = turn.gain.mean, turn.cost_usd.mean
        result = Result(turn.arm, gain, cost, kept=self._kept, rung=situation.rung)
        return replace(
            situation,
            features={**situation.features, "branch_coverage": reached},
            options=tuple(
                Option(each.arm, each.headroom * left) if each in alike else each
                for each in situation.options
            ),
            earlier=(*situation.earlier, result),
        )
