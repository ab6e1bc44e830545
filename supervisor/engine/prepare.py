"""Setting a run up. Whatever is wrong with the input is found here, before anything is spent."""

import os
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

import psutil
from structlog.typing import FilteringBoundLogger

from scate.supervisor.arms.registry import collect_titles
from scate.supervisor.engine.agent import AgentChoice
from scate.supervisor.engine.log import Listener, open_log
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.strategy import Strategy, load_strategy
from scate.supervisor.model.run import RunHeader
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.observer import Observer, survey
from scate.supervisor.python.requirements.judges import check_requirements
from scate.supervisor.settings.home import cache_folder, run_folder, scate_home
from scate.supervisor.settings.model import MAY_HOLD_KEYS, Settings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.targets import expand
from scate.supervisor.workspace.workspace import Workspace, create, install_probe, locate_workspace


@dataclass(frozen=True)
class Site:
    """A private copy, with nothing measured yet."""

    workspace: Workspace
    targets: Sequence[TargetSpec]
    log: FilteringBoundLogger

    def surveyed(self) -> tuple[Survey, Observer]:
        self.log.debug("working", doing="Running the project's own tests")
        found = survey(self.workspace, self.targets)
        return found, Observer(self.workspace, found, self.log)


@contextmanager
def private_site(
    repo: Path, targets: Sequence[str], settings: Settings, listener: Listener | None
) -> Iterator[Site]:
    """The copy is removed afterwards. What was delivered and logged stays in the run's folder."""
    site = make_site(repo, targets, settings, listener)
    try:
        yield site
    finally:
        remove_site(site.workspace)


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{secrets.token_hex(2)}"


def make_site(
    repo: Path,
    targets: Sequence[str],
    settings: Settings,
    listener: Listener | None,
    run: str | None = None,
) -> Site:
    check_requirements(settings, cache_folder())
    folder = run_folder(run or new_run_id())
    log = open_log(folder / "log.jsonl", listener)
    log.debug("working", doing="Making a private copy of the project")
    project = find_project(repo, targets, settings, scate_home())
    wanted = expand(project, targets)
    workspace = locate_workspace(project, wanted, settings, folder, cache_folder())
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=run is not None)
        create(workspace)
    except BaseException:
        remove_site(workspace)
        raise
    return Site(workspace, wanted, log)


def remove_site(workspace: Workspace) -> None:
    workspace.discard()
    with suppress(OSError):
        workspace.folder.rmdir()  # if nothing came of it


def begin_run(
    site: Site, store: Store, strategy: Strategy, agent: AgentChoice, agent_version: str
) -> Run:
    found, _ = site.surveyed()
    if not any(wanted.named for wanted in found.targets):
        found = replace(found, targets=_neediest_first(found))
    return record_run(site, found, store, strategy, agent, agent_version)


def record_run(
    site: Site,
    found: Survey,
    store: Store,
    strategy: Strategy,
    agent: AgentChoice,
    agent_version: str,
) -> Run:
    workspace, settings = site.workspace, site.workspace.settings
    observer = Observer(workspace, found, site.log)
    header = RunHeader(
        version("scate"),
        agent.name,
        agent_version,
        agent.learner,
        workspace.project.checkout.head,
        str(workspace.sandbox),
        settings.model_dump(mode="json", exclude=MAY_HOLD_KEYS),
        (os.getpid(), psutil.Process().create_time()),
        collect_titles(strategy.arms),
    )
    run = Run(workspace.folder.name, header, found, observer, store, strategy.policy, strategy.arms)
    store.begin_run(run.id, workspace, header, found)
    site.log.info(
        "started",
        run=run.id,
        agent=agent.name,
        agent_version=agent_version,
        why=agent.why,
        python=workspace.project.python.executable,
        sandbox=header.sandbox,
        targets=len(found.targets),
        **settings.model_dump(include={"model", "policy", "budget", "max_turns"}),
    )
    return run


def resume_run(store: Store, run: str, listener: Listener | None) -> Run | None:
    """A run as another process left it, unless it has ended. Its agents' settings are not kept."""
    if not (found := store.open_run(run)):
        return None
    workspace, header, surveyed = found
    install_probe(workspace)
    strategy = load_strategy(workspace.settings)
    log = open_log(workspace.folder / "log.jsonl", listener)
    observer = Observer(workspace, surveyed, log)
    return Run(run, header, surveyed, observer, store, strategy.policy, strategy.arms)


def _neediest_first(found: Survey) -> tuple[TargetSpec, ...]:
    def missed(wanted: TargetSpec) -> int:
        coverage = found.baseline.coverage[wanted.path]
        return len(coverage.missed_branches) + len(coverage.missed_lines)

    return tuple(sorted(found.targets, key=missed, reverse=True))
