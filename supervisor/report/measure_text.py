"""A measurement in a terminal: what the project's own tests leave unchecked."""

import shlex
import sys
import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from scate.supervisor.model.mutants import Fate
from scate.supervisor.model.quoting import list_ranges, printable, some
from scate.supervisor.model.reports import Measured, MeasureReport
from scate.supervisor.model.requirements import Standing, verdict
from scate.supervisor.model.target import label_of
from scate.supervisor.report import gaps, words
from scate.supervisor.report.terminal import list_broken, list_notes, say, say_all, table
from scate.supervisor.report.words import score

MOST_GAPS = 8
"""Of each kind and target, in a measurement of several whole files."""
LEGEND = (
    f"Lines: {words.MEASURES['lines'].meaning} Branches: {words.MEASURES['branches'].meaning}",
    f"Mutants: {words.MEASURES['mutants'].meaning} A survivor is one that no test notices.",
    "WMC: Its functions' cyclomatic complexity. RFC: Those functions, and the names they call.",
    "Set-up: How hard it is to build what a test needs. Missed CC: The complexity left untested.",
)
MARGIN = 21
STYLES = {
    "contradicted": "bold red",
    "doubted": "bold red",
    "uncovered": "yellow",
    "covered": "green",
    "claimed": "",
    "unknown": "dim",
    "unjudged": "dim",
}


def show_measure(out: Console, report: MeasureReport, *, with_requirements: bool = False) -> None:
    say_all(out, list_broken(report))
    if with_requirements:
        _show_requirements(out, [own for each in report.targets for own in each.requirements])
    is_brief = len(report.targets) > 1 and not report.change
    for each in report.targets:
        _show_gaps(out, each, MOST_GAPS if is_brief else sys.maxsize)
    rows = table("Target", "Lines", "Branches", "Mutants", "WMC", "RFC", "Set-up", "Missed CC")
    for each in report.targets:
        pairs = (each.lines, each.branches, each.mutants)
        rows.add_row(
            Text(printable(label_of(each.path, each.name))),
            *(f"{pair[0]}/{pair[1]} {score(pair):>4}" for pair in pairs),
            *(
                f"{each.features[n]:.0f}"
                for n in ("wmc", "rfc", "setup_difficulty", "missed_complexity")
            ),
        )
    if report.change and report.targets:
        say(out, f"The figures are for {words.scope(report.change)}.")
    if report.targets:
        out.print(rows)
        say(out, "\n".join(LEGEND), "dim")
    for each in report.targets:
        if each.is_sampled:
            sample = f"a seeded sample of {each.mutants[1]} of its {each.possible_mutants} mutants"
            say(out, f"{label_of(each.path, each.name)}: {sample} (mutation.limit).")
    say_all(out, list_notes(report))
    if report.cost_sources:
        say(out, words.spending(report.cost_usd, report.cost_sources))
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


def _tally(standings: Iterable[Standing]) -> str:
    counts = Counter(map(verdict, standings))
    parts = [f"{counts[word]} {word}" for word in STYLES if counts[word]]
    legend = (f"\n  {word}: {words.VERDICTS[word]}" for word in STYLES if counts[word])
    return f"Requirements: {', '.join(parts)}.{''.join(legend)}"


def _show_requirements(out: Console, standings: Sequence[Standing]) -> None:
    def place(each: Standing) -> tuple[str, str]:
        return each.requirement.path, each.requirement.heading or each.requirement.function or ""

    for (path, name), group in groupby(standings, place):
        say(out, f"{path}  {name}".rstrip(), "bold")
        for each in group:
            word, (first, *rest) = verdict(each), _wrap(out, each.requirement.text)
            head = f"{each.requirement.line:5}  {word}".ljust(MARGIN)
            out.print(Text.assemble((head, STYLES[word]), first), soft_wrap=True)
            for line in rest:
                say(out, " " * MARGIN + line)
            for line in _list_evidence(each):
                say(out, " " * MARGIN + line, "dim")
    advice = "No requirement was found. Write docstrings, or give --spec FILE."
    say(out, f"\n{_tally(standings)}" if standings else advice)


def _wrap(out: Console, text: str) -> list[str]:
    return textwrap.wrap(printable(text), max(20, out.width - MARGIN)) or [""]


def _list_evidence(standing: Standing) -> Iterator[str]:
    if standing.bugs:
        yield f"suspected bug: {some(standing.bugs, 2)}"
    if standing.tests:
        yield f"by {some(standing.tests, 2)}"
    elif standing.named_by:
        yield f"named by {some(standing.named_by, 2)}"
    if standing.why:
        yield standing.why
