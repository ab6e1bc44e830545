"""The one learned estimate: what each arm will gain and cost, and how sure that is.

A prior that was fitted to real turns says what holds for any agent. Vowpal Wabbit learns from an
agent's log how it differs. Both are done several times over, each member of the ensemble with
its own resampling of the evidence, and their disagreement is the uncertainty.
"""

import json
import math
import random
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files
from statistics import NormalDist, fmean, median

from scate.policies.base import NO_PRIOR, Option, Prior, Situation
from scate.policies.evidence import WeightedTurn
from scate.policies.features import ArmFeatures, describe_arm
from scate.policies.vw import Ensemble, Features

PRIOR_TURNS = 0.8
"""How many of an agent's own large turns with an arm the prior is worth."""
LEAST_STEP = 0.06
"""Of the way to each new label, so that an agent that changes is still followed."""
STRANGENESS = 0.05
"""The doubt about an untried arm, beyond the prior's own: a standard deviation, in logarithms."""
MOST_DOUBT = 1.0
"""To which an agent's surprises may raise that."""
TELLING_POINTS = 15.0
"""A turn of which so little was expected tells half as much as a large one."""
MOST_SURPRISE = 30.0
"""No label counts for more than so many times what the prior expected."""
FIRST_TURNS = 20
"""The median of so many says what an agent's first turn on a target costs."""
DEARER = 2.0
"""A rung with no record is taken to cost so many times the one below."""


@dataclass(frozen=True)
class Fit:
    """What `benchmarks/learn.py fit` makes of a log of real turns."""

    gain: Sequence[Features]
    """Each member's weights of the general features."""
    cost: Sequence[Features]
    first_usd: float
    """The median cost of a target's first turn."""
    turns: Mapping[str, float]
    """How many turns one choice of each arm took."""


@cache
def load_fit() -> Fit:
    return Fit(**json.loads(files(__package__).joinpath("prior.json").read_text()))


@dataclass(frozen=True)
class Amount:
    """A mean that is not known exactly: what each member of the ensemble takes it to be."""

    draws: tuple[float, ...]

    @property
    def mean(self) -> float:
        return fmean(self.draws)

    @property
    def doubt(self) -> float:
        """The members' standard deviation."""
        mean = self.mean
        return math.sqrt(fmean([(each - mean) ** 2 for each in self.draws]))


@dataclass(frozen=True)
class Prediction:
    arm: str
    gain: Amount
    cost_usd: Amount
    turns: float

    def reward_a_turn(self, worth_usd: float) -> Amount:
        """Turns are limited, so arms are compared by their reward for each."""
        pairs = zip(self.gain.draws, self.cost_usd.draws, strict=True)
        return Amount(tuple((gain * worth_usd - cost) / self.turns for gain, cost in pairs))


@dataclass
class _Tally:
    total: float = 0.0
    weight: float = 0.0

    def add(self, value: float, weight: float) -> None:
        self.total += value * weight
        self.weight += weight

    def average(self, prior: float, prior_weight: float = PRIOR_TURNS) -> float:
        return (self.total + prior * prior_weight) / (self.weight + prior_weight)


class _Model:
    """Of gain or of cost: the prior, times a factor that Vowpal Wabbit learns for one agent."""

    def __init__(self, prior: Sequence[Features]) -> None:
        self._prior, self._ensemble = prior, Ensemble(len(prior))
        self._seen = defaultdict[tuple[str, str], _Tally](_Tally)
        self._luck = random.Random(0)  # the same log must give the same decision

    def expect(self, seen: ArmFeatures) -> tuple[float, list[float]]:
        """Return what the prior expects, and the logarithm of each member's view over that."""
        features = seen.general.items()
        logs = [sum([each.get(n, 0.0) * x for n, x in features]) for each in self._prior]
        middle = sum(logs) / len(logs)
        return math.exp(middle), [log - middle for log in logs]

    def learn(self, seen: ArmFeatures, value: float, weight: float) -> None:
        """Steps shrink as the evidence for an arm grows, as a running mean's do."""
        (expected, offsets), tally = self.expect(seen), self._seen[seen.stage, seen.arm]
        tally.add(label := min(value / expected, MOST_SURPRISE), weight)
        step = weight * max(1 / (PRIOR_TURNS + tally.total), LEAST_STEP / max(label, 1))
        shares = _centre([self._luck.expovariate(1) for _ in offsets])  # the Bayesian bootstrap
        self._ensemble.learn(seen.particular, label, [step * each for each in shares], offsets)

    def draw(self, seen: ArmFeatures) -> list[float]:
        """An arm is in doubt until it is tried, the more so the more the agent has surprised."""
        expected, offsets = self.expect(seen)
        tallies = [each for (stage, _), each in self._seen.items() if stage == seen.stage]
        surprise = max((abs(math.log(each.average(1.0))) for each in tallies), default=0.0)
        tried = self._seen[seen.stage, seen.arm].weight
        doubt = min(STRANGENESS + surprise, MOST_DOUBT) / math.sqrt(1 + tried / PRIOR_TURNS)
        guesses = _centre([math.exp(doubt * z) for z in _draw_normals(seen.arm, len(offsets))])
        rows = zip(offsets, self._ensemble.predict(seen.particular), guesses, strict=True)
        return [expected * math.exp(offset + learned) * guess for offset, learned, guess in rows]


class Predictor:
    """Predicts one agent's turns, from the prior and whatever it has been taught."""

    def __init__(
        self,
        priors: Mapping[str, Prior],
        evidence: Iterable[WeightedTurn] = (),
        fit: Fit | None = None,
    ) -> None:
        self._priors, self._fit = priors, fit or load_fit()
        self._gain, self._cost = _Model(self._fit.gain), _Model(self._fit.cost)
        self._lengths = defaultdict[str, _Tally](_Tally)
        self._first_usd = deque[float](maxlen=FIRST_TURNS)
        for logged in evidence:
            self.learn(logged)

    def predict(self, situation: Situation) -> list[Prediction]:
        """One prediction for each option, in order."""
        return [self._predict(situation, option) for option in situation.options]

    def learn(self, logged: WeightedTurn) -> None:
        result, situation, weight = logged.result, logged.situation, logged.weight
        if not (option := next((e for e in situation.options if e.arm == result.arm), None)):
            return
        seen, cost = describe_arm(situation, option, self._priors), result.cost_usd / result.turns
        self._lengths[result.arm].add(result.turns, weight)
        if seen.usual_usd is None:
            self._first_usd.append(cost / self._cost.expect(seen)[0])
        if (points := self._find_unit_points(seen)) > 0:
            gain = min(max(result.gain, 0), seen.most_gain)
            expected = points * self._gain.expect(seen)[0]
            telling = expected / (expected + TELLING_POINTS)
            self._gain.learn(seen, gain / points, weight * telling)
        if usd := self._find_unit_usd(situation, seen):
            self._cost.learn(seen, cost / usd, weight)

    def _predict(self, situation: Situation, option: Option) -> Prediction:
        arm, seen = option.arm, describe_arm(situation, option, self._priors)
        stated = self._fit.turns.get(arm, self._priors.get(arm, NO_PRIOR).turns)
        turns = self._lengths[arm].average(stated, prior_weight=1)
        points, usd = self._find_unit_points(seen), self._find_unit_usd(situation, seen) * turns
        gains = tuple(min(points * each, seen.most_gain) for each in self._gain.draw(seen))
        costs = tuple(usd * each for each in self._cost.draw(seen))
        return Prediction(arm, Amount(gains), Amount(costs), turns)

    def _find_unit_points(self, seen: ArmFeatures) -> float:
        """Of an arm that the prior was not fitted to, its own word is all there is."""
        if seen.arm in self._fit.turns:
            return seen.headroom
        prior = self._priors.get(seen.arm, NO_PRIOR)
        stated = prior.get_yield(is_first=seen.stage.endswith("first"))
        return seen.headroom * stated / NO_PRIOR.usual_yield

    def _find_unit_usd(self, situation: Situation, seen: ArmFeatures) -> float:
        if seen.usual_usd is not None:
            return seen.usual_usd
        if self._first_usd:
            return median(self._first_usd)
        below = [e.cost_usd / e.turns for e in situation.earlier if e.rung != situation.rung]
        return DEARER * max(below) if below else self._fit.first_usd


def _centre(factors: Sequence[float]) -> list[float]:
    """Scale them to a mean of 1, so that they add doubt and no bias."""
    mean = sum(factors) / len(factors)
    return [each / mean for each in factors]


@lru_cache(maxsize=256)
def _draw_normals(arm: str, members: int) -> list[float]:
    """Evenly spaced quantiles, in an order of the arm's own."""
    normals = [NormalDist().inv_cdf((number + 0.5) / members) for number in range(members)]
    return random.Random(arm.encode(errors="replace")).sample(normals, members)
