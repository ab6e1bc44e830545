"""The child's side of a trial: runs the job's tests under real pytest and tells how each went."""

from __future__ import annotations

import json
import os
import resource
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from .mutation_files import Guard
from .mutation_import import VARIABLE
from .mutation_primers import note_primers
from .mutation_scout import Scout


class Trial:
    def __init__(self, job: dict[str, Any], setup: dict[str, Any], pipe: int, lock: int) -> None:
        self.job = job
        self.scout = Scout(job["sites"], setup["note"]) if job["sites"] is not None else None
        self._pipe, self._folder = pipe, setup["folder"]
        self._modules = set(sys.modules) if self.scout else set()
        self._pid = os.getpid()
        os.environ[VARIABLE] = setup["note"]
        Guard(setup["root"], setup["folder"], lock, self._tell).install()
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


# Tests mock these, and a mutant may keep the mock from being undone. A tuple hides the clocks from
# freezegun, which replaces module attributes.
_set_timer, _getpid, _write, _encode = signal.setitimer, os.getpid, os.write, json.dumps
_CLOCKS = (resource.getrusage, time.monotonic)


def _clocks() -> tuple[float, float]:
    usage = _CLOCKS[0](resource.RUSAGE_SELF)  # `process_time` moves in ticks while a timer is set
    return usage.ru_utime + usage.ru_stime, _CLOCKS[1]()
