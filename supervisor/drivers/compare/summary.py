"""What a comparison found. The fields are the keys of `--json`."""

from collections.abc import Mapping
from dataclasses import dataclass

from scate.supervisor.model.comparison import CellScore


@dataclass(frozen=True)
class AttemptReport:
    state: str
    """done, failed, lost (its process or worker died), interrupted or running."""
    spent_usd: float
    mid_turn: bool
    """It ended in a turn, whose cost may be missing from `spent_usd`."""
    failure: str | None


@dataclass(frozen=True)
class CellReport:
    agent: str
    policy: str
    target: str
    seed: int
    training: bool
    state: str
    """done, failed or pending."""
    failure: str | None
    score: CellScore | None
    patch: str | None
    attempts: tuple[AttemptReport, ...]

    @property
    def spent_usd(self) -> float:
        return sum(each.spent_usd for each in self.attempts)


@dataclass(frozen=True)
class Standing:
    """Means over targets of the means over seeds. None where nothing was measured."""

    agent: str
    policy: str
    scored: int
    failed: int
    cells: int
    branches: float | None
    evaluation_mutants: float | None
    requirements: float | None
    tests: float | None
    suspected_bugs: float | None
    turns: float | None
    cost_usd: float | None
    gain_per_dollar: float | None
    arms: Mapping[str, int]


@dataclass(frozen=True)
class Contrast:
    """`first` less `second`, over the cells of both that share a target and a seed."""

    within: str
    """The agent under which two policies are compared, or the policy for two agents."""
    first: str
    second: str
    measure: str
    difference: float
    interval: tuple[float, float] | None
    p: float
    corrected_p: float
    targets: int
    pairs: int
    verdict: str
    """first, second (whichever is better), no_clear_difference or too_little_data."""


@dataclass(frozen=True)
class ComparisonReport:
    comparison: str
    repo: str
    targets: tuple[str, ...]
    training_targets: tuple[str, ...]
    seeds: tuple[int, ...]
    budget_usd: float
    """For each cell."""
    worst_case_usd: float
    cost_usd: float
    """Of every attempt at every cell."""
    complete: bool
    standings: tuple[Standing, ...]
    differences: tuple[Contrast, ...]
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    cells: tuple[CellReport, ...]
