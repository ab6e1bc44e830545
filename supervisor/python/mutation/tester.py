"""Judges mutants, running only the pairs of mutant and test that the cache does not know."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from pathlib import Path

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from scate.supervisor.model.results import CaseResult, file_of
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.cache import KILLS_KEPT, MutantCache
from scate.supervisor.python.mutation.fingerprint import (
    Dependencies,
    FileDigests,
    digest_scope,
    find_test_side,
)
from scate.supervisor.python.mutation.jobs import WorkerJobs, find_reach, site_of
from scate.supervisor.python.mutation.trials import Finding, Trials
from scate.supervisor.python.mutation.workers import MutationWorker, WorkerPool, start_workers
from scate.supervisor.python.source import Source
from scate.supervisor.workspace.launcher import Launcher

Progress = Callable[[int, int], None]
Suspects = Mapping[Mutant, set[str]]
"""For each mutant, the tests still to be tried."""

MUTANTS_FOR_A_WORKER = 6


class MutationTester:
    def __init__(self, launcher: Launcher, cache: Path, workers: int) -> None:
        """Tests must be unable to write to `cache`."""
        self._launcher = launcher
        self._folder = cache / "verdicts"
        self._workers = max(1, workers)
        self._files = FileDigests()
        self._dependencies: Dependencies | None = None

    def judge(
        self,
        target: Target,
        mutants: Sequence[Mutant],
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        on_progress: Progress | None = None,
    ) -> tuple[Judgement, ...]:
        """Give each mutant its fate.

        `tests` are those that may kill, in pytest's order. `coverage` is the whole file's.
        """
        cache = self._open_cache(target, tests)
        alive = (mutant for mutant in mutants if not cache.kills_of(mutant.id))
        work = _find_suspects(alive, coverage, cache)
        findings = self._run(target, work, coverage, tests, {}, on_progress)
        _record(findings, cache)
        covered = coverage.lines_of([IMPORT, *tests]) if tests else frozenset()
        return tuple(_judgement(mutant, cache, findings.get(mutant), covered) for mutant in mutants)

    def best_killers(
        self,
        target: Target,
        mutants: Sequence[Mutant],
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        ranks: Mapping[str, int],
    ) -> dict[str, set[str]]:
        """Some of each mutant's killers among the ranked tests, one of the lowest rank included.

        A mutant that breaks import or collection has none.
        """
        cache = self._open_cache(target, tests)

        def known(mutant: Mutant) -> set[str]:
            return {kill.test for kill in cache.kills_of(mutant.id)}

        work = {}
        for mutant, untried in _find_suspects(mutants, coverage, cache).items():
            best = min((ranks.get(test, inf) for test in known(mutant)), default=inf)
            better = {test for test in untried if ranks.get(test, inf) < best}
            if better and IMPORT not in known(mutant):
                work[mutant] = better
        _record(self._run(target, work, coverage, tests, ranks, None), cache)
        return {mutant.id: known(mutant) & ranks.keys() for mutant in mutants}

    def some_killers(
        self,
        target: Target,
        suspects: Suspects,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        ranks: Mapping[str, int],
    ) -> dict[Mutant, Finding]:
        """A few of each mutant's killers among its suspects, which are tried lowest rank first."""
        cache = self._open_cache(target, tests)
        alive = (mutant for mutant in suspects if not cache.kills_of(mutant.id))
        work = {m: left for m in alive if (left := suspects[m] & cache.list_untried(m.id))}
        findings = self._run(target, work, coverage, tests, ranks, None, KILLS_KEPT)
        _record(findings, cache, KILLS_KEPT)
        return {
            mutant: replace(findings.get(mutant, Finding()), kills=cache.kills_of(mutant.id))
            for mutant in suspects
        }

    def every_killer(
        self,
        target: Target,
        suspects: Suspects,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
    ) -> dict[Mutant, Finding]:
        """All of each mutant's killers. The tests are thrown away, so nothing is cached."""
        return self._run(target, suspects, coverage, tests, {}, None, len(tests))

    def _open_cache(self, target: Target, tests: Mapping[str, CaseResult]) -> MutantCache:
        root = self._launcher.root
        files = self._files.under(root)
        side = find_test_side(files, set(map(file_of, tests)), target.path)
        sources = {name: content for name, content in files.items() if name not in side}
        scope = digest_scope(self._launcher, target, sources, self._files)
        digests = {name: files[name] for name in side}
        dependencies = self._dependencies = Dependencies(root, digests, self._dependencies)
        return MutantCache(
            self._folder / scope, {test: dependencies.key_of(test) for test in tests}
        )

    def _run(
        self,
        target: Target,
        work: Suspects,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        ranks: Mapping[str, int],
        on_progress: Progress | None,
        kills: int = 1,
    ) -> dict[Mutant, Finding]:
        if not work:
            return {}
        needed = set().union(*work.values())
        chosen = {test: result for test, result in tests.items() if test in needed}
        files = list(dict.fromkeys(map(file_of, chosen)))
        size = min(self._workers, 1 + len(work) // MUTANTS_FOR_A_WORKER)
        jobs = WorkerJobs(Source(target.text, target.tree), chosen)
        with start_workers(self._launcher, target.path, files, size) as pool:
            reach = find_reach(pool, jobs, list(work), coverage, chosen)
            if reach.trouble and len(chosen) == len(tests):
                raise ScateError(reach.trouble)
            return _find(pool, Trials(jobs, reach, list(chosen), ranks, kills), work, on_progress)


def _find_suspects(
    mutants: Iterable[Mutant], coverage: FileCoverage, cache: MutantCache
) -> Suspects:
    missed = coverage.missed_lines
    reached = (mutant for mutant in mutants if site_of(mutant).line not in missed)
    return {mutant: tests for mutant in reached if (tests := cache.list_untried(mutant.id))}


def _find(
    pool: WorkerPool, trials: Trials, work: Suspects, on_progress: Progress | None
) -> dict[Mutant, Finding]:
    def run(worker: MutationWorker, mutant: Mutant) -> Finding:
        return trials.run(worker, mutant, work[mutant])

    findings: dict[Mutant, Finding] = {}
    left = list(work)
    while left:
        for mutant, finding in zip(left, pool.map(run, left), strict=True):
            findings[mutant] = finding
            if on_progress:
                on_progress(len(findings), len(work))
        if killers := {kill.test for mutant in left for kill in findings[mutant].kills}:
            list(pool.map(trials.audit, [killers]))
        left = [
            mutant
            for mutant, finding in findings.items()
            if any(kill.test in trials.unreliable - {IMPORT} for kill in finding.kills)
        ]
    return findings


def _record(findings: Mapping[Mutant, Finding], cache: MutantCache, kills: int = 1) -> None:
    for mutant, finding in findings.items():
        cache.add_spared(mutant.id, finding.spared)
        for kill in reversed(finding.kills[:kills]):
            cache.add_kill(mutant.id, kill)
    if findings:
        cache.save()


def _judgement(
    mutant: Mutant, cache: MutantCache, finding: Finding | None, covered: frozenset[int]
) -> Judgement:
    for kill in cache.kills_of(mutant.id)[:1]:
        return Judgement(mutant, kill.fate, None if kill.test == IMPORT else kill.test)
    if finding and finding.runner_failed:
        return Judgement(mutant, Fate.ERROR)
    return Judgement(mutant, Fate.SURVIVED if site_of(mutant).line in covered else Fate.UNCOVERED)
