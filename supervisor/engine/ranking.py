"""What each new test is worth, after MIST-RL: a test is judged by the faults it is first to catch.

The paper gives the form of the reward and none of its constants, so these are scate's own.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Share
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.quality import Quality, rate_assertions
from scate.supervisor.python.source import decode

QUALITY = 0.5
"""What the best assertions add to a test's reward, beside 1 for each new kill."""
REDUNDANCY = 0.05
"""The penalty for a first test that kills nothing new."""
GROWTH = 0.05
"""That penalty grows by a factor of e to this power with each test before it, up to 1."""
# Penalties take at most this much from a turn's adjustment. Compaction drops redundant tests, so
# they cost only their tokens, which are charged anyway.
MOST_FOR_REDUNDANCY = 0.25
MOST_FOR_FAILURE = 0.75


@dataclass(frozen=True)
class Candidate:
    id: str
    items: frozenset[Hashable]
    """Whatever it reaches that is worth keeping: lines, branches, kills, requirements."""
    kills: frozenset[str]
    quality: float
    lines: int

    def earn(self, new: int) -> float:
        """Work out its reward for being the first to reach or kill so many things."""
        return new + QUALITY * self.quality


def reward_each_test(tests: Sequence[Candidate], already_killed: Collection[str]) -> list[float]:
    """Work out each passing test's reward, given those before it."""
    killed, rewards = set(already_killed), []
    for position, test in enumerate(tests):
        if new := test.kills - killed:
            killed |= new
            rewards.append(test.earn(len(new)))
        else:
            exponent = min(GROWTH * position, 100.0)  # far past the ceiling, short of overflow
            rewards.append(-min(REDUNDANCY * math.exp(exponent), 1.0))
    return rewards


def adjust_turn(rewards: Sequence[float], failures: int) -> float:
    """Sum a turn up as one number from -1 to 1, and 0 if it wrote no test.

    What the useful tests earn on average raises it towards 1. Failures lower it by their share of
    the tests, and redundancy by its share of all that was earned and lost.
    """
    if not (written := len(rewards) + failures):
        return 0.0
    earned = [reward for reward in rewards if reward > 0]
    total, wasted = math.fsum(earned), -math.fsum(reward for reward in rewards if reward < 0)
    merit = math.tanh(total / len(earned)) if earned else 0.0
    waste = wasted / (wasted + total) if wasted else 0.0
    return merit - MOST_FOR_REDUNDANCY * waste - MOST_FOR_FAILURE * failures / written


def score_tidiness(before: Job, after: Job, kept: Sequence[str], failures: int) -> float:
    """Judge a turn's tests, from -1 to 1. Without mutants there is nothing to go by."""
    if not after.mutants:
        return 0.0
    kills = defaultdict(set)
    for each in after.mutants:
        if each.caught and each.killer and each.mutant.share is not Share.EVALUATION:
            kills[each.killer].add(each.mutant.id)
    passing = [test for test in kept if test not in after.own.bugs]
    tests = make_candidates(after.own, passing, kills, {})
    already = frozenset(each.mutant.id for each in before.mutants if each.caught)
    return adjust_turn(reward_each_test(tests, already), failures)


def make_candidates(
    work: Work,
    tests: Sequence[str],
    kills: Mapping[str, Collection[str]],
    reached: Mapping[str, Collection[Hashable]],
) -> list[Candidate]:
    quality = {
        f"{path}::{name}": each
        for path in set(map(file_of, tests))
        for name, each in rate_assertions(decode(work.files.get(path))).items()
    }
    made = []
    for test in tests:
        killed = frozenset(kills.get(test, ()))
        own = quality.get(function_of(test), Quality(0.5, 5))
        made.append(
            Candidate(test, killed.union(reached.get(test, ())), killed, own.score, own.lines)
        )
    return made
