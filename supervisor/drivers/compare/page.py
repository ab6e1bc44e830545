"""A comparison as one HTML file."""

from collections.abc import Iterator, Sequence

from markupsafe import Markup

from scate.supervisor.drivers.compare import tables
from scate.supervisor.drivers.compare.contrasts import winner
from scate.supervisor.drivers.compare.measures import QUALITIES, Measure, evaluated, mean
from scate.supervisor.drivers.compare.summary import CellReport, ComparisonReport
from scate.supervisor.model.comparison import CellScore, Point
from scate.supervisor.report.page.chart import COLOURS, Series, line_chart
from scate.supervisor.report.page.render import render_page
from scate.supervisor.report.words import dollars


def as_page(report: ComparisonReport) -> str:
    agents = list(dict.fromkeys(each.agent for each in report.standings))
    arms = sorted({arm for each in report.standings for arm in each.arms})
    return render_page(
        "comparison.html.j2",
        report=report,
        tables=tables,
        winner=winner,
        charts={agent: dict(_charts(report, agent)) for agent in agents},
        colours={arm: number % COLOURS + 1 for number, arm in enumerate(arms)},
    )


def curve(cells: Sequence[CellReport], measure: Measure) -> list[tuple[float, float]]:
    """Mean cost and quality after each turn. A cell that has stopped stays where it ended."""

    def after(turns: int) -> tuple[float | None, float | None]:
        def point(score: CellScore) -> Point:
            return score.curve[min(turns, len(score.curve) - 1)]

        cost = mean(cells, lambda score: point(score).cost_usd)
        return cost, mean(cells, lambda score: measure.share(score, point(score).figures))

    longest = max((len(each.score.curve) for each in cells if each.score), default=0)
    return [(x, y) for x, y in map(after, range(longest)) if x is not None and y is not None]


def _charts(report: ComparisonReport, agent: str) -> Iterator[tuple[str, Markup]]:
    policies = [each.policy for each in report.standings if each.agent == agent]
    for measure in QUALITIES:
        series = [Series(p, curve(evaluated(report.cells, agent, p), measure)) for p in policies]
        if any(each.points for each in series):
            title = f"{measure.title.capitalize()} against cost, for {agent}"
            chart = line_chart(series, title=title, x_title="Cost for one target", x_text=dollars)
            yield measure.title.capitalize(), chart
