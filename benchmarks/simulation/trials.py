"""What is played, and how it is scored."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.policies.base import Experience, Policy, Situation, reward_usd
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.observation import share
from scate.supervisor.settings.model import RewardSettings, Settings
from simulation.measure import SETTINGS, pool_of
from simulation.replay import Agent, Episode, Replay
from simulation.subjects import Subject

FIXED = ("once", *(f"fixed:{arm}" for arm in SETTINGS["arms"]))
PRIOR_ALONE = "bandit, prior alone"
POLICIES = (*FIXED, "random", "rule", "linucb", PRIOR_ALONE, "bandit")
LEARNERS = ("bandit", "linucb")
TRAINING_TARGETS = 16
TRAINING_SEEDS = range(100, 103)
"""The agent's seeds while a policy trains. None is used in an episode that is scored."""

Episodes = Mapping[tuple[str, int], Episode]
"""By module and seed."""


class Modules:
    """Under one seed in three, a module starts with half of its suite, and otherwise with none."""

    def __init__(self, subjects: Sequence[Subject], beyond: float, **settings: object) -> None:
        self._starts = []
        for subject in subjects:
            pool = pool_of(subject).trim(beyond)
            half = tuple(random.Random(0).sample(list(pool.findings), len(pool.findings) // 2))
            bare, begun = (Replay(pool, subject.bare(), each, **settings) for each in ((), half))
            self._starts.append((bare, bare, begun))

    def under(self, seed: int) -> list[Replay]:
        return [starts[(number + seed) % 3] for number, starts in enumerate(self._starts)]

    def play(
        self, policy: Policy, agent: Agent, logs: Mapping[int, Sequence[Experience]]
    ) -> Episodes:
        """Each episode starts from its seed's log, and learns nothing from the others."""
        return {
            (module.pool.path, seed): module.play(policy, agent, seed, log)
            for seed, log in logs.items()
            for module in self.under(seed)
        }

    def train(self, policy: Policy, agent: Agent, seed: int) -> list[tuple[Experience, ...]]:
        """Return the policy's own log before its first target, and after each."""
        rng, logs = random.Random(seed), [tuple[Experience, ...]()]
        while len(logs) <= TRAINING_TARGETS:
            modules = self.under(dice := rng.choice(TRAINING_SEEDS))
            for module in rng.sample(modules, len(modules)):
                logs.append(logs[-1] + module.play(policy, agent, dice, logs[-1]).experiences)
        return logs[: TRAINING_TARGETS + 1]


@dataclass(frozen=True)
class Unlearning:
    """A policy that is never shown a log, not even that of the target in hand."""

    policy: Policy

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        return self.policy.weigh(situation, ())


def make_policy(name: str) -> Policy:
    if name == PRIOR_ALONE:
        return Unlearning(make_policy("bandit"))
    return load_strategy(Settings(policy=name)).policy


def net_usd(episode: Episode) -> float:
    return sum(reward_usd(result, RewardSettings().worth_usd) for result in episode.results)


def cost_usd(episode: Episode) -> float:
    return sum(result.cost_usd for result in episode.results)


def quality(episode: Episode) -> float:
    """Half branch coverage, half the score on mutants that play no part in the run, in points."""
    return 50 * (share(episode.figures.branches) + share(episode.figures.evaluation_mutants))
