"""Running the project's own tests, which fixes what every figure is measured against."""

import re
from collections import defaultdict
from collections.abc import Sequence

from scate.supervisor.errors import ScateError
from scate.supervisor.model.results import CaseStatus, function_of
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python.provision import record_cases
from scate.supervisor.python.suite import PytestSelection, WriteWatch, run_tests
from scate.supervisor.workspace.targets import module_name
from scate.supervisor.workspace.workspace import Workspace


def measure_baseline(workspace: Workspace, paths: Sequence[str]) -> Baseline:
    """Run the project's suite with coverage of these files, and prove that they import."""
    project, launcher, limits = workspace.project, workspace.launcher, workspace.settings.tests
    selection = PytestSelection(
        launcher.test_paths,
        cover=paths,
        watch=WriteWatch(),
        imports=[(path, module_name(project, path), str(project.root / path)) for path in paths],
    ).patient(limits)
    cases = defaultdict(list)
    listing = PytestSelection(launcher.test_paths, only=(), hash_seed=1).patient(limits)
    for test in run_tests(launcher, listing).collected:
        cases[function_of(test)].append(test)
    workspace.copy.stage({})
    record_cases(workspace, cases)
    run = run_tests(launcher, selection)
    changing = {function_of(test) for test in run.collected if test not in cases[function_of(test)]}
    record_cases(workspace, dict.fromkeys(changing, ()))
    if run.fatal:
        raise ScateError(
            f"pytest cannot run the project's tests with {project.python.executable}:\n"
            f"{run.fatal}\n{advice(workspace, run.fatal)}"
        )
    problems = "\n".join([*run.broken.values(), *run.unusable.values()])
    nothing_passes = all(each.status is not CaseStatus.PASSED for each in run.results.values())
    if nothing_passes and _is_django(problems) and not project.python.has("pytest-django"):
        raise ScateError(
            f"Django is not set up when pytest runs with {project.python.executable}. "
            + advice(workspace, problems)
        )
    litter = frozenset(workspace.copy.changed())
    workspace.copy.stage({})
    return Baseline(
        run.results,
        frozenset(run.collected),
        run.broken,
        run.coverage,
        run.unusable,
        run.hooks,
        litter,
        run.seconds,
        run.own_changes,
    )


def advice(workspace: Workspace, problem: str) -> str:
    """The likeliest fix for an error at start-up or import."""
    python = workspace.project.python
    is_django = _is_django(problem)
    if is_django and not python.has("pytest-django"):
        return "Install pytest-django there, and set DJANGO_SETTINGS_MODULE in pytest's settings."
    if is_django:
        return "Set DJANGO_SETTINGS_MODULE in pytest's settings."
    if "private copy" in problem:
        return "Set project.source_roots, or install the project with a plain editable install."
    if _lacks_own_module(workspace, problem):
        return "Build the project in place, as `pip install -e .` does, or correct the import."
    if "ImportError" in problem or "ModuleNotFoundError" in problem or "unrecognized" in problem:
        return f"Install the project's dependencies for {python.executable}, or use --python."
    return (
        "If plain pytest works, see sandbox.pass_env, sandbox.network and project.also_copy: "
        "tests run without your variables, network and ignored files."
    )


def _is_django(problem: str) -> bool:
    return "ImproperlyConfigured" in problem or "AppRegistryNotReady" in problem


def _lacks_own_module(workspace: Workspace, problem: str) -> bool:
    """Whether the missing module belongs in one of the project's packages, as build products do."""
    missing = re.search(
        r"No module named '(\w+)\.|cannot import name '_\w+' from .*?'(\w+)", problem
    )
    package = missing and (missing[1] or missing[2])
    folders = (workspace.project.root / root for root in workspace.source_roots)
    return bool(package) and any((folder / str(package)).is_dir() for folder in folders)
