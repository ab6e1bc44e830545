"""What a target's latest turns say about going on."""

from collections.abc import Sequence
from itertools import takewhile

from scate.policies.base import Result


def is_exhausted(earlier: Sequence[Result], patience: int) -> bool:
    """The last `patience` turns were fruitless. Cost would never stop a nearly free agent."""
    latest = earlier[-patience:]
    stalled = len(latest) == patience and all(result.fruitless for result in latest)
    return stalled and not awaits_repair(earlier)


def is_stalled(on_rung: Sequence[Result], patience: int) -> bool:
    """Whether a rung's last `patience` turns have neither gained nor claimed anything."""
    recent = on_rung[-patience:]
    return len(recent) == patience and all(each.gain <= 0 and not each.claims for each in recent)


def awaits_repair(earlier: Sequence[Result]) -> bool:
    """The last turn's tests were all rejected, and the agent has had no chance to fix them."""
    spoiled = [result.fruitless and not result.idle for result in earlier[-2:]]
    return spoiled in ([True], [False, True])


def count_dry_turns(earlier: Sequence[Result]) -> int:
    """How many of the latest turns gained nothing, with no test rejected and no bug claimed."""

    def is_dry(turn: Result) -> bool:
        return turn.gain <= 0 and not turn.rejected and not turn.claims

    return len(list(takewhile(is_dry, earlier[::-1])))
