"""A run's figures against the money spent, from the project's own tests to the delivered."""

from collections.abc import Iterator

from markupsafe import Markup

from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.report import words
from scate.supervisor.report.details import RunDetails, TargetDetails
from scate.supervisor.report.page.chart import Series, line_chart

FEATURES = {"lines": "line_coverage", "branches": "branch_coverage", "mutants": "mutation_score"}
CurvePoint = tuple[float, float]
"""Dollars, and a share."""


def draw_chart(details: RunDetails) -> Markup | None:
    if not details.report.cost_usd:
        return None
    curves = {words.MEASURES[name].name: trace_curve(details, name) for name in FEATURES}
    return line_chart(
        [Series(name, points) for name, points in curves.items() if points],
        title="The shares of lines, branches and mutants, against the money spent",
        x_title="Spent so far",
        x_text=words.dollars,
    )


def trace_curve(details: RunDetails, measure: str) -> list[CurvePoint]:
    """Trace a measure against the money spent."""
    reached, total = _count_logged(details.before, measure)
    if not total:
        return []
    spent, points = 0.0, [(0.0, reached / total)]
    steps = (step for each in details.distinct for step in _list_gains(each, measure))
    for _, cost, gain in sorted(steps):
        spent, reached = spent + cost, reached + gain
        points.append((spent, reached / total))
    end = max(spent, details.report.cost_usd), _count_logged(details.after, measure)[0] / total
    return points if (round(end[0] - spent, 9), end[1]) == (0, points[-1][1]) else [*points, end]


def _list_gains(target: TargetDetails, measure: str) -> Iterator[tuple[int, float, int]]:
    """Yield each turn's id, cost and gain. What one left is what the next was logged to find."""
    reached, total = _count_logged(target.summary.before, measure)
    for turn, following in zip(target.turns, [*target.turns[1:], None], strict=False):
        if following:
            now = round(following.features[FEATURES[measure]] * total)
        else:
            now = _count_logged(target.summary.after, measure)[0]
        if turn.cost_usd or now != reached:
            yield turn.id, turn.cost_usd, now - reached
        reached = now


def _count_logged(figures: Figures, measure: str) -> Pair:
    """Count as the log of decisions does, without the mutants held out for evaluation."""
    reached, total = getattr(figures, measure)
    held_out = figures.evaluation_mutants if measure == "mutants" else (0, 0)
    return reached - held_out[0], total - held_out[1]
