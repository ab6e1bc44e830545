"""Where errands run: in processes on this machine, or on a Dask cluster."""

import os
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from importlib.util import find_spec
from typing import Protocol

from scate.supervisor.drivers.remote.perform import perform
from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.errors import ScateError
from scate.supervisor.model.remote import RemoteProgress, RemoteResult


class Pool(Protocol):
    """An errand runs at most once and gets exactly one receipt. To try again is the caller's."""

    @property
    def size(self) -> int:
        """How many errands it can run at once, just now. It is at least 1."""

    def submit(self, errand: RemoteTask) -> None: ...

    def news(self, timeout: float) -> RemoteProgress | RemoteResult | None:
        """The next thing to have happened, or None if nothing does in that time."""

    def recall(self) -> None:
        """Interrupt every errand, for good. Each still sends its receipt."""

    def close(self) -> None:
        """End whatever still runs."""


@contextmanager
def open_pool(scheduler: str | None, workers: int | None, send_env: bool = False) -> Iterator[Pool]:
    """`workers` is the most at once. `send_env` lets the agents' `env` travel to a cluster."""
    if scheduler is None:
        pool: Pool = LocalPool(workers or min(os.cpu_count() or 1, 4))
    elif find_spec("distributed"):
        from scate.supervisor.drivers.remote.cluster import DaskPool

        pool = DaskPool(scheduler, workers, send_env)
    else:
        raise ScateError('--scheduler needs Dask. In a clone of scate, run: pip install ".[dask]"')
    with closing(pool):
        yield pool


class LocalPool:
    """Each errand is a process. The threads only wait on them."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._threads = ThreadPoolExecutor(size)
        self._news: queue.SimpleQueue[RemoteProgress | RemoteResult] = queue.SimpleQueue()
        self._recalled = threading.Event()

    def submit(self, errand: RemoteTask) -> None:
        settings = errand.settings
        cores = settings.mutation.workers or max(1, (os.cpu_count() or 1) // self.size)
        mutation = settings.mutation.model_copy(update={"workers": cores})
        here = {"python": errand.snapshot.python, "mutation": mutation}
        self._threads.submit(self._run, replace(errand, settings=settings.model_copy(update=here)))

    def news(self, timeout: float) -> RemoteProgress | RemoteResult | None:
        try:
            return self._news.get(timeout=timeout)
        except queue.Empty:
            return None

    def recall(self) -> None:
        self._recalled.set()

    def close(self) -> None:
        self.recall()
        self._threads.shutdown()

    def _run(self, errand: RemoteTask) -> None:
        last = RemoteProgress(errand.id, 0.0, False, {})

        def tell(progress: RemoteProgress) -> None:
            nonlocal last
            self._news.put(last := progress)

        try:
            receipt = perform(errand, tell, self._recalled)
        except Exception as error:  # or its caller would wait for ever
            receipt = RemoteResult(
                errand.id, last.spent_usd, last.mid_turn, str(error) or repr(error)
            )
        self._news.put(receipt)
