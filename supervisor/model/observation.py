"""A target's score."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Judgement, Share
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.target import Target

Pair = tuple[int, int]
"""Reached, and total."""


@dataclass(frozen=True)
class Figures:
    lines: Pair
    branches: Pair
    mutants: Pair
    shown_mutants: Pair
    hidden_mutants: Pair
    evaluation_mutants: Pair
    requirements: Pair = (0, 0)


def figures_of(
    coverage: FileCoverage, mutants: Sequence[Judgement] = (), requirements: Sequence[Standing] = ()
) -> Figures:
    def score(*shares: Share) -> Pair:
        tried = [each for each in mutants if each.mutant.share in shares]
        return sum(each.caught for each in tried), len(tried)

    return Figures(
        (len(coverage.covered_lines), len(coverage.lines)),
        (len(coverage.covered_branches), len(coverage.branches)),
        score(*Share),
        score(Share.SHOWN),
        score(Share.HIDDEN),
        score(Share.EVALUATION),
        (sum(each.is_covered for each in requirements), len(requirements)),
    )


def add_figures(figures: Iterable[Figures]) -> Figures:
    rows = [vars(each).values() for each in (figures_of(FileCoverage((), ())), *figures)]
    columns = zip(*rows, strict=True)
    return Figures(*((sum(p[0] for p in pairs), sum(p[1] for p in pairs)) for pairs in columns))


def share(pair: Pair) -> float:
    return pair[0] / pair[1] if pair[1] else 1.0


@dataclass(frozen=True)
class Observation:
    target: Target
    coverage: FileCoverage
    """Narrowed to the target's lines, without the suspected-bug tests."""
    mutants: tuple[Judgement, ...] = ()
    requirements: tuple[Standing, ...] = ()
    whole: FileCoverage | None = None
    """`coverage` before it was narrowed, to tell how far a test gets towards those lines."""
