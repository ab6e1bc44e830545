"""A run as the body of a pull request.

Text from the project or the agent goes only in code spans, where GitHub makes no mention, link,
image or HTML of it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scate.supervisor.model.observation import Pair
from scate.supervisor.model.quoting import code, count
from scate.supervisor.model.reports import SuspectedBug
from scate.supervisor.report import words
from scate.supervisor.report.details import RunDetails, TargetDetails, list_dropped_tests
from scate.supervisor.report.reasons import KeepReason
from scate.supervisor.report.words import score

LIMIT = 65_536
"""GitHub's, in characters. Bytes are counted here, which are never fewer."""
MOST_REASONS = 3


@dataclass(frozen=True)
class ListSection:
    opening: str
    items: Sequence[str]
    closing: str = ""

    def text(self, most: int) -> str:
        rest = len(self.items) - most
        more = [f"\n{rest} more did not fit. The HTML report has them all."] * (rest > 0)
        return "\n".join([self.opening, *self.items[:most], *more, self.closing])


def markdown(details: RunDetails) -> str:
    """Write the body. Every list is cut to the same length, the longest at which all fits."""
    head = "\n\n".join(_write_head(details))
    sections = [each for each in _list_sections(details) if each.items]

    def text(most: int) -> str:
        return "\n".join([head, "", *(each.text(most) for each in sections)])

    longest = max((len(each.items) for each in sections), default=0)
    if len(text(longest).encode()) <= LIMIT:
        return text(longest)
    return text(bisect_left(range(longest), True, key=lambda n: len(text(n).encode()) > LIMIT) - 1)


def _write_head(details: RunDetails) -> Iterator[str]:
    report = details.report
    yield f"## {words.headline(len(report.tests), len(details.bugs), details.state.has_ended)}"
    if notice := details.notice:
        yield f"> [!WARNING]\n> {notice}" + (f" {code(report.error, 400)}" if report.error else "")
    sources = words.cost_sources(report.cost_sources)
    yield (
        f"Written by the agent {code(report.agent)}, checked by scate in run {code(report.run)}."
        f" It cost {words.dollars(report.cost_usd)}{f' ({sources})' if sources else ''}."
    )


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
    bugs = [_format_bug(cases) for _, cases in details.bugs]
    yield ListSection(f"### Suspected bugs\n\n{words.SUSPECTED_BUGS}\n", bugs[: words.TOP_BUGS])
    yield _fold(count(len(bugs) - words.TOP_BUGS, "more bug"), bugs[words.TOP_BUGS :])
    yield ListSection("", ["\n\n".join(_write_figures(details))])
    notes = [*report.notes, *(f"Skipped {each.path}: {each.reason}" for each in report.skipped)]
    yield ListSection("### Notes\n", [f"- {code(note, 400)}" for note in notes])
    yield ListSection(
        "### Targets\n\n| Target | Lines | Branches | Mutants | Turns | Stopped by |\n"
        "| --- | --: | --: | --: | --: | --- |",
        [_format_row(each) for each in details.targets],
    )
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
    cells = [
        code(target.label.replace("|", "¦"), 200),  # a bar ends the cell, even in a code span
        *words.changes(summary.before, summary.after),
        *(str(len(summary.turns)), words.stop(summary.stop_reason).name),
    ]
    return f"| {' | '.join(cells)} |"


def _format_reason(reason: KeepReason) -> str:
    place = f" of {code(reason.path.rpartition('/')[2])}" if reason.path else ""
    return reason.text + place + (f": {code(reason.quote, 160)}." if reason.quote else ".")


def _format_figure(pair: Pair) -> str:
    return f"{score(pair)} ({pair[0]:,} of {pair[1]:,})" if pair[1] else "-"
