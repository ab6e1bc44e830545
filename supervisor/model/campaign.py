"""What a campaign stores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Any

from scate.policies.base import Situation
from scate.supervisor.model.job import Stop
from scate.supervisor.model.target import StoredTarget

WORKERS = "workers"
DRAFTS = "drafts"
FINISHED_BEFORE = "finished, and unchanged since the campaign"


class CampaignState(StrEnum):
    SURVEYING = "surveying"
    RUNNING = "running"
    PAUSING = "pausing"
    PAUSED = "paused"
    SLEEPING = "sleeping"
    DELIVERING = "delivering"
    INTERRUPTED = "interrupted"
    FINISHED = "finished"


class DesiredState(StrEnum):
    RUN = "run"
    PAUSE = "pause"
    STOP = "stop"


@dataclass(frozen=True)
class CampaignSpec:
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
class CampaignProgress:
    """What the daemon last published for `status`."""

    state: CampaignState = CampaignState.SURVEYING
    detail: str = ""
    targets: int = 0
    begun: int = 0
    finished: int = 0
    workers: tuple[Activity, ...] = ()
    broken_tests: tuple[str, ...] = ()


@dataclass(frozen=True)
class QueuedTarget:
    """A target in the queue. Its job holds the work; this is enough to rank it."""

    target: StoredTarget
    digest: str
    """Of its source."""
    situation: Situation
    """The survey's estimate, until the target is begun."""
    commits: int = 0
    """How often its file has changed of late."""
    begun: bool = False
    mid_plan: bool = False
    seconds: float = 0.0
    """The longest that measuring one of its turns has taken."""
    stop: Stop | None = None
    failure: str = ""


def worker_folder(campaign: Path, number: int) -> Path:
    return campaign / WORKERS / str(number)
