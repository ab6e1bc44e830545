"""Sharing one budget among turns that run at once."""

from collections.abc import Collection

from scate.supervisor.settings.model import Settings

LEAST_GUESS_USD = 1.0


def dearest_guess(settings: Settings) -> float:
    """For an agent with no record. One that is charged by its time can cost no more."""
    return max(settings.turn_timeout / 3600 * settings.reward.usd_per_hour, LEAST_GUESS_USD)


def allowance(
    left: float, reserved: Collection[float], takers: int, mean: float, dearest: float
) -> float:
    """The dollars to reserve for the next turn, or 0 if it must not start.

    `left` is the budget less what finished turns cost, and `takers` is how many turns could start
    now. No dollar is reserved twice, so the cap holds while each turn keeps to its own share.
    """
    free = left - sum(reserved)
    if free <= 0 or free < (dearest if reserved else mean):
        return 0.0
    return free / (takers if dearest * takers <= free else max(1, int(free / dearest)))
