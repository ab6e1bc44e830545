"""How the learned estimate sees one arm in one situation."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median_low

from scate.policies.base import NO_PRIOR, Option, Prior, Result, Situation
from scate.policies.stopping import awaits_repair, count_dry_turns, count_latest

CODE = "code"
OPENING = "opening"
MOST_YIELD = 1.2
"""Of what is left. Tidy tests earn a fifth more than they reach."""
AFTER_NOTHING = 0.4
"""What is left to hope for, beyond coverage, after each turn in vain. The log has too few."""
TYPICAL = {"loc": 300.0, "wmc": 50.0, "coupling": 5.0, "nesting": 3.0, "setup_difficulty": 3.0}
"""The measures of testability, each with the value that maps to 0."""


@dataclass(frozen=True)
class ArmFeatures:
    arm: str
    stage: str
    """What the arm is after, and whether this is the target's first turn of that kind."""
    headroom: float
    """Gain is predicted as a share of it. For code it is all that is left, since tests for a
    listed item reach much that was not listed."""
    most_gain: float
    usual_usd: float | None
    """This rung's median turn on this target. Cost is predicted as a multiple of it."""
    general: Mapping[str, float]
    """Features whose weights hold for any agent. The prior has them."""
    particular: Mapping[str, float]
    """Features whose weights are learned for each agent. Their squares add up to about 1."""


def describe_arm(situation: Situation, option: Option, priors: Mapping[str, Prior]) -> ArmFeatures:
    arm, kind, own = option.arm, find_kind(option.arm, priors), situation.on_this_rung
    # A turn that awaits its repair has yet to show what it was worth.
    counted = own[:-1] if awaits_repair(own) else own
    earlier = [each for each in counted if find_kind(each.arm, priors) == kind]
    headroom, stage = option.headroom, f"{kind} {'later' if earlier else 'first'}"
    role = OPENING if kind == CODE and not earlier else "arm"
    general = {stage: 1.0, f"{role} {arm}": 1.0}
    particular = {kind: 0.25, stage: 0.45, f"arm {arm}": 0.4, f"{stage} {arm}": 0.7}
    if kind != CODE:
        headroom *= AFTER_NOTHING ** count_latest(earlier, lambda e: e.gain <= 0)
    elif headroom:
        headroom = max(e.headroom for e in situation.options if find_kind(e.arm, priors) == CODE)
        general |= (facts := _describe_code(situation, option, headroom, earlier))
        particular |= {name: 0.25 * value for name, value in facts.items()}
    particular |= _describe_testability(situation, arm)
    # A hunt costs more than a turn of tests, so it is no measure for one.
    paid = [each for each in own if kind != CODE or find_kind(each.arm, priors) == CODE]
    usual = median_low(each.cost_usd / each.turns for each in paid) if paid else None
    # What a hunt aims at is itself a guess, and no bound.
    most = MOST_YIELD * headroom if kind == CODE else math.inf
    return ArmFeatures(arm, stage, headroom, most, usual, general, particular)


def find_kind(arm: str, priors: Mapping[str, Prior]) -> str:
    """A dry turn after code says nothing of a hunt or of a requirement, nor the reverse."""
    prior = priors.get(arm, NO_PRIOR)
    return "bugs" if prior.hunts else "beyond" if prior.beyond_coverage else CODE


def _describe_code(
    situation: Situation, option: Option, headroom: float, earlier: Sequence[Result]
) -> dict[str, float]:
    stage = "later" if earlier else "first"
    features = {
        "aim": _compare(option.headroom, headroom),
        f"{stage} size": _compare(headroom, 30),
        f"{stage} reached": min(read_feature(situation, "branch_coverage"), 1.0) - 0.5,
    }
    if earlier:
        last = earlier[-1]
        features |= {
            "last gain": _compare(last.gain / last.turns, headroom),
            "most tests": _compare(max(each.kept / each.turns for each in earlier), 15),
            "dry turns": min(count_dry_turns(earlier), 3),
        }
    return features


def _describe_testability(situation: Situation, arm: str) -> dict[str, float]:
    pairs = {name: (read_feature(situation, name, usual), usual) for name, usual in TYPICAL.items()}
    return {f"{arm} by {name}": (a - b) / (a + b) / 2 for name, (a, b) in pairs.items()}


def _compare(amount: float, other: float) -> float:
    """Half the logarithm of a ratio, bounded so that no odd target runs away with a weight."""
    return max(-2.5, min(math.log((max(amount, 0) + 1) / (other + 1)) / 2, 2.5))


def read_feature(situation: Situation, name: str, default: float = 0.0) -> float:
    """An imported log may lack a feature, or hold nonsense for it."""
    value = situation.features.get(name, default)
    return value if 0 <= value < math.inf else default
