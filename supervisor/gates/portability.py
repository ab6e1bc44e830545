"""New tests pass elsewhere and later, as far as the project's own do."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from scate.supervisor.gates.collection import find_line
from scate.supervisor.gates.soundness import digest_test
from scate.supervisor.gates.trial import GateRun, GateTrial
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.portability.causes import Cause, Failures, find_causes
from scate.supervisor.python.portability.conditions import HASH_SEED, Conditions
from scate.supervisor.python.portability.own_tests import find_moved
from scate.supervisor.python.portability.versions import (
    Novelty,
    find_novelties,
    find_oldest_python,
    uses,
)
from scate.supervisor.python.source import decode, read_source, split_lines


def check_paths(trial: GateTrial) -> Iterator[Rejection]:
    """Reject the new lines that say where the copy or the checkout lies on this machine."""
    workspace, top = trial.context.workspace, trial.project.checkout.top
    places = {re.escape(bytes(workspace.folder)): "this copy's own folder"}
    if len(top.parts) > 2:  # /app or /src may well be meant as any path
        places[rb"(?<![\w./])%b(?![\w.-])" % re.escape(bytes(top))] = "the checkout's own folder"
    for path in trial.changed:
        content, original = trial.files[path], trial.context.read_original(path) or b""
        for place, name in places.items():
            if (found := re.search(place, content)) and not re.search(place, original):
                line = content.count(b"\n", 0, found.start()) + 1 if path.endswith(".py") else None
                yield Rejection(path, f"it names {name}: build the path from __file__", line=line)
                break


def check_python_versions(trial: GateTrial) -> Iterator[Rejection]:
    oldest = find_oldest_python(trial.context.workspace)
    if oldest is None or oldest >= trial.project.python.version[1]:
        return
    for path in (path for path in trial.changed if path.endswith(".py")):
        text = decode(trial.files[path])
        lines, old = split_lines(text), split_lines(decode(trial.context.read_original(path)))
        for novelty in find_novelties(text, oldest):
            line = lines[novelty.line - 1]
            if line not in old and not _is_used_already(trial, novelty, oldest):
                reason = _explain_novelty(novelty, oldest, line)
                yield from _reject_line(trial, path, novelty.line, reason)


def check_conditions_alone(trial: GateTrial) -> Iterator[Rejection]:
    return _blame_conditions(trial, trial.alone.values())


def check_conditions(trial: GateTrial) -> Iterator[Rejection]:
    return _blame_conditions(trial, trial.run_shuffled())


def check_xdist_can_collect(trial: GateTrial) -> Iterator[Rejection]:
    """Reject the cases whose order varies, since xdist's workers must all collect alike."""
    fresh = trial.fresh
    for run in [*trial.alone.values(), *trial.run_shuffled()]:
        run = run.replaces or run
        if not find_moved(fresh, run.collected):
            continue
        # Another folder may list its files in another order, but it does so for every worker.
        seed = tuple(each for each in run.conditions if each.kind == HASH_SEED)
        again = trial.run(replace(run.selection, only=[], checks=None), conditions=seed)
        if (moved := find_moved(fresh, again.collected)) and trial.context.own_tests.suit_xdist():
            reason = "its cases come in another order in each process, which aborts pytest -n"
            tests = (test for test in fresh if function_of(test) in moved)
            yield from (Rejection(test, f"{reason}: sort them") for test in tests)
            return


def _blame_conditions(trial: GateTrial, runs: Iterable[GateRun]) -> Iterator[Rejection]:
    """Reject the tests that fail under a run's conditions, and pass in the same run without."""
    judged: set[str] = set()
    for plain in {id(run): run for run in runs}.values():
        if seen := plain.replaces:
            tests = trial.find_failures(seen).keys() - trial.find_failures(plain).keys() - judged
            rejected = list(_find_reasons(trial, seen, tests))
            judged.update(test for test, _ in rejected)
            yield from (rejection for _, rejection in rejected)


def _find_reasons(
    trial: GateTrial, seen: GateRun, tests: Collection[str]
) -> Iterator[tuple[str, Rejection]]:
    def attempt(conditions: Conditions, some: Collection[str]) -> Failures:
        only = [test for test in seen.selection.only or () if test in some]
        selection = replace(seen.selection, only=only, checks=None)
        return trial.find_failures(trial.run(selection, None, conditions))

    def is_fair(cause: Cause) -> bool:
        context = trial.context
        return HASH_SEED in cause.kinds or context.own_tests.hold_under(cause, context.related)

    conditions = trial.context.own_tests.keep_fair(seen.conditions)
    if tests and conditions != seen.conditions:  # one has been dropped since
        tests = attempt(conditions, tests)
    causes = find_causes(attempt, conditions, tests, is_fair)
    for test in (test for test in trial.fresh if test in tests):
        if test not in causes:
            reason = f"its result changes from run to run: {trial.find_failures(seen)[test]}"
            yield test, Rejection(test, reason, flaky=digest_test(trial, test))
        elif cause := causes[test]:
            yield test, _reject_for(trial, test, cause, has_run=test in seen.results)


def _reject_for(trial: GateTrial, test: str, cause: Cause, has_run: bool) -> Rejection:
    """Reject a test, or the statement that kept its file from loading under the condition."""
    for path in () if has_run else trial.changed:
        if line := find_line(path, cause.failure):
            return Rejection(path, cause.explain(), line=line)
    digest = digest_test(trial, test) if HASH_SEED in cause.kinds else ""
    return Rejection(test, cause.explain(), flaky=digest)


def _reject_line(trial: GateTrial, path: str, line: int, reason: str) -> list[Rejection]:
    source = read_source(decode(trial.files[path]))
    tests = PytestOutline(source.tree).tests().items()
    names = {f"{path}::{name}" for name, node in tests if line - 1 in source.rows(node)}
    found = [Rejection(test, reason) for test in trial.fresh if function_of(test) in names]
    return found or [Rejection(path, reason, line=line)]


def _explain_novelty(novelty: Novelty, oldest: int, line: str) -> str:
    problem = f"it needs Python 3.{novelty.minor} for {novelty.what}"
    problem += f", and the project supports 3.{oldest}"
    if line.startswith("from ") and "." in novelty.what:
        # In Python's own words, by which `salvage` spares the other names of the import.
        problem += f", which cannot import name '{novelty.what.rpartition('.')[2]}'"
    return f"{problem}: do without it, or skip the test on older versions"


def _is_used_already(trial: GateTrial, novelty: Novelty, oldest: int) -> bool:
    """Whether the project's own tests, or the targets, are past the declared version in this."""
    context = trial.context
    paths = {*map(file_of, context.baseline.collected), *context.spans}
    paths.update(path for path in trial.project.files if os.path.basename(path) == "conftest.py")
    return any(uses(decode(context.read_original(path)), novelty, oldest) for path in sorted(paths))
