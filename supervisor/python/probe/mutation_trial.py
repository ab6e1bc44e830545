"""Both sides of a trial, which is a row of steps: import and collection, then test after test."""

from __future__ import annotations

import json
import mmap
import os
import resource
import select
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from . import environment
from .imports import list_loaded_files
from .mutation_files import FileGuard, undo
from .mutation_import import VARIABLE
from .mutation_primers import note_primers
from .mutation_scout import Scout, list_calls

# Tests mock these, and a mutant may keep the mock from being undone. A tuple hides the clocks from
# freezegun, which replaces module attributes.
_set_timer, _getpid, _exit, _encode = signal.setitimer, os.getpid, os._exit, json.dumps
_open, _fstat, _write = os.open, os.fstat, os.write
_CLOCKS = (resource.getrusage, time.monotonic)
TICK_SECONDS = 0.02
CLOSED_TICK_SECONDS = 0.002
"""Once the pipe is closed: the trial is dying, or a test has closed it."""
TEARDOWN_SECONDS = 2.0
MOST_LEAKED_MEGABYTES = 20
LONGEST_LOG = 1 << 20


class EventLog:
    """A file that a trial writes its events to, so that no event wakes the parent.

    A test may close any descriptor, and a file can be opened again.
    """

    def __init__(self, folder: str) -> None:
        self._path = os.path.join(folder, "events")
        self._descriptor = self._open()
        self._identity, self._read = _fstat(self._descriptor)[1:3], 0
        self.was_closed = False

    def write(self, event: object) -> None:
        try:
            is_open = _fstat(self._descriptor)[1:3] == self._identity
        except OSError:
            is_open = False
        if not is_open:
            self._descriptor, self.was_closed = self._open(), True
        _write(self._descriptor, _encode(event).encode() + b"\n")

    def read_new(self) -> list[list[Any]]:
        size = _fstat(self._descriptor).st_size
        data = os.pread(self._descriptor, size - self._read, self._read)
        self._read += data.rfind(b"\n") + 1
        return list(map(json.loads, data.split(b"\n")[:-1]))

    def start_afresh(self) -> None:
        """Pass over what earlier trials wrote."""
        self._read = _fstat(self._descriptor).st_size
        if self._read > LONGEST_LOG:
            os.ftruncate(self._descriptor, 0)
            self._read = 0

    def _open(self) -> int:
        return _open(self._path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)


class Trial:
    """The child's side: runs the job's tests under real pytest, and tells how each went."""

    def __init__(self, job: dict[str, Any], setup: dict[str, Any], pipe: int, lock: int) -> None:
        """A byte on `pipe` wakes the parent."""
        self.job, self._log = job, EventLog(setup["folder"])
        self.scout = None if job["sites"] is None else Scout(job["sites"], setup["note"])
        self._root = os.path.join(setup["root"], "")
        self._pipe, self._folder = pipe, setup["folder"]
        self._modules = set(sys.modules) if self.scout else set()
        self._lists_calls, self._imported = job["sites"] == [], 0
        self._pid, self._megabytes = os.getpid(), 0.0
        environment.hide(VARIABLE, setup["note"])
        FileGuard(setup["root"], setup["folder"], lock, self._tell).install()
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        self._begin(job["steps"][0])

    def abandon(self, outcome: str, detail: str = "") -> NoReturn:
        self._tell("step", {"outcome": outcome, "detail": detail[-2000:]})
        self.leave()

    def leave(self) -> NoReturn:
        self._tell("done")
        _exit(0)

    def wind_down(self) -> None:
        """Whatever happens from here on is no test's doing."""
        self._tell("judged")
        _set_timer(signal.ITIMER_PROF, 0)

    def finish(self) -> NoReturn:
        if self.scout:
            with suppress(Exception):  # tests may have left anything mocked
                note_primers(self._folder, self._modules)
        self.leave()

    def report_collection(self, detail: str) -> None:
        report = {**self._measure(), "outcome": "passed", "detail": detail}
        if self.scout:
            self.scout.look_for_rewriting()
            report.update(self.scout.take(), **self._take_stock())
        self._tell("step", report)

    def step(self, step: dict[str, Any], run: Callable[[], str], **facts: Any) -> bool:
        """Run one test. False if the trial is over."""
        if self.scout:
            self._tell("step", {**self._explore(self.scout, step, run), **facts})
            return True
        outcome = self.time(step, run)
        spent = self._measure()
        if outcome == "failed" and self.job["twice"] and step is self.job["steps"][1]:
            outcome = "failed" if self.time(step, run) == "failed" else "shaky"
        self.report(outcome, **spent)
        return self.job["exhaustive"] or outcome not in ("failed", "shaky")

    def time(self, step: dict[str, Any], run: Callable[[], str]) -> str:
        """Run a test within its limit."""
        self._begin(step)
        return run()

    def report(self, outcome: str, **facts: Any) -> None:
        self._tell("step", {"outcome": outcome, **facts})

    def await_job(self, jobs: Iterator[dict[str, Any]], outcome: str) -> None:
        """Report a job's last step, and stay alive for another, unless mutants have leaked much."""
        _set_timer(signal.ITIMER_PROF, 0)
        self._megabytes = self._megabytes or _peak_megabytes()
        if _peak_megabytes() > self._megabytes + MOST_LEAKED_MEGABYTES or self._log.was_closed:
            self.abandon(outcome)
        self._tell("ready", {"outcome": outcome})
        try:
            self.job = next(jobs)
        except (StopIteration, OSError):
            _exit(0)

    def _explore(
        self, scout: Scout, step: dict[str, Any], run: Callable[[], str]
    ) -> dict[str, Any]:
        """Run a test twice: what it runs only once is behind a cache or a shared fixture."""
        self._begin(step)
        outcome, functions = list_calls(run, self._root) if self._lists_calls else (run(), None)
        report = {**self._measure(), **scout.take(), "outcome": outcome, "functions": functions}
        if (report["hits"] or step["covers"]) and outcome == "passed":
            repeats = self.time(step, run) == "passed"
            report["again"] = {**self._measure(), "hits": scout.take()["hits"], "passed": repeats}
        return {**report, **self._take_stock()}

    def _take_stock(self) -> dict[str, Any]:
        """The peak of memory, and the project's files that are imported, if there may be more."""
        stock: dict[str, Any] = {"megabytes": _peak_megabytes()}
        if self._lists_calls and self._imported != len(sys.modules):
            self._imported = len(sys.modules)
            files = (file for file in list_loaded_files() if file.startswith(self._root))
            stock["files"] = [file[len(self._root) :] for file in files]
        return stock

    def _begin(self, step: dict[str, Any]) -> None:
        # Unhandled, SIGPROF ends the process even inside C code, and only CPU time brings it on.
        _set_timer(signal.ITIMER_PROF, step["cpu"])
        self._started = _clocks()

    def _measure(self) -> dict[str, float]:
        cpu, wall = _clocks()
        return {"cpu": cpu - self._started[0], "wall": wall - self._started[1]}

    def _tell(self, *event: Any) -> None:
        is_last = event[0] in ("done", "ready")
        if _getpid() == self._pid:
            self._log.write(event)
            if is_last and not self._log.was_closed:
                _write(self._pipe, b"!")
        elif is_last or event[0] == "step":
            _exit(1)  # a process that a test forked has run on into pytest


def _peak_megabytes() -> float:
    peak: int = _CLOCKS[0](resource.RUSAGE_SELF).ru_maxrss
    return peak / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def _clocks() -> tuple[float, float]:
    usage = _CLOCKS[0](resource.RUSAGE_SELF)  # `process_time` moves in ticks while a timer is set
    return usage.ru_utime + usage.ru_stime, _CLOCKS[1]()


class TrialWatch:
    """The parent's side: hears a trial's events, holds it to its limits, and ends it."""

    def __init__(self, pid: int, pipe: int, log: EventLog, job: dict[str, Any]) -> None:
        self.pid, self.pipe, self._log, self._job = pid, pipe, log, job
        self._steps: list[dict[str, Any]] = []
        self._touched: list[list[Any]] = []
        self._status: int | None = None
        self._waiting = self._judged = False
        self.had_turn = False
        self.is_ready = False
        """Whether the process lives on, and waits for another job."""
        self._since = time.monotonic()

    def finish(self) -> list[dict[str, Any]]:
        """What became of each step that began."""
        try:
            ending = self._listen()
        finally:
            if not self.is_ready:
                self._end()
        if ending == "crashed" and self._status is not None and os.WIFSIGNALED(self._status):
            ending = "timed_out" if os.WTERMSIG(self._status) == signal.SIGPROF else ending
        if ending and not self._judged and len(self._steps) < len(self._job["steps"]):
            self._steps.append({"outcome": ending})
        return self._steps

    def _listen(self) -> str | None:
        for event in self._read_events():
            if event is None:
                if excess := self._find_excess():
                    return excess
                continue
            kind, *details = event
            self._since = time.monotonic()
            if kind in ("done", "ready"):
                self._steps += details
                self.is_ready = kind == "ready" and not self.had_turn and self._status is None
                return None
            if kind == "step":
                self._steps.append(details[0])
            elif kind == "touched":
                self._touched.append(details)
            elif kind == "waiting":
                self._waiting, self.had_turn = details[0], True
            self._judged |= kind == "judged"
        return "crashed"

    def _read_events(self) -> Iterator[list[Any] | None]:
        """Yield events, or None when quiet, until the trial dies. Its pipe may outlive it."""
        poll = select.poll()
        poll.register(self.pipe, select.POLLIN)
        while self._status is None:
            if poll.poll(TICK_SECONDS * 1000) and not os.read(self.pipe, 1 << 10):
                time.sleep(CLOSED_TICK_SECONDS)
            if (exited := os.waitpid(self.pid, os.WNOHANG))[0]:
                self._status = exited[1]
            yield from self._log.read_new()
            if self._status is None:
                yield None

    def _find_excess(self) -> str | None:
        if _resident_megabytes(self.pid) > self._job["megabytes"]:
            return "timed_out"
        steps = self._job["steps"]
        allowed = steps[min(len(self._steps), len(steps) - 1)]["wall"]
        allowed += TEARDOWN_SECONDS * self._judged
        crowding = max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1))
        late = not self._waiting and time.monotonic() - self._since > allowed * crowding
        return "blocked" if late else None

    def _end(self) -> None:
        with suppress(OSError):
            os.killpg(self.pid, signal.SIGKILL)
        if self._status is None:
            os.kill(self.pid, signal.SIGKILL)  # it may not have a group of its own yet
            self._status = os.waitpid(self.pid, 0)[1]
        os.close(self.pipe)
        undo(self._touched)


def _resident_megabytes(pid: int) -> float:
    try:
        with open(f"/proc/{pid}/statm", "rb") as file:
            return int(file.read().split()[1]) * mmap.PAGESIZE / 2**20
    except OSError:
        return 0
