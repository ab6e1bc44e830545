"""Whether a run has ended, and if not, whether anything is still working on it."""

from enum import StrEnum
from pathlib import Path

import psutil

from scate.supervisor.model.campaign import CampaignState, DesiredState
from scate.supervisor.report.headline import NextStep, enter
from scate.supervisor.settings.home import run_folder
from scate.supervisor.store.campaigns import Campaign, list_campaigns
from scate.supervisor.store.reading import RunListing
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.locks import checkout_lock, read_holder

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
    for campaign in list_campaigns(store, entry.id):
        resting = {
            CampaignState.PAUSED: RunState.PAUSED,
            CampaignState.INTERRUPTED: RunState.RESUMABLE,
        }
        return resting.get(campaign_state(campaign, find_daemon(campaign)), RunState.RUNNING)
    if entry.has_session or not entry.header.process:
        return RunState.UNFINISHED
    return RunState.RUNNING if _is_alive(*entry.header.process) else RunState.KILLED


def name_state(state: str, is_stopped: bool) -> str:
    """Name a state for people. In JSON a stopped campaign is `finished`, which scripts wait for."""
    return "stopped" if state == RunState.FINISHED and is_stopped else state


def list_ways_on(store: Store, entry: RunListing, state: RunState) -> list[NextStep]:
    """List what to type for a run that has not ended, or that can go on."""
    if command := resume_command(store, entry.id, state):
        return [NextStep("Go on", command)]
    if state is RunState.PAUSED:
        return [NextStep("Go on", f"scate campaign resume {entry.id}")]
    if state is RunState.RUNNING and list_campaigns(store, entry.id):
        return [NextStep("Watch", f"scate campaign status {entry.id} --watch")]
    if state is RunState.RUNNING:
        return [NextStep("Look again", f"scate report {entry.id}")]
    if state is RunState.UNFINISHED and entry.has_session:
        step = f"{enter(entry.repo)}scate step"
        return [NextStep("Go on", step), NextStep("Deliver", f"{step} --finish")]
    return []


def resume_command(store: Store, run: str, state: RunState) -> str | None:
    """Give the command that goes on with a run that has stopped short, while its copy is kept."""
    if state is RunState.RESUMABLE:
        return f"scate campaign resume {run}"
    is_open = state is not RunState.RUNNING and run in dict(store.list_resumable_runs())
    is_kept = is_open and (run_folder(run) / "history").exists()
    return f"scate run --resume {run}" if is_kept else None


def daemon_lock(top: Path) -> Path:
    """A checkout has one daemon at most, which notes its campaign and its pid there."""
    return checkout_lock(top, "campaign-")


def find_daemon(campaign: Campaign) -> int | None:
    """Return its pid. It holds the lock, so the pid cannot have been given to another process."""
    name, _, pid = (read_holder(daemon_lock(campaign.top)) or "").partition(" ")
    return int(pid) if name == campaign.id else None


def campaign_state(campaign: Campaign, pid: int | None) -> CampaignState:
    state, desired = campaign.progress.state, campaign.desired
    if state is not CampaignState.FINISHED and not pid:
        return CampaignState.INTERRUPTED
    # The daemon may not have seen the request yet.
    if desired is DesiredState.PAUSE and state in (CampaignState.RUNNING, CampaignState.SLEEPING):
        return CampaignState.PAUSING
    if desired is DesiredState.RUN and state in (CampaignState.PAUSING, CampaignState.PAUSED):
        return CampaignState.RUNNING
    return state


def _is_alive(pid: int, started: float) -> bool:
    try:
        process = psutil.Process(pid)
        is_same = abs(process.create_time() - started) < CLOCK_SLACK
        return is_same and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
