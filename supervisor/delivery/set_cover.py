"""Greedy choices among tests of which it is known what each reaches and kills."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Hashable, Mapping, Sequence

from scate.supervisor.engine.ranking import Candidate
from scate.supervisor.model.results import function_of


def pick_cover(candidates: Sequence[Candidate]) -> list[str]:
    """Pick a small set of tests that has every item and kill, the best first."""
    offers = {c: c.items | c.kills for c in candidates}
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
        return -candidate.earn(len(left[index])), candidate.lines, index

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
    """Pick at most `count` more tests, for the faults that no mutant stood for.

    Each takes a path that no kept test does. An item is worth half as much to it for every kept
    test that has the item already, so they go where the suite is thinnest.
    """
    holders = Counter(item for test in candidates if test.id in kept for item in _list_traits(test))
    paths = {test.items for test in candidates if test.id in kept}

    def rank(index: int) -> tuple[float, int]:
        test = candidates[index]
        return -math.fsum(0.5 ** holders[item] for item in _list_traits(test)), index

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
        holders.update(_list_traits(test))
    return added


def _list_traits(test: Candidate) -> frozenset[Hashable]:
    """A test function of its own suggests a behaviour of its own."""
    return test.items | {function_of(test.id)}
