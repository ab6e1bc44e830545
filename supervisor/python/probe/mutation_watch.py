"""The parent's side of a trial: hears its events, holds it to its limits, and ends it."""

from __future__ import annotations

import json
import mmap
import os
import select
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .mutation_files import undo

TICK_SECONDS = 0.02
TEARDOWN_SECONDS = 2.0


class Watch:
    """A trial is a row of steps: import and collection, and then one test after another."""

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
