"""The page of a run, a campaign or a measurement."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache, partial
from pathlib import PurePath
from zlib import crc32

from scate.policies.base import STOP
from scate.supervisor.model.mutants import Fate, Judgement
from scate.supervisor.model.reports import TurnReport
from scate.supervisor.report import failures, gaps, words
from scate.supervisor.report.bug_file import BugFile, open_bug_files
from scate.supervisor.report.details import AnyDetails, MeasureDetails, RunDetails, TargetDetails
from scate.supervisor.report.listed_tests import ListedTest, list_tests
from scate.supervisor.report.page.listing import fold_source
from scate.supervisor.report.page.progress_chart import draw_chart
from scate.supervisor.report.page.render import render_page
from scate.supervisor.store.reading import TurnRow

CRUMB = 1e-6
"""Dollars that are only an error of rounding."""


@dataclass(frozen=True)
class PageTurn:
    row: TurnRow
    turn: TurnReport | None
    """None for a choice to stop, and for a turn that was never judged."""
    earnings: Mapping[str, float]
    """Dollars by what earned them. Less the cost, they add up to the reward."""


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
        failures=failures,
        fold_source=fold_source,
        group_survivors=_group_survivors,
    )
    if isinstance(details, MeasureDetails):
        return render("measure.html.j2", is_run=False, tests={}, marked={})
    entry, report = details.entry, details.report
    files = open_bug_files(details)
    bug_of = {case.test: case.id for cases in report.bugs for case in cases}
    homes = _find_homes(details, (files[name] for name in bug_of.values() if name in files))
    marked = defaultdict(list)
    for name, label in homes.items():
        marked[label].append(files[name])
    return render(
        "run.html.j2",
        is_run=True,
        headline=details.headline,
        started=_format_time(entry.started),
        last_turn=entry.last_turn and _format_time(entry.last_turn),
        duration=entry.ended and _format_duration(entry.ended - entry.started),
        stops=Counter(each.summary.stop_reason for each in details.targets).most_common(),
        chart=draw_chart(details),
        tests=list_tests(details),
        name_test=_name_test,
        bug_of=bug_of,
        files=files,
        homes=homes,
        marked=marked,
        arm_of=cache(partial(words.arm, stored=entry.header.arm_titles)),
        list_turns=partial(_list_turns, details),
    )


def _find_homes(details: RunDetails, files: Iterable[BugFile]) -> dict[str, str]:
    """Find the label of the target whose source shows each bug's line, where one does."""
    homes = {}
    for file in files:
        path, line = file.place
        own = [each for each in details.targets if each.summary.path == path and each.source]
        if line and own:
            homes[file.bug.id] = max(own, key=lambda each: line in each.lines).label
    return homes


def _name_test(test: ListedTest) -> str:
    """Name a test's place on the page, so that a link to it holds in a later report of the run."""
    return f"test-{crc32(ascii((test.test, test.fate, test.turn)).encode()):08x}"


def _list_turns(details: RunDetails, target: TargetDetails) -> Iterator[PageTurn]:
    turns, reward = iter(target.summary.turns), details.entry.header.settings.get("reward", {})
    for row in target.turns:
        turn = next(turns, None) if row.is_judged and row.arm != STOP else None
        earned = words.price_gain(row.gain, reward.get("worth_usd", 0.0))
        if turn:  # an older release paid by other weights, and for unchecked claims
            rest = "suspected bugs" if row.gain.bugs else "the weights of an older scate"
            earned[rest] = turn.reward + turn.cost_usd - sum(earned.values())
        yield PageTurn(row, turn, {what: usd for what, usd in earned.items() if abs(usd) > CRUMB})


def _group_survivors(target: TargetDetails) -> dict[int, list[Judgement]]:
    """Group them by line. Lines that tests run come first, since each lacks an assertion."""
    lines = defaultdict(list)
    spared = (each for each in target.mutants if not each.caught)
    for each in sorted(spared, key=lambda each: (each.fate is not Fate.SURVIVED, each.mutant.line)):
        lines[each.mutant.line].append(each)
    return dict(lines)


def _format_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds).astimezone():%d %b %Y, %H:%M %Z}"


def _format_duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
