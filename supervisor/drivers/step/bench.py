"""Where the MCP tools work: a private copy of their own, with one target and no mutants."""

from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from scate.supervisor.drivers.step.written import changed_paths
from scate.supervisor.engine.log import open_log
from scate.supervisor.engine.setup import make_workspace, remove_workspace
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.campaign import worker_folder
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.placement import suggested_test_file
from scate.supervisor.python.provision import twin
from scate.supervisor.settings.load import load_settings
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import PrivateCopy
from scate.supervisor.workspace.workspace import Workspace, workspace_from_json


@dataclass(frozen=True)
class Bench:
    observer: Observer
    target: TargetSpec
    test_file: str
    coverage: FileCoverage
    """Of the project's tests and `work`."""
    work: Work
    agents_copy: PrivateCopy | None = None
    """It may hold tests that have not been judged yet. It is only read."""

    def unjudged(self) -> list[str]:
        if not (copy := self.agents_copy):
            return []
        return [path for path in copy.changed() if copy.read(path) != self.work.files.get(path)]


class Benches(Protocol):
    def bench(self, target: str) -> Bench: ...

    def close(self) -> None: ...


class Standalone:
    """The checkout as it stands. It is copied and measured again when it has changed."""

    def __init__(self, repo: Path, config: str | None, python: str | None) -> None:
        self.repo, self.config, self.python = repo, config, python
        self.last: tuple[str, Bench] | None = None

    def bench(self, target: str) -> Bench:
        if self.last and target in ("", self.last[0]):
            target, bench = self.last
            if not changed_paths(bench.observer.workspace):
                return bench
        if not target:
            raise UsageError("Give `target`: a source file, or file.py::Name.")
        self.close()
        self.last = target, self._measured(target)
        return self.last[1]

    def close(self) -> None:
        if self.last:
            remove_workspace(self.last[1].observer.workspace)
        self.last = None

    def _measured(self, target: str) -> Bench:
        config = Path(self.config) if self.config else None
        settings = load_settings(self.repo, config, {"python": self.python})
        new = make_workspace(self.repo, [target], settings, None)
        try:
            wanted, project = new.targets[0], new.workspace.project
            if not wanted.named:
                raise UsageError(
                    f"Name one file as `target`, such as {project.shown(wanted.path)}."
                )
            found, observer = new.survey()
        except BaseException:
            remove_workspace(new.workspace)
            raise
        file = suggested_test_file(project, observer.target(wanted), ())
        return Bench(observer, wanted, file, found.baseline.coverage[wanted.path], Work())


class Attached:
    """The target that a run is at, with the tests that it has accepted."""

    def __init__(self, home: Path, run: str) -> None:
        self.home, self.run = home, run
        self.observer: Observer | None = None

    def bench(self, target: str) -> Bench:
        workspace, survey, job = self._under_way()
        if target and not target.partition("::")[0].endswith(job.target.path):
            raise UsageError(f"This turn is about {job.target.label}. Leave `target` out.")
        if not self.observer:
            # It goes with the run, even if the server is killed.
            own = twin(workspace, workspace.folder / "agent" / "tools")
            self.observer = Observer(own, survey, open_log(None, None))
        return Bench(
            self.observer, job.target, job.test_file, job.coverage, job.work, workspace.copy
        )

    def close(self) -> None:
        if self.observer:
            self.observer.workspace.discard()

    def _under_way(self) -> tuple[Workspace, Survey, Job]:
        run, _, worker = self.run.partition("/")
        with closing(Store(self.home)) as store:
            found = store.open_run(run)
            ledger = CampaignLedger(store, run)
            job = ledger.job_of(int(worker)) if worker else next(reversed(store.jobs(run)), None)
        if not found or not job:
            raise ScateError(f"The run {run} is not under way.")
        workspace, survey = workspace_from_json(found[0]), found[2]
        if worker:
            workspace = replace(workspace, folder=worker_folder(workspace.folder, int(worker)))
        return workspace, survey, job
