"""Setting a run up. Whatever is wrong with the input is found here, before anything is spent."""

import os
import secrets
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import psutil
from structlog.typing import FilteringBoundLogger

from scate.supervisor.arms.registry import collect_titles
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.engine.budget import Budget
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import Listener, open_log
from scate.supervisor.engine.strategy import Strategy, load_strategy
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.change import Change
from scate.supervisor.model.run import RunHeader
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.changes import find_change
from scate.supervisor.python.checks.plan import CheckPlan
from scate.supervisor.python.checks.running import load_plan
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.provision import create_workspace, install_probe, make_twin
from scate.supervisor.python.requirements.judges import check_requirements
from scate.supervisor.python.requirements.spec import read_page
from scate.supervisor.python.survey import survey, survey_change
from scate.supervisor.settings.home import cache_folder, run_folder, scate_home
from scate.supervisor.settings.model import MAY_HOLD_KEYS, Settings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.branch import check_branch, name_branch
from scate.supervisor.workspace.project import Project, find_project
from scate.supervisor.workspace.targets import expand
from scate.supervisor.workspace.workspace import (
    Workspace,
    locate_workspace,
    workspace_from_json,
    workspace_to_json,
)


class CopyLost(ScateError):
    pass


@dataclass(frozen=True)
class NewWorkspace:
    """A private copy, with nothing measured yet."""

    workspace: Workspace
    targets: Sequence[TargetSpec]
    log: FilteringBoundLogger
    change: Change | None = None

    def survey(self, *, is_check: bool = False) -> tuple[Survey, Observer]:
        """Run the project's own tests, which fixes what every figure is measured against.

        A check of a change has someone waiting for it, and no turn to follow, so it runs less.
        """
        self.log.debug("working", doing="Running the project's own tests")
        if self.change:
            found = survey_change(self.workspace, self.targets, self.change, is_check=is_check)
        else:
            found = survey(self.workspace, self.targets)
        is_quick = is_check and self.change is not None
        return found, Observer(self.workspace, found, self.log, stays_near=is_quick)


@contextmanager
def temporary_workspace(
    repo: Path, targets: Sequence[str], settings: Settings, listener: Listener | None
) -> Iterator[NewWorkspace]:
    """The copy is removed afterwards. What was delivered and logged stays in the run's folder."""
    new = make_workspace(repo, targets, settings, listener)
    try:
        yield new
    finally:
        remove_workspace(new.workspace)


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def make_workspace(
    repo: Path,
    targets: Sequence[str],
    settings: Settings,
    listener: Listener | None,
    run: str | None = None,
) -> NewWorkspace:
    new = plan_workspace(repo, targets, settings, listener, run)
    fill_workspace(new.workspace, may_exist=run is not None)
    return new


def plan_workspace(
    repo: Path,
    targets: Sequence[str],
    settings: Settings,
    listener: Listener | None,
    run: str | None = None,
) -> NewWorkspace:
    """Find the project and its targets. Nothing is written yet."""
    check_requirements(settings, cache_folder())
    folder = run_folder(run or new_run_id())
    log = open_log(folder / "log.jsonl", listener)
    log.debug("working", doing="Making a private copy of the project")
    project = find_project(repo, targets, settings, scate_home())
    wanted = expand(project, targets)
    workspace = locate_workspace(project, wanted, settings, folder, cache_folder())
    return NewWorkspace(workspace, wanted, log, read_change(project, settings))


def read_change(project: Project, settings: Settings) -> Change | None:
    """Work out the change that the settings name, if any."""
    if not settings.since:
        if settings.description:
            raise UsageError("--description is the text of a change. Add --since REF.")
        return None
    text = read_page(settings.description, "description") if settings.description else ""
    return find_change(project, settings.since, text)


def fill_workspace(workspace: Workspace, *, may_exist: bool = False) -> None:
    try:
        workspace.folder.mkdir(mode=0o700, parents=True, exist_ok=may_exist)
        create_workspace(workspace)
    except BaseException:
        remove_workspace(workspace)
        raise


def remove_workspace(workspace: Workspace) -> None:
    workspace.discard()
    with suppress(OSError):
        workspace.folder.rmdir()  # if nothing came of it


def begin_run(
    new: NewWorkspace,
    store: Store,
    strategy: Strategy,
    agent: AgentChoice,
    agent_version: str,
    *,
    survey: Survey | None = None,
    **origin: Any,
) -> Engine:
    """Survey the project, unless that has been done, and put a run on record.

    `origin` are further fields of its header.
    """
    workspace, settings = new.workspace, new.workspace.settings
    checkout = workspace.project.checkout
    check_delivery(workspace, store, new.log)
    if survey is None:
        survey, _ = new.survey()
        if not any(each.named for each in survey.targets):
            survey = replace(survey, targets=_sort_by_need(survey))
    new.log.debug("working", doing="Trying the project's own checks")
    checks = load_plan(workspace) if survey.targets else CheckPlan()
    header = RunHeader(
        *(version("scate"), agent.name, agent_version, agent.learner),
        *(checkout.head, str(workspace.sandbox), {}),
        arm_titles=collect_titles(strategy.arms),
        rungs=agent.rungs,
    )
    budget = Budget(store, workspace.run, settings, settings.budget)
    engine = Engine(Observer(workspace, survey, new.log), store, header, strategy, budget)
    engine = record_run(engine, **origin)
    if survey.change and not survey.targets:
        return engine  # the report follows at once, and says it all
    new.log.info(
        "started",
        run=engine.run,
        agent=agent.name,
        agent_version=agent_version,
        why=agent.why,
        python=workspace.project.python.executable,
        sandbox=header.sandbox,
        targets=len(survey.targets),
        **settings.model_dump(include={"model", "ladder", "policy", "budget", "max_turns"}),
    )
    for note in (*survey.name_broken(workspace.project.spell), *survey.notes(), *checks.notes):
        new.log.warning("said", text=note)
    return engine


def check_delivery(
    workspace: Workspace, store: Store, log: FilteringBoundLogger, *, is_resumed: bool = False
) -> None:
    """Make sure that the turns to come can be stored, and their tests put on a branch."""
    store.db.check()
    checkout, name = workspace.project.checkout, name_branch(workspace.run)
    if checkout.versioned and (problem := check_branch(checkout, name, may_exist=is_resumed)):
        log.warning("no branch can be made, so the tests will come as a patch", why=problem)


def record_run(engine: Engine, **changes: Any) -> Engine:
    """Store a run as being under way in this process, with these changes to its header."""
    workspace, process = engine.workspace, (os.getpid(), psutil.Process().create_time())
    settings = engine.settings.model_dump(mode="json", exclude=MAY_HOLD_KEYS)
    changes = {"process": process, "python": workspace.project.python.executable, **changes}
    plain = set(workspace.project.plain_roots) - set(workspace.project.first_roots)
    changes["extra_roots"] = tuple(each for each in workspace.source_roots if each not in plain)
    header = replace(engine.header, settings=settings, **changes)
    repo, stored = workspace.project.checkout.repo, workspace_to_json(workspace)
    engine.store.save_run(engine.run, repo, stored, header, engine.observer.survey)
    return replace(engine, header=header)


def reopen_run(
    store: Store,
    run: str,
    listener: Listener | None,
    renew: Callable[[Workspace, RunHeader], Settings] = lambda workspace, _: workspace.settings,
    folder: Path | None = None,
) -> Engine:
    """Take up a run as another process left it. The caller must be alone with its copy.

    The agents' own settings are not stored, so `renew` adds them. With a `folder`, the work goes
    on in a copy of its own there, and only the listener hears of it.
    """
    found = store.read_open_run(run)
    if not found or not (workspace := workspace_from_json(found[0])).copy.history.is_dir():
        raise CopyLost(f"The run {run} has lost its private copy, so it cannot go on. Start anew.")
    _, header, survey = found
    settings = renew(workspace, header)
    workspace = replace(workspace, settings=settings)
    log = open_log(None if folder else workspace.folder / "log.jsonl", listener)
    if folder:
        log.debug("working", doing="Making a copy of the project")
        workspace = make_twin(workspace, folder)
    else:
        workspace.copy.unlock()
        install_probe(workspace)
    distrusted = store.list_distrusted(run, "flaky"), store.list_distrusted(run, "installed")
    observer = Observer(workspace, survey, log, *distrusted)
    budget = Budget(store, run, settings, settings.budget)
    return Engine(observer, store, header, load_strategy(settings), budget)


def _sort_by_need(found: Survey) -> tuple[TargetSpec, ...]:
    def missed(wanted: TargetSpec) -> int:
        lines = found.narrow(wanted.path, range(sys.maxsize))
        coverage = found.baseline.coverage[wanted.path].within(lines)
        return len(coverage.missed_branches) + len(coverage.missed_lines)

    return tuple(sorted(found.targets, key=missed, reverse=True))
