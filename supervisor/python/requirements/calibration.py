"""Choosing τ from the changes in surprisal of labelled pairs."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from random import Random
from statistics import fmean, quantiles

FOLDS = 5
RESAMPLES = 1000


@dataclass(frozen=True)
class Scored:
    """A requirement and a test."""

    group: str
    """Pairs of one group are never split between tuning and checking."""
    requirement: int
    change: float
    covers: bool


@dataclass(frozen=True)
class Calibration:
    tau: float
    groups: int
    covering: int
    other: int
    auc: float
    auc_interval: tuple[float, float]
    found: float
    """The share of covering pairs that are judged so, with τ tuned on other groups."""
    mistaken: float
    """The share of the other pairs that are judged to cover, likewise."""


def calibrate(pairs: Sequence[Scored]) -> Calibration:
    """It needs two groups or more that have both labels."""
    groups = _grouped(pairs)
    verdicts = _held_out(groups)
    covering = sum(each.covers for each in pairs)
    return Calibration(
        tau=best_tau(pairs),
        groups=len(groups),
        covering=covering,
        other=len(pairs) - covering,
        auc=auc(pairs),
        auc_interval=interval(pairs, auc),
        found=fmean(verdict for each, verdict in verdicts if each.covers),
        mistaken=fmean(verdict for each, verdict in verdicts if not each.covers),
    )


def auc(pairs: Sequence[Scored]) -> float:
    """The chance that a covering pair has a lower change than another pair. A tie counts half."""
    covering, other = _by_label(pairs)
    below = sum(bisect_left(covering, each) + bisect_right(covering, each) for each in other)
    return below / (2 * len(covering) * len(other))


def best_tau(pairs: Sequence[Scored]) -> float:
    """The τ ≤ 0 with the best balanced accuracy. Of equals the lowest, which covers least."""
    covering, other = _by_label(pairs)
    falls = sorted({each.change for each in pairs if each.change < 0} | {0.0})
    candidates = [falls[0], *((low + high) / 2 for low, high in pairwise(falls))]

    def merit(tau: float) -> int:
        return bisect_left(covering, tau) * len(other) - bisect_left(other, tau) * len(covering)

    return max(candidates, key=merit)


def has_both_labels(pairs: Sequence[Scored]) -> bool:
    return len({each.covers for each in pairs}) == 2


def _by_label(pairs: Sequence[Scored]) -> tuple[list[float], list[float]]:
    return (
        sorted(each.change for each in pairs if each.covers),
        sorted(each.change for each in pairs if not each.covers),
    )


def _held_out(groups: Sequence[Sequence[Scored]]) -> list[tuple[Scored, bool]]:
    """Each pair's verdict by a τ from the other folds."""
    # Dealt out in this order, every fold leaves a group with both labels to tune on.
    groups = sorted(groups, key=has_both_labels)
    folds = [[each for group in groups[at::FOLDS] for each in group] for at in range(FOLDS)]
    verdicts = []
    for fold in folds:
        tau = best_tau([each for other in folds if other is not fold for each in other])
        verdicts += [(each, each.change < tau) for each in fold]
    return verdicts


def _grouped(pairs: Sequence[Scored]) -> list[list[Scored]]:
    groups: dict[str, list[Scored]] = {}
    for each in pairs:
        groups.setdefault(each.group, []).append(each)
    return [groups[name] for name in sorted(groups)]  # so that the file's order changes nothing


def interval(
    pairs: Sequence[Scored], figure: Callable[[Sequence[Scored]], float]
) -> tuple[float, float]:
    """95%, from resampling whole groups, since the pairs of a group are alike."""
    groups, random = _grouped(pairs), Random(0)
    samples = (
        [each for group in random.choices(groups, k=len(groups)) for each in group]
        for _ in range(RESAMPLES)
    )
    cuts = quantiles(map(figure, filter(has_both_labels, samples)), n=40, method="inclusive")
    return cuts[0], cuts[-1]
