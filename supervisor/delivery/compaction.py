"""Keeping only the new tests that add something, and only the helpers that they use."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from pathlib import PurePosixPath

from scate.supervisor.edit.names import identifiers
from scate.supervisor.edit.prune import prune_unused
from scate.supervisor.edit.remove import has_tests, remove_tests
from scate.supervisor.gates.texts import decode, encode
from scate.supervisor.gates.verdict import Work
from scate.supervisor.job import Job
from scate.supervisor.observe.coverage import IMPORT, FileCoverage
from scate.supervisor.observe.mutation.model import Share
from scate.supervisor.observe.results import file_of
from scate.supervisor.ranking import select
from scate.supervisor.run import Run
from scate.supervisor.turn.tidiness import candidates
from scate.supervisor.workspace.copy import Files


def compacted(
    run: Run, jobs: Sequence[Job], work: Work, coverage: Mapping[str, FileCoverage]
) -> dict[str, bytes]:
    if run.settings.keep == "all":
        return without_unused_helpers(run, work.files)
    reached = _newly_reached(run, work, coverage)
    kills = _new_kills(run, jobs, work, coverage)
    passing = [test for test in work.tests if test not in work.bugs]
    needed = select(candidates(work, passing, kills, reached), frozenset())
    return without_unused_helpers(run, _without(run, work, set(passing) - needed.keys()))


def without_unused_helpers(run: Run, files: Files) -> dict[str, bytes]:
    project, copy, files = run.workspace.project, run.workspace.copy, dict(files)
    helpers = [path for path in files if not project.is_test_module(path)]
    # Test modules may use a conftest.py, that a helper module, and that a data file.
    for path in sorted(
        helpers, key=lambda p: (not p.endswith("conftest.py"), not p.endswith(".py"))
    ):
        others = [decode(data) for p, data in files.items() if p != path and p.endswith(".py")]
        original, file = copy.original(path), PurePosixPath(path)
        if file.name == "__init__.py":
            continue
        if file.name != "conftest.py" and original is None:
            names = (file.stem, *(() if file.suffix == ".py" else [file.parent.name, file.suffix]))
            if not any(name and name in text for name in names for text in others):
                del files[path]
                continue
        if file.suffix == ".py":
            used = set().union(*map(identifiers, others))
            text = prune_unused(decode(files[path]), decode(original), used)
            files[path] = encode(text, like=files[path])
            if files[path] == original or not text.strip():
                del files[path]
    return files


def _newly_reached(
    run: Run, work: Work, coverage: Mapping[str, FileCoverage]
) -> dict[str, set[Hashable]]:
    reached: dict[str, set[Hashable]] = defaultdict(set)
    for wanted in run.survey.targets:
        path, target = wanted.path, run.observer.target(wanted)
        before, now = run.observer.baseline.coverage[path], coverage[path].within(target.span)
        at_import = {*now.lines_of([IMPORT]), *now.branches_of([IMPORT])}
        known = {*before.covered_lines, *before.covered_branches}
        # What an import alone runs needs some test of a file that imports it.
        name = target.module.rpartition(".")[2].encode()
        for test in work.tests:
            items = {*now.lines_of([test]), *now.branches_of([test])} - at_import
            if test in now.reach or name in work.files.get(file_of(test), b""):
                items |= at_import
            reached[test] |= {(path, item) for item in items - known}
    return reached


def _new_kills(
    run: Run, jobs: Sequence[Job], work: Work, coverage: Mapping[str, FileCoverage]
) -> dict[str, set[str]]:
    observer = run.observer
    kills: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        path, target = job.wanted.path, observer.target(job.wanted)
        run.log.debug("working", doing=f"Finding the tests that {target.label} needs")
        mutants = [each.mutant for each in job.mutants if each.mutant.share != Share.EVALUATION]
        before = observer.judge(target, mutants, observer.baseline.coverage[path], Work())
        now = observer.judge(
            target, [e.mutant for e in before if not e.caught], coverage[path], work
        )
        if caught := [each.mutant for each in now if each.caught]:
            matrix = observer.tester.kills(
                target, caught, coverage[path], observer.killers(work.tests)
            )
            for test, ids in matrix.items():
                kills[test] |= {f"{target.label} {mutant}" for mutant in ids}
    return kills


def _without(run: Run, work: Work, doomed: set[str]) -> dict[str, bytes]:
    files, existing = dict(work.files), run.observer.baseline.collected
    for path in set(map(file_of, doomed)):
        collected = [t.partition("::")[2] for t in (*existing, *work.tests) if file_of(t) == path]
        going = [name for name in collected if f"{path}::{name}" in doomed]
        original = decode(run.workspace.copy.original(path))
        text = remove_tests(
            decode(files[path]), going, collected, original, hide_inherited=False
        ).text
        files[path] = encode(text, like=files[path])
        stem = PurePosixPath(path).stem.encode()
        is_imported = any(stem in data for other, data in files.items() if other != path)
        if text == original or not (has_tests(text) or is_imported):
            del files[path]
    return files
