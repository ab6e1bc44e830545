"""A campaign from its survey to its branch. Every step can be taken again after a kill."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from structlog.typing import FilteringBoundLogger

from scate.supervisor.drivers.campaign import finish
from scate.supervisor.drivers.campaign.charter import renew
from scate.supervisor.drivers.campaign.clean import remove_copies
from scate.supervisor.drivers.campaign.cluster import ClusterCrew
from scate.supervisor.drivers.campaign.crew import Crew, LocalCrew, clear_up_after
from scate.supervisor.drivers.campaign.plan import make_plan
from scate.supervisor.drivers.campaign.roster import listed_agents
from scate.supervisor.drivers.campaign.scheduler import STOPPED, Scheduler
from scate.supervisor.drivers.campaign.upgrade import adopt_drafts
from scate.supervisor.drivers.deliver import explain_fault
from scate.supervisor.engine.agent import AgentChoice, started
from scate.supervisor.engine.disk import DiskFull, is_disk_full, require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import Listener, open_log
from scate.supervisor.engine.setup import begin_run, make_workspace, new_run_id, reopen_run
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.campaign import (
    WORKERS,
    CampaignProgress,
    CampaignSpec,
    CampaignState,
    DesiredState,
)
from scate.supervisor.model.job import Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import RunEnding, RunHeader
from scate.supervisor.model.turn import Stage
from scate.supervisor.report.details import load_details
from scate.supervisor.report.markdown import markdown
from scate.supervisor.report.state import daemon_lock
from scate.supervisor.settings import commands
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import CampaignLedger, campaigns
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.locks import locked
from scate.supervisor.workspace.workspace import Workspace

UNDER_WAY = "under way"
"""The event after which nothing that the user typed can still turn out to be wrong."""


def start(charter: CampaignSpec, settings: Settings, listener: Listener | None = None) -> RunReport:
    top, name = find_checkout(Path(charter.repo)).top, new_run_id()
    with _in_charge(top, name) as books:
        require_space(scate_home())
        run_folder(name).mkdir(mode=0o700, parents=True)
        withheld = commands.keep(run_folder(name), settings)
        books.open(top, charter)
        try:
            engine = _surveyed(books, charter, settings, listener)
        except KeyboardInterrupt:
            if books.wish is DesiredState.STOP and not books.store.open_run(name):
                return _called_off(books)
            raise
        except Exception as error:
            if not is_disk_full(error, scate_home()):  # bad input leaves nothing behind
                remove_copies(run_folder(name))
                remove(run_folder(name))
                books.forget()
            raise
        for flag in withheld:
            engine.observer.log.warning(
                f"{flag} seems to hold a key, so `resume` will need it again"
            )
        return _carry_on(engine, books, listed_agents(settings))


def resume(
    name: str, given: dict[str, str | None], listener: Listener | None = None, *, stop: bool = False
) -> RunReport:
    """`given` may hold a new `agent_cmd`, `on_finish` or `until`. To `stop` is only to deliver."""
    with closing(Store(scate_home())) as store:
        campaign = CampaignLedger(store, name).campaign
    folder, here = run_folder(name), Path(campaign.charter.cwd)
    with _in_charge(campaign.top, name) as books, chdir(here if here.is_dir() else campaign.top):
        books.ask(DesiredState.STOP if stop else DesiredState.RUN)
        report = books.store.report(name)
        if books.campaign.progress.state is CampaignState.FINISHED:
            return report or _called_off(books)
        needs_agent = not report and books.wish is not DesiredState.STOP
        charter, settings = renew(campaign.charter, folder, given, needs_agent=needs_agent)
        books.amend(charter)
        log = open_log(folder / "log.jsonl", listener)
        if charter.has_hook and not settings.campaign.on_finish:
            log.warning("the --on-finish command was not kept, so it will not be run")
        if report:
            return _wound_up(books, report, settings, log)
        engine = _reopened(books, settings, listener)
        if not engine and not needs_agent:
            return _called_off(books)
        commands.keep(folder, settings)
        engine = engine or _surveyed(books, charter, settings, listener)
        agents = listed_agents(engine.settings) if needs_agent else ()
        _versions(agents, engine.workspace)
        log.info("resumed", run=name, spent=books.store.spent(name), budget=engine.settings.budget)
        return _carry_on(engine, books, agents)


@contextmanager
def _in_charge(top: Path, name: str) -> Iterator[CampaignLedger]:
    def refuse(holder: str) -> str:
        return (
            f"The campaign {holder.partition(' ')[0]} is already running in {top}. "
            "See `scate campaign status`, or end it with `scate campaign stop`."
        )

    home = scate_home()
    try:
        with (
            closing(Store(home)) as store,
            locked(daemon_lock(top), refuse, f"{name} {os.getpid()}"),
        ):
            for earlier in (each for each in campaigns(store) if each.top == top):
                clear_up_after(CampaignLedger(store, earlier.id))
            yield CampaignLedger(store, name)
    except Exception as error:
        # A daemon has no terminal to say it on.
        open_log(run_folder(name) / "log.jsonl", None).error("cut short", why=str(error))
        if not is_disk_full(error, home):
            raise
        raise DiskFull(
            f"The disk is full ({error}). Every accepted turn is safe. Free some space, with "
            "`scate clean` if need be, and run `scate campaign resume`."
        ) from None


def _surveyed(
    books: CampaignLedger, charter: CampaignSpec, settings: Settings, listener: Listener | None
) -> Engine:
    strategy, agents = load_strategy(settings), listed_agents(settings)
    remove_copies(run_folder(books.id))
    new = make_workspace(Path(charter.repo), charter.targets, settings, listener, books.id)
    version = _versions(agents, new.workspace)[0]
    plan = make_plan(new, books.store)
    require_space(scate_home())
    with books.store.atomically():
        books.save(plan.entries)
        return begin_run(new, books.store, strategy, agents[0], version, survey=plan.survey)


def _reopened(books: CampaignLedger, now: Settings, listener: Listener | None) -> Engine | None:
    if not books.store.open_run(books.id):
        return None
    engine = reopen_run(books.store, books.id, listener, partial(_renew_settings, now))
    adopt_drafts(engine)
    engine.workspace.copy.stage({})
    return engine


def _renew_settings(now: Settings, workspace: Workspace, _: RunHeader) -> Settings:
    """It goes on under the settings that it began with, but for those that were not stored."""
    section = workspace.settings.campaign.model_copy(update={"on_finish": now.campaign.on_finish})
    unstored = {"agent": now.agent, "agent_cmd": now.agent_cmd, "agents": now.agents}
    return workspace.settings.model_copy(update={**unstored, "campaign": section})


def _versions(agents: Sequence[AgentChoice], workspace: Workspace) -> list[str]:
    """An agent that is missing is found now, and not at three in the morning."""
    with ExitStack() as stack:
        return [stack.enter_context(started(each, workspace))[1] for each in agents]


def _carry_on(engine: Engine, books: CampaignLedger, agents: Sequence[AgentChoice]) -> RunReport:
    ending = _worked(engine, books, agents)
    remove_copies(engine.workspace.folder / WORKERS)
    books.publish(replace(books.campaign.progress, state=CampaignState.DELIVERING, workers=()))
    if ending.stop is not Stop.INTERRUPTED:
        ending = _finish_answered_turns(engine, books, ending)
    engine.recall_distrusted()
    report = finish.deliver(engine, books, ending, apply=books.campaign.charter.apply)
    return (
        report
        if report.interrupted
        else _wound_up(books, report, engine.settings, engine.observer.log)
    )


def _worked(engine: Engine, books: CampaignLedger, agents: Sequence[AgentChoice]) -> RunEnding:
    if not agents:
        return STOPPED
    on_cluster = engine.settings.campaign.scheduler
    crew: Crew = (
        ClusterCrew(engine.observer, books) if on_cluster else LocalCrew(engine.workspace, books)
    )
    try:
        scheduler = Scheduler(engine, books, crew, agents)
        books.publish(scheduler.progress)
        engine.observer.log.debug(UNDER_WAY, doing="Starting the workers", run=engine.run)
        ending = scheduler.work()
        books.publish(scheduler.progress)
        return ending
    except KeyboardInterrupt:
        return RunEnding(Stop.INTERRUPTED)
    except Exception as error:  # whatever else went wrong, the accepted turns are delivered
        if is_disk_full(error, scate_home()):
            raise DiskFull(str(error)) from None
        return RunEnding(Stop.ERROR, explain_fault(engine.observer, error))
    finally:
        with hold_signals(drop=True):
            crew.close()


def _finish_answered_turns(engine: Engine, books: CampaignLedger, ending: RunEnding) -> RunEnding:
    """A turn that was answered before a kill has been paid for, even if no other may follow."""
    engine = replace(engine, outlasts_outages=True)
    try:
        for job in books.store.jobs(books.id, stacked=False):
            if job.stage is Stage.ANSWERED:
                engine.finish(job)
    except KeyboardInterrupt:
        return RunEnding(Stop.INTERRUPTED)
    except Exception as error:
        if is_disk_full(error, scate_home()):
            raise
        why = explain_fault(engine.observer, error)
        note = f"A turn that was answered before a kill is left out: {why}"
        return replace(ending, notes=(*ending.notes, note))
    return ending


def _called_off(books: CampaignLedger) -> RunReport:
    """It was stopped before its survey was over."""
    remove_copies(run_folder(books.id))
    remove(run_folder(books.id))
    books.publish(CampaignProgress(CampaignState.FINISHED))
    return RunReport(books.id, None, None, 0.0, (), books.campaign.charter.repo)


def _wound_up(
    books: CampaignLedger, report: RunReport, settings: Settings, log: FilteringBoundLogger
) -> RunReport:
    """If this is cut short it is done again, so the hook may run twice but is never missed."""
    folder = run_folder(books.id)
    remove_copies(folder)
    if settings.campaign.on_finish:
        finish.run_hook(settings, report, _reports(books, report), log)
    books.publish(replace(books.campaign.progress, state=CampaignState.FINISHED, detail=""))
    (folder / commands.FILE).unlink(missing_ok=True)
    return report


def _reports(books: CampaignLedger, report: RunReport) -> dict[str, Path]:
    json_file, summary = run_folder(books.id) / "report.json", run_folder(books.id) / "summary.md"
    json_file.write_text(json.dumps(asdict(report), indent=2))
    summary.write_text(markdown(load_details(books.store, books.id)), encoding="utf-8")
    return {"REPORT": json_file, "SUMMARY": summary}
