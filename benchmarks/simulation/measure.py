"""Builds a module's pool with scate's own gates, coverage and mutation workers."""

import random
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.results import CaseResult, CaseStatus, function_of
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.target import Target
from scate.supervisor.model.work import Verdict
from scate.supervisor.python.mutation.generate import site_of
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.settings.model import Settings
from simulation.pool import Pool, only
from simulation.subjects import Subject, cache

SETTINGS = {
    "arms": ["continue", "target_branch", "deepen_setup", "add_mutants"],
    "budget": 1000,
    "mutation": {"limit": 120, "hidden_share": 0.225, "evaluation_share": 0.25, "workers": 1},
}
"""Of the mutants that the run may use, 30% are hidden, as by default."""
MOST_TESTS = 70
MOST_CASES = 12
MOST_SECONDS = 0.15


def pool_of(subject: Subject) -> Pool:
    """It is measured once, and then kept in the cache."""
    file = cache() / f"{subject.name}.json"
    if not file.exists():
        print(f"Measuring {subject.name}", file=sys.stderr)
        with observing(subject.bare(), subject.path, subject.release().python) as new:
            file.write_text(to_json(measure(*new, subject.withheld())))
    return from_json(Pool, file.read_text())


@contextmanager
def observing(project: Path, path: str, python: Path) -> Iterator[tuple[Observer, Target]]:
    settings = Settings.model_validate({**SETTINGS, "python": str(python)})
    with temporary_workspace(project, [path], settings, None) as new:
        found, observer = new.survey()
        yield observer, observer.target(found.targets[0])


def measure(observer: Observer, target: Target, withheld: Mapping[str, str]) -> Pool:
    verdict = _gated(observer, target, _drafted(observer, target, withheld))
    tests = verdict.work.tests
    before = observer.baseline.coverage[target.path]
    coverage = before.plus(verdict.coverage[target.path])
    return Pool(
        target.path,
        target.text,
        {path: data.decode() for path, data in verdict.work.files.items()},
        tuple(tests),
        before,
        coverage,
        _killers(observer, target, coverage, tests),
    )


def _drafted(observer: Observer, target: Target, withheld: Mapping[str, str]) -> dict[str, str]:
    """The quick tests that cover all that the suite covers, and others at random."""
    observer.workspace.copy.stage(_encoded(withheld))
    run = run_tests(
        observer.workspace.launcher, PytestSelection(list(withheld), cover=[target.path])
    )
    cases, coverage = defaultdict(list), run.coverage[target.path]
    for result in run.results.values():
        cases[function_of(result.id)].append(result)
    reach = {
        test: {*coverage.lines_of(ids), *coverage.branches_of(ids)}
        for test, results in cases.items()
        if _is_usable(withheld, test, results) and (ids := [each.id for each in results])
    }
    left = [test for test in reach if reach[test]]
    random.Random(0).shuffle(left)
    chosen, reached = [], set()
    while left and len(chosen) < MOST_TESTS:
        chosen.append(max(left, key=lambda test: len(reach[test] - reached)))
        left.remove(chosen[-1])
        reached |= reach[chosen[-1]]
    return only(withheld, run.collected, chosen)


def _is_usable(files: Mapping[str, str], test: str, results: Sequence[CaseResult]) -> bool:
    path, _, name = test.partition("::")
    return (
        len(results) <= MOST_CASES
        and all(each.status is CaseStatus.PASSED for each in results)
        and sum(each.seconds for each in results) <= MOST_SECONDS
        and f"def {name.rpartition('::')[2]}(" in files[path]
    )


def _gated(observer: Observer, target: Target, draft: Mapping[str, str]) -> Verdict:
    spans = {target.path: (target.span,)}
    context = GateContext(observer.workspace, observer.baseline, spans, target.module)
    return verify(context, _encoded(draft))


def _killers(
    observer: Observer, target: Target, coverage: FileCoverage, tests: Mapping[str, CaseResult]
) -> dict[str, tuple[str, ...]]:
    """Every test that kills each mutant. If a mutant breaks the import, that is all of them."""
    mutants = observer.sample(target).mutants
    reached = {
        each: set(tests) for each in mutants if site_of(each).line not in coverage.missed_lines
    }
    killers: dict[str, tuple[str, ...]] = {each.id: () for each in mutants}
    tried = observer.tester.find_all_killers(target, reached, coverage, tests)
    for mutant, finding in tried.items():
        found = {kill.test for kill in finding.kills}
        killers[mutant.id] = tuple(test for test in tests if test in found or IMPORT in found)
    return killers


def _encoded(files: Mapping[str, str]) -> dict[str, bytes]:
    return {path: text.encode() for path, text in files.items()}
