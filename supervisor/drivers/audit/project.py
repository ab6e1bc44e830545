"""An audit from its targets to its report. A test gets one finding, the first that is made."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from scate.supervisor.drivers.audit import faults
from scate.supervisor.drivers.audit.reruns import Reruns
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.errors import UsageError
from scate.supervisor.model.audit import AuditFinding, AuditKind, AuditReport
from scate.supervisor.model.quoting import count
from scate.supervisor.model.results import CaseStatus, describe_result, file_of, function_of
from scate.supervisor.model.survey import Baseline, list_some
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.edit.names import find_identifiers
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import Project, find_nearest_projects, is_within
from scate.supervisor.workspace.targets import expand, module_name, suggest

Examine = Callable[[Observer, Sequence[str]], Iterable[AuditFinding]]


def audit_project(
    repo: Path, targets: Sequence[str], settings: Settings, listener: Listener | None
) -> AuditReport:
    """Audit in a copy. All of the source is measured, whichever tests the targets stand for."""
    roots = list(map(str, find_nearest_projects(repo.resolve(), targets)))
    whole = settings.model_copy(update={"since": None, "description": None, "exclude": ()})
    with temporary_workspace(repo, roots, whole, listener) as new:
        project = new.workspace.project
        # Before the suite runs, so that a slip in a name is told at once.
        specs = [expand(project, [each]) if _is_source(project, each) else [] for each in targets]
        _, observer = replace(new, targets=[*dict.fromkeys(chain(new.targets, *specs))]).survey()
        meant = set(observer.baseline.results) if not targets else set()
        for target, sources in zip(targets, specs, strict=True):
            meant |= _select(observer, target, sources)
        return _audit(observer, [test for test in observer.baseline.results if test in meant])


def _is_source(project: Project, target: str) -> bool:
    """Whether a target is or holds source. One that is not there counts, for `expand` to refuse."""
    full = (project.checkout.repo / target.partition("::")[0]).resolve()
    path = os.path.relpath(full, project.root)
    if not full.exists() or not full.is_relative_to(project.checkout.repo):
        return True
    code = (each for each in project.files if each.endswith(".py") and is_within(each, path))
    return not all(map(project.is_test_side, code))


def _select(observer: Observer, target: str, sources: Sequence[TargetSpec]) -> set[str]:
    """The tests that a target names or holds, and those of its source."""
    project, baseline = observer.workspace.project, observer.baseline
    place, _, name = target.partition("::")
    path = os.path.relpath((project.checkout.repo / place).resolve(), project.root)
    held = [test for test in baseline.results if is_within(file_of(test), path)]
    own = {
        test
        for test in held
        if not name or re.match(rf"{re.escape(name)}($|::|\[)", test.partition("::")[2])
    }
    if not own and not sources and path not in baseline.broken:
        known = list(dict.fromkeys(project.spell(function_of(test)) for test in held))
        hint = suggest(target, known) if known else " Name tests, or the code that they test."
        raise UsageError(f"pytest runs no test in {target}.{hint}")
    return own | _list_running(observer, sources)


def _list_running(observer: Observer, sources: Sequence[TargetSpec]) -> set[str]:
    """The tests that run this code. A test that runs no code at all goes with its file."""
    baseline, copy = observer.baseline, observer.workspace.copy
    measured = [spec for spec in sources if spec.path in baseline.coverage]
    reached = (baseline.coverage[spec.path].within(observer.lines(spec)) for spec in measured)
    running = {test for coverage in reached for test in coverage.reach}
    idle = set(baseline.results).difference(*(each.reach for each in baseline.coverage.values()))
    labels = (spec.name or module_name(observer.workspace.project, spec.path) for spec in measured)
    names, files = {label.rpartition(".")[2] for label in labels}, set(map(file_of, running))
    for path in set(map(file_of, idle)) - files if names else ():
        if names & find_identifiers(decode(copy.original(path))):
            files.add(path)
    return running | {test for test in idle if file_of(test) in files}


def _audit(observer: Observer, tests: Sequence[str]) -> AuditReport:
    baseline, reruns = observer.baseline, Reruns(observer)
    found = {each.test: each for each in reruns.find_unsteady(tests)}
    stages: dict[str, Examine] = {
        "Running the tests elsewhere and later": faults.find_unportable,
        "Changing what the code returns": faults.find_unfailing,
        "Comparing the tests": faults.find_repeats,
    }
    for doing, examine in stages.items():
        observer.log.debug("working", doing=doing)
        left = [test for test in tests if test not in found]
        for each in examine(observer, left) if left else ():
            found.setdefault(each.test, each)
    spell, kinds = observer.workspace.project.spell, list(AuditKind)
    merged = _merge_cases([found[test] for test in tests if test in found], baseline)
    findings = sorted(merged, key=lambda each: kinds.index(each.kind))
    notes = [*_write_notes(observer, [t for t in tests if t not in found]), *reruns.notes]
    spelt = (replace(each, test=spell(each.test)) for each in findings)
    return AuditReport(tuple(spelt), len(tests), tuple(dict.fromkeys(notes)))


def _merge_cases(findings: Sequence[AuditFinding], baseline: Baseline) -> Iterator[AuditFinding]:
    """What holds of all the cases of a function is said once."""
    ran = (test for test, each in baseline.results.items() if each.status is not CaseStatus.SKIPPED)
    groups, sizes = defaultdict(list), Counter(map(function_of, ran))
    for each in findings:
        groups[function_of(each.test), each.kind].append(each)
    for (function, _), (first, *others) in groups.items():
        if not others or len(others) + 1 < sizes[function]:
            yield from (first, *others)
        elif all(each.why == first.why for each in others):
            yield replace(first, test=function)
        else:
            why = f"All of its cases, such as {first.test.removeprefix(function)}: {first.why}"
            yield replace(first, test=function, why=why)


def _write_notes(observer: Observer, unblamed: Sequence[str]) -> Iterator[str]:
    """Say which tests could not be judged."""
    baseline, spell = observer.baseline, observer.workspace.project.spell
    failing = set(baseline.failing)
    if always := [test for test in unblamed if test in failing]:
        cause = describe_result(baseline.results[always[0]]).partition("\n")[0][:160]
        yield (
            f"Not judged, since they fail in every run: {list_some([*map(spell, always)])}. "
            f"The first: {cause}"
        )
    if skipped := sum(baseline.results[test].status is CaseStatus.SKIPPED for test in unblamed):
        yield f"Not judged, since they are skipped here: {count(skipped, 'test')}."
    yield from replace(baseline, results={}, flaky=frozenset()).notes()
