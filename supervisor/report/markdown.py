"""A run as the body of a pull request.

Text from the project or the agent goes only in code spans, where GitHub makes no mention, link,
image or HTML of it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.model.quoting import code, count
from scate.supervisor.model.reports import SuspectedBug
from scate.supervisor.report import words
from scate.supervisor.report.account import Account, TargetAccount
from scate.supervisor.report.earned import Reason
from scate.supervisor.report.fates import dropped_tests
from scate.supervisor.report.words import score

LIMIT = 65_536
"""GitHub's, in characters. Bytes are counted here, which are never fewer."""
MOST_REASONS = 3


@dataclass(frozen=True)
class Section:
    opening: str
    items: Sequence[str]
    closing: str = ""

    def text(self, most: int) -> str:
        rest = len(self.items) - most
        more = [f"\n{rest} more did not fit. The HTML report has them all."] * (rest > 0)
        return "\n".join([self.opening, *self.items[:most], *more, self.closing])


def markdown(account: Account) -> str:
    """Every list is cut to the same length, the longest at which the whole fits."""
    head = "\n\n".join(_head(account))
    sections = [each for each in _sections(account) if each.items]

    def text(most: int) -> str:
        return "\n".join([head, "", *(each.text(most) for each in sections)])

    longest = max((len(each.items) for each in sections), default=0)
    if len(text(longest).encode()) <= LIMIT:
        return text(longest)
    return text(bisect_left(range(longest), True, key=lambda n: len(text(n).encode()) > LIMIT) - 1)


def _head(account: Account) -> Iterator[str]:
    report = account.report
    yield f"## {words.headline(len(report.tests), len(account.bugs), account.state.has_ended)}"
    if notice := account.notice:
        yield f"> [!WARNING]\n> {notice}" + (f" {code(report.error, 400)}" if report.error else "")
    sources = words.cost_sources(report.cost_sources)
    yield (
        f"Written by the agent {code(report.agent)}, checked by scate in run {code(report.run)}."
        f" It cost {words.dollars(report.cost_usd)}{f' ({sources})' if sources else ''}."
    )
    rows = [_measure(account, name) for name in account.measures]
    if rows:
        yield "\n".join(["| | Before | After | |", "| --- | --: | --: | --- |", *rows])
    if account.not_begun and account.after.mutants[1]:
        yield f"The mutants leave out {count(account.not_begun, 'target')} that got no turn."
    stops = Counter(each.stop_reason for each in report.targets).most_common()
    listed = (f"{words.stop(reason).name} ({count(n, 'target')})" for reason, n in stops)
    if stops:
        yield f"Stopped by: {', '.join(listed)}."


def _measure(account: Account, name: str) -> str:
    term, after = words.MEASURES[name], _figure(getattr(account.after, name))
    if name == "requirements":  # they are judged as the run goes, so there is no "before"
        return (
            f"| {term.name} | | **{after}** | {term.meaning} {account.unjudged} have no verdict. |"
        )
    return (
        f"| {term.name} | {_figure(getattr(account.before, name))} | **{after}** | {term.meaning} |"
    )


def _sections(account: Account) -> Iterator[Section]:
    report = account.report
    yield Section(
        f"### Suspected bugs\n\n{words.SUSPECTED_BUGS}\n",
        [_bug(cases) for _, cases in account.bugs],
    )
    notes = [*report.notes, *(f"Skipped {each.path}: {each.reason}" for each in report.skipped)]
    yield Section("### Notes\n", [f"- {code(note, 400)}" for note in notes])
    yield Section(
        "### Targets\n\n| Target | Lines | Branches | Mutants | Turns | Stopped by |\n"
        "| --- | --: | --: | --: | --: | --- |",
        [_row(each) for each in account.targets],
    )
    yield _folded(
        "Why each test was kept",
        [
            f"- {code(account.shown(test), 200)}: {' '.join(map(_reason, reasons[:MOST_REASONS]))}"
            for test, reasons in account.earned.items()
        ],
    )
    yield _folded(
        "Sound tests that were dropped, since the kept ones reach and catch as much",
        [
            f"- {code(each.test, 200)}" + (f": {each.cases} of {each.of} cases" * (each.of > 1))
            for dropped in dropped_tests(account).values()
            for each in dropped
        ],
    )


def _folded(title: str, items: Sequence[str]) -> Section:
    return Section(f"<details><summary>{title}</summary>\n", items, "\n</details>\n")


def _bug(cases: Sequence[SuspectedBug]) -> str:
    bug, *others = cases
    more = f", and {count(len(others), 'more case')}" if others else ""
    facts = [f"Test: {code(bug.test, 200)}{more}", f"Today: {code(bug.failure, 300)}"]
    facts += [f"Against the documentation: {code(each.text, 300)}" for each in bug.contradicts[:1]]
    return "\n  - ".join([f"- {code(bug.reason, 300)}", *facts])


def _row(target: TargetAccount) -> str:
    summary = target.summary
    cells = [
        code(target.label.replace("|", "¦"), 200),  # a bar ends the cell, even in a code span
        *(_change(summary.before, summary.after, n) for n in ("lines", "branches", "mutants")),
        *(str(len(summary.turns)), words.stop(summary.stop_reason).name),
    ]
    return f"| {' | '.join(cells)} |"


def _reason(reason: Reason) -> str:
    place = f" of {code(reason.path.rpartition('/')[2])}" if reason.path else ""
    return reason.text + place + (f": {code(reason.quote, 160)}." if reason.quote else ".")


def _figure(pair: Pair) -> str:
    return f"{score(pair)} ({pair[0]:,} of {pair[1]:,})" if pair[1] else "-"


def _change(before: Figures, after: Figures, measure: str) -> str:
    old, new = getattr(before, measure), getattr(after, measure)
    return f"{score(old)} → {score(new)}" if new[1] else "-"
