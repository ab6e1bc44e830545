"""How the baseline differs from plain pytest, and why."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from scate.supervisor.model.results import CaseStatus, SuiteRun, file_of
from scate.supervisor.model.survey import Baseline, list_some
from scate.supervisor.python.source import read_source
from scate.supervisor.workspace.checkout import BULK, NEVER_ENTERED
from scate.supervisor.workspace.pytest_config import PytestConfig
from scate.supervisor.workspace.targets import module_name
from scate.supervisor.workspace.workspace import Workspace

QUOTED = re.compile(r"""["'](\w[\w./-]{0,200}|\.\w[\w.]{0,50})["']""")
SET_BY_TOOLS = ("_", "OLDPWD", "SHLVL", "PYTEST_CURRENT_TEST")
"""Variables that a shell or pytest keeps for itself, which the user has not set."""


@dataclass(frozen=True)
class Comparison:
    """Runs of one suite, without scate's measuring and with it."""

    plain: Sequence[SuiteRun]
    traced: Sequence[SuiteRun]

    @cached_property
    def flaky(self) -> frozenset[str]:
        """Tests that ended differently in runs of one kind. All runs have the same order."""
        retried = {r.about for run in self.plain for r in run.remarks if r.kind == "retried"}
        return frozenset(
            test
            for test, result in self.traced[0].results.items()
            if any(len(_outcomes(runs, test) - {None}) > 1 for runs in (self.plain, self.traced))
            or (
                test in retried
                and CaseStatus.PASSED in {result.status, *_outcomes(self.plain, test)}
            )
        )

    @cached_property
    def differing(self) -> list[str]:
        """The other tests whose outcome under plain pytest is not the baseline's."""
        plain, traced = self.plain[0], self.traced[0]
        tests = () if plain.fatal else {**plain.results, **traced.results}
        return [t for t in tests if t not in self.flaky and len(_outcomes([plain, traced], t)) > 1]

    @property
    def failing(self) -> bool:
        """Whether a test fails that has not yet shown itself to be flaky."""
        results = self.traced[0].results.items()
        return any(each.status is CaseStatus.FAILED and t not in self.flaky for t, each in results)

    def explain(self, config: PytestConfig) -> Iterator[str]:
        """Say what differs, with the likeliest cause."""
        plain, traced = self.plain[0], self.traced[0]
        if error := " ".join(plain.fatal.split())[-300:]:
            yield f"Plain pytest does not get to its end, so nothing is checked against it: {error}"
        if not self.differing:
            return
        first = self.differing[0]
        there, here = plain.results.get(first), traced.results.get(first)
        error = traced.broken.get(file_of(first), "").strip().rpartition("\n")[2]
        if here:
            error = (here.failure.message if here.failure else here.reason).partition("\n")[0]
        if left_out := [each for each in config.plain_options if each not in config.options]:
            cause = f"scate measures without {' '.join(left_out)}"
        elif (there and here) or error:
            cause = "Tests are slower under coverage.py, and can tell that it traces them"
        else:
            cause = "The suite collects other tests each time"
        before, now = (each.status if each else "not run" for each in (there, here))
        yield (
            "Outcomes differ between plain pytest and scate's measuring: "
            f"{list_some(self.differing)}. The first is {before} there and {now} here"
            f"{error and f' ({error[:160]})'}. {cause}, so the figures may be too low."
        )


def _outcomes(runs: Sequence[SuiteRun], test: str) -> set[CaseStatus | None]:
    return {run.results[test].status if test in run.results else None for run in runs}


def find_other_layout(workspace: Workspace) -> Iterator[str]:
    """Say where scate imports or collects from, and plain pytest does not."""
    project = workspace.project
    if project.first_roots and not workspace.settings.project.source_roots:
        yield (
            f"The code in {project.spell(project.first_roots[0])}/ is also installed in "
            "site-packages, or from another checkout. Plain pytest tests that copy, and scate "
            "tests your files. With an editable install of this checkout they are one."
        )
    if project.test_paths != project.plain_paths:
        yield (
            f"New tests go in {project.spell(project.test_folders[0])}/, which scate runs and "
            "plain pytest does not. Add it to pytest's testpaths, or set project.test_folder."
        )


def find_skipped_targets(workspace: Workspace, baseline: Baseline) -> Iterator[str]:
    """Name the targets that no test reaches, and that a wholly skipped test file imports."""
    results = baseline.results.items()
    ran = {file_of(test) for test, each in results if each.status is not CaseStatus.SKIPPED}
    skipped = {file_of(test): each.reason for test, each in results if file_of(test) not in ran}
    skipped |= {
        file: text.rpartition("Skipped: ")[2].rstrip("'\")")
        for file, text in baseline.skipped_files.items()
    }
    if not skipped:
        return
    idle = {
        module_name(workspace.project, path): path
        for path, coverage in baseline.coverage.items()
        if coverage.missed_lines and not any(coverage.reach)
    }
    found = {
        idle[module]: file
        for file in skipped
        for module in _list_imported(workspace.copy.read(file) or b"")
        if module in idle
    }
    for file in list(found.values())[:1]:
        reason = skipped[file].partition("\n")[0][:160]
        yield (
            f"No test reaches {list_some(sorted(found))}, whose tests are skipped here, as "
            f"{file} is: {reason}. Make them run before paying for more."
        )


def _list_imported(source: bytes) -> Iterator[str]:
    """The modules that a file may import by their full names."""
    with suppress(SyntaxError):
        for node in ast.walk(read_source(source).tree):
            if isinstance(node, ast.Import):
                yield from (each.name for each in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from (
                    str(node.module),
                    *(f"{node.module}.{each.name}" for each in node.names),
                )


def find_withheld(workspace: Workspace, baseline: Baseline) -> Iterator[str]:
    """Name the user's variables and files that skipped or failing tests mention and do not get.

    The plain run goes without them too, so no comparison would show that they are missed.
    """
    project, given = workspace.project, workspace.launcher.env
    unrun = (CaseStatus.SKIPPED, CaseStatus.FAILED)
    files = {file_of(test) for test, result in baseline.results.items() if result.status in unrun}
    files |= {*baseline.broken, *baseline.skipped_files}
    if not files:
        return
    files |= {path for path in project.files if os.path.basename(path) == "conftest.py"}
    variables, paths = set(), set()
    for file in files:
        text = (workspace.copy.read(file) or b"").decode(errors="replace")
        for word in set(QUOTED.findall(text)):
            if word in os.environ and word not in given and word not in SET_BY_TOOLS:
                variables.add(word)
            for folder in ("", os.path.dirname(file)):
                if _is_left_out(workspace, path := os.path.normpath(os.path.join(folder, word))):
                    paths.add(path)
    start = "Tests that are skipped or fail mention"
    if variables:
        yield (
            f"{start} {list_some(sorted(variables))}, which you have set and scate keeps from "
            "tests. If they need it, list it in sandbox.pass_env."
        )
    if paths:
        yield (
            f"{start} {list_some(sorted(paths))}, which scate has not copied. If they need it, "
            "list it in project.also_copy."
        )


def _is_left_out(workspace: Workspace, path: str) -> bool:
    original = workspace.project.root / path
    return (
        os.path.exists(original)
        and not os.path.lexists(workspace.copy.root / path)
        and path.partition("/")[0] not in {*BULK, *NEVER_ENTERED}
        and not os.path.exists(original / "pyvenv.cfg")
    )
