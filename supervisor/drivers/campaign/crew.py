"""The daemon's workers. None outlives it, nor does any agent that one has started."""

import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe, wait
from typing import Protocol

from scate.adapters.process_tree import Tree, end_orphans, guarded
from scate.supervisor.drivers.campaign.messages import (
    RECALL,
    WorkerMessage,
    WorkerResult,
    WorkerSetup,
    WorkerTask,
)
from scate.supervisor.model.campaign import worker_folder
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.workspace.workspace import Workspace

GRACE_SECONDS = 10.0
"""For an interrupted worker to end its agent and to book what that cost."""
WAIT_WITH_FALLBACK = 60.0


class Crew(Protocol):
    """Each order gets exactly one `Result`."""

    @property
    def size(self) -> int: ...

    def give(self, number: int, order: WorkerTask) -> None: ...

    def news(self, timeout: float) -> list[WorkerMessage]: ...

    def recall(self) -> None:
        """Interrupt the agents, for good."""

    def close(self) -> None: ...


def clear_up_after(books: CampaignLedger) -> None:
    """End whatever a dead daemon left running."""
    for number, tree in books.workers().items():
        if tree:  # format 2 also listed those on a cluster
            end_orphans(tree)
        books.remove_worker(number)


@dataclass
class _Hand:
    process: subprocess.Popen[bytes]
    pipe: Connection
    tree: Tree
    stack: ExitStack
    order: WorkerTask | None = None


class LocalCrew:
    def __init__(self, workspace: Workspace, books: CampaignLedger) -> None:
        self.size = workspace.settings.campaign.workers
        self._workspace, self._books, self._hands = workspace, books, dict[int, _Hand]()

    def give(self, number: int, order: WorkerTask) -> None:
        hand = self._hands.get(number) or self._hire(number)
        self._books.assign(number, order.entry.target.label)
        hand.order = order
        with suppress(ConnectionError):  # its death is the next news
            hand.pipe.send(order)

    def news(self, timeout: float) -> list[WorkerMessage]:
        ready = wait([hand.pipe for hand in self._hands.values()], timeout)
        found = (self._hear(n, hand) for n, hand in list(self._hands.items()) if hand.pipe in ready)
        return [news for news in found if news]

    def recall(self) -> None:
        for hand in self._hands.values():
            hand.process.send_signal(RECALL)

    def close(self) -> None:
        for hand in self._hands.values():
            hand.process.send_signal(signal.SIGINT)
        give_up = time.monotonic() + GRACE_SECONDS
        with ExitStack() as stack:
            for number in self._hands:
                stack.callback(self._dismiss, number)
            for hand in self._hands.values():
                with suppress(EOFError, OSError):  # read, or a full pipe would hold it up
                    while hand.pipe.poll(max(give_up - time.monotonic(), 0)):
                        hand.pipe.recv_bytes()

    def _hire(self, number: int) -> _Hand:
        folder = worker_folder(self._workspace.folder, number)
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            ours, theirs = Pipe()
            stack.enter_context(ours)
            tree = stack.enter_context(guarded())
            with theirs, (folder / "output").open("wb") as output:
                argv = [sys.executable, "-P", "-m", f"{__package__}.worker", str(theirs.fileno())]
                process = subprocess.Popen(
                    argv,
                    env=tree.env(os.environ),
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                )
            tree.adopt(process.pid)
            self._books.add_worker(number, tree.identity)
            with suppress(ConnectionError):
                ours.send(sys.path)  # so that it finds the same plug-ins
                ours.send(WorkerSetup(self._workspace.run, number, self._settings()))
            self._hands[number] = _Hand(process, ours, tree, stack.pop_all())
        return self._hands[number]

    def _settings(self) -> Settings:
        """Workers share the cores, and leave long waits to the daemon if it has another agent."""
        settings = self._workspace.settings
        cores = settings.mutation.workers or max(1, (os.cpu_count() or 1) // self.size)
        update: dict[str, object] = {
            "mutation": settings.mutation.model_copy(update={"workers": cores})
        }
        if settings.campaign.fallbacks:
            longest = min(settings.retry.longest_wait, WAIT_WITH_FALLBACK)
            update["retry"] = settings.retry.model_copy(update={"longest_wait": longest})
        return settings.model_copy(update=update)

    def _hear(self, number: int, hand: _Hand) -> WorkerMessage | None:
        try:
            message = hand.pipe.recv()
        except (EOFError, OSError):
            self._dismiss(number)
            if hand.order is None:
                return None
            return WorkerMessage(
                number, WorkerResult(hand.order.entry, fault=self._why(number, hand), died=True)
            )
        if isinstance(message, WorkerResult):
            hand.order = None
        return WorkerMessage(number, message)

    def _dismiss(self, number: int) -> None:
        hand = self._hands.pop(number)
        hand.stack.close()
        hand.process.wait()
        self._books.remove_worker(number)

    def _why(self, number: int, hand: _Hand) -> str:
        output = worker_folder(self._workspace.folder, number) / "output"
        lines = output.read_text(errors="replace").splitlines() if output.exists() else []
        said = redactor_for(self._workspace.settings).last_words("".join(lines[-1:]))
        return f"Its worker ended with status {hand.process.returncode}. {said}".strip()
