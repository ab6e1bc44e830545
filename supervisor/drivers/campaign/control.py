"""Watching and steering a campaign from another shell. It takes only the store, and no port."""

import json
import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.campaign import Activity, CampaignState, DesiredState
from scate.supervisor.report.state import campaign_state, find_daemon
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.store.campaigns import Campaign, CampaignLedger, campaigns
from scate.supervisor.store.store import Store

POLL_SECONDS = 0.25


@dataclass(frozen=True)
class CampaignStatus:
    """The fields are the keys of `--json`."""

    run: str
    state: CampaignState
    detail: str
    repo: str
    pid: int | None
    """Of the daemon, while there is one."""
    started: float
    deadline: float | None
    budget: float
    cost_usd: float
    turns: int
    surveyed: int
    begun: int
    finished: int
    workers: tuple[Activity, ...]
    branch: str | None
    patch: str | None
    error: str | None


def find(name: str | None, repo: str | None = None) -> Campaign:
    """By default the latest of the checkout that one is in, or else the latest of all."""
    with closing(Store(scate_home())) as store:
        known = campaigns(store)
    if name:
        if len(alike := [each for each in known if each.id.startswith(name)]) == 1:
            return alike[0]
        hint = f" The latest is {(alike or known)[0].id}." if known else ""
        problem = "Several campaigns have" if alike else "No campaign has"
        raise UsageError(f"{problem} an id that starts with {name}.{hint}")
    place = Path(repo or ".").resolve()
    here = [each for each in known if place.is_relative_to(each.top)]
    if not (found := here if repo else here or known):
        where = f"in {place}" if repo else f"under {scate_home()}"
        raise ScateError(f"There is no campaign {where}. Begin one with `scate campaign start`.")
    return next((each for each in found if find_daemon(each)), found[0])


def is_alive(campaign: Campaign) -> bool:
    """A daemon that has just been killed holds its lock for a moment longer."""
    if find_daemon(campaign):
        time.sleep(POLL_SECONDS)
    return bool(find_daemon(campaign))


def status_of_id(run: str) -> CampaignStatus:
    with closing(Store(scate_home())) as store:
        return status_of(store, run)


def status_of(store: Store, run: str) -> CampaignStatus:
    books = CampaignLedger(store, run)
    pid = find_daemon(books.campaign)  # first, so that one that ends meanwhile is not called dead
    campaign, report = books.campaign, store.report(run)
    progress, state = campaign.progress, campaign_state(campaign, pid)
    is_dead = state is CampaignState.INTERRUPTED
    return CampaignStatus(
        run,
        state,
        f"Go on: scate campaign resume {run}" if is_dead else progress.detail,
        campaign.charter.repo,
        pid,
        campaign.started,
        campaign.charter.deadline,
        campaign.charter.budget,
        campaign.spent,
        store.turns_taken(run),
        *(progress.targets, progress.begun, progress.finished),
        progress.workers if pid else (),
        *((report.branch, report.patch, report.error) if report else (None, None, None)),
    )


def ask(campaign: Campaign, wish: DesiredState) -> None:
    with closing(Store(scate_home())) as store:
        CampaignLedger(store, campaign.id).ask(wish)


def stop(campaign: Campaign) -> bool:
    """Waits for its daemon to leave. False if the campaign is still to be delivered."""
    ask(campaign, DesiredState.STOP)
    status = status_of_id(campaign.id)
    if (
        status.pid and status.state is CampaignState.SURVEYING
    ):  # it looks at no wish during the survey
        with suppress(ProcessLookupError):
            os.kill(status.pid, signal.SIGTERM)
    while find_daemon(campaign):
        time.sleep(POLL_SECONDS)
    return status_of_id(campaign.id).state is CampaignState.FINISHED


def events_of(campaign: Campaign, *, follow: bool) -> Iterator[Mapping[str, Any]]:
    """Its log so far and, to `follow`, for as long as it has a daemon."""
    file, offset = run_folder(campaign.id) / "log.jsonl", 0
    while True:
        is_last = not follow or not find_daemon(campaign)
        if file.exists():
            with file.open("rb") as stream:
                stream.seek(offset)
                while (line := stream.readline()).endswith(b"\n"):
                    offset += len(line)
                    yield from _parsed(line)
        if is_last:
            return
        time.sleep(POLL_SECONDS)


def _parsed(line: bytes) -> Iterator[Mapping[str, Any]]:
    try:
        yield json.loads(line)
    except ValueError:
        return  # cut short by a kill or a full disk
