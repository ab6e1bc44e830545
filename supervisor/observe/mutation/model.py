"""Mutants and what became of them."""

from dataclasses import dataclass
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


@dataclass(frozen=True)
class Judgement:
    mutant: Mutant
    fate: Fate
    killer: str | None = None
    """The test that failed. None for a mutant that broke import or collection."""

    @property
    def caught(self) -> bool:
        return self.fate in (Fate.KILLED, Fate.TIMED_OUT)
