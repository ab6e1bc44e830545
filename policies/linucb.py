"""The SCATE paper's policy (arXiv 2607.08983): disjoint LinUCB, with Stop as an arm worth 0."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from scate.policies.base import STOP, Experience, Result, Situation
from scate.policies.evidence import WeightedTurn, fade_history
from scate.policies.features import read_feature
from scate.policies.stopping import is_exhausted
from scate.policies.tuning import Tuning

NO_GAIN_PENALTY = 0.5
LOG_SCALE = math.log1p(1000)
"""Brings log-scaled counts to about the range of the coverage shares."""


@dataclass(frozen=True)
class LinUCB:
    tuning: Tuning
    patience: int

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        if situation.headroom <= 0 or is_exhausted(situation.earlier, self.patience):
            return {STOP: 1.0}
        evidence = fade_history(history, self.tuning)
        bounds = {
            each.arm: self._bound(each.arm, situation, evidence) for each in situation.options
        }
        best = max(bounds.values())
        if best < 0 and situation.earlier:
            return {STOP: 1.0}
        tied = [arm for arm, bound in bounds.items() if bound == best]
        return dict.fromkeys(tied, 1 / len(tied))

    def _bound(self, arm: str, situation: Situation, evidence: Sequence[WeightedTurn]) -> float:
        """The upper confidence bound of a ridge regression on this arm's turns."""
        own = [logged for logged in evidence if logged.result.arm == arm]
        now = np.array(context(situation))
        contexts = np.array([context(each.situation) for each in own]).reshape(-1, len(now))
        omega = self.tuning.linucb_omega
        rewards = np.array([paper_reward(each.situation, each.result, omega) for each in own])
        weighted = contexts.T * np.array([each.weight for each in own])
        solved = np.linalg.solve(np.eye(len(now)) + weighted @ contexts, now)
        return float(solved @ weighted @ rewards + self.tuning.linucb_alpha * np.sqrt(solved @ now))


def context(situation: Situation) -> list[float]:
    counts = [read_feature(situation, name) for name in ("loc", "wmc", "rfc", "missed_complexity")]
    shares = [read_feature(situation, name) for name in ("line_coverage", "branch_coverage")]
    return [
        1.0,
        *(min(share, 1.0) for share in shares),
        *(math.log1p(count) / LOG_SCALE for count in counts),
    ]


def paper_reward(situation: Situation, result: Result, omega: float) -> float:
    gain = (result.lines + result.branches) / 2
    if gain <= 0:
        return -NO_GAIN_PENALTY - omega * result.cost_usd
    complexity = read_feature(situation, "missed_complexity")
    return gain * (1 + math.log1p(complexity)) - omega * result.cost_usd
