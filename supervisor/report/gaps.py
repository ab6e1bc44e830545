"""What the tests leave unchecked, in a few words each: lines, branches and mutants."""

import re
from collections.abc import Collection, Iterable
from itertools import takewhile
from operator import eq

from scate.supervisor.model.coverage import Branch
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.reports import Survivor

WORD = re.compile(r"\w+|[<>=!]=?|.", re.DOTALL)
MOST_CONTEXT, MOST_CHANGED = 36, 70


def list_untaken(branches: Iterable[Branch], missed_lines: Collection[int]) -> list[Branch]:
    """The missed branches that do not follow from the missed lines."""
    missed = set(missed_lines)
    return sorted(filter(missed.isdisjoint, branches))


def describe_branch(end: int) -> str:
    return f"never goes to line {end}" if end > 0 else "never exits from here"


def diff_mutant(mutant: Mutant | Survivor) -> list[tuple[str, str, str]]:
    """Before and after, each as what precedes the words that differ, those words, and the rest."""
    indent = len(mutant.before) - len(mutant.before.lstrip(" \t"))
    margin = "\n" + mutant.before[:indent]
    sides = [
        WORD.findall(("\n" + text).replace(margin, "\n")[1:])
        for text in (mutant.before, mutant.after)
    ]
    start = _count_common(*sides)
    end = _count_common(*(side[start:][::-1] for side in sides))
    cuts = ((side, len(side) - end) for side in sides)
    return [("".join(s[:start]), "".join(s[start:stop]), "".join(s[stop:])) for s, stop in cuts]


def shorten_mutant(mutant: Mutant | Survivor) -> list[str]:
    """Before and after, each on one line that is sure to show where they differ."""

    def shorten(*parts: str) -> str:
        start, changed, end = (re.sub(r"\s*\n\s*", " ", part) for part in parts)
        start = clip(start[::-1], MOST_CONTEXT)[::-1]
        return start + clip(changed, MOST_CHANGED) + clip(end, MOST_CONTEXT)

    return [shorten(*side) for side in diff_mutant(mutant)]


def _count_common(first: list[str], second: list[str]) -> int:
    """How many words they begin with in common."""
    return len(list(takewhile(bool, map(eq, first, second))))
