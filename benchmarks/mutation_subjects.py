"""The three modules that the mutation benchmarks use, each in a private copy of its release."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from releases import PYTEST, Release, fetch

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.results import CaseResult, CaseStatus
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.python.mutation.generate import draw_sample
from scate.supervisor.python.observer import read_target
from scate.supervisor.python.provision import create_workspace
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.launcher import Launcher
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.workspace import locate_workspace

MUTMUT = "mutmut==3.10.0"


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    path: str
    tests: str
    needs: tuple[str, ...] = ()

    def release(self, tools: tuple[str, ...] = (MUTMUT,)) -> Release:
        return fetch(self.name, self.version, (PYTEST, *tools, *self.needs))


SUBJECTS = {
    subject.name: subject
    for subject in (
        Subject("cachetools", "5.5.2", "src/cachetools/__init__.py", "tests"),
        Subject("schedule", "1.2.2", "schedule/__init__.py", "test_schedule.py", ("pytz",)),
        Subject("sqlparse", "0.5.3", "sqlparse/engine/grouping.py", "tests"),
    )
}


@dataclass(frozen=True)
class Bench:
    launcher: Launcher
    target: Target
    folder: Path

    def mutants(self) -> tuple[Mutant, ...]:
        return draw_sample(self.target, seed=0, limit=10**6, hidden_share=0).mutants

    def measure(self) -> tuple[FileCoverage, dict[str, CaseResult]]:
        run = run_tests(
            self.launcher, PytestSelection(self.launcher.test_paths, cover=[self.target.path])
        )
        passing = {id: each for id, each in run.results.items() if each.status is CaseStatus.PASSED}
        return run.coverage[self.target.path], passing


@contextmanager
def bench_for(subject: Subject) -> Iterator[Bench]:
    release = subject.release()
    settings = Settings.model_validate({"python": str(release.python)})
    with tempfile.TemporaryDirectory() as name:
        folder, wanted = Path(name).resolve(), TargetSpec(subject.path)
        project = find_project(release.root, [], settings, folder)
        cache = release.root.parent / "cache"  # pytest's bytecode; verdicts are not kept here
        workspace = locate_workspace(project, [wanted], settings, folder / "run", cache)
        create_workspace(workspace)
        try:
            target = read_target(workspace, wanted)
            yield Bench(workspace.launcher, target, folder)
        finally:
            workspace.discard()
