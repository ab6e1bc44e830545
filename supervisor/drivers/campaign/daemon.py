"""A campaign from its survey to its branch. Every step can be taken again after a kill."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from structlog.typing import FilteringBoundLogger

from scate.supervisor.drivers.campaign import commands, finish
from scate.supervisor.drivers.campaign.charter import renew
from scate.supervisor.drivers.campaign.clean import remove_copies
from scate.supervisor.drivers.campaign.cluster import ClusterCrew
from scate.supervisor.drivers.campaign.crew import Crew, LocalCrew, clear_up_after
from scate.supervisor.drivers.campaign.drafts import Drafts
from scate.supervisor.drivers.campaign.plan import make_plan
from scate.supervisor.drivers.campaign.roster import listed_agents
from scate.supervisor.drivers.campaign.scheduler import STOPPED, Scheduler
from scate.supervisor.drivers.deliver import RunEnding, failure, uninterrupted
from scate.supervisor.engine.agent import AgentChoice, started
from scate.supervisor.engine.disk import DiskFull, is_disk_full, require_space
from scate.supervisor.engine.log import Listener, open_log
from scate.supervisor.engine.prepare import make_site, new_run_id, record_run
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import ScateError
from scate.supervisor.model.campaign import (
    DRAFTS,
    WORKERS,
    CampaignProgress,
    CampaignSpec,
    CampaignState,
    DesiredState,
)
from scate.supervisor.model.job import Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.python.observer import Observer
from scate.supervisor.report.account import account_of
from scate.supervisor.report.markdown import markdown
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
            run = _surveyed(books, charter, settings, listener)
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
            run.log.warning(f"{flag} seems to hold a key, so `resume` will need it again")
        return _carry_on(run, books, listed_agents(settings))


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
        run = _reopened(books, settings, listener)
        if not run and not needs_agent:
            return _called_off(books)
        commands.keep(folder, settings)
        run = run or _surveyed(books, charter, settings, listener)
        agents = listed_agents(run.settings) if needs_agent else ()
        _versions(agents, run.workspace)
        log.info("resumed", run=name, spent=books.spent, budget=run.settings.budget)
        return _carry_on(run, books, agents)


@contextmanager
def _in_charge(top: Path, name: str) -> Iterator[CampaignLedger]:
    home = scate_home()
    try:
        with closing(Store(home)) as store, locked(home, top, name):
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
) -> Run:
    strategy, agents = load_strategy(settings), listed_agents(settings)
    remove_copies(run_folder(books.id))
    site = make_site(Path(charter.repo), charter.targets, settings, listener, books.id)
    version = _versions(agents, site.workspace)[0]
    plan = make_plan(site, books.store)
    require_space(scate_home())
    with books.store.atomically():
        books.save(plan.entries)
        return record_run(site, plan.survey, books.store, strategy, agents[0], version)


def _reopened(books: CampaignLedger, now: Settings, listener: Listener | None) -> Run | None:
    """It goes on under the settings that it began with, but for those that were not stored."""
    if not (found := books.store.open_run(books.id)):
        return None
    workspace, header, survey = found
    if not workspace.copy.history.is_dir():
        raise ScateError(f"{workspace.copy.history} is gone. Start a new campaign.")
    section = workspace.settings.campaign.model_copy(update={"on_finish": now.campaign.on_finish})
    unstored = {"agent": now.agent, "agent_cmd": now.agent_cmd, "agents": now.agents}
    settings = workspace.settings.model_copy(update={**unstored, "campaign": section})
    workspace = replace(workspace, settings=settings)
    for stale in workspace.copy.history.glob("*.lock"):
        stale.unlink()
    workspace.copy.stage({})
    observer = Observer(workspace, survey, open_log(workspace.folder / "log.jsonl", listener))
    strategy = load_strategy(settings)
    return Run(books.id, header, survey, observer, books.store, strategy.policy, strategy.arms)


def _versions(agents: Sequence[AgentChoice], workspace: Workspace) -> list[str]:
    """An agent that is missing is found now, and not at three in the morning."""
    with ExitStack() as stack:
        return [stack.enter_context(started(each, workspace))[1] for each in agents]


def _carry_on(run: Run, books: CampaignLedger, agents: Sequence[AgentChoice]) -> RunReport:
    ending = _worked(run, books, agents)
    remove_copies(run.workspace.folder / WORKERS)
    books.publish(replace(books.campaign.progress, state=CampaignState.DELIVERING, workers=()))
    if ending.stop is not Stop.INTERRUPTED:
        ending = _after_drafts(run, books, ending)
    report = finish.deliver(run, books, ending, apply=books.campaign.charter.apply)
    return report if report.interrupted else _wound_up(books, report, run.settings, run.log)


def _worked(run: Run, books: CampaignLedger, agents: Sequence[AgentChoice]) -> RunEnding:
    if not agents:
        return STOPPED
    crew: Crew = (ClusterCrew if run.settings.campaign.scheduler else LocalCrew)(run, books)
    try:
        scheduler = Scheduler(run, books, crew, agents)
        books.publish(scheduler.progress)
        run.log.debug(UNDER_WAY, doing="Starting the workers", run=run.id)
        ending = scheduler.work()
        books.publish(scheduler.progress)
        return ending
    except KeyboardInterrupt:
        return RunEnding(Stop.INTERRUPTED)
    except Exception as error:  # whatever else went wrong, the accepted turns are delivered
        if is_disk_full(error, scate_home()):
            raise DiskFull(str(error)) from None
        return failure(run, error)
    finally:
        with uninterrupted():
            crew.close()


def _after_drafts(run: Run, books: CampaignLedger, ending: RunEnding) -> RunEnding:
    """A turn that was answered before a kill has been paid for, even if no other may follow."""
    drafts = Drafts(run.workspace.folder / DRAFTS)
    try:
        for job in books.jobs() if any(drafts.folder.glob("*")) else ():
            drafts.judge(run, job)
    except KeyboardInterrupt:
        return RunEnding(Stop.INTERRUPTED)
    except Exception as error:
        if is_disk_full(error, scate_home()):
            raise
        note = f"A turn that was answered before a kill is left out: {failure(run, error).error}"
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
    summary.write_text(markdown(account_of(books.store, books.id)), encoding="utf-8")
    return {"REPORT": json_file, "SUMMARY": summary}
