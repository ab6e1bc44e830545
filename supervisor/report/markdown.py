"""A run as the body of a pull request, and a measurement as a comment on one.

Text from the project or the agent goes only in code, where GitHub makes no mention, link,
image or HTML of it.
"""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from textwrap import indent

from scate.supervisor.model.observation import Pair
from scate.supervisor.model.quoting import block, code, count, list_ranges, some
from scate.supervisor.model.reports import (
    BehaviourChange,
    Measured,
    MeasureReport,
    RunReport,
    SuspectedBug,
)
from scate.supervisor.model.target import label_of
from scate.supervisor.report import gaps, words
from scate.supervisor.report.bug_file import BugFile, open_bug_files
from scate.supervisor.report.details import AnyDetails, MeasureDetails, RunDetails, TargetDetails
from scate.supervisor.report.failures import hide_scratch, summarise_failure, tidy_failure
from scate.supervisor.report.headline import NextStep
from scate.supervisor.report.listed_tests import list_tests
from scate.supervisor.report.reasons import KeepReason
from scate.supervisor.report.words import score

LIMIT = 65_536
"""GitHub's, in characters. Bytes are counted here, which are never fewer."""
MOST_REASONS = 3
MOST_FAILURES = 20
MOST_RANGES = 50
LONGEST_BLOCK = 1500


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
        f"- {code(test, 400)}" + (_fold_failure(failure) if number < MOST_FAILURES else "")
        for number, (test, failure) in enumerate(failures.items())
    ]
    return ListSection(f"### Broken tests\n\n{words.BROKEN_TESTS}\n", items)


def _fold_failure(failure: str) -> str:
    """End a broken test's item with how it fails, and fold away all but the first line."""
    whole, first = tidy_failure(failure), summarise_failure(failure)
    rest = _fold_item("The whole failure", [_fence(whole)]) if whole != first else ""
    return f": {code(first, 200)}{rest}"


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
    if details.is_sampled:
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
    report, headline = details.report, details.headline
    yield f"## {headline.title}"
    if notice := details.notice:
        yield f"> [!WARNING]\n> {notice}" + (f" {code(report.error, 400)}" if report.error else "")
    terms = [words.XFAIL] * bool(headline.xfail_tests) + [words.SAMPLE] * headline.is_sampled
    origin = f"Written by the agent {code(report.agent)}, checked by scate in run"
    yield " ".join([f"{origin} {code(report.run)}.", headline.cost, *terms])
    yield from filter(None, [headline.place, _format_steps(headline.next_steps, report.repo)])


def _format_steps(steps: Sequence[NextStep], repo: str) -> str:
    """Write commands for someone in the project, wherever it lies on their machine."""
    return "\n".join(f"{each.label}:\n{_fence(each.inside(repo), 'sh', LIMIT)}" for each in steps)


def _fence(text: str, language: str = "", size: int = LONGEST_BLOCK) -> str:
    return block(text, language, size, width=size)


def _fold_item(title: str, parts: Sequence[str]) -> str:
    """Fold paragraphs away under an item of a list."""
    folded = [f"<details><summary>{title}</summary>", *filter(None, parts), "</details>"]
    return "\n" + indent("\n\n".join(folded), "  ") + "\n"


def _write_figures(details: RunDetails) -> Iterator[str]:
    rows = [_format_measure(details, name) for name in details.measures]
    if rows:
        yield "\n".join(["| | Before | After | |", "| --- | --: | --: | --- |", *rows])
    if details.not_begun and details.after.mutants[1]:
        yield f"The mutants leave out {count(details.not_begun, 'target')} that got no turn."
    stops = Counter(each.stop_reason for each in details.report.targets).most_common()
    for (name, meaning), number in ((words.stop(reason), n) for reason, n in stops):
        yield f"{name.capitalize()} ({count(number, 'target')}): {meaning}".rstrip()
    if details.report.rungs:
        yield words.by_rung(details.report.rungs, code)


def _format_measure(details: RunDetails, name: str) -> str:
    term, meaning = words.MEASURES[name]
    before, after = (_format_figure(getattr(f, name)) for f in (details.before, details.after))
    if name == "requirements":  # they are judged as the run goes, so there is no "before"
        meaning += f" No model has judged {details.unjudged}." * bool(details.unjudged)
        return f"| {term} | | **{after}** | {meaning} |"
    meaning += " They are a sample." * (name == "mutants" and details.is_sampled)
    return f"| {term} | {before} | **{after}** | {meaning} |"


def _list_sections(details: RunDetails) -> Iterator[ListSection]:
    report, files = details.report, open_bug_files(details)
    changes = [_format_change(cases, files.get(cases[0].id or "")) for cases in report.changes]
    legend = " ".join([words.CHANGES, *map(str, words.explain_intents(report))])
    yield ListSection(f"### Changes of behaviour\n\n{legend}\n", changes)
    bugs = [_format_bug(cases, files.get(cases[0].id)) for cases in report.plain_bugs]
    legend = " ".join([words.SUSPECTED_BUGS, *map(str, words.explain_verdicts(report.plain_bugs))])
    yield ListSection(f"### Suspected bugs\n\n{legend}\n", bugs[: words.TOP_BUGS])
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
            f"- {code(details.spell(test), 200)}: "
            + " ".join(map(_format_reason, reasons[:MOST_REASONS]))
            for test, reasons in details.earned.items()
        ],
    )
    yield _fold(
        "Why other tests were left out",
        [
            f"- {code(each.test, 200)}, {each.fate}: {code(summarise_failure(each.why_not), 400)}"
            for listed in list_tests(details).values()
            for each in listed
            if each.why_not
        ],
        f"{words.left_out(report)}\n" if report.dropped else "",
    )
    excuses = [
        f"- {code(at, 200)}, {what}: {code(why, 400)}"
        for at, what, why in words.list_excuses(report)
    ]
    yield _fold("What the agent calls impossible", excuses, f"{words.EXCUSES}\n")


def _fold(title: str, items: Sequence[str], opening: str = "") -> ListSection:
    summary = f"<details><summary>{title}</summary>\n" + f"\n{opening}" * bool(opening)
    return ListSection(summary, items, "\n</details>\n")


def _format_bug(cases: Sequence[SuspectedBug], file: BugFile | None) -> str:
    bug = cases[0]
    where, basis = file.where if file else bug.where, words.give_basis(bug)
    title = f"- {code(bug.reason, 300)}: {words.standing(bug)}" + _format_place(bug.id, where)
    parts = [f"{code(bug.test, 200)}{words.more_cases(cases)}:", _fence(tidy_failure(bug.failure))]
    parts += [f"The project says: {code(basis, 300)}"] * bool(basis)
    parts += [f"Beware: {code(warning, 300)}" for warning in bug.warnings]
    return title + _fold_item("How it fails, and what to do", [*parts, *_format_remedy(file)])


def _format_change(cases: Sequence[BehaviourChange], file: BugFile | None) -> str:
    first = cases[0]
    title = f"- {code(first.reason, 300)}: {first.intent}" + _format_place(first.id, first.where)
    parts = [f"{code(first.test, 200)}{words.more_cases(cases)}:", _fence(first.input, "python")]
    parts += [f"Before: {code(hide_scratch(first.old), 300)}"]
    parts += [f"Now: {code(hide_scratch(first.new), 300)}"]
    parts += [f"Second opinion: {code(first.opinion, 400)}"] * bool(first.opinion)
    parts += [] if first.intent.is_settled else _format_remedy(file)
    return title + _fold_item("Before and now", parts)


def _format_place(bug: str | None, where: str) -> str:
    return f", at {code(where, 200)}" * bool(where) + (f" ({code(bug)})" if bug else "")


def _format_remedy(file: BugFile | None) -> list[str]:
    if not file:
        return []
    fix = [f"A trial fix:\n{_fence(file.diff, 'diff')}"] * bool(file.diff)
    return [*fix, _format_steps(file.list_steps(is_shared=True), file.details.repo)]


def _format_row(target: TargetDetails) -> str:
    summary = target.summary
    ending = str(len(summary.turns)), words.stop(summary.stop_reason).name
    moves = words.list_moves(summary.before, summary.after, summary.is_sampled)
    return _join_cells(target.label, *moves.values(), *ending)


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
