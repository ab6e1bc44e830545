"""A mean over turns, with an interval that knows that the turns of an episode are alike."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

FEWEST_EPISODES = 5


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float] | None
    """At 95%. None with fewer than `FEWEST_EPISODES`."""

    @property
    def sign(self) -> int:
        """1 or -1 if the whole interval lies on that side of zero, and otherwise 0."""
        low, high = self.interval or (0.0, 0.0)
        return (low > 0) - (high < 0)


def estimate_mean(
    values: Sequence[float], episodes: Sequence[str], weights: Sequence[float] | None = None
) -> Estimate:
    """Average turns, with Student's interval on a jackknife that leaves out whole episodes."""
    totals, sizes = defaultdict[str, float](float), defaultdict[str, float](float)
    for value, episode, weight in zip(
        values, episodes, weights or [1.0] * len(values), strict=True
    ):
        totals[episode] += value * weight
        sizes[episode] += weight
    total, size, count = math.fsum(totals.values()), math.fsum(sizes.values()), len(sizes)
    mean = total / size
    if count < FEWEST_EPISODES:
        return Estimate(mean, None)
    shifts = [(total - totals[each]) / (size - sizes[each]) - mean for each in sizes]
    margin = student_quantile(count - 1) * math.hypot(*shifts) * math.sqrt(1 - 1 / count)
    return Estimate(mean, (mean - margin, mean + margin))


def student_quantile(freedom: int) -> float:
    """The 97.5% point of Student's t, by a series that is within 0.01 from 4 degrees up."""
    return 1.96 + 2.372 / freedom + 2.823 / freedom**2 + 2.556 / freedom**3
