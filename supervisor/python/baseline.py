"""Running the project's own tests, which fixes what every figure is measured against."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from scate.supervisor.errors import ScateError
from scate.supervisor.model.results import CaseStatus, SuiteRun, function_of
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python.baseline_cache import load_baseline, narrow, store_baseline
from scate.supervisor.python.differences import (
    Comparison,
    find_other_layout,
    find_skipped_targets,
    find_withheld,
)
from scate.supervisor.python.provision import record_cases
from scate.supervisor.python.suite import PytestSelection, WriteWatch, run_tests
from scate.supervisor.workspace.launcher import Launcher
from scate.supervisor.workspace.targets import module_name
from scate.supervisor.workspace.workspace import Workspace

Cases = Mapping[str, tuple[str, ...]]
QUICK_SECONDS = 15


def measure_baseline(
    workspace: Workspace, paths: Sequence[str], *, is_check: bool = False
) -> Baseline:
    """Find what the project's suite does, with coverage of these files, and prove their imports.

    No test runs if all that is known from an earlier command, and nothing has changed since.
    A check spares the plain runs, since it goes on to run the tests that fail on both sides.
    """
    baseline = load_baseline(workspace)
    if baseline and not (is_check or baseline.is_compared):
        baseline = None
    known = {*baseline.coverage, *baseline.unusable} if baseline else set()
    if baseline is None or not known.issuperset(paths):
        new = [path for path in paths if path not in known]
        measured, outside = _measure(workspace, new, baseline.cases if baseline else {}, is_check)
        baseline = _merge(baseline, measured) if baseline else measured
        store_baseline(workspace, baseline, outside)
    record_cases(workspace, baseline.cases)
    baseline = narrow(baseline, paths)
    warnings = (
        *baseline.warnings,
        *find_withheld(workspace, baseline),
        *find_skipped_targets(workspace, baseline),
        *find_other_layout(workspace),
    )
    return replace(baseline, warnings=warnings)


def _measure(
    workspace: Workspace, paths: Sequence[str], known: Cases, is_check: bool
) -> tuple[Baseline, Sequence[str]]:
    """Run the suite plainly and traced. Also returns the files outside the copy that it loaded.

    The `known` cases are an earlier baseline's, whose names must hold.
    """
    project, launcher = workspace.project, workspace.launcher
    whole = PytestSelection(launcher.test_paths).allow_time(workspace.settings.tests)
    imports = [(path, module_name(project, path), str(project.root / path)) for path in paths]
    traced = replace(whole, cover=paths, watch=WriteWatch(), imports=imports)
    record_cases(workspace, known)
    # Another hash seed, as the user's own runs have, shows which ids and outcomes depend on it.
    plainly = replace(whole, plain=True, hash_seed=1)
    first = replace(plainly, only=()) if is_check else plainly
    plain = _run_afresh(workspace, workspace.plain_launcher, first)
    before = _group_cases(plain.collected)
    record_cases(workspace, known or before, is_baseline=not known)
    run = _run_afresh(workspace, launcher, traced)
    _refuse_unrunnable(workspace, run)
    litter = frozenset(workspace.copy.list_changed())
    record_cases(workspace, cases := _group_cases(run.collected))
    changing = (function for function, names in cases.items() if names[0] == f"{function}[#0]")
    places = {test: f"{f}[#{n}]" for f in changing for n, test in enumerate(before.get(f, ()))}
    renamed = {places.get(test, test): result for test, result in plain.results.items()}
    comparison = Comparison((run if is_check else replace(plain, results=renamed),), (run,))
    comparison = comparison if is_check else _repeat(workspace, comparison, traced)
    workspace.copy.stage({})
    baseline = Baseline(
        results=run.results,
        collected=frozenset(run.collected),
        broken=run.broken,
        coverage=run.coverage,
        unusable=run.unusable,
        hooks=run.hooks,
        litter=litter,
        seconds=run.seconds,
        changes=run.own_changes,
        skipped_files=run.skipped_files,
        remarks=run.remarks,
        flaky=comparison.flaky,
        cases=cases,
        warnings=tuple(comparison.explain(project.pytest)),
        is_compared=not is_check,
    )
    return baseline, run.outside


def _repeat(workspace: Workspace, seen: Comparison, traced: PytestSelection) -> Comparison:
    """Run the suite again, to tell flaky tests from those that steadily fail or differ."""
    plain = replace(traced, cover=(), watch=None, imports=(), plain=True)
    is_quick = seen.traced[0].seconds < QUICK_SECONDS
    for _ in range(2 if is_quick else 1):
        if seen.differing or (seen.failing and is_quick):
            again = _run_afresh(workspace, workspace.plain_launcher, plain)
            seen = replace(seen, plain=(*seen.plain, again))
        if seen.differing:
            again = _run_afresh(workspace, workspace.launcher, traced)
            seen = replace(seen, traced=(*seen.traced, again))
    return seen


def _run_afresh(workspace: Workspace, launcher: Launcher, selection: PytestSelection) -> SuiteRun:
    """Run pytest where no earlier run has left anything."""
    workspace.copy.stage({})
    workspace.clear_scratch()
    return run_tests(launcher, selection)


def _group_cases(tests: Iterable[str]) -> Cases:
    cases = defaultdict(list)
    for test in tests:
        if test != (function := function_of(test)):
            cases[function].append(test)
    return {function: tuple(names) for function, names in cases.items()}


def _merge(earlier: Baseline, later: Baseline) -> Baseline:
    """Join two baselines of one unchanged project, which cover different files."""
    steady = earlier.results.items()
    flaky = {t for t, was in steady if t in later.results and later.results[t].status != was.status}
    return replace(
        later,
        coverage={**earlier.coverage, **later.coverage},
        unusable={**earlier.unusable, **later.unusable},
        remarks=tuple(dict.fromkeys((*earlier.remarks, *later.remarks))),
        flaky=earlier.flaky | later.flaky | flaky,
        warnings=later.warnings if later.is_compared else earlier.warnings,
        is_compared=earlier.is_compared or later.is_compared,
    )


def _refuse_unrunnable(workspace: Workspace, run: SuiteRun) -> None:
    python = workspace.project.python
    if run.fatal:
        raise ScateError(
            f"pytest cannot run the project's tests with {python.executable}:\n"
            f"{run.fatal}\n{suggest_fix(workspace, run.fatal)}"
        )
    problems = "\n".join([*run.broken.values(), *run.unusable.values()])
    nothing_passes = all(each.status is not CaseStatus.PASSED for each in run.results.values())
    if nothing_passes and _is_django(problems) and not python.has("pytest-django"):
        raise ScateError(
            f"Django is not set up when pytest runs with {python.executable}. "
            + suggest_fix(workspace, problems)
        )


def suggest_fix(workspace: Workspace, problem: str) -> str:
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
