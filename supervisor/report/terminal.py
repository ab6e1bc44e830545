"""Reports for a terminal. Text from a repository or an agent is never markup or an escape code."""

import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from scate.supervisor.model.mutants import Fate
from scate.supervisor.model.quoting import clip, count, list_ranges, printable, some
from scate.supervisor.model.reports import Measured, MeasureReport, RunReport, Skipped
from scate.supervisor.model.requirements import Standing, count_without_verdict, verdict
from scate.supervisor.model.target import label_of
from scate.supervisor.report import changes, gaps, words
from scate.supervisor.report.words import score

ADVICE = {
    "max_turns": "Raise --max-turns to go further.",
    "budget": "Raise --budget to go further.",
    "rung_budget": "Raise --budget to go further.",
}
MOST_STOPS = 5
MOST_GAPS = 8
"""Of each kind and target, in a measurement of several whole files."""
LEGEND = (
    f"Lines: {words.MEASURES['lines'].meaning} Branches: {words.MEASURES['branches'].meaning}",
    f"Mutants: {words.MEASURES['mutants'].meaning} A survivor is one that no test notices.",
    "WMC: Its functions' cyclomatic complexity. RFC: Those functions, and the names they call.",
    "Set-up: How hard it is to build what a test needs. Missed CC: The complexity left untested.",
)


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # a pipe has no width to wrap to
    return made


def say(out: Console, text: str, style: str = "") -> None:
    out.print(Text(printable(text), style), soft_wrap=True)


def show_run(out: Console, report: RunReport) -> None:
    show_findings(out, report)
    _show_next(out, report)


def show_findings(out: Console, report: RunReport) -> None:
    show_broken(out, report)
    for line, style in changes.list_terminal_lines(report):
        say(out, line, style)
    _show_bugs(out, report)
    rows = table("Target", "Lines", "Branches", "Mutants", "Turns", "Stopped by")
    for each in report.targets:
        rows.add_row(
            _label(each.path, each.name),
            *words.changes(each.before, each.after),
            str(len(each.turns)),
            words.stop(each.stop_reason).name,
        )
    _show_table(out, rows, report)
    _show_stops(out, report)
    _show_mutants(out, report)
    _count_requirements(out, report)
    _show_notes(out, report.skipped, report.notes)
    show_cost(out, report.cost_usd, report.cost_sources)
    if report.rungs:
        say(out, words.by_rung(report.rungs))


def show_broken(out: Console, report: RunReport | MeasureReport) -> None:
    """Name every test that a change broke. A failure that several share is given once."""
    if not report.change or not report.broken_tests:
        return
    say(out, f"{words.breakage(report)} {words.BROKEN_TESTS}", "bold red")
    lines = {test: failure.partition("\n")[0] for test, failure in report.change.failures.items()}
    for failure, tests in groupby(lines, lines.__getitem__):
        for test in tests:
            say(out, f"  {test}")
        say(out, f"    {clip(failure, 200)}", "dim")
    out.print()


def _show_table(out: Console, rows: Table, report: RunReport | MeasureReport) -> None:
    if report.change and report.targets:
        say(out, f"The figures are for {words.scope(report.change)}.")
    if report.targets:
        out.print(rows)


def _show_bugs(out: Console, report: RunReport) -> None:
    bugs = [cases for cases in report.bugs if not report.shows_as_change(cases[0])]
    for bug, *others in bugs[: words.TOP_BUGS]:
        more = f" (and {count(len(others), 'more case')})" if others else ""
        say(out, f"Suspected bug: {bug.reason}{more}", "bold")
        say(out, f"  {bug.id}, {words.standing(bug)}{f', at {bug.where}' * bool(bug.where)}")
        say(out, f"  {bug.test}\n  {''.join(bug.failure.splitlines()[:1])[:200]}")
        for broken in bug.contradicts:
            say(out, f"  Against {broken.path}:{broken.line}: {broken.text}")
    if rest := bugs[words.TOP_BUGS :]:
        verdicts = words.tally(Counter(cases[0].verdict for cases in rest))
        say(out, f"{count(len(rest), 'more bug')} ({verdicts}): scate bugs {report.run}")
    if bugs:
        say(out, f"To reproduce, fix or dismiss one: scate bugs show {bugs[0][0].id}")


def show_cost(out: Console, usd: float, sources: Collection[str]) -> None:
    known = f" ({words.cost_sources(sources)})" if sources else ""
    say(out, f"Spent {words.dollars(usd)}{known}.")


def show_measure(out: Console, report: MeasureReport, *, with_requirements: bool = False) -> None:
    show_broken(out, report)
    if with_requirements:
        show_requirements(out, [own for each in report.targets for own in each.requirements])
    is_brief = len(report.targets) > 1 and not report.change
    for each in report.targets:
        _show_gaps(out, each, MOST_GAPS if is_brief else sys.maxsize)
    rows = table("Target", "Lines", "Branches", "Mutants", "WMC", "RFC", "Set-up", "Missed CC")
    for each in report.targets:
        pairs = (each.lines, each.branches, each.mutants)
        rows.add_row(
            _label(each.path, each.name),
            *(f"{pair[0]}/{pair[1]} {score(pair):>4}" for pair in pairs),
            *(
                f"{each.features[n]:.0f}"
                for n in ("wmc", "rfc", "setup_difficulty", "missed_complexity")
            ),
        )
    _show_table(out, rows, report)
    for line in LEGEND if report.targets else ():
        say(out, line, "dim")
    for each in report.targets:
        if each.is_sampled:
            sample = f"a seeded sample of {each.mutants[1]} of its {each.possible_mutants} mutants"
            say(out, f"{each.path}: {sample} (mutation.limit).")
    _show_notes(out, report.skipped, report.notes)
    if report.cost_sources:
        show_cost(out, report.cost_usd, report.cost_sources)
    say(out, words.measure_headline(report), "bold")


def _show_gaps(out: Console, target: Measured, most: int) -> None:
    missed, label = list_ranges(target.missed_lines), label_of(target.path, target.name)
    untaken = gaps.list_untaken(target.missed_branches, target.missed_lines)
    if not (missed or untaken or target.survivors):
        return
    say(out, label, "bold")
    if missed:
        say(out, f"  Lines that no test runs: {some(missed, most)}")
    if untaken:
        branches = [f"{start} → {end if end > 0 else 'exit'}" for start, end in untaken]
        say(out, f"  Branches that no test takes: {some(branches, most)}")
    if target.survivors:
        say(out, "  Mutants that survive:")
    for each in target.survivors[:most]:
        fate = "" if each.fate is Fate.SURVIVED else f"  ({words.FATES[each.fate]})"
        say(out, f"  {each.line:5}  {'  →  '.join(gaps.shorten_mutant(each))}{fate}")
    if max(len(missed), len(untaken), len(target.survivors)) > most:
        say(out, f"  For all of them: scate measure {shlex.quote(label)}", "dim")
    out.print()


def table(first: str, *others: str) -> Table:
    rows = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    rows.add_column(first, overflow="fold")
    for title in others:
        rows.add_column(title, justify="left" if title == "Stopped by" else "right")
    return rows


def _label(path: str, name: str | None) -> Text:
    return Text(printable(label_of(path, name)))


def _show_stops(out: Console, report: RunReport) -> None:
    """A long list would bury the rest, and the page has it."""
    explained = [each for each in report.targets if each.why_stopped]
    for each in explained if len(explained) <= MOST_STOPS else ():
        say(out, f"{label_of(each.path, each.name)}: {each.why_stopped}")


def _show_mutants(out: Console, report: RunReport) -> None:
    def total(share: str) -> str:
        pairs = [getattr(each.after, f"{share}_mutants") for each in report.targets]
        return f"{sum(pair[0] for pair in pairs)} of {sum(pair[1] for pair in pairs)}"

    if any(each.after.mutants[1] for each in report.targets):
        say(
            out,
            f"Mutants are small faults put in on purpose. The tests catch {total('shown')} that "
            f"the agent could be shown, and {total('hidden')} hidden from it as a fair check.",
        )
    for each in report.targets:
        for claim in each.claimed_equivalent:
            say(
                out,
                f"The agent calls a mutant at {each.path}:{claim.line} equivalent: {claim.reason}",
            )


def _count_requirements(out: Console, report: RunReport) -> None:
    standings = [own for each in report.targets for own in each.requirements]
    if verdicts := Counter(map(verdict, standings)):
        listed = ", ".join(f"{number} {word}" for word, number in verdicts.most_common())
        say(out, f"Requirements, which are what the documentation promises: {listed}.")
    if any(verdict(each) == "unjudged" for each in standings):
        say(out, f"  Unjudged: {words.VERDICTS['unjudged']}", "dim")
    for why, number in count_without_verdict(standings).most_common():
        say(out, f"  No verdict on {number}: {why}.", "dim")


def _show_notes(out: Console, skipped: tuple[Skipped, ...], notes: tuple[str, ...]) -> None:
    for each in skipped:
        say(out, f"Skipped {each.path}: {each.reason}", "yellow")
    for note in notes:
        say(out, note, "yellow")


def _show_next(out: Console, report: RunReport) -> None:
    for advice in {ADVICE.get(each.stop_reason) for each in report.targets} - {None}:
        say(out, str(advice))
    if report.dropped:
        dropped = count(report.dropped, "sound test")
        say(out, f"Left out for adding nothing: {dropped}. See {report.all_tests_patch}")
    if not report.patch:
        say(out, "No new test was delivered.")
        return
    tests = count(len(report.tests), "new test")
    if report.applied:
        say(out, f"{tests}, now in your checkout.", "bold")
        return
    if report.in_checkout:
        say(out, f"{tests}, written in your checkout.", "bold")
        if command := report.checkout_command:
            say(out, f"  Keep only those, as they were delivered: {command}")
        return
    git = "git" if Path(report.repo) == Path.cwd() else shlex.join(["git", "-C", report.repo])
    say(out, f"{tests}, on the branch {report.branch}" if report.branch else f"{tests}.", "bold")
    if report.branch:
        say(out, f"  Review: {git} diff HEAD...{report.branch}")
        say(out, f"  Take:   {git} merge {report.branch}")
    say(out, f"  Patch:  {report.apply_command}")


_MARGIN = 21
STYLES = {
    "contradicted": "bold red",
    "doubted": "bold red",
    "uncovered": "yellow",
    "covered": "green",
    "claimed": "",
    "unknown": "dim",
    "unjudged": "dim",
}


def _tally(standings: Iterable[Standing]) -> str:
    counts = Counter(map(verdict, standings))
    parts = [f"{counts[word]} {word}" for word in STYLES if counts[word]]
    legend = (f"\n  {word}: {words.VERDICTS[word]}" for word in STYLES if counts[word])
    return f"Requirements: {', '.join(parts)}.{''.join(legend)}"


def show_requirements(out: Console, standings: Sequence[Standing]) -> None:
    def place(each: Standing) -> tuple[str, str]:
        return each.requirement.path, each.requirement.heading or each.requirement.function or ""

    for (path, name), group in groupby(standings, place):
        say(out, f"{path}  {name}".rstrip(), "bold")
        for each in group:
            word, (first, *rest) = verdict(each), _wrap(out, each.requirement.text)
            head = f"{each.requirement.line:5}  {word}".ljust(_MARGIN)
            out.print(Text.assemble((head, STYLES[word]), first), soft_wrap=True)
            for line in rest:
                say(out, " " * _MARGIN + line)
            for line in _list_evidence(each):
                say(out, " " * _MARGIN + line, "dim")
    advice = "No requirement was found. Write docstrings, or give --spec FILE."
    say(out, f"\n{_tally(standings)}" if standings else advice)


def _wrap(out: Console, text: str) -> list[str]:
    return textwrap.wrap(printable(text), max(20, out.width - _MARGIN)) or [""]


def _list_evidence(standing: Standing) -> Iterator[str]:
    if standing.bugs:
        yield f"suspected bug: {some(standing.bugs, 2)}"
    if standing.tests:
        yield f"by {some(standing.tests, 2)}"
    elif standing.named_by:
        yield f"named by {some(standing.named_by, 2)}"
    if standing.why:
        yield standing.why
