"""What a comparison found, as the keys of `--json`, and the measures that cells are compared by."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

from scate.supervisor.model.comparison import CellScore
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.reports import RungReport
from scate.supervisor.report.words import dollars

NOT_MEASURED = "-"


@dataclass(frozen=True)
class AttemptReport:
    state: str
    """done, failed, lost (its process or worker died), interrupted or running."""
    spent_usd: float
    mid_turn: bool
    """It ended in a turn, for which `spent_usd` holds only an estimate."""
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
class PolicyMeans:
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
    rungs: tuple[RungReport, ...] = ()
    """For a ladder, the sums over its scored cells."""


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
    standings: tuple[PolicyMeans, ...]
    differences: tuple[Contrast, ...]
    findings: tuple[str, ...]
    notes: tuple[str, ...]
    cells: tuple[CellReport, ...]


Reading = Callable[[CellScore], float | None]


@dataclass(frozen=True)
class Measure:
    name: str
    title: str

    @property
    def is_cost(self) -> bool:
        return self.name == "cost_usd"

    def of(self, score: CellScore) -> float | None:
        return score.cost_usd if self.is_cost else self.share(score, score.after)

    def at_start(self, score: CellScore) -> float | None:
        return self.share(score, score.before)

    def share(self, score: CellScore, figures: Figures) -> float | None:
        """The share reached. None if there is nothing to count, or no requirement was judged."""
        reached, total = getattr(figures, self.name)
        is_known = total and (score.judged or self.name != "requirements")
        return reached / total if is_known else None

    def signed(self, difference: float) -> str:
        text = dollars(difference) if self.is_cost else f"{round(100 * difference, 1) + 0:.1f}"
        return text if text.startswith("-") else f"+{text}"


BRANCHES = Measure("branches", "branch coverage")
MUTANTS = Measure("evaluation_mutants", "evaluation mutants")
QUALITIES = (BRANCHES, MUTANTS, Measure("requirements", "requirements"))
MEASURES = {each.name: each for each in (*QUALITIES, Measure("cost_usd", "cost"))}


def percent(share: float | None) -> str:
    """To one decimal, wherever a comparison shows a share. 100% means all."""
    if share is None:
        return NOT_MEASURED
    return f"{share if share == 1 else min(share, 0.999):.1%}"


def average(cells: Iterable[CellReport], read: Reading) -> float | None:
    """Average over targets, each of which counts alike however many seeds were scored."""
    by_target = defaultdict(list)
    for cell in cells:
        if cell.score and (value := read(cell.score)) is not None:
            by_target[cell.target].append(value)
    return fmean(map(fmean, by_target.values())) if by_target else None


def select_cells(cells: Iterable[CellReport], agent: str, policy: str) -> list[CellReport]:
    return [c for c in cells if (c.agent, c.policy) == (agent, policy) and not c.training]
