"""The report's tables as text, which the terminal and the page both show."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from scate.supervisor.drivers.compare.assemble import find_winner
from scate.supervisor.drivers.compare.summary import (
    BRANCHES,
    MEASURES,
    MUTANTS,
    NOT_MEASURED,
    ComparisonReport,
    Contrast,
    PolicyMeans,
    average,
    percent,
)
from scate.supervisor.report.words import dollars

BASELINE = "existing tests"
FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "branches": ("Branches", percent),
    "evaluation_mutants": ("Eval. mutants", percent),
    "requirements": ("Req.", percent),
    "tests": ("Tests", "{:.1f}".format),
    "suspected_bugs": ("Bugs", "{:.1f}".format),
    "turns": ("Turns", "{:.1f}".format),
    "cost_usd": ("Cost", dollars),
    "gain_per_dollar": ("Gain/$", "{:,.0f}".format),
}
STANDINGS_HINT = (
    "Figures are means per target. Every cell starts from the existing tests. Evaluation mutants "
    "play no part in instructions, reward or compaction. Gain is in the reward's points."
)
DIFFERENCES_HINT = (
    "The first less the second, in percentage points or dollars, paired by target and seed. "
    "Intervals resample targets and are uncorrected; p has Holm's correction over all rows."
)


@dataclass(frozen=True)
class TableCell:
    text: str
    number: float | None = None
    """What it sorts by."""


def format_means(standing: PolicyMeans) -> Iterator[TableCell]:
    failed = f", {standing.failed} failed" if standing.failed else ""
    yield TableCell(f"{standing.scored}/{standing.cells}{failed}", standing.scored)
    for name, (_, text) in FIGURES.items():
        value = getattr(standing, name)
        yield TableCell(NOT_MEASURED if value is None else text(value), value)


def format_baseline(report: ComparisonReport) -> list[str]:
    """The figures from which the scored cells started, in the columns of `format_means`."""
    cells = [each for each in report.cells if not each.training]
    known = {each.name: percent(average(cells, each.at_start)) for each in (BRANCHES, MUTANTS)}
    return ["", *(known.get(name, "") for name in FIGURES)]


def name_standings(report: ComparisonReport) -> dict[str, PolicyMeans]:
    """Name each by what sets it apart: its agent, its policy, or both."""
    standings = report.standings
    if len({each.policy for each in standings}) == 1:
        return {each.agent: each for each in standings}
    if len({each.agent for each in standings}) == 1:
        return {each.policy: each for each in standings}
    return {f"{each.agent}, {each.policy}": each for each in standings}


def figure_titles() -> list[str]:
    return ["Cells", *(title for title, _ in FIGURES.values())]


def format_contrast(contrast: Contrast) -> dict[str, str]:
    measure, interval = MEASURES[contrast.measure], contrast.interval
    better = find_winner(contrast)
    return {
        "Measure": measure.title,
        "Difference": measure.signed(contrast.difference),
        "95% interval": " to ".join(map(measure.signed, interval)) if interval else NOT_MEASURED,
        "Targets": str(contrast.targets),
        "p": "<0.001" if contrast.corrected_p < 0.001 else f"{contrast.corrected_p:.3f}",
        "Verdict": f"{better} is better" if better else contrast.verdict.replace("_", " "),
    }


def group_contrasts(report: ComparisonReport) -> dict[str, list[Contrast]]:
    found: dict[str, list[Contrast]] = {}
    for each in report.differences:
        found.setdefault(f"{each.first} vs {each.second}, with {each.within}", []).append(each)
    return found
