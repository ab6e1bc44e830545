"""The targets that wait for a turn, by expected gain for cost."""

import heapq
import math
from collections.abc import Iterable
from itertools import count

from scate.policies.outlook import Outlook
from scate.supervisor.model.campaign import QueuedTarget

LOYALTY = 1.25
"""How much better another target must be, to be worth a warm session and its prompt cache."""
MOST_FOR_CHURN = 2.0


def priority(entry: QueuedTarget, outlook: Outlook) -> float:
    """Code that changes often breaks often, so tests of it are worth more."""
    if entry.mid_plan:
        return math.inf
    churn = min(1 + math.log2(1 + entry.commits) / 5, MOST_FOR_CHURN)
    return churn * outlook.next_turn(entry.situation).gain_per_usd


class Agenda:
    """Each step costs the logarithm of the number of targets.

    Unopened targets differ only in size, so nothing that is learned changes their order, and only
    the best of them needs a fresh forecast. Opened ones keep their place until they come up.
    """

    def __init__(self, entries: Iterable[QueuedTarget], outlook: Outlook) -> None:
        self._order = count()
        self._heaps: dict[bool, list[tuple[float, int, QueuedTarget]]] = {False: [], True: []}
        for entry in entries:
            self.put(entry, outlook)

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def put(self, entry: QueuedTarget, outlook: Outlook) -> None:
        is_opened = bool(entry.situation.earlier) or entry.begun
        heapq.heappush(
            self._heaps[is_opened], (-priority(entry, outlook), next(self._order), entry)
        )

    def take(self, outlook: Outlook, at_hand: QueuedTarget | None = None) -> QueuedTarget:
        """The best target. `at_hand` is not on the agenda, and goes on it if it loses."""
        heads = [(priority(heap[0][2], outlook), heap) for heap in self._heaps.values() if heap]
        best, heap = max(heads, key=lambda head: head[0], default=(-math.inf, []))
        if at_hand and LOYALTY * priority(at_hand, outlook) >= best:
            return at_hand
        entry = heapq.heappop(heap)[2]
        if at_hand:
            self.put(at_hand, outlook)
        return entry
