"""What a campaign's daemon and its workers tell each other."""

import signal
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from scate.adapters.base import Outcome
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.model.campaign import QueuedTarget
from scate.supervisor.settings.model import Settings

RECALL = signal.SIGUSR1
"""Ends a worker's turn unless the agent has answered: what has been paid for is still checked."""


@dataclass(frozen=True)
class WorkerSetup:
    """A worker's first message. It comes by pipe, since the settings may hold keys."""

    run: str
    number: int
    settings: Settings


@dataclass(frozen=True)
class WorkerTask:
    entry: QueuedTarget
    agent: AgentChoice
    limit: float
    """What the target may have cost when the task is over: its share on top of what it has."""


@dataclass(frozen=True)
class WorkerResult:
    """How an order went."""

    entry: QueuedTarget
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
class WorkerMessage:
    worker: int
    message: WorkerResult | Mapping[str, Any]
    """A mapping is an event for the log."""
