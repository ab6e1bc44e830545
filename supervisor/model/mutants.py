"""Mutants and what became of them."""

from dataclasses import dataclass, field
from enum import StrEnum


class Fate(StrEnum):
    KILLED = "killed"
    TIMED_OUT = "timed_out"
    SURVIVED = "survived"
    UNCOVERED = "uncovered"
    ERROR = "runner_error"


class Share(StrEnum):
    """Who may know of a mutant."""

    SHOWN = "shown"
    HIDDEN = "hidden"  # counts in the reward, and is never shown to the agent
    EVALUATION = "evaluation"  # plays no part in instructions, reward or compaction


MOST_LISTED = 24
"""The survivors that one instruction names."""

Span = tuple[int, int, int, int]
"""A node's line, column, end line and end column, as `ast` counts them."""


@dataclass(frozen=True)
class MutantSite:
    """Where a mutant acts. Only the mutation tester needs this."""

    node: Span
    """The expression or statement that must run for the mutant to matter."""
    statement: bool
    line: int
    """The line that coverage.py counts for it."""
    replacement: str
    """That node's source with the fault."""


@dataclass(frozen=True)
class Mutant:
    id: str
    """Short, safe to quote, and unchanged by edits elsewhere in the file."""
    line: int
    function: str
    """The dotted name of the enclosing definition; empty at module level."""
    operator: str
    before: str
    """The source lines that change, as they are."""
    after: str
    """The same lines with the fault."""
    share: Share = Share.SHOWN
    site: MutantSite | None = field(default=None, repr=False, compare=False)

    def applied_to(self, text: str) -> str:
        """The whole file with the fault."""
        lines = text.split("\n")
        end = self.line + self.before.count("\n")
        return "\n".join([*lines[: self.line - 1], self.after, *lines[end:]])


@dataclass(frozen=True)
class Judgement:
    mutant: Mutant
    fate: Fate
    killer: str | None = None
    """The test that failed. None for a mutant that broke import or collection."""

    @property
    def caught(self) -> bool:
        return self.fate in (Fate.KILLED, Fate.TIMED_OUT)

    @property
    def is_shown_survivor(self) -> bool:
        return self.fate is Fate.SURVIVED and self.mutant.share is Share.SHOWN
