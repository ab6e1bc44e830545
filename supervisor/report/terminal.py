"""Printing to a terminal. Text from a repository or an agent is never markup or an escape code."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from rich import box
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from scate.supervisor.model.quoting import clip, printable
from scate.supervisor.model.reports import MeasureReport, RunReport
from scate.supervisor.report import words
from scate.supervisor.report.failures import summarise_failure

Line = tuple[str, str]
"""Its text, and its style."""


def console(*, stderr: bool = False) -> Console:
    made = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    if not made.is_terminal:
        made.width = 200  # a pipe has no width to wrap to
    return made


def say(out: Console, text: str, style: str = "") -> None:
    out.print(Text(printable(text), style), soft_wrap=True)


def say_all(out: Console, lines: Iterable[Line]) -> None:
    for line in lines:
        say(out, *line)


class TrimmedTable(Table):
    """A table whose lines do not end in spaces."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        pieces = super().__rich_console__(console, options)
        for line in Segment.split_lines(each for each in pieces if isinstance(each, Segment)):
            width = Segment("".join(each.text for each in line).rstrip()).cell_length
            yield from Segment.adjust_line_length(line, width)
            yield Segment.line()


def table(first: str, *others: str) -> Table:
    rows = TrimmedTable(box=box.SIMPLE_HEAD, pad_edge=False)
    rows.add_column(first, overflow="fold")
    for title in others:
        rows.add_column(title, justify="left" if title == "Stopped by" else "right")
    return rows


def list_broken(report: RunReport | MeasureReport, title: str = "") -> Iterator[Line]:
    """Name every test that a change broke. A failure that several share is given once."""
    if not report.change or not report.broken_tests:
        return
    yield f"{title or words.breakage(report)} {words.BROKEN_TESTS}", "bold red"
    failures = {test: summarise_failure(why) for test, why in report.change.failures.items()}
    for failure, tests in groupby(failures, failures.__getitem__):
        yield from ((f"  {test}", "") for test in tests)
        yield f"    {clip(failure, 200)}", "dim"
    yield "", ""


def list_notes(report: RunReport | MeasureReport) -> Iterator[Line]:
    yield from ((f"Skipped {each.path}: {each.reason}", "yellow") for each in report.skipped)
    yield from ((note, "yellow") for note in report.notes)
