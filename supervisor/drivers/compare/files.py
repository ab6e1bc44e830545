"""A comparison as one HTML page, and as CSV."""

import csv
import io
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence

from markupsafe import Markup

from scate.supervisor.drivers.compare import tables
from scate.supervisor.drivers.compare.assemble import find_winner
from scate.supervisor.drivers.compare.summary import (
    QUALITIES,
    CellReport,
    ComparisonReport,
    Measure,
    average,
    percent,
    select_cells,
)
from scate.supervisor.model.comparison import CellScore, Point
from scate.supervisor.model.quoting import printable
from scate.supervisor.report.page.chart import COLOURS, Series, line_chart
from scate.supervisor.report.page.render import render_page
from scate.supervisor.report.words import dollars

IDENTITY = ("agent", "policy", "target", "seed", "training", "state")
PAIRS = ("lines", "branches", "mutants", "evaluation_mutants", "requirements")
COUNTS = ("tests", "suspected_bugs", "turns", "cost_usd", "gain", "stop_reason")
COLUMNS = (
    *IDENTITY,
    *(f"{name}_{part}" for name in PAIRS for part in ("before", "after", "total")),
    *COUNTS,
    *("gain_per_dollar", "requirements_judged", "attempts", "spent_usd", "failure", "patch"),
)
FORMULA_STARTS = ("=", "+", "-", "@")


def render_comparison(report: ComparisonReport) -> str:
    arms = sorted({arm for each in report.standings for arm in each.arms})
    return render_page(
        "comparison.html.j2",
        report=report,
        tables=tables,
        winner=find_winner,
        percent=percent,
        charts=dict(_draw_charts(report)),
        colours={arm: number % COLOURS + 1 for number, arm in enumerate(arms)},
    )


def average_curve(cells: Sequence[CellReport], measure: Measure) -> list[tuple[float, float]]:
    """Mean cost and quality after each turn. A cell that has stopped stays where it ended."""

    def after(turns: int) -> tuple[float | None, float | None]:
        def point(score: CellScore) -> Point:
            return score.curve[min(turns, len(score.curve) - 1)]

        cost = average(cells, lambda score: point(score).cost_usd)
        return cost, average(cells, lambda score: measure.share(score, point(score).figures))

    longest = max((len(each.score.curve) for each in cells if each.score), default=0)
    return [(x, y) for x, y in map(after, range(longest)) if x is not None and y is not None]


def _draw_charts(report: ComparisonReport) -> Iterator[tuple[str, Markup]]:
    """Draw one chart a measure. If colours would run out, each policy's agents get their own."""
    standings = report.standings
    is_split = len(standings) > COLOURS and len({each.agent for each in standings}) > 1
    for measure in QUALITIES:
        charts = defaultdict(list)
        for name, each in tables.name_standings(report).items():
            curve = average_curve(select_cells(report.cells, each.agent, each.policy), measure)
            heading = measure.title.capitalize() + (f", with {each.policy}" if is_split else "")
            charts[heading].append(Series(name, curve))
        for heading, series in charts.items():
            if any(each.points for each in series):
                title, x_title = f"{heading}, against cost", "Cost for one target"
                yield heading, line_chart(series, title=title, x_title=x_title, x_text=dollars)


def render_csv(report: ComparisonReport) -> str:
    """One row a cell. What was not measured is empty, never zero."""
    text = io.StringIO()
    # Quoted, or a spreadsheet that splits at semicolons would find a formula within a text.
    rows = csv.DictWriter(text, COLUMNS, quoting=csv.QUOTE_NONNUMERIC)
    rows.writeheader()
    for cell in report.cells:
        rows.writerow({name: _defuse_formula(value) for name, value in _make_row(cell).items()})
    return text.getvalue()


def _make_row(cell: CellReport) -> dict[str, object]:
    row = {name: getattr(cell, name) for name in (*IDENTITY, "spent_usd", "failure", "patch")}
    row["attempts"] = len(cell.attempts)
    if score := cell.score:
        row |= {name: getattr(score, name) for name in COUNTS}
        row["gain_per_dollar"] = score.gain / score.cost_usd if score.cost_usd else None
        row["requirements_judged"] = score.judged
        for name in PAIRS:
            row[f"{name}_before"] = getattr(score.before, name)[0]
            row[f"{name}_after"], row[f"{name}_total"] = getattr(score.after, name)
    return row


def _defuse_formula(value: object) -> object:
    if not isinstance(value, str):
        return value
    text = " ".join(printable(value).split())
    is_formula = unicodedata.normalize("NFKC", text).startswith(FORMULA_STARTS)  # full-width too
    return f"'{text}" if is_formula else text
