"""What is played and how it is scored. This was fixed before any policy was tuned."""

import random
from collections.abc import Mapping, Sequence
from statistics import fmean

from scate.policies.base import Experience, Policy, reward_usd
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.observation import Figures, share
from scate.supervisor.settings.model import RewardSettings, Settings
from simulation.characters import Character
from simulation.measure import SETTINGS
from simulation.replay import Episode, Replay

DECISIONS = 150
BASELINES = ("once", "random", "rule", *(f"fixed:{arm}" for arm in SETTINGS["arms"]), "linucb")
LEARNERS = ("bandit", "linucb")
TRAINING_SEEDS = range(100, 106)
"""The agent's seeds while a policy trains. None is used in an episode that is scored."""

Episodes = Mapping[tuple[str, int], Episode]
"""By module and seed."""


def net_usd(episode: Episode) -> float:
    return sum(reward_usd(result, RewardSettings().worth_usd) for result in episode.results)


def cost_usd(episode: Episode, turns: int | None = None) -> float:
    return sum(result.cost_usd for result in episode.results[:turns])


def quality(figures: Figures) -> float:
    """Half branch coverage, half the score on mutants that play no part in the run."""
    return (share(figures.branches) + share(figures.evaluation_mutants)) / 2


def trained(
    policy: Policy, character: Character, modules: Sequence[Replay], seed: int
) -> list[Experience]:
    """The policy's own log of its first decisions, on the modules in a random order."""
    rng, history = random.Random(seed), list[Experience]()
    while True:
        for module in rng.sample(modules, len(modules)):
            episode = module.play(policy, character, rng.choice(TRAINING_SEEDS), history)
            history += episode.experiences
            if len(history) >= DECISIONS:
                return history[:DECISIONS]


def played(
    policy: Policy,
    character: Character,
    modules: Sequence[Replay],
    histories: Mapping[int, Sequence[Experience]],
) -> Episodes:
    """Each episode starts from its seed's history, and learns nothing from the others."""
    return {
        (module.pool.path, seed): module.play(policy, character, seed, history)
        for module in modules
        for seed, history in histories.items()
    }


def cost_to_match(episodes: Episodes, reference: Episodes) -> float | None:
    """The cost of the fewest turns that match the reference's quality, as a share of its cost."""
    goal = fmean(quality(each.figures[-1]) for each in reference.values())
    for turns in range(max(len(each.results) for each in episodes.values()) + 1):
        if fmean(quality(each.figures[: turns + 1][-1]) for each in episodes.values()) >= goal:
            spent = fmean(cost_usd(each, turns) for each in episodes.values())
            return spent / fmean(map(cost_usd, reference.values()))
    return None


def make_policy(name: str) -> Policy:
    return load_strategy(Settings(policy=name)).policy
