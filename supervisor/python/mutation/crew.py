"""Workers side by side, and tidying up after them."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import TypeVar

from scate.adapters.process import guarded
from scate.supervisor.python.mutation.fingerprint import entries_in
from scate.supervisor.python.mutation.worker import Worker
from scate.supervisor.workspace.launcher import Launcher

T = TypeVar("T")
R = TypeVar("R")


class Crew:
    def __init__(self, workers: Sequence[Worker], pool: ThreadPoolExecutor) -> None:
        self.size = len(workers)
        self._pool = pool
        self._idle: SimpleQueue[Worker] = SimpleQueue()
        for worker in workers:
            self._idle.put(worker)

    def map(self, work: Callable[[Worker, T], R], items: Iterable[T]) -> Iterator[R]:
        def with_a_worker(item: T) -> R:
            worker = self._idle.get()
            try:
                return work(worker, item)
            finally:
                self._idle.put(worker)

        return self._pool.map(with_a_worker, items)


@contextmanager
def hired(launcher: Launcher, path: str, files: Sequence[str], size: int) -> Iterator[Crew]:
    """No process that the crew starts, and no file that it adds, outlives the block."""
    with ExitStack() as stack:
        stack.callback(_sweep, launcher.root, set(entries_in(launcher.root)))
        scratch = tempfile.TemporaryDirectory(dir=launcher.scratch, ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch))
        closers = stack.enter_context(ExitStack())
        pool = ThreadPoolExecutor(size)
        stack.callback(pool.shutdown, cancel_futures=True)
        tree = stack.enter_context(guarded())
        workers = []
        for number in range(size):
            worker = Worker(launcher, tree, folder / str(number), path, files)
            workers.append(closers.enter_context(closing(worker)))
            stack.callback(worker.retire)
        yield Crew(workers, pool)


def _sweep(root: Path, before: set[str]) -> None:
    """Trials undo what they write, but not what their child processes write."""
    for name in set(entries_in(root)) - before:
        path = root / name
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        elif os.path.lexists(path):
            path.unlink()
