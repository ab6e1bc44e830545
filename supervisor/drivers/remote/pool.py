"""Where tasks run: in processes on this machine, or on a Dask cluster."""

import queue
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Protocol

from scate.supervisor.drivers.remote.runner import run_task
from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.errors import ScateError
from scate.supervisor.model.remote import RemoteProgress, RemoteResult
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.workspace import count_cores


class Pool(Protocol):
    """A task runs at most once and gets exactly one result. To try again is the caller's."""

    @property
    def size(self) -> int:
        """How many tasks it can run at once, just now. It is at least 1."""

    def submit(self, task: RemoteTask) -> None: ...

    def poll(self, timeout: float) -> RemoteProgress | RemoteResult | None:
        """Return the next thing to have happened, or None if nothing does in that time."""

    def interrupt(self) -> None:
        """Interrupt every task, for good. Each still sends its result."""

    def close(self) -> None:
        """End whatever still runs."""


@contextmanager
def open_pool(scheduler: str | None, workers: int | None, send_env: bool = False) -> Iterator[Pool]:
    """Open a pool of at most `workers`. `send_env` lets the agents' `env` go to a cluster."""
    if scheduler is None:
        pool: Pool = LocalPool(workers or min(count_cores(), 4))
    elif find_spec("distributed"):
        from scate.supervisor.drivers.remote.dask_pool import DaskPool

        pool = DaskPool(scheduler, workers, send_env)
    else:
        raise ScateError('--scheduler needs Dask. In a clone of scate, run: pip install ".[dask]"')
    with closing(pool):
        yield pool


def share_cores(settings: Settings, workers: int) -> Settings:
    """Give one of several workers on this machine its part of the cores for mutation."""
    cores = settings.mutation.workers or max(1, count_cores() // workers)
    mutation = settings.mutation.model_copy(update={"workers": cores})
    return settings.model_copy(update={"mutation": mutation})


class LocalPool:
    """Each task is a process. The threads only wait on them."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._threads = ThreadPoolExecutor(size)
        self._messages = queue.Queue[RemoteProgress | RemoteResult]()
        self._interrupted = threading.Event()

    def submit(self, task: RemoteTask) -> None:
        settings, here = share_cores(task.settings, self.size), {"python": task.snapshot.python}
        self._threads.submit(self._run, replace(task, settings=settings.model_copy(update=here)))

    def poll(self, timeout: float) -> RemoteProgress | RemoteResult | None:
        try:
            return self._messages.get(timeout=timeout)
        except queue.Empty:
            return None

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        self.interrupt()
        self._threads.shutdown()

    def _run(self, task: RemoteTask) -> None:
        try:
            result = run_task(task, self._messages.put, self._interrupted)
        except Exception as error:  # or its caller would wait for ever
            result = RemoteResult(task.id, str(error) or repr(error))
        self._messages.put(result)
