"""When a campaign must be over, and how long before that its turns must be."""

import math
from dataclasses import dataclass
from datetime import datetime, time, timedelta

HANDOVER_SECONDS = 10.0
SUITE_RUNS = 5
"""The final gates run the whole suite twice, and once more each if polishing is undone."""
MEASUREMENTS = 2
"""Compacting and judging a target's tests takes about so many of its turns' measurements."""


def find_deadline(until: str | None, now: float) -> float | None:
    """Work out the moment that the setting means. A time that is past today means tomorrow."""
    if until is None:
        return None
    if until.endswith("s"):
        return now + float(until[:-1])
    # In local days, not steps of 24 hours, since the clocks may change meanwhile.
    today = datetime.combine(datetime.fromtimestamp(now), time.fromisoformat(until))
    return (today if today.timestamp() > now else today + timedelta(days=1)).timestamp()


def format_time(moment: float) -> str:
    return f"{datetime.fromtimestamp(moment):%H:%M on %d %b}"


@dataclass
class Clock:
    started: float
    deadline: float | None
    suite_seconds: float
    measuring_seconds: float = 0.0
    """The sum of `QueuedTarget.seconds`."""
    turn_seconds: float = 0.0
    """A moving mean."""

    @property
    def cutoff(self) -> float:
        """When the agents must stop, for the branch to be ready in time."""
        if self.deadline is None:
            return math.inf
        delivery = HANDOVER_SECONDS + SUITE_RUNS * self.suite_seconds
        delivery += MEASUREMENTS * self.measuring_seconds
        return self.deadline - min(delivery, (self.deadline - self.started) / 2)

    def has_time_for_a_turn(self, start: float) -> bool:
        return start + self.turn_seconds < self.cutoff

    def note_turn(self, seconds: float) -> None:
        self.turn_seconds += (seconds - self.turn_seconds) * (0.2 if self.turn_seconds else 1)
