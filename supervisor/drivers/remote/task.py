"""What a worker is sent, and what it sends back. All of it is plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from scate.policies.base import Experience
from scate.supervisor.drivers.remote.snapshot import Snapshot
from scate.supervisor.model.remote import RunRows
from scate.supervisor.settings.model import Settings


@dataclass(frozen=True)
class RemoteTask:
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
    rows: RunRows = field(default_factory=RunRows, repr=False)
    """What earlier tasks did on the same target, from which this one goes on."""


def errand_for(
    name: str,
    snapshot: Snapshot,
    targets: Sequence[str],
    settings: Settings,
    history: Sequence[Experience] = (),
) -> RemoteTask:
    """`targets` are as the user names them. No two errands of a pool may share a name."""
    files = settings.templates.iterdir() if settings.templates else ()
    templates = {file.name: file.read_bytes() for file in files if file.is_file()}
    specs = tuple(Path(each).read_bytes() for each in settings.requirements.spec)
    return RemoteTask(
        name, snapshot, tuple(targets), settings, tuple(history), templates, specs, version("scate")
    )
