"""The page of a run, a campaign or a measurement."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from pathlib import PurePath

from markupsafe import Markup

from scate.policies.base import STOP
from scate.supervisor.model.mutants import Fate, Judgement
from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.model.reports import TurnReport
from scate.supervisor.model.requirements import verdict
from scate.supervisor.report import changes, gaps, words
from scate.supervisor.report.details import (
    AnyDetails,
    MeasureDetails,
    RunDetails,
    TargetDetails,
    list_dropped_tests,
    list_kept_tests,
)
from scate.supervisor.report.page import listing
from scate.supervisor.report.page.render import Series, line_chart, render_page
from scate.supervisor.store.reading import TurnRow


@dataclass(frozen=True)
class PageTurn:
    row: TurnRow
    turn: TurnReport | None
    """None for a choice to stop, and for a turn that was never judged."""


def render_html(details: AnyDetails) -> str:
    render = partial(
        render_page,
        script="run.js",
        details=details,
        report=details.report,
        project=PurePath(details.repo).name,
        anchors={each.label: f"target-{n}" for n, each in enumerate(details.targets, 1)},
        words=words,
        gaps=gaps,
        listing=listing,
        verdict_of=verdict,
        survivors=_list_survivors,
    )
    if isinstance(details, MeasureDetails):
        return render("measure.html.j2", is_run=False, kept={}, dropped={})
    entry = details.entry
    return render(
        "run.html.j2",
        is_run=True,
        started=_format_time(entry.started),
        last_turn=entry.last_turn and _format_time(entry.last_turn),
        duration=entry.ended and _format_duration(entry.ended - entry.started),
        stops=Counter(each.summary.stop_reason for each in details.targets).most_common(),
        chart=_draw_chart(details),
        kept=list_kept_tests(details),
        dropped=list_dropped_tests(details),
        bug_sources=listing.find_bug_sources(details),
        changes=changes,
        other_bugs=[e for e in details.bugs if not details.report.shows_as_change(e[1][0])],
        arm_of=cache(partial(words.arm, stored=entry.header.arm_titles)),
        steps=_pair_turns,
    )


def _draw_chart(details: RunDetails) -> Markup | None:
    if not details.report.cost_usd:
        return None
    curves = {words.MEASURES[name].name: trace_curve(details, name) for name in FEATURES}
    return line_chart(
        [Series(name, points) for name, points in curves.items() if points],
        title="The shares of lines, branches and mutants, against the money spent",
        x_title="Spent so far",
        x_text=words.dollars,
    )


def _pair_turns(target: TargetDetails) -> Iterator[PageTurn]:
    turns = iter(target.summary.turns)
    for row in target.turns:
        yield PageTurn(row, next(turns, None) if row.is_judged and row.arm != STOP else None)


def _list_survivors(target: TargetDetails) -> list[Judgement]:
    """First those on lines that tests run, since each of them is a missing assertion."""
    spared = (each for each in target.mutants if not each.caught)
    return sorted(spared, key=lambda each: (each.fate is not Fate.SURVIVED, each.mutant.line))


def _format_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%d %b %Y, %H:%M %Z}"


def _format_duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


FEATURES = {"lines": "line_coverage", "branches": "branch_coverage", "mutants": "mutation_score"}
CurvePoint = tuple[float, float]
"""Dollars, and a share."""


def trace_curve(details: RunDetails, measure: str) -> list[CurvePoint]:
    """Trace a measure against the money spent, from the project's own tests to the delivered."""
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
