"""Whether a run has ended, and if not, whether anything is still working on it."""

from enum import StrEnum

import psutil

from scate.supervisor.store.reading import Entry

CLOCK_SLACK = 2.0
"""A process's start time is worked out from the clock, which may since have been corrected."""


class State(StrEnum):
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    RUNNING = "running"
    PAUSED = "paused"
    KILLED = "killed"
    UNFINISHED = "unfinished"
    """The store cannot tell whether it will go on."""

    @property
    def has_ended(self) -> bool:
        return self in (State.FINISHED, State.INTERRUPTED, State.FAILED)


def state_of(entry: Entry) -> State:
    if entry.report and entry.report.interrupted:
        return State.INTERRUPTED
    if entry.report:
        return State.FAILED if entry.report.error else State.FINISHED
    if entry.has_session or not entry.header.process:
        return State.UNFINISHED
    return State.RUNNING if _is_alive(*entry.header.process) else State.KILLED


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started) < CLOCK_SLACK
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
