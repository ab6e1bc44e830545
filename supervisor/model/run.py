"""Dataclasses to JSON and back. A field added to a stored one needs a default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scate.policies.base import Choice
from scate.supervisor.arms.base import Offer


@dataclass(frozen=True)
class RunHeader:
    """What a run was asked to do."""

    version: str
    agent: str
    agent_version: str
    learner: str
    head: str | None
    sandbox: str
    settings: Mapping[str, Any]
    """Without the agents' own, which may hold keys."""
    process: tuple[int, float] | None = None
    """The id and the start time of the process that began it."""
    arm_titles: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """Each arm's title and description."""


@dataclass(frozen=True)
class Pending:
    """An instruction that has been given, and whose turn has not been judged."""

    number: int
    choice: Choice
    offer: Offer
    """Without its values, which are in the text."""
    text: str
    given: float
    environment: Mapping[str, int]
    """What was installed for the project at that time."""


@dataclass(frozen=True)
class StepSession:
    """What `scate step` and the stop hook keep between calls, beside the run's own record."""

    run: str
    targets: tuple[str, ...]
    options: Mapping[str, str]
    pending: Pending | None = None
    judged: Mapping[str, str] = field(default_factory=dict)
    """A digest of each changed file in the checkout, as it was last judged."""
    told: frozenset[str] = frozenset()
    """A digest of each rejection that has been reported."""
    unreliable: frozenset[str] = frozenset()
    idle_calls: int = 0
    """Calls in a row that found nothing new."""
    closing: str | None = None
    """The last words, once it is done."""
