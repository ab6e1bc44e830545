"""What a worker is sent, and what it sends back. All of it is plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from scate.policies.base import Experience
from scate.supervisor.delivery.final import Final
from scate.supervisor.job import Job
from scate.supervisor.remote.snapshot import Snapshot
from scate.supervisor.report.summary import RunReport
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.transfer import Records

Event = Mapping[str, Any]
"""A line of a run's log."""


@dataclass(frozen=True)
class Errand:
    """One run, with all that it needs but the project's environment and the agent."""

    id: str
    snapshot: Snapshot
    targets: tuple[str, ...]
    settings: Settings = field(repr=False)
    history: tuple[Experience, ...] = field(repr=False)
    """All that the policy knows at the start."""
    templates: Mapping[str, bytes] = field(repr=False)
    specs: tuple[bytes, ...] = field(repr=False)
    """The contents of `requirements.spec`."""
    version: str
    withheld: tuple[str, ...] = ()
    """Variables of the agent's whose values were not sent, so that the worker must have them."""


@dataclass(frozen=True)
class Progress:
    errand: str
    spent_usd: float
    """So far, in all."""
    mid_turn: bool
    """The agent may be spending more, which is known only once it replies."""
    event: Event


@dataclass(frozen=True)
class Receipt:
    errand: str
    spent_usd: float = 0.0
    mid_turn: bool = False
    failure: str | None = None
    """Why the run did not work. An interruption is no failure: the report tells of it."""
    lost: bool = False
    """Its process or its worker died, so that another try may well succeed."""
    report: RunReport | None = None
    """Without a branch. Its paths to patches lead nowhere."""
    final: Final | None = None
    jobs: tuple[Job, ...] = ()
    records: Records = field(default_factory=Records)
    history: tuple[Experience, ...] = ()
    """The errand's, and what the run added to it."""
    events: tuple[Event, ...] = ()
    patch: bytes = b""


def errand_for(
    name: str,
    snapshot: Snapshot,
    targets: Sequence[str],
    settings: Settings,
    history: Sequence[Experience] = (),
) -> Errand:
    """`targets` are as the user names them. No two errands of a pool may share a name."""
    files = settings.templates.iterdir() if settings.templates else ()
    templates = {file.name: file.read_bytes() for file in files if file.is_file()}
    specs = tuple(Path(each).read_bytes() for each in settings.requirements.spec)
    return Errand(
        name, snapshot, tuple(targets), settings, tuple(history), templates, specs, version("scate")
    )
