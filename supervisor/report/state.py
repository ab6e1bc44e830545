"""Whether a run has ended, and if not, whether anything is still working on it."""

from enum import StrEnum

import psutil

from scate.supervisor.campaign import control, model
from scate.supervisor.store.reading import Entry
from scate.supervisor.store.store import Store

CLOCK_SLACK = 2.0
"""A process's start time is worked out from the clock, which may since have been corrected."""


class State(StrEnum):
    FINISHED = "finished"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    RUNNING = "running"
    PAUSED = "paused"
    RESUMABLE = "resumable"
    """A campaign that was interrupted or killed."""
    KILLED = "killed"
    UNFINISHED = "unfinished"
    """The store cannot tell whether it will go on."""

    @property
    def has_ended(self) -> bool:
        return self in (State.FINISHED, State.INTERRUPTED, State.FAILED)


def state_of(store: Store, entry: Entry) -> State:
    if entry.report and entry.report.interrupted:
        return State.INTERRUPTED
    if entry.report:
        return State.FAILED if entry.report.error else State.FINISHED
    if night := control.state_of(store, entry.id):
        resting = {model.State.PAUSED: State.PAUSED, model.State.INTERRUPTED: State.RESUMABLE}
        return resting.get(night, State.RUNNING)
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
