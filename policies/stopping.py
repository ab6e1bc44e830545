"""What a target's latest turns say about going on."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from scate.policies.base import Result


def count_latest(earlier: Sequence[Result], holds: Callable[[Result], bool]) -> int:
    """Count the turns in a row, back from the last, of which something holds."""
    return len(list(takewhile(holds, reversed(earlier))))


def is_exhausted(earlier: Sequence[Result], patience: int) -> bool:
    """Whether a policy should give up, since cost would never stop a nearly free agent."""
    return count_latest(earlier, lambda e: e.fruitless) >= patience and not awaits_repair(earlier)


def is_stalled(on_rung: Sequence[Result], patience: int) -> bool:
    """Whether any policy must give up. Here a test that is kept but gains nothing is no excuse."""
    return count_latest(on_rung, lambda e: e.gain <= 0 and not e.claims) >= patience


def awaits_repair(earlier: Sequence[Result]) -> bool:
    """The last turn's tests were all rejected, and the agent has had no chance to fix them."""
    spoiled = [result.fruitless and not result.idle for result in earlier[-2:]]
    return spoiled in ([True], [False, True])


def count_dry_turns(earlier: Sequence[Result]) -> int:
    """How many of the latest turns gained nothing, with no test rejected and no bug claimed."""
    return count_latest(earlier, lambda e: e.gain <= 0 and not e.rejected and not e.claims)
