"""Each requirement with its verdict and its tests, for a terminal."""

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from rich.console import Console
from rich.text import Text

from scate.supervisor.model.quoting import printable, some
from scate.supervisor.model.requirements import Standing, verdict
from scate.supervisor.report.terminal import say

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
    return f"Requirements: {', '.join(parts)}."


def show_requirements(out: Console, standings: Sequence[Standing]) -> None:
    def place(each: Standing) -> tuple[str, str]:
        return each.requirement.path, each.requirement.heading or each.requirement.function or ""

    for (path, name), group in groupby(standings, place):
        say(out, f"{path}  {name}".rstrip(), "bold")
        for each in group:
            word, (first, *rest) = verdict(each), _wrapped(out, each.requirement.text)
            head = f"{each.requirement.line:5}  {word}".ljust(_MARGIN)
            out.print(Text.assemble((head, STYLES[word]), first), soft_wrap=True)
            for line in rest:
                say(out, " " * _MARGIN + line)
            for line in _evidence(each):
                say(out, " " * _MARGIN + line, "dim")
    advice = "No requirement was found. Write docstrings, or give --spec FILE."
    say(out, f"\n{_tally(standings)}" if standings else advice)


def _wrapped(out: Console, text: str) -> list[str]:
    return textwrap.wrap(printable(text), max(20, out.width - _MARGIN)) or [""]


def _evidence(standing: Standing) -> Iterator[str]:
    if standing.bugs:
        yield f"suspected bug: {some(standing.bugs, 2)}"
    if standing.tests:
        yield f"by {some(standing.tests, 2)}"
    elif standing.named_by:
        yield f"named by {some(standing.named_by, 2)}"
    if standing.why:
        yield standing.why
