"""Watching and steering a campaign from another shell. It takes only the store, and no port."""

import json
import os
import signal
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scate.supervisor.drivers.lookup import is_in_project, open_store
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.campaign import Activity, CampaignState, DesiredState
from scate.supervisor.model.reports import RungReport
from scate.supervisor.report.details import load_details
from scate.supervisor.report.headline import Headline
from scate.supervisor.report.state import campaign_state, find_daemon
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.store.campaigns import Campaign, CampaignLedger, list_campaigns
from scate.supervisor.store.reading import match_run_ids, read_rungs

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
    broken_tests: tuple[str, ...] = ()
    rungs: tuple[RungReport, ...] = ()
    stopped: bool = False
    """It is `finished` because it was told to stop."""
    headline: Headline | None = None
    """None until the survey is over."""


def find_campaign(name: str | None, repo: str | None = None) -> Campaign:
    """Find the named campaign, or the latest of this checkout. Outside any, the latest of all."""
    with open_store() as store:
        known = list_campaigns(store)
    if name:
        by_id = {each.id: each for each in known}
        alike = [by_id[each] for each in match_run_ids(by_id, name)]
        if len(alike) == 1:
            return alike[0]
        hint = f" The latest is {(alike or known)[0].id}." if known else ""
        problem = "Several campaigns have" if alike else "No campaign has"
        raise UsageError(f"{problem} an id that starts or ends with {name}.{hint}")
    place = Path(repo or ".").resolve()
    here = [each for each in known if place.is_relative_to(each.top)]
    is_meant = bool(here or repo) or is_in_project(place)
    if not (found := here if is_meant else known):
        where = f"in {place}" if is_meant else f"under {scate_home()}"
        raise ScateError(f"There is no campaign {where}. Begin one with `scate campaign start`.")
    return next((each for each in found if find_daemon(each)), found[0])


def is_alive(campaign: Campaign) -> bool:
    """Whether it has a daemon. One that was just killed holds its lock for a moment longer."""
    if find_daemon(campaign):
        time.sleep(POLL_SECONDS)
    return bool(find_daemon(campaign))


def read_status(run: str, earlier: CampaignStatus | None = None) -> CampaignStatus:
    """Read where a campaign stands. A headline is slow, so an `earlier` one is kept if it holds."""
    with open_store() as store:
        ledger = CampaignLedger(store, run)
        pid = find_daemon(ledger.campaign)  # first, or one that ends meanwhile would seem dead
        campaign, report, turns = ledger.campaign, store.read_report(run), store.count_turns(run)
        rungs = read_rungs(store, run)
        spec, progress, state = campaign.spec, campaign.progress, campaign_state(campaign, pid)
        known = earlier and (earlier.state, earlier.turns, earlier.cost_usd)
        if earlier and known == (state, turns, campaign.spent):
            headline = earlier.headline
        else:
            has_figures = report or progress.targets
            headline = load_details(store, run).headline if has_figures else None
    is_dead = state is CampaignState.INTERRUPTED
    detail = f"Go on: scate campaign resume {run}" if is_dead else progress.detail
    return CampaignStatus(
        *(run, state, detail, spec.repo, pid, campaign.started, spec.deadline, spec.budget),
        *(campaign.spent, turns, progress.targets, progress.begun, progress.finished),
        progress.workers if pid else (),
        *((report.branch, report.patch, report.error) if report else (None, None, None)),
        progress.broken_tests,
        rungs,
        stopped=bool(report and report.is_stopped),
        headline=headline,
    )


def request(campaign: Campaign, state: DesiredState) -> None:
    with open_store() as store:
        CampaignLedger(store, campaign.id).request(state)


def stop(campaign: Campaign) -> bool:
    """Ask a campaign to stop, wait for its daemon to leave, and return whether it delivered."""
    request(campaign, DesiredState.STOP)
    status = read_status(campaign.id)
    if status.pid and status.state is CampaignState.SURVEYING:  # it is not polling yet
        with suppress(ProcessLookupError):
            os.kill(status.pid, signal.SIGTERM)
    while find_daemon(campaign):
        time.sleep(POLL_SECONDS)
    return read_status(campaign.id).state is CampaignState.FINISHED


def read_log(campaign: Campaign, *, follow: bool) -> Iterator[Mapping[str, Any]]:
    """Yield a campaign's log so far and, to `follow`, for as long as it has a daemon."""
    file, offset = run_folder(campaign.id) / "log.jsonl", 0
    while True:
        is_last = not follow or not find_daemon(campaign)
        if file.exists():
            with file.open("rb") as stream:
                stream.seek(offset)
                while (line := stream.readline()).endswith(b"\n"):
                    offset += len(line)
                    with suppress(ValueError):  # cut short by a kill or a full disk
                        yield json.loads(line)
        if is_last:
            return
        time.sleep(POLL_SECONDS)
