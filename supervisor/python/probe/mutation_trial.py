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
from .mutation_files import FileGuard, undo
from .mutation_import import VARIABLE
from .mutation_scout import Scout, note_primers

# Tests mock these, and a mutant may keep the mock from being undone. A tuple hides the clocks from
# freezegun, which replaces module attributes.
_set_timer, _getpid, _write, _encode = signal.setitimer, os.getpid, os.write, json.dumps
_CLOCKS = (resource.getrusage, time.monotonic)
TICK_SECONDS = 0.02
TEARDOWN_SECONDS = 2.0


class Trial:
    """The child's side: runs the job's tests under real pytest, and tells how each went."""

    def __init__(self, job: dict[str, Any], setup: dict[str, Any], pipe: int, lock: int) -> None:
        self.job = job
        self.scout = Scout(job["sites"], setup["note"]) if job["sites"] is not None else None
        self._pipe, self._folder = pipe, setup["folder"]
        self._modules = set(sys.modules) if self.scout else set()
        self._pid = os.getpid()
        environment.hide(VARIABLE, setup["note"])
        FileGuard(setup["root"], setup["folder"], lock, self._tell).install()
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        self._begin(job["steps"][0])

    def abandon(self, outcome: str, detail: str = "") -> NoReturn:
        self._tell("step", {"outcome": outcome, "detail": detail[-2000:]})
        self.leave()

    def leave(self) -> NoReturn:
        self._tell("done")
        os._exit(0)

    def wind_down(self) -> None:
        """Whatever happens from here on is no test's doing."""
        self._tell("judged")
        _set_timer(signal.ITIMER_PROF, 0)

    def finish(self) -> NoReturn:
        if self.scout:
            with suppress(Exception):  # tests may have left anything mocked
                note_primers(self._folder, self._modules)
        self.leave()

    def collected(self, detail: str) -> None:
        found = self.scout and {**self._findings(lambda: None), "blind": self.scout.is_blind()}
        self._tell(
            "step", {**self._spent(), **(found or {}), "outcome": "passed", "detail": detail}
        )

    def step(self, step: dict[str, Any], run: Callable[[], str], **facts: Any) -> bool:
        """Run one test. False if the trial is over."""
        self._begin(step)
        outcome = run()
        report = {**self._spent(), **facts}
        if self.scout:
            report.update(self._findings(run))
        elif outcome == "failed" and self.job["source"]:
            self._begin(step)
            outcome = "failed" if run() == "failed" else "shaky"
        self._tell("step", {**report, "outcome": outcome})
        return self.job["exhaustive"] or outcome not in ("failed", "shaky")

    def _findings(self, repeat: Callable[[], object]) -> dict[str, Any]:
        """What a test runs only once is behind a cache or a shared fixture: later tests see it."""
        assert self.scout
        hits, elsewhere = self.scout.take()
        if hits or elsewhere:
            repeat()
        again, elsewhere_again = self.scout.take()
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        return {
            "hits": list(hits | again),
            "lasting": list(hits - again),
            "loaded": bool(self.scout.loaded),
            "elsewhere": elsewhere,
            "lasting_elsewhere": elsewhere and not elsewhere_again,
            "megabytes": peak / (2**20 if sys.platform == "darwin" else 2**10),
        }

    def _begin(self, step: dict[str, Any]) -> None:
        # Unhandled, SIGPROF ends the process even inside C code, and only CPU time brings it on.
        _set_timer(signal.ITIMER_PROF, step["cpu"])
        self._started = _clocks()

    def _spent(self) -> dict[str, float]:
        cpu, wall = _clocks()
        return {"cpu": cpu - self._started[0], "wall": wall - self._started[1]}

    def _tell(self, *event: Any) -> None:
        if _getpid() == self._pid:
            _write(self._pipe, _encode(event).encode() + b"\n")
        elif event[0] in ("step", "done"):
            os._exit(1)  # a process that a test forked has run on into pytest


def _clocks() -> tuple[float, float]:
    usage = _CLOCKS[0](resource.RUSAGE_SELF)  # `process_time` moves in ticks while a timer is set
    return usage.ru_utime + usage.ru_stime, _CLOCKS[1]()


class TrialWatch:
    """The parent's side: hears the trial's events, holds it to its limits, and ends it."""

    def __init__(self, pid: int, pipe: int, job: dict[str, Any]) -> None:
        self._pid, self._pipe, self._job = pid, pipe, job
        self._steps: list[dict[str, Any]] = []
        self._touched: list[list[Any]] = []
        self._status: int | None = None
        self._waiting = self._judged = False
        self.had_turn = False
        self._since = time.monotonic()

    def finish(self) -> list[dict[str, Any]]:
        """What became of each step that began."""
        try:
            ending = self._listen()
        finally:
            self._end()
        if ending == "crashed" and self._status is not None and os.WIFSIGNALED(self._status):
            ending = "timed_out" if os.WTERMSIG(self._status) == signal.SIGPROF else ending
        if ending and not self._judged and len(self._steps) < len(self._job["steps"]):
            self._steps.append({"outcome": ending})
        return self._steps

    def _listen(self) -> str | None:
        for event in self._events():
            if event is None:
                if excess := self._excess():
                    return excess
                continue
            kind, *details = event
            self._since = time.monotonic()
            if kind == "done":
                return None
            if kind == "step":
                self._steps.append(details[0])
            elif kind == "touched":
                self._touched.append(details)
            elif kind == "waiting":
                self._waiting, self.had_turn = details[0], True
            self._judged |= kind == "judged"
        return "crashed"

    def _events(self) -> Iterator[list[Any] | None]:
        """None when all is quiet. Its children may hold the pipe open after the trial is dead."""
        rest = b""
        poll = select.poll()
        poll.register(self._pipe, select.POLLIN)
        while True:
            if poll.poll(TICK_SECONDS * 1000):
                chunk = os.read(self._pipe, 1 << 16)
                if not chunk:
                    return
                *lines, rest = (rest + chunk).split(b"\n")
                yield from map(json.loads, lines)
            elif self._status is not None:
                return
            elif (exited := os.waitpid(self._pid, os.WNOHANG))[0]:
                self._status = exited[1]
            else:
                yield None

    def _excess(self) -> str | None:
        if _resident_megabytes(self._pid) > self._job["megabytes"]:
            return "timed_out"
        steps = self._job["steps"]
        allowed = steps[min(len(self._steps), len(steps) - 1)]["wall"]
        allowed += TEARDOWN_SECONDS * self._judged
        crowding = max(1.0, os.getloadavg()[0] / (os.cpu_count() or 1))
        late = not self._waiting and time.monotonic() - self._since > allowed * crowding
        return "blocked" if late else None

    def _end(self) -> None:
        with suppress(OSError):
            os.killpg(self._pid, signal.SIGKILL)
        if self._status is None:
            os.kill(self._pid, signal.SIGKILL)  # it may not have a group of its own yet
            self._status = os.waitpid(self._pid, 0)[1]
        os.close(self._pipe)
        undo(self._touched)


def _resident_megabytes(pid: int) -> float:
    try:
        with open(f"/proc/{pid}/statm", "rb") as file:
            return int(file.read().split()[1]) * mmap.PAGESIZE / 2**20
    except OSError:
        return 0
