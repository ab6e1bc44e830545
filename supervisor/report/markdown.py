"""A run as the body of a pull request, and a measurement as a comment on one.

Text from the project or the agent goes only in code spans, where GitHub makes no mention, link,
image or HTML of it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scate.supervisor.model.observation import Pair
from scate.supervisor.model.quoting import code, count, list_ranges, some
from scate.supervisor.model.reports import Measured, MeasureReport, RunReport, SuspectedBug
from scate.supervisor.model.target import label_of
from scate.supervisor.report import changes, gaps, words
from scate.supervisor.report.details import (
    AnyDetails,
    MeasureDetails,
    RunDetails,
    TargetDetails,
    list_dropped_tests,
)
from scate.supervisor.report.reasons import KeepReason
from scate.supervisor.report.words import score

LIMIT = 65_536
"""GitHub's, in characters. Bytes are counted here, which are never fewer."""
MOST_REASONS = 3
MOST_FAILURES = 20
MOST_RANGES = 50


@dataclass(frozen=True)
class ListSection:
    opening: str
    items: Sequence[str]
    closing: str = ""

    def text(self, most: int) -> str:
        rest = len(self.items) - most
        more = [f"\n{rest} more did not fit. The HTML report has them all."] * (rest > 0)
        return "\n".join([self.opening, *self.items[:most], *more, self.closing])


def markdown(details: AnyDetails) -> str:
    """Write the body. Every list is cut to the same length, the longest at which all fits.

    The broken tests are cut only once nothing else is left.
    """
    if isinstance(details, MeasureDetails):
        opening, listed = [f"## {words.measure_headline(details.report)}"], _list_gaps(details)
    else:
        opening, listed = list(_write_head(details)), _list_sections(details)
    if change := details.report.change:
        opening.append(f"For the lines changed since {code(change.since)} ({change.base[:10]}).")
    broken, sections = _list_broken(details.report), [each for each in listed if each.items]

    def text(most: int) -> str:
        first = [broken.text(most)] if broken.items else []
        rest = (each.text(max(0, most - len(broken.items))) for each in sections)
        return "\n".join(["\n\n".join(opening), "", *first, *rest])

    longest = len(broken.items) + max((len(each.items) for each in sections), default=0)
    if len(text(longest).encode()) <= LIMIT:
        return text(longest)
    return text(bisect_left(range(longest), True, key=lambda n: len(text(n).encode()) > LIMIT) - 1)


def _list_broken(report: RunReport | MeasureReport) -> ListSection:
    failures = report.change.failures if report.change else {}
    items = [
        f"- {code(test, 400)}" + f": {code(failure, 200)}" * (number < MOST_FAILURES)
        for number, (test, failure) in enumerate(failures.items())
    ]
    return ListSection(f"### Broken tests\n\n{words.BROKEN_TESTS}\n", items)


def _list_notes(report: RunReport | MeasureReport) -> ListSection:
    notes = [*report.notes, *(f"Skipped {each.path}: {each.reason}" for each in report.skipped)]
    return ListSection("### Notes\n", [f"- {code(note, 400)}" for note in notes])


def _list_gaps(details: MeasureDetails) -> Iterator[ListSection]:
    targets = details.report.targets
    rows = [
        f"| {term} | **{_format_figure(getattr(details.after, name))}** | {meaning} |"
        for name, (term, meaning) in words.MEASURES.items()
        if name in details.measures
    ]
    if any(each.is_sampled for each in targets):
        rows.append(f"\nThe mutants are a sample, of at most {details.mutant_limit} a target.")
    yield ListSection("| | | |\n| --- | --: | --- |", ["\n".join(rows)] if rows else [])
    yield ListSection(
        "### Lines that no test runs\n",
        [
            f"- {code(each.path, 200)}: {some(list_ranges(each.missed_lines), MOST_RANGES)}"
            for each in targets
            if each.missed_lines
        ],
    )
    yield ListSection(
        "### Branches that no test takes\n",
        [
            f"- {code(f'{each.path}:{start}', 200)} {gaps.describe_branch(end)}"
            for each in targets
            for start, end in gaps.list_untaken(each.missed_branches, each.missed_lines)
        ],
    )
    yield ListSection(
        f"### Mutants that survive\n\n{words.SURVIVORS}\n",
        [
            f"- {code(f'{each.path}:{mutant.line}', 200)}: "
            + " → ".join(code(side, 200) for side in gaps.shorten_mutant(mutant))
            for each in targets
            for mutant in each.survivors
        ],
    )
    yield _list_notes(details.report)
    yield ListSection(
        "### Targets\n\n| Target | Lines | Branches | Mutants |\n| --- | --: | --: | --: |",
        list(map(_format_measured, targets)),
    )


def _format_measured(target: Measured) -> str:
    figures = map(_format_figure, (target.lines, target.branches, target.mutants))
    return _join_cells(label_of(target.path, target.name), *figures)


def _join_cells(label: str, *cells: str) -> str:
    first = code(label.replace("|", "¦"), 200)  # a bar ends the cell, even in a code span
    return f"| {' | '.join([first, *cells])} |"


def _write_head(details: RunDetails) -> Iterator[str]:
    report = details.report
    headline = words.headline(len(report.tests), len(details.bugs), details.state.has_ended)
    yield "## " + f"{words.breakage(report)} {headline}".lstrip()
    if notice := details.notice:
        yield f"> [!WARNING]\n> {notice}" + (f" {code(report.error, 400)}" if report.error else "")
    sources = words.cost_sources(report.cost_sources)
    yield (
        f"Written by the agent {code(report.agent)}, checked by scate in run {code(report.run)}."
        f" It cost {words.dollars(report.cost_usd)}{f' ({sources})' if sources else ''}."
    )
    if report.rungs:
        yield words.by_rung(report.rungs, code)


def _write_figures(details: RunDetails) -> Iterator[str]:
    rows = [_format_measure(details, name) for name in details.measures]
    if rows:
        yield "\n".join(["| | Before | After | |", "| --- | --: | --: | --- |", *rows])
    if details.not_begun and details.after.mutants[1]:
        yield f"The mutants leave out {count(details.not_begun, 'target')} that got no turn."
    stops = Counter(each.stop_reason for each in details.report.targets).most_common()
    listed = (f"{words.stop(reason).name} ({count(n, 'target')})" for reason, n in stops)
    if stops:
        yield f"Stopped by: {', '.join(listed)}."


def _format_measure(details: RunDetails, name: str) -> str:
    term, meaning = words.MEASURES[name]
    before, after = (_format_figure(getattr(f, name)) for f in (details.before, details.after))
    if name == "requirements":  # they are judged as the run goes, so there is no "before"
        return f"| {term} | | **{after}** | {meaning} {details.unjudged} have no verdict. |"
    return f"| {term} | {before} | **{after}** | {meaning} |"


def _list_sections(details: RunDetails) -> Iterator[ListSection]:
    report = details.report
    changed = changes.group_changes(report)
    opening = f"### {changes.tally_changes(changed)}\n\n{changes.MEANING}\n"
    yield ListSection(opening, [*map(changes.format_change, changed)])
    bugs = [_format_bug(cases) for _, cases in details.bugs if not report.shows_as_change(cases[0])]
    yield ListSection(f"### Suspected bugs\n\n{words.SUSPECTED_BUGS}\n", bugs[: words.TOP_BUGS])
    yield _fold(count(len(bugs) - words.TOP_BUGS, "more bug"), bugs[words.TOP_BUGS :])
    yield ListSection("", ["\n\n".join(_write_figures(details))])
    yield _list_notes(report)
    yield ListSection(
        "### Targets\n\n| Target | Lines | Branches | Mutants | Turns | Stopped by |\n"
        "| --- | --: | --: | --: | --: | --- |",
        [_format_row(each) for each in details.targets],
    )
    yield _fold("Why each turn was taken", [*filter(None, map(_format_decisions, details.targets))])
    yield _fold(
        "Why each test was kept",
        [
            f"- {code(details.shown(test), 200)}: "
            + " ".join(map(_format_reason, reasons[:MOST_REASONS]))
            for test, reasons in details.earned.items()
        ],
    )
    yield _fold(
        "Sound tests that were dropped, since the kept ones reach and catch as much",
        [
            f"- {code(each.test, 200)}" + (f": {each.cases} of {each.of} cases" * (each.of > 1))
            for dropped in list_dropped_tests(details).values()
            for each in dropped
        ],
    )


def _fold(title: str, items: Sequence[str]) -> ListSection:
    return ListSection(f"<details><summary>{title}</summary>\n", items, "\n</details>\n")


def _format_bug(cases: Sequence[SuspectedBug]) -> str:
    bug, *others = cases
    more = f", and {count(len(others), 'more case')}" if others else ""
    place = f", at {code(bug.where, 200)}" if bug.where else ""
    facts = [f"{code(bug.id)}, {words.standing(bug)}{place}"]
    facts += [f"Test: {code(bug.test, 200)}{more}", f"Today: {code(bug.failure, 300)}"]
    facts += [f"Beware: {code(warning, 300)}" for warning in bug.warnings]
    facts += [f"Against the documentation: {code(each.text, 300)}" for each in bug.contradicts[:1]]
    return "\n  - ".join([f"- {code(bug.reason, 300)}", *facts])


def _format_row(target: TargetDetails) -> str:
    summary = target.summary
    ending = str(len(summary.turns)), words.stop(summary.stop_reason).name
    return _join_cells(target.label, *words.changes(summary.before, summary.after), *ending)


def _format_decisions(target: TargetDetails) -> str:
    turns, stop = target.summary.turns, target.summary.why_stopped
    if not stop and not any(turn.reason or turn.rung for turn in turns):
        return ""
    lines = [
        code(turn.arm)
        + f" on {code(turn.rung)}" * bool(turn.rung)
        + f": {code(turn.reason, 400)}" * bool(turn.reason)
        for turn in turns
    ]
    lines += [code(stop, 400)] if stop else []
    return "\n  1. ".join([f"- {code(target.label, 200)}", *lines])


def _format_reason(reason: KeepReason) -> str:
    place = f" of {code(reason.path.rpartition('/')[2])}" if reason.path else ""
    return reason.text + place + (f": {code(reason.quote, 160)}." if reason.quote else ".")


def _format_figure(pair: Pair) -> str:
    return f"{score(pair)} ({pair[0]:,} of {pair[1]:,})" if pair[1] else "-"
