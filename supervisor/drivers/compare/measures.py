"""The figures by which cells are averaged and compared."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from statistics import fmean

from scate.supervisor.drivers.compare.summary import CellReport
from scate.supervisor.model.comparison import CellScore
from scate.supervisor.model.observation import Figures
from scate.supervisor.report.words import dollars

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

    def share(self, score: CellScore, figures: Figures) -> float | None:
        """None for a target that has none of these, and for requirements that nobody judged."""
        reached, total = getattr(figures, self.name)
        is_known = total and (score.judged or self.name != "requirements")
        return reached / total if is_known else None

    def signed(self, difference: float) -> str:
        text = dollars(difference) if self.is_cost else f"{round(100 * difference, 1) + 0:.1f}"
        return text if text.startswith("-") else f"+{text}"


QUALITIES = (
    Measure("branches", "branch coverage"),
    Measure("evaluation_mutants", "evaluation mutants"),
    Measure("requirements", "requirements"),
)
MEASURES = {each.name: each for each in (*QUALITIES, Measure("cost_usd", "cost"))}


def mean(cells: Iterable[CellReport], read: Reading) -> float | None:
    """Each target counts alike, however many of its seeds were scored."""
    by_target = defaultdict(list)
    for cell in cells:
        if cell.score and (value := read(cell.score)) is not None:
            by_target[cell.target].append(value)
    return fmean(map(fmean, by_target.values())) if by_target else None


def evaluated(cells: Iterable[CellReport], agent: str, policy: str) -> list[CellReport]:
    return [c for c in cells if (c.agent, c.policy) == (agent, policy) and not c.training]
