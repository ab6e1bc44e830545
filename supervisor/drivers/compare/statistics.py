"""Paired differences. Seeds on one target rise and fall together, so the target is the unit."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean

import numpy as np
from numpy.typing import NDArray

from scate.policies.estimate import student_quantile

ALPHA = 0.05
RESAMPLES = 20_000
FEWEST_FOR_AN_INTERVAL = 4
"""Fewer units have so few resamples that no interval from them deserves the name of 95%."""
MOST_FOR_AN_EXACT_TEST = 16

Values = NDArray[np.float64]


@dataclass(frozen=True)
class PairedDifference:
    mean: float
    """Each unit counts alike, however many pairs it has."""
    interval: tuple[float, float] | None
    """95%, by the bootstrap. None if there are too few units."""
    p: float
    """Two-sided, and not yet corrected by `correct_holm`."""
    units: int
    pairs: int


def compare_paired(differences: Iterable[tuple[Hashable, float]]) -> PairedDifference:
    """Test one or more `(target, a - b)`, where a and b shared a target and a seed."""
    by_unit = defaultdict(list)
    for unit, difference in differences:
        by_unit[unit].append(difference)
    means = np.sort([fmean(each) for each in by_unit.values()])
    return PairedDifference(
        fmean(means),
        _bootstrap_interval(means) if len(means) >= FEWEST_FOR_AN_INTERVAL else None,
        _test_sign_flips(means),
        len(means),
        sum(map(len, by_unit.values())),
    )


def correct_holm(p_values: Sequence[float]) -> list[float]:
    """Corrected so that the chance of any false finding among them all is at most the level."""
    corrected, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, (len(p_values) - rank) * p_values[index])
        corrected[index] = min(highest, 1.0)
    return corrected


def units_needed(tests: int) -> int:
    """The fewest units on which a win on every one is significant among this many tests."""
    return math.ceil(math.log2(2 * max(tests, 1) / ALPHA))


def _bootstrap_interval(means: Values) -> tuple[float, float]:
    """A bootstrap interval, widened as Student's t widens z, or small samples would flatter."""
    count = len(means)
    draws = np.random.default_rng(0).multinomial(count, [1 / count] * count, RESAMPLES)
    tail = NormalDist().cdf(-math.sqrt(count / (count - 1)) * student_quantile(count - 1))
    low, high = np.quantile(draws @ means / count, [tail, 1 - tail])
    return float(low), float(high)


def _test_sign_flips(means: Values) -> float:
    """Find p. If neither side were better, each difference might as well have the other sign."""
    count = len(means)
    if count <= MOST_FOR_AN_EXACT_TEST:
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(RESAMPLES, count))
        flips[0] = 0  # what was seen is one of the cases
    totals = np.abs((1 - 2 * flips) @ means)
    rounding = 1e-9 * np.abs(means).sum()
    return float(np.mean(totals >= totals[0] - rounding))
