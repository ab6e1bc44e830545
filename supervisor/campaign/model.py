"""What a campaign stores, and what its daemon and its workers tell each other."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from scate.adapters.base import Outcome
from scate.policies.base import Situation
from scate.supervisor.agent import AgentChoice
from scate.supervisor.job import Stop
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.targets import Wanted

WORKERS = "workers"
DRAFTS = "drafts"
FINISHED_BEFORE = "finished, and unchanged since the campaign"
RECALL = signal.SIGUSR1
"""Ends a worker's turn unless the agent has answered: what has been paid for is still checked."""
UNAVAILABLE = (Outcome.RATE_LIMIT, Outcome.USAGE_LIMIT, Outcome.OUTAGE, Outcome.BAD_KEY)
"""These say nothing of the target, which another agent or a later hour may finish."""


class State(StrEnum):
    SURVEYING = "surveying"
    RUNNING = "running"
    PAUSING = "pausing"
    PAUSED = "paused"
    SLEEPING = "sleeping"
    DELIVERING = "delivering"
    INTERRUPTED = "interrupted"
    FINISHED = "finished"


class Wish(StrEnum):
    RUN = "run"
    PAUSE = "pause"
    STOP = "stop"


@dataclass(frozen=True)
class Charter:
    """How the campaign was started. It holds nothing that may be a key."""

    repo: str
    targets: tuple[str, ...]
    cwd: str
    config: str | None = None
    flags: Mapping[str, Any] = field(default_factory=dict)
    apply: bool = False
    learner: str = ""
    has_hook: bool = False
    budget: float = 0.0
    deadline: float | None = None


@dataclass(frozen=True)
class Activity:
    worker: int
    target: str
    agent: str
    doing: str = ""


@dataclass(frozen=True)
class Progress:
    """The daemon's last word, for `status`."""

    state: State = State.SURVEYING
    detail: str = ""
    targets: int = 0
    begun: int = 0
    finished: int = 0
    workers: tuple[Activity, ...] = ()


@dataclass(frozen=True)
class Entry:
    """A target on the agenda. Its job holds the work; this is enough to rank it."""

    wanted: Wanted
    digest: str
    """Of its source."""
    situation: Situation
    """The survey's estimate, until the target is begun."""
    commits: int = 0
    """How often its file has changed of late."""
    begun: bool = False
    mid_plan: bool = False
    session_of: tuple[int, str] | None = None
    """The worker and the agent that can resume its session."""
    seconds: float = 0.0
    """The longest that measuring one of its turns has taken."""
    stop: Stop | None = None
    failure: str = ""


@dataclass(frozen=True)
class Hiring:
    """A worker's first message. It comes by pipe, since the settings may hold keys."""

    run: str
    number: int
    settings: Settings


@dataclass(frozen=True)
class Order:
    entry: Entry
    agent: AgentChoice
    allowance: float
    """The dollars that are reserved for it."""
    usual_usd: float
    """What to charge if the agent never answers."""


@dataclass(frozen=True)
class Result:
    """How an order went."""

    entry: Entry
    turns: int = 0
    outcome: Outcome | None = None
    """The agent's last, if it was asked."""
    idle: bool = False
    detail: str = ""
    retry_at: float | None = None
    fault: str = ""
    """What went wrong in scate or on the machine, while the target stays as it was."""
    died: bool = False
    disk_full: bool = False


@dataclass(frozen=True)
class News:
    worker: int
    message: Result | Mapping[str, Any]
    """A mapping is an event for the log."""


def worker_folder(campaign: Path, number: int) -> Path:
    return campaign / WORKERS / str(number)
