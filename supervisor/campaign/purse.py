"""Sharing one budget among turns that run at once."""

from collections.abc import Collection

DEAREST_GUESS_USD = 0.5
"""Stands in for the dearest turn of an agent that has no record."""


def allowance(
    left: float, reserved: Collection[float], takers: int, mean: float, dearest: float | None
) -> float:
    """The dollars to reserve for the next turn, or 0 if it must not start.

    `left` is the budget less what finished turns cost, and `takers` is how many turns could start
    now. No dollar is reserved twice, so the cap holds while each turn keeps to its own share.
    """
    free = left - sum(reserved)
    need = DEAREST_GUESS_USD if dearest is None else dearest
    if free <= 0 or free < (need if reserved else mean):
        return 0.0
    return free / (takers if need * takers <= free else max(1, int(free / need)))
