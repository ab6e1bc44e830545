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
from scate.supervisor.python.mutation.cache import KILLS_KEPT, Ledger
from scate.supervisor.python.mutation.crew import Crew, hired
from scate.supervisor.python.mutation.dependencies import Dependencies
from scate.supervisor.python.mutation.fingerprint import Files, scope_of, test_side
from scate.supervisor.python.mutation.jobs import Jobs, site_of
from scate.supervisor.python.mutation.survey import survey
from scate.supervisor.python.mutation.trials import Finding, Trials
from scate.supervisor.python.mutation.worker import Worker
from scate.supervisor.python.source import Source
from scate.supervisor.workspace.launcher import Launcher

Progress = Callable[[int, int], None]
Work = Mapping[Mutant, set[str]]
"""For each mutant, the tests still to be tried."""

MUTANTS_FOR_A_WORKER = 6


class MutationTester:
    def __init__(self, launcher: Launcher, cache: Path, workers: int) -> None:
        """Tests must be unable to write to `cache`."""
        self._launcher = launcher
        self._cache = cache / "verdicts"
        self._workers = max(1, workers)
        self._files = Files()
        self._dependencies: Dependencies | None = None

    def judge(
        self,
        target: Target,
        mutants: Sequence[Mutant],
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        on_progress: Progress | None = None,
    ) -> tuple[Judgement, ...]:
        """`tests` are those that may kill, in pytest's order. `coverage` is the whole file's."""
        ledger = self._ledger(target, tests)
        alive = (mutant for mutant in mutants if not ledger.kills_of(mutant.id))
        work = _work(alive, coverage, ledger)
        findings = self._run(target, work, coverage, tests, {}, on_progress)
        _record(findings, ledger)
        covered = coverage.lines_of([IMPORT, *tests]) if tests else frozenset()
        return tuple(
            _judgement(mutant, ledger, findings.get(mutant), covered) for mutant in mutants
        )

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
        ledger = self._ledger(target, tests)

        def known(mutant: Mutant) -> set[str]:
            return {kill.test for kill in ledger.kills_of(mutant.id)}

        work = {}
        for mutant, untried in _work(mutants, coverage, ledger).items():
            best = min((ranks.get(test, inf) for test in known(mutant)), default=inf)
            better = {test for test in untried if ranks.get(test, inf) < best}
            if better and IMPORT not in known(mutant):
                work[mutant] = better
        _record(self._run(target, work, coverage, tests, ranks, None), ledger)
        return {mutant.id: known(mutant) & ranks.keys() for mutant in mutants}

    def some_killers(
        self,
        target: Target,
        suspects: Work,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        ranks: Mapping[str, int],
    ) -> dict[Mutant, Finding]:
        """A few of each mutant's killers among its suspects, which are tried lowest rank first."""
        ledger = self._ledger(target, tests)
        alive = (mutant for mutant in suspects if not ledger.kills_of(mutant.id))
        work = {m: left for m in alive if (left := suspects[m] & ledger.untried(m.id))}
        findings = self._run(target, work, coverage, tests, ranks, None, KILLS_KEPT)
        _record(findings, ledger, KILLS_KEPT)
        return {
            mutant: replace(findings.get(mutant, Finding()), kills=ledger.kills_of(mutant.id))
            for mutant in suspects
        }

    def every_killer(
        self,
        target: Target,
        suspects: Work,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
    ) -> dict[Mutant, Finding]:
        """For tests that are run once and thrown away, so nothing is cached."""
        return self._run(target, suspects, coverage, tests, {}, None, len(tests))

    def _ledger(self, target: Target, tests: Mapping[str, CaseResult]) -> Ledger:
        root = self._launcher.root
        files = self._files.under(root)
        side = test_side(files, set(map(file_of, tests)), target.path)
        sources = {name: content for name, content in files.items() if name not in side}
        scope = scope_of(self._launcher, target, sources, self._files)
        digests = {name: files[name] for name in side}
        dependencies = self._dependencies = Dependencies(root, digests, self._dependencies)
        return Ledger(self._cache / scope, {test: dependencies.key_of(test) for test in tests})

    def _run(
        self,
        target: Target,
        work: Work,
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
        jobs = Jobs(Source(target.text, target.tree), chosen)
        with hired(self._launcher, target.path, files, size) as crew:
            found = survey(crew, jobs, list(work), coverage, chosen)
            if found.trouble and len(chosen) == len(tests):
                raise ScateError(found.trouble)
            return _find(crew, Trials(jobs, found, list(chosen), ranks, kills), work, on_progress)


def _work(mutants: Iterable[Mutant], coverage: FileCoverage, ledger: Ledger) -> Work:
    missed = coverage.missed_lines
    reached = (mutant for mutant in mutants if site_of(mutant).line not in missed)
    return {mutant: tests for mutant in reached if (tests := ledger.untried(mutant.id))}


def _find(
    crew: Crew, trials: Trials, work: Work, on_progress: Progress | None
) -> dict[Mutant, Finding]:
    def run(worker: Worker, mutant: Mutant) -> Finding:
        return trials.run(worker, mutant, work[mutant])

    findings: dict[Mutant, Finding] = {}
    left = list(work)
    while left:
        for mutant, finding in zip(left, crew.map(run, left), strict=True):
            findings[mutant] = finding
            if on_progress:
                on_progress(len(findings), len(work))
        if killers := {kill.test for mutant in left for kill in findings[mutant].kills}:
            list(crew.map(trials.audit, [killers]))
        left = [
            mutant
            for mutant, finding in findings.items()
            if any(kill.test in trials.unreliable - {IMPORT} for kill in finding.kills)
        ]
    return findings


def _record(findings: Mapping[Mutant, Finding], ledger: Ledger, kills: int = 1) -> None:
    for mutant, finding in findings.items():
        ledger.add_spared(mutant.id, finding.spared)
        for kill in reversed(finding.kills[:kills]):
            ledger.add_kill(mutant.id, kill)
    if findings:
        ledger.save()


def _judgement(
    mutant: Mutant, ledger: Ledger, finding: Finding | None, covered: frozenset[int]
) -> Judgement:
    for kill in ledger.kills_of(mutant.id)[:1]:
        return Judgement(mutant, kill.fate, None if kill.test == IMPORT else kill.test)
    if finding and finding.runner_failed:
        return Judgement(mutant, Fate.ERROR)
    return Judgement(mutant, Fate.SURVIVED if site_of(mutant).line in covered else Fate.UNCOVERED)
