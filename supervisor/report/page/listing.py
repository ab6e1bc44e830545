"""Code for the page: a target's source with its marks, and a test's own lines."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from textwrap import dedent
from typing import NamedTuple

from markupsafe import Markup, escape

from scate.adapters.transcript import Redactor
from scate.supervisor.model.quoting import count
from scate.supervisor.model.results import file_of
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.source import decode, parse
from scate.supervisor.report.details import RunDetails, TargetDetails
from scate.supervisor.report.gaps import describe_branch
from scate.supervisor.report.page.render import make_visible

CONTEXT = 3
SHORTEST_FOLD = 8


class MarkedLine(NamedTuple):
    number: int
    text: str
    mark: str
    """`new`, `missed`, `partial`, `old`, or nothing for a line that is no statement."""
    note: str
    """In scate's own words."""


@dataclass(frozen=True)
class Stretch:
    lines: list[MarkedLine]
    is_folded: bool

    @property
    def html(self) -> Markup:
        """The lines as HTML. A template takes several times as long over a campaign's many."""
        texts = str(escape(make_visible("\n".join(line.text for line in self.lines)))).split("\n")
        return Markup(
            "".join(
                f'<div class="{mark}"><b>{number}</b><code>{text}</code>'
                f"{f'<small>{note}</small>' if note else ''}</div>\n"
                for (number, _, mark, note), text in zip(self.lines, texts, strict=True)
            )
        )


def fold_source(target: TargetDetails, is_change: bool) -> list[Stretch]:
    """Split the source into stretches, folding long ones with nothing new and nothing missed.

    A change is shown in its whole file, with marks on its own lines alone.
    """
    lines = [line for line in _mark_lines(target) if is_change or line.number in target.lines]
    near = {
        line.number + offset
        for line in lines
        if line.note or line.mark not in (("",) if is_change else ("", "old"))
        for offset in range(-CONTEXT, CONTEXT + 1)
    }
    runs = ((is_near, list(run)) for is_near, run in groupby(lines, lambda x: x.number in near))
    return [Stretch(run, not is_near and len(run) >= SHORTEST_FOLD) for is_near, run in runs]


def _mark_lines(target: TargetDetails) -> list[MarkedLine]:
    after = target.after.within(target.lines)
    marks = dict.fromkeys(after.covered_lines, "new")
    marks |= dict.fromkeys(target.before.covered_lines.intersection(after.lines), "old")
    notes = defaultdict(list)
    for start, end in sorted(after.missed_branches):
        if start in marks:
            marks[start] = "partial"
            notes[start].append(describe_branch(end))
    marks |= dict.fromkeys(after.missed_lines, "missed")
    survivors = Counter(each.mutant.line for each in target.mutants if not each.caught)
    for line, number in survivors.items():
        notes[line].append(f"{count(number, 'mutant')} not caught")
    return [
        MarkedLine(number, text, marks.get(number, ""), "; ".join(notes.get(number, ())))
        for number, text in enumerate((target.source or "").removesuffix("\n").split("\n"), 1)
    ]


def find_bug_sources(details: RunDetails) -> dict[str, str]:
    """Each suspected bug's test, by its id as shown."""
    redact, found = Redactor(os.environ).in_code, dict[str, str]()
    # Until a campaign ends, two of its targets may each have their own version of one file.
    unmerged = [each.job.own for each in details.targets if each.job]
    for work in [details.final.work] if details.state.has_ended else unmerged:
        for path, tests in groupby(sorted(work.bugs), file_of):
            text = redact(decode(work.files.get(path)))
            found |= {details.shown(test): code for test, code in _extract_tests(text, tests)}
    return found


def _extract_tests(text: str, tests: Iterable[str]) -> Iterator[tuple[str, str]]:
    if source := parse(text):
        outline = PytestOutline(source.tree)
        for test in tests:
            for node in outline.definitions(test.partition("::")[2])[-1:]:
                yield test, dedent(source.block(source.rows(node))).rstrip()
