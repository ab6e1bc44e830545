"""A campaign from its survey to its branch. Every step can be taken again after a kill."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from scate.adapters.base import Agent
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.drivers.campaign import finish
from scate.supervisor.drivers.campaign.cluster import ClusterWorkers
from scate.supervisor.drivers.campaign.fallbacks import list_agents, shorten_waits
from scate.supervisor.drivers.campaign.plan import choose_scope, make_plan
from scate.supervisor.drivers.campaign.pool import LocalWorkers, WorkerPool, end_orphaned_workers
from scate.supervisor.drivers.campaign.scheduler import STOPPED, Scheduler
from scate.supervisor.drivers.campaign.spec import renew_spec
from scate.supervisor.drivers.campaign.upgrade import adopt_drafts
from scate.supervisor.drivers.clean import remove_copies
from scate.supervisor.drivers.deliver import work_until_ended
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.engine.agent import AgentChoice, start_agent, warn_of_no_review
from scate.supervisor.engine.disk import explain_full_disk, is_disk_full, require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import Listener, open_log
from scate.supervisor.engine.setup import (
    begin_run,
    check_delivery,
    make_workspace,
    new_run_id,
    reopen_run,
)
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.campaign import (
    WORKERS,
    CampaignProgress,
    CampaignSpec,
    CampaignState,
    DesiredState,
)
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import RunEnding, RunHeader
from scate.supervisor.report.state import daemon_lock
from scate.supervisor.settings import commands
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger, list_campaigns
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.locks import hold_lock
from scate.supervisor.workspace.workspace import Workspace


def start(spec: CampaignSpec, settings: Settings, listener: Listener | None = None) -> RunReport:
    top, name = find_checkout(Path(spec.repo)).top, new_run_id()
    with _lock_checkout(top, name) as ledger:
        require_space(scate_home())
        ledger.store.db.check()  # before the survey, which may take long
        run_folder(name).mkdir(mode=0o700, parents=True)
        withheld = commands.save(run_folder(name), settings)
        ledger.create(top, spec)
        try:
            engine = _survey(ledger, spec, settings, listener)
        except KeyboardInterrupt:
            if ledger.desired is DesiredState.STOP and not ledger.store.read_open_run(name):
                return _cancel(ledger)
            raise
        except Exception as error:
            if not is_disk_full(error, scate_home()):  # bad input leaves nothing behind
                _cancel(ledger)
                ledger.delete()
            raise
        log = engine.observer.log
        for flag in withheld:
            log.warning(f"{flag} seems to hold a key, so `resume` will need it again")
        return _carry_on(engine, ledger, needs_agent=True)


def resume(
    name: str, given: dict[str, str | None], listener: Listener | None = None, *, stop: bool = False
) -> RunReport:
    """Go on, or with `stop` only deliver. `given` may hold `agent_cmd`, `on_finish` or `until`."""
    with open_store() as store:
        campaign = CampaignLedger(store, name).campaign
    folder, top, here = run_folder(name), campaign.top, Path(campaign.spec.cwd)
    with _lock_checkout(top, name) as ledger, chdir(here if here.is_dir() else top):
        ledger.request(DesiredState.STOP if stop else DesiredState.RUN)
        store, report = ledger.store, ledger.store.read_report(name)
        if ledger.campaign.progress.state is CampaignState.FINISHED:
            return report or _cancel(ledger)
        needs_agent, kept = not report and ledger.desired is DesiredState.RUN, commands.read(folder)
        spec, settings = renew_spec(campaign.spec, kept, given, needs_agent=needs_agent)
        ledger.save_spec(spec)
        log = open_log(folder / "log.jsonl", listener)
        if spec.has_hook and not settings.campaign.on_finish:
            log.warning("the --on-finish command was not kept, so it will not be run")
        if report:
            return finish.wind_up(ledger, report, settings, log)
        commands.save(folder, settings)
        if store.read_open_run(name):
            engine = reopen_run(store, name, listener, partial(_renew_settings, settings))
            if needs_agent:
                check_delivery(engine.workspace, store, log, is_resumed=True)
            adopt_drafts(engine)
            engine.workspace.copy.stage({})
            _check_agents(list_agents(engine.settings) if needs_agent else (), engine.workspace)
        elif needs_agent:
            engine = _survey(ledger, spec, settings, listener)
        else:
            return _cancel(ledger)
        log.info("resumed", run=name, spent=store.sum_spent(name), budget=engine.settings.budget)
        return _carry_on(engine, ledger, needs_agent=needs_agent)


@contextmanager
def _lock_checkout(top: Path, name: str) -> Iterator[CampaignLedger]:
    """Become the checkout's one daemon, and end what earlier ones left running."""

    def refuse(holder: str) -> str:
        return (
            f"The campaign {holder.partition(' ')[0]} is already running in {top}. "
            "See `scate campaign status`, or end it with `scate campaign stop`."
        )

    try:
        with (
            explain_full_disk(scate_home(), "scate campaign resume"),
            open_store() as store,
            hold_lock(daemon_lock(top), refuse, f"{name} {os.getpid()}"),
        ):
            for earlier in (each for each in list_campaigns(store) if each.top == top):
                end_orphaned_workers(CampaignLedger(store, earlier.id))
            yield CampaignLedger(store, name)
    except Exception as error:
        # A daemon has no terminal to say it on.
        open_log(run_folder(name) / "log.jsonl", None).error("cut short", why=str(error))
        raise


def _survey(
    ledger: CampaignLedger, spec: CampaignSpec, settings: Settings, listener: Listener | None
) -> Engine:
    strategy, agents = load_strategy(settings), list_agents(settings)
    remove_copies(run_folder(ledger.id))
    new = make_workspace(Path(spec.repo), spec.targets, settings, listener, ledger.id)
    (agent, version), *_ = _check_agents(agents, new.workspace)
    if warning := warn_of_no_review(agent, agents[0], settings):
        new.log.warning("said", text=warning)
    new = choose_scope(new, ledger.store)
    survey, queue = make_plan(new, ledger.store)
    require_space(scate_home())
    with ledger.store.atomically():
        ledger.save_queue(queue)
        broken = tuple(map(new.workspace.project.spell, survey.broken_tests))
        ledger.publish(CampaignProgress(broken_tests=broken))
        return begin_run(new, ledger.store, strategy, agents[0], version, survey=survey)


def _renew_settings(now: Settings, workspace: Workspace, _: RunHeader) -> Settings:
    """Add to the settings that a campaign began with those that were not stored."""
    section = workspace.settings.campaign.model_copy(update={"on_finish": now.campaign.on_finish})
    unstored = {"agent": now.agent, "agent_cmd": now.agent_cmd, "agents": now.agents}
    return workspace.settings.model_copy(update={**unstored, "campaign": section})


def _check_agents(agents: Sequence[AgentChoice], workspace: Workspace) -> list[tuple[Agent, str]]:
    """Start each, so that one that is missing is found now, and not at three in the morning."""
    with ExitStack() as stack:
        return [stack.enter_context(start_agent(each, workspace)) for each in agents]


def _carry_on(engine: Engine, ledger: CampaignLedger, *, needs_agent: bool) -> RunReport:
    ending = _schedule(engine, ledger) if needs_agent else STOPPED
    remove_copies(engine.workspace.folder / WORKERS)
    ledger.publish(replace(ledger.campaign.progress, state=CampaignState.DELIVERING, workers=()))
    report = finish.deliver(engine, ledger, ending)
    if report.interrupted:
        return report
    return finish.wind_up(ledger, report, engine.settings, engine.observer.log)


def _schedule(engine: Engine, ledger: CampaignLedger) -> RunEnding:
    observer, settings = engine.observer, shorten_waits(engine.settings)
    priors, seconds = collect_priors(engine.strategy.arms), observer.baseline.seconds
    pool: WorkerPool = (
        ClusterWorkers(ledger.store, engine.workspace, observer.survey, settings)
        if settings.campaign.scheduler
        else LocalWorkers(ledger, settings)
    )
    try:
        scheduler = Scheduler(ledger, pool, engine.settings, observer.log, priors, seconds)
        return work_until_ended(observer, scheduler.run)
    finally:
        with hold_signals(drop=True):
            pool.close()


def _cancel(ledger: CampaignLedger) -> RunReport:
    """End a campaign whose survey is not over."""
    remove_copies(run_folder(ledger.id))
    remove(run_folder(ledger.id))
    ledger.publish(CampaignProgress(CampaignState.FINISHED))
    return RunReport(ledger.id, None, None, 0.0, (), ledger.campaign.spec.repo)
