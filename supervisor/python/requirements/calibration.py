"""Choosing τ from labelled examples: reading them, scoring them, and checking the choice."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from random import Random
from statistics import fmean, quantiles
from typing import Annotated, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    model_validator,
)

from scate.supervisor.errors import UsageError
from scate.supervisor.python.requirements.spotlight import Scorer

FOLDS = 5
RESAMPLES = 1000

MOST_BYTES = 10_000_000
SHAPE = '{"requirements": ["...", "..."], "test": "def test_...", "covers": [0], "misses": [1]}'
Prose = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


@dataclass(frozen=True)
class ScoredPair:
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


def calibrate(pairs: Sequence[ScoredPair]) -> Calibration:
    """Choose τ and say how well it does. It needs two groups or more that have both labels."""
    groups = _group(pairs)
    verdicts = _cross_validate(groups)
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


def auc(pairs: Sequence[ScoredPair]) -> float:
    """The chance that a covering pair has a lower change than another pair. A tie counts half."""
    covering, other = _by_label(pairs)
    below = sum(bisect_left(covering, each) + bisect_right(covering, each) for each in other)
    return below / (2 * len(covering) * len(other))


def best_tau(pairs: Sequence[ScoredPair]) -> float:
    """The τ ≤ 0 with the best balanced accuracy. Of equals the lowest, which covers least."""
    covering, other = _by_label(pairs)
    falls = sorted({each.change for each in pairs if each.change < 0} | {0.0})
    candidates = [falls[0], *((low + high) / 2 for low, high in pairwise(falls))]

    def merit(tau: float) -> int:
        return bisect_left(covering, tau) * len(other) - bisect_left(other, tau) * len(covering)

    return max(candidates, key=merit)


def has_both_labels(pairs: Sequence[ScoredPair]) -> bool:
    return len({each.covers for each in pairs}) == 2


def _by_label(pairs: Sequence[ScoredPair]) -> tuple[list[float], list[float]]:
    return (
        sorted(each.change for each in pairs if each.covers),
        sorted(each.change for each in pairs if not each.covers),
    )


def _cross_validate(groups: Sequence[Sequence[ScoredPair]]) -> list[tuple[ScoredPair, bool]]:
    """Each pair's verdict by a τ from the other folds."""
    # Dealt out in this order, every fold leaves a group with both labels to tune on.
    groups = sorted(groups, key=has_both_labels)
    folds = [[each for group in groups[at::FOLDS] for each in group] for at in range(FOLDS)]
    verdicts = []
    for fold in folds:
        tau = best_tau([each for other in folds if other is not fold for each in other])
        verdicts += [(each, each.change < tau) for each in fold]
    return verdicts


def _group(pairs: Sequence[ScoredPair]) -> list[list[ScoredPair]]:
    groups: dict[str, list[ScoredPair]] = {}
    for each in pairs:
        groups.setdefault(each.group, []).append(each)
    return [groups[name] for name in sorted(groups)]  # so that the file's order changes nothing


def interval(
    pairs: Sequence[ScoredPair], figure: Callable[[Sequence[ScoredPair]], float]
) -> tuple[float, float]:
    """A figure's 95% interval, from resampling whole groups, since their pairs are alike."""
    groups, random = _group(pairs), Random(0)
    samples = (
        [each for group in random.choices(groups, k=len(groups)) for each in group]
        for _ in range(RESAMPLES)
    )
    cuts = quantiles(map(figure, filter(has_both_labels, samples)), n=40, method="inclusive")
    return cuts[0], cuts[-1]


class LabelledTest(BaseModel):
    """One test, and which of a function's requirements it is known to cover and to miss."""

    model_config = ConfigDict(frozen=True, extra="forbid", strict=True)

    requirements: Annotated[tuple[Prose, ...], Field(min_length=1)]
    test: Prose
    covers: tuple[int, ...] = ()
    misses: tuple[int, ...] = ()

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        labelled = self.covers + self.misses
        if not labelled:
            raise ValueError("it has neither covers nor misses")
        if len(set(labelled)) < len(labelled):
            raise ValueError("a requirement is labelled twice")
        if not set(labelled) <= set(range(len(self.requirements))):
            raise ValueError(f"its requirements are numbered 0 to {len(self.requirements) - 1}")
        return self


def read_examples(file: Path) -> list[list[LabelledTest]]:
    """Read a file of examples, in groups that have the same requirements."""
    with file.open("rb") as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise UsageError(f"{file} is over {MOST_BYTES // 10**6} MB. Give a sample of it.")
    groups: dict[tuple[str, ...], list[LabelledTest]] = {}
    for number, line in enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1):
        if line.strip():
            example = _parse_line(line, f"{file}, line {number}")
            groups.setdefault(example.requirements, []).append(example)
    usable = sum(any(e.covers for e in g) and any(e.misses for e in g) for g in groups.values())
    if usable < 2:
        raise UsageError(
            f"{file} needs examples for at least 2 lists of requirements, each with some that are "
            f"covered and some that are missed, and has {usable}. Write lines such as {SHAPE}"
        )
    return list(groups.values())


def score_group(scorer: Scorer, group: Sequence[LabelledTest]) -> Iterator[ScoredPair]:
    requirements = group[0].requirements
    lit = sorted({at for each in group for at in each.covers + each.misses})
    changes = scorer.changes(requirements, lit, [each.test for each in group])
    for test, each in enumerate(group):
        for at in each.covers + each.misses:
            if (at, test) not in changes:
                raise UsageError(
                    f"The example with the test {each.test[:60]!r} is past the model's context or "
                    "spotlight.max_tokens. Shorten it, or raise that setting."
                )
            yield ScoredPair("\n".join(requirements), at, changes[at, test], at in each.covers)


def _parse_line(line: bytes, place: str) -> LabelledTest:
    try:
        return LabelledTest.model_validate_json(line)
    except ValidationError as error:
        first = error.errors()[0]
        problem = ": ".join([*map(str, first["loc"][:1]), first["msg"]])
        raise UsageError(
            f"{place}: {problem.removeprefix('Value error, ')}. Write each line as {SHAPE}"
        ) from None
