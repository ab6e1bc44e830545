"""Runs trials for scate: a line of JSON in for each job, and a line out for its steps.

It starts pytest and pauses it just before the target is imported. A trial is then one of these:

- warm: a fork of a second pause, after collection, in which one function's code is swapped;
- shared: such a fork that lives on, and takes one mutant after another;
- early: a fork of the first pause, which goes on to import the mutant and collect;
- fresh: a new interpreter, where a fork would share threads, connections or open files.
"""

from __future__ import annotations

import fcntl
import gc
import json
import os
import random
import stat
import sys
import tempfile
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, NamedTuple, NoReturn

from .mutation_files import SharedLock
from .mutation_import import compile_in_place, intercept, publish
from .mutation_primers import load_primers
from .mutation_swap import LiveCode
from .mutation_trial import EventLog, Trial, TrialWatch

Job = dict[str, Any]
Steps = list[dict[str, Any]]

UNFIT: Steps = [{"outcome": "unfit"}]
_decode = json.loads  # tests run in the shared process, and may leave it patched


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._in, self._out = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")

    def __iter__(self) -> Iterator[Any]:
        return map(_decode, self._in)

    def listen(self) -> Iterator[Any]:
        """Only receive, so that the messages end when the sender does."""
        self._out.close()
        return iter(self)

    def send(self, message: object) -> None:
        self._out.write(json.dumps(message).encode() + b"\n")
        self._out.flush()

    def close(self) -> None:
        self._in.close()
        self._out.close()


class SharedProcess(NamedTuple):
    pid: int
    pipe: int
    jobs: Channel


class MutationServer:
    def __init__(self, setup: dict[str, Any], channel: Channel | None, trial: Trial | None) -> None:
        self.setup = setup
        self.trial = trial
        self.live: LiveCode | None = None
        self.jobs: Iterator[Job] = iter(())
        """In the shared process, the jobs that follow its first."""
        self._channel = channel
        self._paused = trial is not None
        self._warm: Channel | None = None
        self._shared: SharedProcess | None = None
        self._loaded: list[CodeType] = []
        self._plain_loader = True
        self._lock = SharedLock(os.open(setup["lock"], os.O_RDWR | os.O_CREAT))
        self._log = EventLog(setup["folder"])
        self._inherited = list_shared_fds()

    def run(self) -> NoReturn:
        with tempfile.TemporaryFile() as log:
            os.dup2(log.fileno(), 2)
            intercept(self.setup["path"], self._load)  # first, for pytest may import the target
            from . import common
            from .launch import run_pytest
            from .mutation_plugin import TrialPlugin

            common.limit_memory(self.setup["memory_mb"])
            try:
                run_pytest(self.setup["args"], [TrialPlugin(self)])
            except BaseException:
                sys.excepthook(*sys.exc_info())
            sys.stderr.flush()
            log.seek(0)
            reason = log.read().decode(errors="replace")
        if self.trial:
            self.trial.abandon("failed", reason)
        if self._channel and not self._paused:
            self._channel.send([{"outcome": "error", "detail": reason[-2000:]}])
        os._exit(1)

    def pause_before_import(self) -> None:
        """Serve until the end. It returns only in a fork: an early trial, or the warm server."""
        if self._paused:
            return
        assert self._channel
        self._paused = True
        forkable = self._is_forkable()
        gc.freeze()
        published = None
        for job in self._channel:
            order = {"edit": job["edit"], "sites": job["sites"]}
            if order != published:
                publish(self.setup["note"], self.setup["path"], published := order)
            if job["route"] == "early":
                steps = self._try(job, self._fork if forkable else self._spawn)
            else:
                steps = self._relay(job) if forkable else UNFIT
            if steps is None:
                return
            self._channel.send(steps)
        os._exit(0)

    def pause_before_tests(self) -> Trial:
        """Serve until the end. It returns only in a warm trial."""
        assert self._channel
        load_primers(self.setup["folder"])
        fit = self._is_forkable() and self._plain_loader
        self.live = LiveCode(self._loaded)
        gc.freeze()
        for job in self._channel:
            steps = self._try(job, self._fork) if fit else UNFIT
            if self.trial:
                if job["route"] == "warm" and job["swap"] and not self.live.swap(*job["swap"]):
                    self.trial.abandon("unfit")
                return self.trial
            self._channel.send(steps)
        os._exit(0)

    def _load(self, loader: SourceFileLoader) -> CodeType | None:
        self.pause_before_import()
        if self.trial and self.trial.scout:
            return self.trial.scout.instrument(loader)
        if self.trial:
            edit = self.trial.job["edit"]
            return compile_in_place(edit, loader) if edit else None
        self._plain_loader &= type(loader) is SourceFileLoader
        self._loaded.append(loader.source_to_code(loader.get_data(loader.path), loader.path))
        return self._loaded[-1]

    def _is_forkable(self) -> bool:
        return self.setup["fork"] and not has_threads() and list_shared_fds() <= self._inherited

    def _try(self, job: Job, start: Callable[[Job, int], int]) -> Steps | None:
        """Run a trial. One that failed while another changed shared files is run again, alone."""
        quiet = self._lock.count()
        for alone in (False, True):
            if alone:
                self._lock.take()
            self._log.start_afresh()
            watch = self._start_shared(job) if job["route"] == "shared" else self._start(job, start)
            if not watch:
                return None
            steps = watch.finish()
            if self._shared and job["route"] == "shared" and not watch.is_ready:
                self._shared.jobs.close()
                self._shared = None
            disturbed = self._lock.was_taken_since(quiet, own=watch.had_turn)
            if alone or watch.had_turn:
                self._lock.release()
            if not disturbed or all(step["outcome"] == "passed" for step in steps):
                break
        return steps

    def _start(self, job: Job, start: Callable[[Job, int], int]) -> TrialWatch | None:
        """Start a process for a job. None in that process."""
        reading, writing = os.pipe()
        pid = start(job, writing)
        os.close(writing if pid else reading)
        return TrialWatch(pid, reading, self._log, job) if pid else None

    def _start_shared(self, job: Job) -> TrialWatch | None:
        """Hand a job to the shared process, which is forked if there is none. None in that fork."""
        if self._shared:
            self._shared.jobs.send(job)
            return TrialWatch(self._shared.pid, self._shared.pipe, self._log, job)
        jobs = Channel(*os.pipe())
        if watch := self._start(job, self._fork):
            self._shared = SharedProcess(watch.pid, watch.pipe, jobs)
        else:
            self.jobs = jobs.listen()
        return watch

    def _fork(self, job: Job, pipe: int) -> int:
        if pid := fork():
            return pid
        os.setpgid(0, 0)
        shared = self._shared.jobs if self._shared else None
        for channel in filter(None, (self._channel, self._warm, shared)):
            channel.close()
        self.trial = Trial(job, self.setup, pipe, self._lock.descriptor)
        return 0

    def _spawn(self, job: Job, pipe: int) -> int:
        order = os.path.join(self.setup["folder"], "job.json")
        with open(order, "w") as file:
            json.dump([job, self.setup, pipe, self._lock.descriptor], file)
        for descriptor in (pipe, self._lock.descriptor):
            os.set_inheritable(descriptor, True)
        program = f"import sys; del sys.path[0]; from {__name__} import main; main()"
        argv = [sys.executable, "-c", program, order]
        return os.posix_spawn(sys.executable, argv, self.setup["env"], setpgroup=0)

    def _relay(self, job: Job) -> Steps | None:
        assert self._channel
        if not self._warm:
            jobs, replies = os.pipe(), os.pipe()
            near, far = Channel(replies[0], jobs[1]), Channel(jobs[0], replies[1])
            if not fork():
                near.close()
                self._channel.close()
                self._channel = far
                self._inherited = list_shared_fds()
                return None
            far.close()
            self._warm = near
        with suppress(BrokenPipeError):
            self._warm.send(job)
        return next(iter(self._warm), UNFIT)


def main() -> None:
    if sys.argv[1:]:
        with open(sys.argv.pop()) as file:
            job, setup, pipe, lock = json.load(file)
        os.chdir(setup["root"])
        MutationServer(setup, None, Trial(job, setup, pipe, lock)).run()
    channel = Channel(os.dup(0), os.dup(1))
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    MutationServer({**next(iter(channel)), "env": dict(os.environ)}, channel, None).run()


def fork() -> int:
    """Fork without reseeding `random`, which tests may have seeded at import."""
    state = random.getstate()
    pid = os.fork()
    if not pid:
        random.setstate(state)
    return pid


def list_shared_fds() -> set[tuple[int, int]]:
    """Connections, and named files whose position a fork would share. Logs only grow."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            status = os.fstat(descriptor)
            appends = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
            named = stat.S_ISREG(status.st_mode) and status.st_nlink and not appends
            if named or stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode):
                found.add((status.st_dev, status.st_ino))
    return found


def has_threads() -> bool:
    """Whether a fork would lose a thread. A library may stop its own, as OpenBLAS does."""
    if threading.active_count() > 1:
        return True
    if len(os.listdir("/proc/self/task")) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pid = os.fork()
        if not pid:
            os._exit(0)
        os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) > 1
