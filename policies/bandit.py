"""The default policy. One learned estimate chooses the rung and the arm, and when to stop."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from scate.policies.base import STOP, Experience, Prior, Rung, Situation
from scate.policies.features import CODE, find_kind
from scate.policies.outlook import Outlook
from scate.policies.predictor import Prediction
from scate.policies.stopping import awaits_repair, is_exhausted
from scate.policies.tuning import Tuning

BENEFIT_OF_DOUBT = 0.5
"""The standard deviations that an arm is given the benefit of, at an `optimism` of 1."""
HORIZON = 5
"""How many turns ahead the rungs of a ladder are compared."""
CLOSE = 0.1
"""A choice whose reward is within this share of the best needs no excuse."""
REMEMBERED_LOGS = 4
"""One decision asks several times about the log of each rung, and replaying one is slow."""


@dataclass(frozen=True)
class Bandit:
    tuning: Tuning
    priors: Mapping[str, Prior]
    patience: int
    _learned: deque[tuple[tuple[Experience, ...], Outlook]] = field(
        default_factory=lambda: deque(maxlen=REMEMBERED_LOGS), init=False, repr=False, compare=False
    )

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        """Thompson sampling: each member of the ensemble votes for the arm that it thinks best."""
        predictions = self._learn(history).predictor.predict(situation)
        if not (hopeful := self._list_hopeful(situation, predictions)):
            return {STOP: 1.0}
        rewards = [each.reward_a_turn(situation.worth_usd).draws for each in hopeful]
        votes = Counter(hopeful[row.index(max(row))].arm for row in zip(*rewards, strict=True))
        return self._spread(votes, [option.arm for option in situation.options])

    def weigh_rungs(self, situation: Situation, rungs: Sequence[Rung]) -> Mapping[str, float]:
        """Take the rung from which the rest of the target's turns would earn most."""
        outlooks = [(rung, self._learn(rung.history)) for rung in rungs]
        if not situation.earlier:  # a climb shows what a higher rung costs, and risks less
            outlooks[1:] = [(rung, outlook) for rung, outlook in outlooks[1:] if outlook.turns]
        values = {}
        for number, (rung, outlook) in enumerate(outlooks):
            there = rung.place(situation)
            if self._list_hopeful(there, outlook.predictor.predict(there)):
                values[rung.name] = self._look_ahead(there, outlooks[number:], HORIZON)
        best = max(values, key=values.__getitem__, default=rungs[0].name)
        return self._spread({best: 1}, list(values) or [best])

    def give_reason(self, situation: Situation, history: Sequence[Experience], arm: str) -> str:
        if arm == STOP and is_exhausted(situation.on_this_rung, self.patience):
            return "Its last turns came to nothing."
        worth, predictions = situation.worth_usd, self._learn(history).predictor.predict(situation)
        running = self._list_hopeful(situation, predictions) or predictions
        best = max(running, key=lambda each: each.reward_a_turn(worth).mean)
        if arm == STOP:
            return f"No turn would pay: the best should gain {_describe(best, worth)}."
        chosen = next(each for each in predictions if each.arm == arm)
        ours, theirs = (each.reward_a_turn(worth).mean for each in (chosen, best))
        is_close = ours >= theirs - CLOSE * abs(theirs)
        trial = "" if is_close else f" It is a trial: {best.arm} looks better so far."
        return f"It should gain {_describe(chosen, worth)}.{trial}"

    def _learn(self, history: Sequence[Experience]) -> Outlook:
        log = tuple(history)
        if not (outlook := next((each for seen, each in self._learned if seen == log), None)):
            outlook = Outlook(log, self.tuning, self.priors)
            self._learned.append((log, outlook))
        return outlook

    def _list_hopeful(
        self, situation: Situation, predictions: list[Prediction]
    ) -> list[Prediction]:
        """List the arms that may repay a turn. With none, the target stops."""
        paying = [each for each in predictions if self._hope_usd(each, situation) > 0]
        if not situation.earlier:
            # Tests come first, since a limit of turns or money may leave room for no more.
            tests = [each for each in paying if find_kind(each.arm, self.priors) == CODE]
            # Stopping yields no data, so no record may deny a target its first turn.
            return (tests or predictions) if situation.headroom > 0 else []
        if is_exhausted(situation.on_this_rung, self.patience):
            return []
        if awaits_repair(situation.on_this_rung):
            stake = situation.headroom * situation.worth_usd
            return [each for each in predictions if stake > each.cost_usd.mean]
        return paying

    def _hope_usd(self, prediction: Prediction, situation: Situation) -> float:
        reward = prediction.reward_a_turn(situation.worth_usd)
        return reward.mean + self.tuning.optimism * BENEFIT_OF_DOUBT * reward.doubt

    def _look_ahead(
        self, situation: Situation, outlooks: Sequence[tuple[Rung, Outlook]], turns: int
    ) -> float:
        """Add up the reward of a turn on the first of these rungs, and the best that can follow."""
        outlook = outlooks[0][1]
        best = outlook.find_best(situation)
        reward = self._hope_usd(best, situation) * best.turns
        if reward <= 0 or turns == 1:
            return reward
        after = outlook.advance(situation, best)
        rest = (
            self._look_ahead(replace(after, rung=rung.name), outlooks[number:], turns - 1)
            for number, (rung, _) in enumerate(outlooks)
        )
        return reward + max(0.0, *rest)

    def _spread(self, votes: Mapping[str, int], names: Sequence[str]) -> dict[str, float]:
        """Give each a small chance, so that the log can judge any other policy."""
        spread, total = self.tuning.exploration, sum(votes.values())
        return {n: spread / len(names) + (1 - spread) * votes.get(n, 0) / total for n in names}


def _describe(prediction: Prediction, worth_usd: float) -> str:
    gain, cost = prediction.gain, prediction.cost_usd.mean
    digits = int(gain.mean < 10)
    points = f"{gain.mean:.{digits}f} ± {gain.doubt:.{digits}f} points"
    return f"{points}, worth {_say_usd(gain.mean * worth_usd)}, for {_say_usd(cost)}"


def _say_usd(amount: float) -> str:
    return f"${amount:.2f}" if amount >= 0.005 else "under a cent"
