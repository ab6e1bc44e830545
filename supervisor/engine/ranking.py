"""What each new test is worth, after MIST-RL: a test is judged by the faults it is first to catch.

The paper gives the form of the reward and none of its constants, so these are scate's own.
"""

import heapq
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass

from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Share
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.model.work import Rejection, Work
from scate.supervisor.python.analysis.quality import Quality, rate_assertions
from scate.supervisor.python.source import decode


@dataclass(frozen=True)
class Candidate:
    id: str
    items: frozenset[Hashable]
    """Whatever it reaches that is worth keeping: lines, branches, kills, requirements."""
    kills: frozenset[str]
    quality: float
    lines: int
    failed: bool = False


@dataclass(frozen=True)
class MistConstants:
    failure: float = 2.0
    """The penalty for a test that does not pass."""
    redundancy: float = 0.05
    """The penalty for a first test that kills nothing new."""
    growth: float = 0.05
    """That penalty grows by a factor of e to this power with each test before it."""
    quality: float = 0.5
    kill: float = 1.0


DEFAULTS = MistConstants()
# Penalties take at most this much from a turn's adjustment. Compaction drops redundant tests, so
# they cost only their tokens, which are charged anyway.
_MOST_FOR_REDUNDANCY = 0.25
_MOST_FOR_FAILURE = 0.75


def reward_each_test(
    candidates: Sequence[Candidate],
    already_killed: Collection[str],
    weights: Mapping[str, float],
    constants: MistConstants = DEFAULTS,
) -> list[float]:
    """Each test's reward, given those before it. A mutant without a weight weighs 1."""
    killed, rewards = set(already_killed), []
    for position, candidate in enumerate(candidates):
        if candidate.failed:
            rewards.append(-constants.failure)
        elif new := candidate.kills - killed:
            killed |= new
            gain = math.fsum(weights.get(mutant, 1.0) for mutant in new)
            rewards.append(_reward(gain, candidate, constants))
        else:
            rewards.append(-_redundancy(position, constants))
    return rewards


def _reward(gain: float, candidate: Candidate, constants: MistConstants) -> float:
    return constants.kill * gain + constants.quality * candidate.quality


def _redundancy(position: int, constants: MistConstants) -> float:
    """Exponential at first, then levelling off at half the penalty for failure."""
    ceiling = constants.failure / 2
    exponent = min(constants.growth * position, 100.0)  # far past the ceiling, short of overflow
    return min(constants.redundancy * math.exp(exponent), ceiling)


def adjust_turn(rewards: Sequence[float], constants: MistConstants = DEFAULTS) -> float:
    """A turn's rewards as one number from -1 to 1, and 0 if it wrote no test.

    What the useful tests earn on average raises it towards 1. Failures lower it by their share of
    the tests, and redundancy by its share of all that was earned and lost.
    """
    if not rewards:
        return 0.0
    earned = [reward for reward in rewards if reward > 0]
    failures = sum(reward <= -constants.failure < 0 for reward in rewards)
    wasted = -math.fsum(reward for reward in rewards if -constants.failure < reward < 0)
    total = math.fsum(earned)
    merit = math.tanh(total / len(earned)) if earned else 0.0
    waste = wasted / (wasted + total) if wasted else 0.0
    return merit - _MOST_FOR_REDUNDANCY * waste - _MOST_FOR_FAILURE * failures / len(rewards)


def select(candidates: Sequence[Candidate]) -> list[str]:
    """A small set of passing tests that has every item and kill, the best first."""
    offers = {c: c.items | c.kills for c in candidates if not c.failed}
    picked = _pick_greedily(offers)
    holders = Counter(item for candidate in picked for item in offers[candidate])
    kept = set(picked)
    for candidate in sorted(picked, key=lambda c: (c.quality, -c.lines)):
        if all(holders[item] > 1 for item in offers[candidate]):
            holders.subtract(offers[candidate])
            kept.remove(candidate)
    return [candidate.id for candidate in picked if candidate in kept]


def _pick_greedily(offers: Mapping[Candidate, frozenset[Hashable]]) -> list[Candidate]:
    """Take the test with the highest reward until none adds anything, a new item counting as 1."""
    candidates = list(offers)
    left = [offers[candidate] for candidate in candidates]

    def rank(index: int) -> tuple[float, int, int]:
        candidate = candidates[index]
        return -_reward(len(left[index]), candidate, DEFAULTS), candidate.lines, index

    queue = sorted(rank(index) for index in range(len(candidates)) if left[index])
    picked: list[Candidate] = []
    covered: set[Hashable] = set()
    while queue:
        # Rewards only fall, so a stale one is an upper bound and only the top needs refreshing.
        stale = heapq.heappop(queue)
        index = stale[-1]
        left[index] -= covered
        if left[index] and rank(index) == stale:
            picked.append(candidates[index])
            covered |= left[index]
        elif left[index]:
            heapq.heappush(queue, rank(index))
    return picked


def pick_second_witnesses(
    candidates: Sequence[Candidate], kept: Collection[str], count: int
) -> list[str]:
    """At most `count` more tests, for the faults that no mutant stood for.

    Each takes a path that no kept test does. An item is worth half as much to it for every kept
    test that has the item already, so they go where the suite is thinnest.
    """
    holders = Counter(item for test in candidates if test.id in kept for item in _traits(test))
    paths = {test.items for test in candidates if test.id in kept}

    def rank(index: int) -> tuple[float, int]:
        test = candidates[index]
        return -math.fsum(0.5 ** holders[item] for item in _traits(test)), index

    queue = sorted(rank(index) for index, test in enumerate(candidates) if test.items)
    added: list[str] = []
    while queue and len(added) < count:
        stale = heapq.heappop(queue)
        test = candidates[stale[-1]]
        if test.items in paths:
            continue
        if (fresh := rank(stale[-1])) != stale:
            heapq.heappush(queue, fresh)
            continue
        added.append(test.id)
        paths.add(test.items)
        holders.update(_traits(test))
    return added


def _traits(test: Candidate) -> frozenset[Hashable]:
    """A test function of its own suggests a behaviour of its own."""
    return test.items | {function_of(test.id)}


def score_tidiness(
    before: Job, after: Job, kept: Sequence[str], rejected: Sequence[Rejection]
) -> float:
    """From -1 to 1. Without mutants there is nothing to judge by."""
    if not after.mutants:
        return 0.0
    kills = defaultdict(set)
    for each in after.mutants:
        if each.caught and each.killer and each.mutant.share is not Share.EVALUATION:
            kills[each.killer].add(each.mutant.id)
    tests = candidates(after.own, [test for test in kept if test not in after.own.bugs], kills, {})
    tests += [
        Candidate(each.what, frozenset(), frozenset(), 0, 0, failed=True) for each in rejected
    ]
    already = frozenset(each.mutant.id for each in before.mutants if each.caught)
    return adjust_turn(reward_each_test(tests, already, {}, MistConstants()))


def candidates(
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
        killed, own = (
            frozenset(kills.get(test, ())),
            quality.get(function_of(test), Quality(0.5, 5)),
        )
        made.append(
            Candidate(test, killed.union(reached.get(test, ())), killed, own.score, own.lines)
        )
    return made
