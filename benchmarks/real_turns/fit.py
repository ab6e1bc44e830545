"""Fitting the prior to the log, with the same Vowpal Wabbit model that goes on learning from it."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from scate.policies.base import Experience
from scate.policies.features import OPENING, describe_arm
from scate.policies.predictor import Fit
from scate.policies.vw import Ensemble
from scate.supervisor.arms.registry import collect_priors

MEMBERS = 8
PASSES = 30
RATE = 0.04
"""With so few passes and steps so small, a weight with little evidence stays near 0."""
EVEN_POINTS = 10
"""Past this headroom a turn's weight levels off, or first turns would decide every weight."""
MOST_COST = 10
"""Times the usual. Such a turn waited for an endless test, so its episode says nothing of cost."""


@dataclass(frozen=True)
class Example:
    episode: str
    features: Mapping[str, float]
    label: float
    weight: float


def fit_prior(turns: Sequence[Experience]) -> Fit:
    priors, gains, costs = collect_priors(), [], []
    first_usd = median(e.result.cost_usd / e.result.turns for e in turns if not e.situation.earlier)
    for turn in turns:
        result = turn.result
        (option,) = (each for each in turn.situation.options if each.arm == result.arm)
        seen = describe_arm(turn.situation, option, priors)
        if seen.headroom:
            weight = seen.headroom / (seen.headroom + EVEN_POINTS)
            share = min(result.gain, seen.most_gain) / seen.headroom
            # A first turn is worth so much that chance in an arm's few would outweigh any cost.
            shared = {n: x for n, x in seen.general.items() if not n.startswith(OPENING)}
            gains.append(Example(turn.episode, shared, share, weight))
        cost = result.cost_usd / result.turns / (seen.usual_usd or first_usd)
        costs.append(Example(turn.episode, seen.general, cost, 0.5))
    hung = {each.episode for each in costs if each.label > MOST_COST}
    costs = [each for each in costs if each.episode not in hung]
    arms = sorted({each.result.arm for each in turns})
    lengths = {a: round(fmean(e.result.turns for e in turns if e.result.arm == a), 2) for a in arms}
    return Fit(_fit_members(gains), _fit_members(costs), round(first_usd, 3), lengths)


def _fit_members(examples: Sequence[Example]) -> list[dict[str, float]]:
    """Fit each to a Bayesian bootstrap of whole episodes, since the turns of one are alike."""
    rng, ensemble = random.Random(0), Ensemble(MEMBERS)
    episodes = dict.fromkeys(each.episode for each in examples)
    luck = {name: [rng.expovariate(1) for _ in range(MEMBERS)] for name in episodes}
    for number in range(PASSES):
        rate = 2 * RATE * (1 - number / PASSES)
        for each in rng.sample(examples, len(examples)):
            importances = [rate * each.weight * share for share in luck[each.episode]]
            ensemble.learn(each.features, each.label, importances, [0.0] * MEMBERS)
    names = sorted({name for each in examples for name in each.features})
    weights = {name: ensemble.predict({name: 1.0}) for name in names}
    return [{name: round(weights[name][member], 3) for name in names} for member in range(MEMBERS)]
