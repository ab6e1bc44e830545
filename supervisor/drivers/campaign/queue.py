"""The targets that wait for a turn, by expected gain for cost."""

import heapq
import math
from collections.abc import Callable, Iterable
from itertools import count

from scate.policies.outlook import Outlook
from scate.supervisor.model.campaign import QueuedTarget

LOYALTY = 1.25
"""How much better another target must be, to be worth a warm session and its prompt cache."""
MOST_FOR_CHURN = 2.0
Rate = Callable[[QueuedTarget], float]


def rate_target(queued: QueuedTarget, outlook: Outlook) -> float:
    """Rate a target's next turn. Code that changes often breaks often, so it counts for more."""
    if queued.mid_plan:
        return math.inf
    churn = min(1 + math.log2(1 + queued.commits) / 5, MOST_FOR_CHURN)
    return churn * outlook.next_turn(queued.situation).gain_per_usd


class TargetQueue:
    """Hands out the best target, each step in the logarithm of their number.

    Unopened targets differ only in size, so nothing that is learned changes their order, and only
    the best of them needs a fresh forecast. Opened ones keep their place until they come up.
    """

    def __init__(self, targets: Iterable[QueuedTarget], rate: Rate) -> None:
        self._order = count()
        self._heaps: dict[bool, list[tuple[float, int, QueuedTarget]]] = {False: [], True: []}
        for queued in targets:
            self.put(queued, rate)

    def __len__(self) -> int:
        return sum(map(len, self._heaps.values()))

    def put(self, queued: QueuedTarget, rate: Rate) -> None:
        is_opened = bool(queued.situation.earlier) or queued.begun
        heapq.heappush(self._heaps[is_opened], (-rate(queued), next(self._order), queued))

    def take(self, rate: Rate, current: QueuedTarget | None = None) -> QueuedTarget:
        """Remove the best target. `current` is not in the queue, and joins it if it loses."""
        heads = [(rate(heap[0][2]), heap) for heap in self._heaps.values() if heap]
        best, heap = max(heads, key=lambda head: head[0], default=(-math.inf, []))
        if current and LOYALTY * rate(current) >= best:
            return current
        queued = heapq.heappop(heap)[2]
        if current:
            self.put(current, rate)
        return queued
