"""A target's source for the page, with its marks and the notes in its margin."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from markupsafe import Markup, escape

from scate.supervisor.model.quoting import count
from scate.supervisor.report.bug_file import BugFile
from scate.supervisor.report.details import TargetDetails
from scate.supervisor.report.gaps import describe_branch
from scate.supervisor.report.page.render import make_visible

CONTEXT = 3
SHORTEST_FOLD = 8
LINK = Markup('<a href="#{}">{}</a>')


class MarkedLine(NamedTuple):
    number: int
    text: str
    mark: str
    """`new`, `missed`, `partial`, `old`, or nothing for a line that is no statement."""
    note: Markup | None


@dataclass(frozen=True)
class Stretch:
    anchor: str
    """Its target's."""
    lines: list[MarkedLine]
    is_folded: bool

    @property
    def html(self) -> Markup:
        """The lines as HTML. A template takes several times as long over a campaign's many."""
        texts = str(escape(make_visible("\n".join(line.text for line in self.lines)))).split("\n")
        return Markup(
            "".join(
                f'<div class="{mark}" id="{self.anchor}-line-{number}"><b>{number}</b>'
                f"<code>{text}</code><small>{note}</small></div>\n"
                if note
                else f'<div class="{mark}"><b>{number}</b><code>{text}</code></div>\n'
                for (number, _, mark, note), text in zip(self.lines, texts, strict=True)
            )
        )


def fold_source(
    target: TargetDetails, anchor: str, bugs: Iterable[BugFile], is_change: bool
) -> list[Stretch]:
    """Split the source into stretches, folding long ones with nothing new and nothing missed.

    A change is shown in its whole file, with marks on its own lines alone.
    """
    marks = _mark_lines(target)
    notes = _write_notes(target, anchor, marks, bugs)
    lines = [
        MarkedLine(number, text, marks.get(number, ""), notes.get(number))
        for number, text in enumerate((target.source or "").removesuffix("\n").split("\n"), 1)
        if is_change or number in target.lines or number in notes
    ]
    near = {
        line.number + offset
        for line in lines
        if line.note or line.mark not in (("",) if is_change else ("", "old"))
        for offset in range(-CONTEXT, CONTEXT + 1)
    }
    runs = ((is_near, list(run)) for is_near, run in groupby(lines, lambda x: x.number in near))
    return [Stretch(anchor, run, not near and len(run) >= SHORTEST_FOLD) for near, run in runs]


def _mark_lines(target: TargetDetails) -> dict[int, str]:
    after = target.after.within(target.lines)
    marks = dict.fromkeys(after.covered_lines, "new")
    marks |= dict.fromkeys(target.before.covered_lines.intersection(after.lines), "old")
    marks |= {start: "partial" for start, _ in after.missed_branches if start in marks}
    return marks | dict.fromkeys(after.missed_lines, "missed")


def _write_notes(
    target: TargetDetails, anchor: str, marks: Mapping[int, str], bugs: Iterable[BugFile]
) -> dict[int, Markup]:
    notes = defaultdict[int, list[str]](list)
    for each in bugs:
        notes[each.place[1]].append(LINK.format(f"bug-{each.bug.id}", f"bug {each.bug.id}"))
    for start, end in sorted(target.after.within(target.lines).missed_branches):
        if marks.get(start) == "partial":
            notes[start].append(describe_branch(end))
    for line in {each.line for each in target.summary.claimed_impossible}:
        notes[line].append(LINK.format(f"{anchor}-impossible", "the agent calls it impossible"))
    survivors = Counter(each.mutant.line for each in target.mutants if not each.caught)
    for line, number in survivors.items():
        text = f"{count(number, 'mutant')} not caught"
        notes[line].append(LINK.format(f"{anchor}-mutants-{line}", text))
    return {line: Markup("; ").join(own) for line, own in notes.items()}
