"""Situations for the policies' tests, and toy agents that are nothing but arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass

from scate.policies.base import STOP, Experience, Option, Result, Situation, choose, reward_usd
from scate.policies.tuning import Tuning
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.engine import strategy
from scate.supervisor.settings.model import Settings

ARMS = ("continue", "target_branch", "deepen_setup", "add_mutants")
WORTH = 0.05
PRIORS = collect_priors()


def make_policy(name, patience=3, **tuning):
    return strategy.make_policy(
        name, Settings(patience=patience, learning=Tuning(**tuning)), PRIORS
    )


def situation(left=400.0, earlier=(), arms=ARMS, **features):
    """`continue` aims at all that is left, and each other arm at a part."""
    options = (Option(arm, left if arm == "continue" else min(0.4 * left, 80)) for arm in arms)
    return Situation(features, tuple(options), tuple(earlier), WORTH)


def gained(points, arm="continue", cost=0.1):
    return Result(arm, points, cost, lines=points / 400, branches=points / 400, kept=3)


def idle(arm="continue", cost=0.1):
    return Result(arm, 0.0, cost)


def rejected(arm="continue", cost=0.1):
    return Result(arm, 0.0, cost, rejected=4)


def episode(name, results, left=400.0, age_days=0.0):
    turns = []
    for step, result in enumerate(results):
        turns.append(Experience(name, situation(left, results[:step]), 0.25, result, age_days))
        left -= result.gain
    return turns


def log(results, times, age_days=0.0, name="run"):
    """The same episode, many times over."""
    runs = (episode(f"{name}{n}", results, age_days=age_days) for n in range(times))
    return [turn for run in runs for turn in run]


@dataclass(frozen=True)
class ToyAgent:
    yields: Callable[[str, Situation], float]
    """The mean share of an arm's headroom that it gains."""
    cost: float = 0.1
    idles: float = 0.1

    def turn(self, arm, now, size, rng):
        cost = self.cost * rng.uniform(0.7, 1.3)
        if rng.random() < self.idles:
            return idle(arm, cost)
        aimed_at = next(option.headroom for option in now.options if option.arm == arm)
        gain = min(self.yields(arm, now) * rng.uniform(0.5, 1.5), 0.97) * aimed_at
        return Result(arm, gain, cost, gain / size, gain / size, kept=3)


def good_at(favourite):
    return ToyAgent(lambda arm, now: 0.7 if arm == favourite else 0.08)


def play_target(policy, agent, history, rng, max_turns=6):
    """Supervises one random target, adds its turns to `history`, and gives their results."""
    size = left = rng.uniform(150, 700)
    fixed = {"loc": size * 0.75, "wmc": size / 8, "setup_difficulty": rng.choice([0, 1, 8, 10])}
    name, results = f"target{len(history)}", []
    while len(results) < max_turns:
        covered = dict.fromkeys(("line_coverage", "branch_coverage"), 1 - left / size)
        arms = ARMS if results else ARMS[:3]
        now = situation(left, results, arms, missed_complexity=left / 8, **fixed, **covered)
        choice = choose(policy.weigh(now, history), rng)
        if choice.arm == STOP:
            break
        results.append(agent.turn(choice.arm, now, size, rng))
        history.append(Experience(name, now, choice.probability, results[-1]))
        left -= results[-1].gain
    return results


def earned(results):
    return sum(reward_usd(result, WORTH) for result in results)
