"""The page of a run or a campaign."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from pathlib import PurePath

from markupsafe import Markup

from scate.policies.base import STOP
from scate.supervisor.model.mutants import Fate, Judgement
from scate.supervisor.model.reports import TurnReport
from scate.supervisor.model.requirements import verdict
from scate.supervisor.report import words
from scate.supervisor.report.account import Account, TargetAccount
from scate.supervisor.report.curve import FEATURES, curve
from scate.supervisor.report.fates import dropped_tests, kept_tests
from scate.supervisor.report.page import listing
from scate.supervisor.report.page.chart import Series, line_chart
from scate.supervisor.report.page.render import render_page
from scate.supervisor.store.reading import TurnRow


@dataclass(frozen=True)
class Step:
    row: TurnRow
    turn: TurnReport | None
    """None for a choice to stop, and for a turn that was never judged."""


def run_page(account: Account) -> str:
    entry = account.entry
    return render_page(
        "run.html.j2",
        script="run.js",
        account=account,
        report=account.report,
        project=PurePath(entry.repo).name,
        started=_time(entry.started),
        last_turn=entry.last_turn and _time(entry.last_turn),
        duration=entry.ended and _duration(entry.ended - entry.started),
        stops=Counter(each.summary.stop_reason for each in account.targets).most_common(),
        chart=_chart(account),
        anchors={each.label: f"target-{n}" for n, each in enumerate(account.targets, 1)},
        kept=kept_tests(account),
        dropped=dropped_tests(account),
        bug_sources=listing.bug_sources(account),
        words=words,
        arm_of=cache(partial(words.arm, stored=entry.header.arm_titles)),
        listing=listing,
        verdict_of=verdict,
        steps=_steps,
        survivors=_survivors,
    )


def _chart(account: Account) -> Markup | None:
    if not account.report.cost_usd:
        return None
    curves = {words.MEASURES[name].name: curve(account, name) for name in FEATURES}
    return line_chart(
        [Series(name, points) for name, points in curves.items() if points],
        title="The shares of lines, branches and mutants, against the money spent",
        x_title="Spent so far",
        x_text=words.dollars,
    )


def _steps(target: TargetAccount) -> Iterator[Step]:
    turns = iter(target.summary.turns)
    for row in target.turns:
        yield Step(row, next(turns, None) if row.is_judged and row.arm != STOP else None)


def _survivors(target: TargetAccount) -> list[Judgement]:
    """First those on lines that tests run, since each of them is a missing assertion."""
    spared = (each for each in target.mutants if not each.caught)
    return sorted(spared, key=lambda each: (each.fate is not Fate.SURVIVED, each.mutant.line))


def _time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%d %b %Y, %H:%M %Z}"


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
