"""The targets' figures, all together, after each turn and against what had been spent by then."""

from collections.abc import Iterator

from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.report.account import Account, TargetAccount

FEATURES = {"lines": "line_coverage", "branches": "branch_coverage", "mutants": "mutation_score"}
Point = tuple[float, float]
"""Dollars, and a share."""


def curve(account: Account, measure: str) -> list[Point]:
    """From the project's own tests to the delivered ones. Empty if there is nothing to count."""
    reached, total = _pair(account.before, measure)
    if not total:
        return []
    spent, points = 0.0, [(0.0, reached / total)]
    steps = (step for each in account.distinct for step in _steps(each, measure))
    for _, cost, gain in sorted(steps):
        spent, reached = spent + cost, reached + gain
        points.append((spent, reached / total))
    end = max(spent, account.report.cost_usd), _pair(account.after, measure)[0] / total
    return points if (round(end[0] - spent, 9), end[1]) == (0, points[-1][1]) else [*points, end]


def _steps(target: TargetAccount, measure: str) -> Iterator[tuple[int, float, int]]:
    """What one turn left is what the next was logged as having found."""
    reached, total = _pair(target.summary.before, measure)
    for turn, following in zip(target.turns, [*target.turns[1:], None], strict=False):
        if following:
            now = round(following.features[FEATURES[measure]] * total)
        else:
            now = _pair(target.summary.after, measure)[0]
        if turn.cost_usd or now != reached:
            yield turn.id, turn.cost_usd, now - reached
        reached = now


def _pair(figures: Figures, measure: str) -> Pair:
    """Mutants that are held out for evaluation are not in the log of decisions."""
    reached, total = getattr(figures, measure)
    held_out = figures.evaluation_mutants if measure == "mutants" else (0, 0)
    return reached - held_out[0], total - held_out[1]
