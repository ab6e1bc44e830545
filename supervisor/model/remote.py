"""What a run in another process, or on another machine, sends back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import AliasChoices, Field

from scate.policies.base import Experience
from scate.supervisor.model.job import Job
from scate.supervisor.model.reports import RunReport

Row = dict[str, Any]
Histories = Mapping[str, tuple[Experience, ...]]
"""By learner."""


@dataclass(frozen=True)
class RunRows:
    """What is needed to go on with a run: its rows of these tables, oldest first."""

    targets: tuple[Row, ...] = ()
    turns: tuple[Row, ...] = ()
    replies: tuple[Row, ...] = ()
    verdicts: tuple[Row, ...] = ()
    distrusted: tuple[Row, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.targets)


Event = Mapping[str, Any]
"""A line of a run's log."""


@dataclass(frozen=True)
class RemoteProgress:
    task: str
    event: Event
    rows: RunRows = RunRows()
    """All so far but the transcripts, if they have changed."""


@dataclass(frozen=True)
class RemoteResult:
    task: Annotated[str, Field(validation_alias=AliasChoices("task", "errand"))]
    """Format 2 stored it as `errand`, and `rows` as `records`."""
    failure: str | None = None
    """Why the run did not work. An interruption is no failure: the report tells of it."""
    lost: bool = False
    """Its process or its worker died, so that another try may well succeed."""
    report: RunReport | None = None
    """Without a branch. Its paths to patches lead nowhere."""
    jobs: tuple[Job, ...] = ()
    rows: Annotated[RunRows, Field(validation_alias=AliasChoices("rows", "records"))] = RunRows()
    history: tuple[Experience, ...] = ()
    """The task's, and what the run added to it."""
    patch: bytes = b""
    higher_rungs: Histories = field(default_factory=dict)
    """With a ladder, `history` is the first rung's, and these are the others'."""
