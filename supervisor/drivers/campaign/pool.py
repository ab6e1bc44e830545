"""A campaign's workers, as its scheduler sees them. None outlives the daemon, nor does an agent."""

import os
import signal
import subprocess
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from typing import Any, Protocol

from scate.adapters.base import Reply
from scate.adapters.process_tree import end_orphans, guarded
from scate.supervisor.drivers.campaign.detach import spawn
from scate.supervisor.drivers.remote.pool import share_cores
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.model.campaign import QueuedTarget, worker_folder
from scate.supervisor.settings.home import run_folder
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger

END_TURN = signal.SIGUSR1
"""Ends a worker unless its agent has answered: what has been paid for is still checked."""
GRACE_SECONDS = 10.0
"""For an interrupted worker to end its agent and to book what that cost."""


@dataclass(frozen=True)
class WorkerTask:
    queued: QueuedTarget
    agent: AgentChoice
    limit: float
    """What the target may have cost when the task is over: its share on top of what it has."""
    is_fallback: bool = False

    @property
    def label(self) -> str:
        return self.queued.target.label


@dataclass(frozen=True)
class WorkerResult:
    queued: QueuedTarget
    turns: int = 0
    reply: Reply | None = None
    """The last that the task's agent gave."""
    idle: bool = False
    """Nothing was written with that reply."""
    fault: str = ""
    """What went wrong in scate or on the machine, while the target stays as it was."""
    died: bool = False
    disk_full: bool = False


WorkerMessage = WorkerResult | Mapping[str, Any]
"""A mapping is an event for the log."""


class WorkerPool(Protocol):
    """Workers, numbered from 1. Each task gets exactly one result."""

    @property
    def size(self) -> int: ...

    def submit(self, number: int, task: WorkerTask) -> None: ...

    def poll(self, timeout: float) -> list[tuple[int, WorkerMessage]]: ...

    def interrupt(self) -> None:
        """End the agents' turns, for good."""

    def close(self) -> None: ...


def end_orphaned_workers(ledger: CampaignLedger) -> None:
    """End whatever a dead daemon left running."""
    for number, tree in ledger.read_workers().items():
        if tree:  # format 2 also listed those on a cluster
            end_orphans(tree)
        ledger.remove_worker(number)


@dataclass
class _WorkerProcess:
    process: subprocess.Popen[bytes]
    pipe: Connection
    stack: ExitStack
    task: WorkerTask | None = None


class LocalWorkers:
    """A process for each worker, started when it is first needed."""

    def __init__(self, ledger: CampaignLedger, settings: Settings) -> None:
        self.size = settings.campaign.workers
        self._ledger, self._settings = ledger, share_cores(settings, self.size)
        self._folder, self._workers = run_folder(ledger.id), dict[int, _WorkerProcess]()

    def submit(self, number: int, task: WorkerTask) -> None:
        worker = self._workers.get(number) or self._start(number)
        self._ledger.assign(number, task.label)
        worker.task = task
        with suppress(ConnectionError):  # the next poll tells of its death
            worker.pipe.send(task)

    def poll(self, timeout: float) -> list[tuple[int, WorkerMessage]]:
        ready = wait([each.pipe for each in self._workers.values()], timeout)
        numbers = [number for number, each in self._workers.items() if each.pipe in ready]
        return [(number, message) for number in numbers if (message := self._receive(number))]

    def interrupt(self) -> None:
        for worker in self._workers.values():
            worker.process.send_signal(END_TURN)

    def close(self) -> None:
        give_up = time.monotonic() + GRACE_SECONDS
        with ExitStack() as stack:
            for number, worker in self._workers.items():
                stack.callback(self._end, number)
                worker.process.send_signal(signal.SIGINT)
            for worker in self._workers.values():
                with suppress(EOFError, OSError):  # read, or a full pipe would hold it up
                    while worker.pipe.poll(max(give_up - time.monotonic(), 0)):
                        worker.pipe.recv_bytes()

    def _start(self, number: int) -> _WorkerProcess:
        folder = worker_folder(self._folder, number)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack, (folder / "output").open("wb") as output:
            tree, setup = stack.enter_context(guarded()), (self._ledger.id, number, self._settings)
            process, pipe = spawn(f"{__package__}.worker", setup, tree.env(os.environ), output)
            stack.enter_context(pipe)
            tree.adopt(process.pid)
            self._ledger.add_worker(number, tree.identity)
            self._workers[number] = _WorkerProcess(process, pipe, stack.pop_all())
        return self._workers[number]

    def _receive(self, number: int) -> WorkerMessage | None:
        worker = self._workers[number]
        try:
            message: WorkerMessage = worker.pipe.recv()
        except (EOFError, OSError):
            self._end(number)
            why = self._explain_death(number, worker.process.returncode)
            return WorkerResult(worker.task.queued, fault=why, died=True) if worker.task else None
        if isinstance(message, WorkerResult):
            worker.task = None
        return message

    def _end(self, number: int) -> None:
        worker = self._workers.pop(number)
        worker.stack.close()
        worker.process.wait()
        self._ledger.remove_worker(number)

    def _explain_death(self, number: int, status: int) -> str:
        output = worker_folder(self._folder, number) / "output"
        lines = output.read_text(errors="replace").splitlines() if output.exists() else []
        said = redactor_for(self._settings).last_words("".join(lines[-1:]))
        return f"Its worker ended with status {status}. {said}".strip()
