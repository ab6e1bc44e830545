"""What a run on another machine sends back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from scate.policies.base import Experience
from scate.supervisor.model.job import Job
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.work import FinalTests

Row = dict[str, Any]


@dataclass(frozen=True)
class RunRows:
    """The rows of these tables, oldest first."""

    targets: tuple[Row, ...] = ()
    turns: tuple[Row, ...] = ()
    replies: tuple[Row, ...] = ()
    verdicts: tuple[Row, ...] = ()
    distrusted: tuple[Row, ...] = ()


Event = Mapping[str, Any]
"""A line of a run's log."""


@dataclass(frozen=True)
class RemoteProgress:
    errand: str
    spent_usd: float
    """So far, in all."""
    mid_turn: bool
    """The agent may be spending more, which is known only once it replies."""
    event: Event
    records: RunRows = field(default_factory=RunRows)
    """All so far but the transcripts, if they have changed."""


@dataclass(frozen=True)
class RemoteResult:
    errand: str
    spent_usd: float = 0.0
    mid_turn: bool = False
    failure: str | None = None
    """Why the run did not work. An interruption is no failure: the report tells of it."""
    lost: bool = False
    """Its process or its worker died, so that another try may well succeed."""
    report: RunReport | None = None
    """Without a branch. Its paths to patches lead nowhere."""
    final: FinalTests | None = None
    jobs: tuple[Job, ...] = ()
    records: RunRows = field(default_factory=RunRows)
    history: tuple[Experience, ...] = ()
    """The errand's, and what the run added to it."""
    events: tuple[Event, ...] = ()
    patch: bytes = b""
