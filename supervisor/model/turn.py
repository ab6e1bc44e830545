"""A turn as it is stored, from the policy's choice until it has been learned from."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from scate.adapters.base import Outcome, Reply
from scate.policies.base import Choice, Result
from scate.supervisor.model.coverage import Branch
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.work import Rejection

MEND = "mend"
"""In place of an arm: the turn in which the agent mends what the project's checks have found."""

LIMITS = (Outcome.RATE_LIMIT, Outcome.USAGE_LIMIT)
PASSING = (*LIMITS, Outcome.OUTAGE)
"""These may be over after a wait."""
UNAVAILABLE = (*PASSING, *(each for each in Outcome if each.needs_the_user))
"""These say nothing of the target, which another agent or a later hour may finish."""
SESSION_GONE = (Outcome.CONTEXT_OVERFLOW, Outcome.LOST_SESSION)
NOT_THE_AGENTS_DOING = (*UNAVAILABLE, *SESSION_GONE)


@dataclass(frozen=True)
class Cost:
    usd: float
    source: Literal["reported", "tokens", "time", "estimated"]


@dataclass(frozen=True)
class Offer:
    """What an arm would say, and what it would gain if the agent did all of it."""

    template: str
    """The name of a built-in template, or of one in the arm's or the user's folder."""
    values: Mapping[str, object]
    lines: frozenset[int] = frozenset()
    branches: frozenset[Branch] = frozenset()
    mutants: frozenset[str] = frozenset()
    items: tuple[str, ...] = ()
    """A stable key for each thing that it lists."""
    aims_at_all: bool = False
    """It asks for whatever is left, so it may kill hidden mutants too."""
    requirements: frozenset[str] = frozenset()
    bug_score: float = 0.0
    """What the bugs that it would find are expected to score in all."""
    packages: tuple[str, ...] = ()
    """For the agent's test command in this turn. No delivered test may need them."""
    is_owed: bool = False
    """The target gets this turn whatever the policy expects of it, once its tests have had one."""

    @property
    def digest(self) -> str:
        """Two offers with one digest ask for the same in the same words."""
        return hashlib.sha256(ascii((self.template, self.values)).encode()).hexdigest()[:16]


class Stage(StrEnum):
    """How far a turn has come. One that claims no bug ends once it is verified."""

    CHOSEN = "chosen"
    INSTRUCTED = "instructed"
    ANSWERED = "answered"
    VERIFIED = "verified"
    """Its tests are on record, and its claims of bugs await a second opinion."""
    REVIEWED = "reviewed"
    """The trial fixes that did not work await one more try."""

    @property
    def is_checking(self) -> bool:
        return self in (Stage.VERIFIED, Stage.REVIEWED)


@dataclass(frozen=True)
class Draft:
    """What an agent has written, before any of it has been run."""

    changes: Mapping[str, bytes | None] = field(default_factory=dict)
    """Where it differs from the accepted files. None takes a file back."""
    refused: tuple[Rejection, ...] = ()
    """Changes that are not even stored, such as those to the source."""

    def applied_to(self, accepted: Mapping[str, bytes]) -> dict[str, bytes]:
        files = {**accepted, **self.changes}
        return {path: content for path, content in files.items() if content is not None}


@dataclass(frozen=True)
class Turn:
    """A turn that is under way. Each stage fills in more of it."""

    choice: Choice
    learner: str
    stage: Stage = Stage.CHOSEN
    questions: tuple[str, ...] = ()
    """Those that a driver has yet to answer, if it does so in later calls."""
    given: float = 0.0
    """When the instruction, or the first of `questions`, was given."""
    offer: Offer = field(default_factory=lambda: Offer("", {}))
    """Without its values, which are in the instruction."""
    digest: str = ""
    """The offer's, from when it had its values."""
    instruction: str = ""
    full_instruction: str = ""
    """With the rules and the progress so far, for a session that remembers nothing."""
    environment: Mapping[str, int] = field(default_factory=dict)
    """What was installed for the project when the instruction was given."""
    draft: Draft = field(default_factory=Draft)
    reply: Reply | None = None
    installed: tuple[str, ...] = ()
    """What changed in the project's environment while the agent worked."""
    on_full_disk: bool = False
    """The disk filled while the agent worked, so it may have written only half."""
    faulted: bool = False
    """Judging it has met a fault once."""
    gain: Gain = field(default_factory=Gain)
    """What it has gained apart from bugs, once it is verified."""
    rung: str = ""
    rung_probability: float = 1.0
    reason: str = ""
    """Why it was chosen, in words for the user."""


@dataclass(frozen=True)
class JudgedTurn:
    result: Result
    probability: float
    reward: float
    outcome: str
    kept: tuple[str, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    lost: bool = False
    """To an outage, a limit or a crash, so that it teaches nothing."""
    installed: tuple[str, ...] = ()
    continues: bool = False
    """It is a later step of a plan, which the policy did not choose."""
    denied: tuple[str, ...] = ()
    """The commands that the agent was not allowed to run."""
    allowance: float | None = None
    """The share of a subscription's allowance that was used up by its end."""
    figures: Figures | None = None
    """The target's, as the turn left them. Formats 1 and 2 did not keep them."""
    rung_probability: float = 1.0
    reason: str = ""
    failure: str = ""
    """What went wrong with the agent, in words for the user."""
