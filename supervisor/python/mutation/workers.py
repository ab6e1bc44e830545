"""Workers, each a paused pytest in the project's interpreter that runs trials on request."""

import json
import os
import select
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from queue import Queue
from typing import Any, TypeVar

from scate.adapters.process_tree import Tree, guarded
from scate.supervisor.python.mutation.fingerprint import list_entries
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.launcher import Launcher, run_in_probe

START_SECONDS = 600.0
CAN_FORK = sys.platform == "linux"  # macOS's system libraries crash in a fork

T = TypeVar("T")
R = TypeVar("R")


class StepOutcome(StrEnum):
    PASSED = "passed"
    SKIPPED = "skipped"
    FAILED = "failed"
    SHAKY = "shaky"  # failed, and then passed in the same process
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"  # out of CPU time or memory
    BLOCKED = "blocked"  # out of time by the clock
    MISSING = "missing"  # was not collected
    UNFIT = "unfit"  # this route cannot run it truly
    ERROR = "error"


@dataclass(frozen=True)
class TrialStep:
    """What became of importing and collecting, or of one test."""

    test: str
    outcome: StepOutcome
    facts: Mapping[str, Any]


class MutationWorker:
    def __init__(
        self, launcher: Launcher, tree: Tree, folder: Path, path: str, files: Sequence[str]
    ) -> None:
        folder.mkdir()
        args = [*launcher.pytest_args, "--assert=plain", "--continue-on-collection-errors", "-qq"]
        args += [f"--basetemp={folder / 'tmp'}", *(f"./{file}" for file in files)]
        self._setup = {
            "root": str(launcher.root),
            "path": str(launcher.root / path),
            "args": args,
            "files": list(files),
            "folder": str(folder),
            "note": str(folder / "mutant"),
            "lock": str(folder.parent / "lock"),
            "memory_mb": launcher.memory_mb,
            "fork": CAN_FORK,
        }
        self._command = launcher.command(*run_in_probe("mutation_server"))
        self._tree = tree
        self._retired = False
        self._process = self._start()

    def run(self, job: Mapping[str, Any]) -> list[TrialStep]:
        """Run a job, and return the steps that began. The first is import and collection."""
        if self._retired:
            raise InterruptedError
        if self._process.poll() is not None:
            self._stop()
            self._process = self._start()
        self._send(self._process, job)
        tests = [step["test"] for step in job["steps"]]
        try:
            reply = self._receive(START_SECONDS + 20 * sum(step["wall"] for step in job["steps"]))
            pairs = zip(tests, json.loads(reply), strict=False)
            return [TrialStep(test, StepOutcome(facts["outcome"]), facts) for test, facts in pairs]
        except ValueError:
            self._process.kill()
            self._process.wait()
            facts = {"detail": "the process that ran pytest ended"}
            return [TrialStep(tests[0], StepOutcome.ERROR, facts)]

    def retire(self) -> None:
        """Refuse further jobs. Any thread may call this."""
        self._retired = True
        self._process.kill()

    def close(self) -> None:
        self.retire()
        self._stop()

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            self._command.argv,
            cwd=self._command.cwd,
            env=self._tree.env(self._command.env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._tree.adopt(process.pid)
        self._send(process, self._setup)
        return process

    def _stop(self) -> None:
        with suppress(BrokenPipeError), self._process:
            pass  # closes the pipes and reaps it

    def _send(self, process: "subprocess.Popen[bytes]", message: object) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):  # the reply, or the lack of one, will tell
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()

    def _receive(self, seconds: float) -> bytes:
        assert self._process.stdout
        poll = select.poll()
        poll.register(self._process.stdout, select.POLLIN)
        data = b""
        while poll.poll(min(seconds, 2e6) * 1000):
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            data += chunk
            last = data.rstrip(b"\n").rpartition(b"\n")[2]  # start-up code may have printed
            if not chunk or (data.endswith(b"\n") and last.startswith(b"[{")):
                return last
        return b""


class MutationPool:
    def __init__(self, workers: Sequence[MutationWorker], threads: ThreadPoolExecutor) -> None:
        self.size = len(workers)
        self._threads = threads
        self._idle = Queue[MutationWorker]()
        for worker in workers:
            self._idle.put(worker)

    def map(self, work: Callable[[MutationWorker, T], R], items: Iterable[T]) -> Iterator[R]:
        def with_a_worker(item: T) -> R:
            worker = self._idle.get()
            try:
                return work(worker, item)
            finally:
                self._idle.put(worker)

        return self._threads.map(with_a_worker, items)

    def call(self, work: Callable[[MutationWorker], R]) -> R:
        return next(self.map(lambda worker, _: work(worker), [None]))


@contextmanager
def start_workers(
    launcher: Launcher, path: str, files: Sequence[str], size: int
) -> Iterator[MutationPool]:
    """Start a pool. No process that it starts, and no file that it adds, outlives the block."""
    with ExitStack() as stack:
        stack.callback(_sweep, launcher.root, set(list_entries(launcher.root)))
        scratch = tempfile.TemporaryDirectory(dir=launcher.scratch, ignore_cleanup_errors=True)
        folder = Path(stack.enter_context(scratch))
        closers = stack.enter_context(ExitStack())
        threads = ThreadPoolExecutor(size)
        stack.callback(threads.shutdown, cancel_futures=True)
        tree = stack.enter_context(guarded())
        workers = []
        for number in range(size):
            worker = MutationWorker(launcher, tree, folder / str(number), path, files)
            workers.append(closers.enter_context(closing(worker)))
            stack.callback(worker.retire)
        yield MutationPool(workers, threads)


def _sweep(root: Path, before: set[str]) -> None:
    """Remove new files. Trials undo what they write, but not what their children write."""
    for name in set(list_entries(root)) - before:
        remove(root / name)
