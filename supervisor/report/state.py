"""Whether a run has ended, and if not, whether anything is still working on it."""

from enum import StrEnum

import psutil

from scate.supervisor.drivers.campaign import control
from scate.supervisor.model import campaign as model
from scate.supervisor.store.reading import RunListing
from scate.supervisor.store.store import Store

CLOCK_SLACK = 2.0
"""A process's start time is worked out from the clock, which may since have been corrected."""


class RunState(StrEnum):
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
        return self in (RunState.FINISHED, RunState.INTERRUPTED, RunState.FAILED)


def state_of(store: Store, entry: RunListing) -> RunState:
    if entry.report and entry.report.interrupted:
        return RunState.INTERRUPTED
    if entry.report:
        return RunState.FAILED if entry.report.error else RunState.FINISHED
    if night := control.state_of(store, entry.id):
        resting = {
            model.CampaignState.PAUSED: RunState.PAUSED,
            model.CampaignState.INTERRUPTED: RunState.RESUMABLE,
        }
        return resting.get(night, RunState.RUNNING)
    if entry.has_session or not entry.header.process:
        return RunState.UNFINISHED
    return RunState.RUNNING if _is_alive(*entry.header.process) else RunState.KILLED


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started) < CLOCK_SLACK
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
