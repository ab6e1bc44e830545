"""`scate run`: one agent, target after target, and the same again after a kill."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from scate.supervisor.delivery.carrying import carry_earlier
from scate.supervisor.delivery.handover import TIP
from scate.supervisor.drivers.ahead import work_ahead
from scate.supervisor.drivers.deliver import has_worked, polish, present, work_until_ended
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.engine.agent import (
    AgentChoice,
    choose_agent,
    require_same_command,
    start_agent,
    warn_of_no_review,
)
from scate.supervisor.engine.conversation import Conversation
from scate.supervisor.engine.disk import explain_full_disk, require_space
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.loop import supervise
from scate.supervisor.engine.setup import (
    begin_run,
    check_delivery,
    make_workspace,
    record_run,
    remove_workspace,
    reopen_run,
)
from scate.supervisor.engine.signals import hold_signals
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import UsageError
from scate.supervisor.model.change import Change
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.run import RunEnding, RunHeader
from scate.supervisor.model.turn import Stage
from scate.supervisor.settings import commands
from scate.supervisor.settings.home import run_folder
from scate.supervisor.settings.load import AnyPath, load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.database import StoreDamaged
from scate.supervisor.store.reading import find_run
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.background import end_background
from scate.supervisor.workspace.locks import hold_lock
from scate.supervisor.workspace.targets import expand
from scate.supervisor.workspace.workspace import Workspace

LOCK = "lock"
UNJUDGED = "unjudged.patch"
RESUMABLE = (Stop.INTERRUPTED, Stop.ERROR, Stop.USAGE_LIMIT)
MAY_CHANGE = ("agent", "agent_cmd", "agents", "model", "ladder", "budget")
"""When a run is resumed. Under other settings, its turns and figures would not add up."""


def start(
    targets: Sequence[str],
    repo: AnyPath,
    config: AnyPath | None,
    flags: Mapping[str, object],
    listener: Listener | None,
    *,
    apply: bool = False,
    adapt: Callable[[Conversation], Conversation] = lambda given: given,
    change: Change | None = None,
) -> RunReport:
    """Take a new run to its branch. `adapt` and `change` fit it to work that began elsewhere."""
    settings = load_settings(repo, config, flags)
    strategy, choice = load_strategy(settings), choose_agent(settings)
    with ExitStack() as stack:
        store = stack.enter_context(open_store())
        new = make_workspace(Path(repo), targets, settings, listener)
        new = replace(new, change=change or new.change)
        stack.enter_context(_lock_run(new.workspace.run))
        stack.callback(_tidy_up, store, new.workspace)
        agent, version = stack.enter_context(start_agent(choice, new.workspace))
        commands.save(new.workspace.folder, settings)
        named = config and os.path.abspath(config)
        new = carry_earlier(new, store)
        engine = begin_run(new, store, strategy, choice, version, config=named, apply=apply)
        if warning := warn_of_no_review(agent, choice, settings):
            new.log.warning("said", text=warning)
        return _carry_on(adapt(Conversation(engine, agent, choice)))


def resume(
    name: str | None,
    targets: Sequence[str],
    repo: AnyPath,
    config: AnyPath | None,
    flags: Mapping[str, object],
    listener: Listener | None,
    *,
    apply: bool = False,
) -> RunReport:
    """Go on with a run that was cut short: the named one, or else this project's latest."""
    with ExitStack() as stack:
        store = stack.enter_context(open_store())
        run = _find_resumable(store, name, Path(repo).resolve())
        if (report := store.read_report(run)) and not store.read_open_run(run):
            return replace(report, notes=(*report.notes, "It had ended, so nothing was resumed."))
        stack.enter_context(_lock_run(run))
        engine = reopen_run(store, run, listener, partial(_renew_settings, config, flags))
        stack.callback(_tidy_up, store, engine.workspace)
        _refuse_other_targets(engine, targets)
        check_delivery(engine.workspace, store, engine.observer.log, is_resumed=True)
        settings, choice = engine.settings, choose_agent(engine.settings)
        agent, version = stack.enter_context(start_agent(choice, engine.workspace))
        commands.save(engine.workspace.folder, settings)
        _reopen_last_job(engine, choice)
        who = {"agent": choice.name, "agent_version": version, "learner": choice.learner}
        engine = record_run(engine, **who, rungs=choice.rungs, apply=apply or engine.header.apply)
        engine.observer.log.info(
            "resumed", run=run, spent=store.sum_spent(run), budget=settings.budget
        )
        return _carry_on(Conversation(engine, agent, choice))


def _carry_on(conversation: Conversation) -> RunReport:
    engine = conversation.engine
    with (
        explain_full_disk(engine.store.home, f"scate run --resume {engine.run}"),
        _rescue_tests(engine.workspace),
    ):
        ending = work_until_ended(
            engine.observer, lambda: RunEnding(supervise(engine, conversation, work_ahead))
        )
        with hold_signals(drop=True):
            conversation.agent.close()
        if ending.error:
            engine.store.db.check()  # or it would be offered for resuming
        return _deliver(engine, ending)


@contextmanager
def _rescue_tests(workspace: Workspace) -> Iterator[None]:
    """Save the private copy's tests as a patch, if the store turns out to be damaged."""
    try:
        yield
    except StoreDamaged as error:
        copy = workspace.copy
        changed = copy.list_changed()
        written = {path: data for path in changed if (data := copy.read(path)) is not None}
        if not written:
            raise
        (patch := workspace.folder / UNJUDGED).write_bytes(copy.patch(written))
        raise StoreDamaged(f"{error} {patch} has the tests so far, checked or not.") from None


def _deliver(engine: Engine, ending: RunEnding) -> RunReport:
    """Hand over the tests. A run that was cut short does so at once, and can be resumed."""
    jobs = engine.store.list_jobs(engine.run)
    done, ending = polish(engine.observer, jobs, ending)
    with hold_signals(drop=True):
        require_space(engine.store.home)
        has_broken_off = ending.stop is Stop.AGENT_FAILED and has_worked(jobs)
        if is_resumable := ending.stop in RESUMABLE or has_broken_off:
            ending = replace(ending, notes=(*ending.notes, *_leave_open(engine, jobs, ending)))
        report, final = present(engine, jobs, done, ending, apply=engine.header.apply)
        engine.store.end_run(report, final, resumable=is_resumable)
    return report


def _leave_open(engine: Engine, jobs: Sequence[Job], ending: RunEnding) -> Iterator[str]:
    """Yield how to go on. A draft that has twice caused a fault is left out, or it always would."""
    for job in jobs[-1:]:
        if job.pending and job.turn.draft.changes:
            file = engine.workspace.folder / UNJUDGED
            file.write_bytes(engine.workspace.copy.patch(job.turn.draft.applied_to(job.work.files)))
            yield f"The last turn's tests have not been checked yet. {file} has them too."
        if job.stage is Stage.ANSWERED and ending.stop is Stop.ERROR:
            engine.save(
                replace(job, pending=None) if job.turn.faulted else job.with_turn(faulted=True)
            )
    yield f"Go on: scate run --resume {engine.run}"


def _lock_run(run: str) -> AbstractContextManager[None]:
    refusal = f"The run {run} is still at work. Let it end."
    return hold_lock(run_folder(run) / LOCK, lambda _: refusal)


def _tidy_up(store: Store, workspace: Workspace) -> None:
    """Remove all but the log and the patches, unless the run can go on."""
    end_background(workspace.ahead)
    with suppress(StoreDamaged):  # the run has said so, and cannot go on
        if store.read_open_run(workspace.run):
            return
    for name in (LOCK, TIP, commands.FILE):
        (workspace.folder / name).unlink(missing_ok=True)
    remove_workspace(workspace)


def _find_resumable(store: Store, name: str | None, here: Path) -> str:
    resumable = dict(store.list_resumable_runs())
    if name:
        run = find_run(store, name)
        if run not in resumable and not store.read_report(run):
            raise UsageError(
                f"{run} is no run of `scate run`. Use `scate campaign resume` or `scate step`."
            )
        return run
    kept = {run: repo for run, repo in resumable.items() if (run_folder(run) / "history").exists()}
    if own := [run for run, repo in kept.items() if here.is_relative_to(repo)]:
        return own[0]
    other = "".join(f" One in {kept[run]} can: scate run --resume {run}" for run in [*kept][:1])
    raise UsageError(f"No run in {here} can go on. `scate runs` shows how each ended.{other}")


def _refuse_other_targets(engine: Engine, targets: Sequence[str]) -> None:
    """Allow only the run's own targets, so that its command can be typed again with --resume."""
    given = {each.label for each in expand(engine.workspace.project, targets)} if targets else None
    own = {each.label for each in engine.observer.survey.targets}
    if given is not None and not own <= given:
        raise UsageError(f"The run {engine.run} has other targets. Leave them out with --resume.")


def _renew_settings(
    config: AnyPath | None, flags: Mapping[str, object], workspace: Workspace, header: RunHeader
) -> Settings:
    """Add to a run's settings the agents' own, which are never stored, and what may change."""
    given = {name: value for name, value in flags.items() if value is not None}
    now = load_settings(workspace.project.checkout.repo, config or header.config, given)
    then = workspace.settings
    for name in given.keys() - set(MAY_CHANGE):
        if getattr(now, name) != getattr(then, name):
            raise UsageError(
                f"A resumed run keeps its `{name}`. Only its agent, models and budget can change."
            )
    changed: dict[str, object] = {"budget": now.budget} if "budget" in given else {}
    if given.keys() & {"model", "ladder"}:
        changed |= {"model": now.model, "ladder": now.ladder}
    # The user may have been told to set these.
    pricing = {
        "prices": {**then.reward.prices, **now.reward.prices},
        "charge_time": then.reward.charge_time or now.reward.charge_time,
    }
    changed |= {"agents": now.agents, "allow_overage": then.allow_overage or now.allow_overage}
    changed["reward"] = then.reward.model_copy(update=pricing)
    if given.keys() & {"agent", "agent_cmd"}:
        if (now.agent or "command") != header.agent:  # it has other models
            planner = then.planner.model_copy(update={"model": None})
            changed = {"model": None, "ladder": (), **changed, "planner": planner}
        return then.model_copy(update={**changed, "agent": now.agent, "agent_cmd": now.agent_cmd})
    if header.agent != "command":
        return then.model_copy(update={**changed, "agent": header.agent})
    command = commands.read(workspace.folder).get("agent_cmd") or now.agent_cmd
    require_same_command(then.model_copy(update={"agent_cmd": command}), header.learner)
    return then.model_copy(update={**changed, "agent_cmd": command})


def _reopen_last_job(engine: Engine, choice: AgentChoice) -> None:
    """Make the last job ready to go on, with whatever a killed agent had written."""
    if not (job := engine.last_job()):
        return
    if job.stage is Stage.INSTRUCTED:
        written = engine.take_draft(job)
        job = written if written.turn.draft.changes else job
    if job.pending and job.turn.draft.changes:
        (engine.workspace.folder / UNJUDGED).unlink(missing_ok=True)
    is_same = (choice.learner, choice.rungs) == (engine.header.learner, engine.header.rungs)
    engine.save(replace(job.reopen(), session=job.session if is_same else None))
