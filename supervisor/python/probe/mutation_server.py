"""Runs trials for scate: a line of JSON in for each job, and a line out for its steps.

It starts pytest and pauses it just before the target is imported. A trial is then one of these:

- warm: a fork of a second pause, after collection, in which one function's code is swapped;
- early: a fork of the first pause, which goes on to import the mutant and collect;
- fresh: a new interpreter, where a fork would share threads, connections or open files.
"""

from __future__ import annotations

import gc
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib.machinery import SourceFileLoader
from types import CodeType
from typing import Any, NoReturn

from .mutation_files import Turns
from .mutation_fork import fork, has_threads, shared_descriptors
from .mutation_import import compiled, intercept, publish
from .mutation_primers import load_primers
from .mutation_swap import LiveCode
from .mutation_trial import Trial
from .mutation_watch import Watch

Job = dict[str, Any]
Steps = list[dict[str, Any]]

UNFIT = [{"outcome": "unfit"}]


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self._in, self._out = os.fdopen(incoming, "rb"), os.fdopen(outgoing, "wb")

    def __iter__(self) -> Iterator[Any]:
        return map(json.loads, self._in)

    def send(self, message: object) -> None:
        self._out.write(json.dumps(message).encode() + b"\n")
        self._out.flush()

    def close(self) -> None:
        self._in.close()
        self._out.close()


class Server:
    def __init__(self, setup: dict[str, Any], channel: Channel | None, trial: Trial | None) -> None:
        self.setup = setup
        self.trial = trial
        self._channel = channel
        self._paused = trial is not None
        self._warm: Channel | None = None
        self._loaded: list[CodeType] = []
        self._plain_loader = True
        self._turns = Turns(os.open(setup["lock"], os.O_RDWR | os.O_CREAT))
        self._inherited = shared_descriptors()

    def run(self) -> NoReturn:
        with tempfile.TemporaryFile() as log:
            os.dup2(log.fileno(), 2)
            intercept(self.setup["path"], self._load)  # first, for pytest may import the target
            import pytest

            from .common import limit_memory
            from .mutation_plugin import Plugin

            limit_memory(self.setup["memory_mb"])
            try:
                pytest.main(self.setup["args"], plugins=[Plugin(self)])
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
        for job in self._channel:
            publish(self.setup["note"], self.setup["path"], job["source"] or "")
            if job["route"] != "warm":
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
        live = LiveCode(self._loaded)
        gc.freeze()
        for job in self._channel:
            steps = self._try(job, self._fork) if fit else UNFIT
            if self.trial:
                if job["swap"] and not live.swap(*job["swap"]):
                    self.trial.abandon("unfit")
                return self.trial
            self._channel.send(steps)
        os._exit(0)

    def _load(self, loader: SourceFileLoader) -> CodeType | None:
        self.pause_before_import()
        if self.trial and self.trial.scout:
            return self.trial.scout.instrumented(loader.path)
        if self.trial:
            source = self.trial.job["source"]
            return compiled(source, loader) if source else None
        self._plain_loader &= type(loader) is SourceFileLoader
        self._loaded.append(loader.source_to_code(loader.get_data(loader.path), loader.path))
        return self._loaded[-1]

    def _is_forkable(self) -> bool:
        return self.setup["fork"] and not has_threads() and shared_descriptors() <= self._inherited

    def _try(self, job: Job, start: Callable[[Job, int], int]) -> Steps | None:
        """A failure while another worker was changing shared files is tried again, alone."""
        quiet = self._turns.count()
        for alone in (False, True):
            if alone:
                self._turns.take()
            reading, writing = os.pipe()
            if not (pid := start(job, writing)):
                os.close(reading)
                return None
            os.close(writing)
            watch = Watch(pid, reading, job)
            steps = watch.finish()
            disturbed = self._turns.was_taken_since(quiet, own=watch.had_turn)
            if alone or watch.had_turn:
                self._turns.release()
            if not disturbed or all(step["outcome"] == "passed" for step in steps):
                break
        return steps

    def _fork(self, job: Job, pipe: int) -> int:
        if pid := fork():
            return pid
        os.setpgid(0, 0)
        for channel in filter(None, (self._channel, self._warm)):
            channel.close()
        self.trial = Trial(job, self.setup, pipe, self._turns.descriptor)
        return 0

    def _spawn(self, job: Job, pipe: int) -> int:
        order = os.path.join(self.setup["folder"], "job.json")
        with open(order, "w") as file:
            json.dump([job, self.setup, pipe, self._turns.descriptor], file)
        for descriptor in (pipe, self._turns.descriptor):
            os.set_inheritable(descriptor, True)
        argv = [sys.executable, "-m", f"{__package__}.mutation_server", order]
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
                self._inherited = shared_descriptors()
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
        Server(setup, None, Trial(job, setup, pipe, lock)).run()
    channel = Channel(os.dup(0), os.dup(1))
    nothing = os.open(os.devnull, os.O_RDWR)
    os.dup2(nothing, 0)
    os.dup2(nothing, 1)
    Server({**next(iter(channel)), "env": dict(os.environ)}, channel, None).run()


if __name__ == "__main__":
    main()
