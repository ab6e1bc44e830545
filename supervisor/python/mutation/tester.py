"""Judges mutants, running only the pairs of mutant and test that the cache does not know."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import islice
from math import inf
from pathlib import Path

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.mutants import Fate, Judgement, Mutant, Share
from scate.supervisor.model.results import CaseResult, file_of, function_of
from scate.supervisor.model.survey import list_some
from scate.supervisor.model.target import Target
from scate.supervisor.python.mutation.cache import KILLS_KEPT, MutantCache
from scate.supervisor.python.mutation.cache_folder import CacheFolder
from scate.supervisor.python.mutation.controls import Controls, Quirk
from scate.supervisor.python.mutation.generate import site_of
from scate.supervisor.python.mutation.jobs import WorkerJobs
from scate.supervisor.python.mutation.ranking import KillerRanking
from scate.supervisor.python.mutation.reach import CallSets, find_calls, find_reach, share_out
from scate.supervisor.python.mutation.trials import TrialResult, Trials
from scate.supervisor.python.mutation.workers import MutationPool, MutationWorker, start_workers
from scate.supervisor.python.source import Source
from scate.supervisor.workspace.launcher import Launcher

Progress = Callable[[int, int], None]
Suspects = Mapping[Mutant, set[str]]
"""For each mutant, the tests still to be tried."""

MUTANTS_FOR_A_WORKER = 6
SECONDS_FOR_A_WORKER = 0.5
NOTES = {
    Quirk.FLAKY: "Flaky, and so set aside from killing mutants: {}. With no mutant, the outcome "
    "changed between runs that were the same.",
    Quirk.UNREPEATABLE: "Set aside from killing mutants: {}. Each passed when it was measured, but "
    "not when the tests were run again. It may depend on a file that it changes.",
    Quirk.NEEDY: "These pass only after the tests before them, so mutants meet them in pytest's "
    "order: {}.",
}


@dataclass(frozen=True)
class _Inquiry:
    """What one call is about."""

    target: Target
    coverage: FileCoverage
    tests: Mapping[str, CaseResult]
    cache: MutantCache | None = None
    ranks: Mapping[str, int] = field(default_factory=dict)
    kills: int = 1
    """How many killers are wanted for a mutant."""
    on_progress: Progress | None = None
    enough: int | None = None
    """No further mutant is tried once so many shown ones have survived."""


class MutationTester:
    def __init__(
        self, launcher: Launcher, cache: Path, workers: int, *, stays_near: bool = False
    ) -> None:
        """Tests must be unable to write to `cache`.

        If it `stays_near`, it leaves out tests far from any that runs a mutant, where it can.
        """
        self._launcher = launcher
        self._caches = CacheFolder(launcher, cache / "verdicts")
        self._workers, self._stays_near = max(1, workers), stays_near
        self.quirks: dict[str, Quirk] = {}
        """The tests so far, in this process or an earlier one, that do not simply pass."""

    def notes(self) -> Iterator[str]:
        """Name the tests that have quirks, and say what that meant for the figures."""
        for quirk, note in NOTES.items():
            if tests := sorted(test for test, each in self.quirks.items() if each is quirk):
                yield note.format(list_some(tests))

    def judge(
        self,
        target: Target,
        mutants: Sequence[Mutant],
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        on_progress: Progress | None = None,
        enough: int | None = None,
    ) -> tuple[Judgement, ...]:
        """Give each mutant its fate, or just the first ones, up to `enough` shown survivors.

        `tests` are those that may kill, in pytest's order. `coverage` is the whole file's.
        """
        if not tests or not _list_reached(mutants, coverage):
            return tuple(Judgement(mutant, Fate.UNCOVERED) for mutant in mutants)
        cache, inquiry = self._open(target, coverage, tests)
        results, covered = dict[Mutant, TrialResult](), coverage.lines_of([IMPORT, *tests])
        while True:  # a test that proves flaky takes its earlier kills with it
            alive = (m for m in mutants if m not in results and not cache.kills_of(m.id))
            work = _find_suspects(alive, inquiry, cache)
            judged = tuple(_make_judgement(m, cache, results.get(m), covered) for m in mutants)
            judged = _cut_after(judged, enough, untried=work) if enough else judged
            if not (work := {e.mutant: work[e.mutant] for e in judged if e.mutant in work}):
                return judged
            results |= self._run(replace(inquiry, on_progress=on_progress, enough=enough), work)

    def find_best_killers(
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
        cache, inquiry = self._open(target, coverage, tests)

        def known(mutant: Mutant) -> set[str]:
            return {kill.test for kill in cache.kills_of(mutant.id)}

        work = {}
        for mutant, untried in _find_suspects(mutants, inquiry, cache).items():
            best = min((ranks.get(test, inf) for test in known(mutant)), default=inf)
            better = {test for test in untried if ranks.get(test, inf) < best}
            if better and IMPORT not in known(mutant):
                work[mutant] = better
        self._run(replace(inquiry, ranks=ranks), work)
        return {mutant.id: known(mutant) & ranks.keys() for mutant in mutants}

    def find_some_killers(
        self,
        target: Target,
        suspects: Suspects,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
        ranks: Mapping[str, int],
    ) -> dict[Mutant, TrialResult]:
        """A few of each mutant's killers among its suspects, which are tried lowest rank first."""
        cache, inquiry = self._open(target, coverage, tests)
        alive = (mutant for mutant in suspects if not cache.kills_of(mutant.id))
        work = {m: left for m in alive if (left := suspects[m] & cache.list_untried(m.id))}
        results = self._run(replace(inquiry, ranks=ranks, kills=KILLS_KEPT), work)
        return {
            mutant: replace(results.get(mutant, TrialResult()), kills=cache.kills_of(mutant.id))
            for mutant in suspects
        }

    def find_all_killers(
        self,
        target: Target,
        suspects: Suspects,
        coverage: FileCoverage,
        tests: Mapping[str, CaseResult],
    ) -> dict[Mutant, TrialResult]:
        """All of each mutant's killers. The tests are thrown away, so nothing is cached."""
        return self._run(_Inquiry(target, coverage, tests, kills=len(tests)), suspects)

    def _open(
        self, target: Target, coverage: FileCoverage, tests: Mapping[str, CaseResult]
    ) -> tuple[MutantCache, _Inquiry]:
        def profile(names: list[str]) -> CallSets:
            some = {test: tests[test] for test in names}
            with self._start(target, some, 0) as pool:
                return find_calls(pool, WorkerJobs(Source(target.text, target.tree), some), some)

        cache, chosen = self._caches.open(target.path, coverage, tests, profile)
        self.quirks.update(cache.list_quirks())
        return cache, _Inquiry(target, coverage, {test: tests[test] for test in chosen}, cache)

    def _start(
        self, target: Target, tests: Mapping[str, CaseResult], mutants: int
    ) -> AbstractContextManager[MutationPool]:
        """Start as many workers as the work is worth."""
        files = list(dict.fromkeys(map(file_of, tests)))
        seconds = sum(result.seconds for result in tests.values())
        useful = 1 + max(mutants // MUTANTS_FOR_A_WORKER, int(seconds / SECONDS_FOR_A_WORKER))
        return start_workers(self._launcher, target.path, files, min(self._workers, useful))

    def _run(self, inquiry: _Inquiry, work: Suspects) -> dict[Mutant, TrialResult]:
        """Try mutants with only the tests that they need, unless one of those needs the others."""
        if not work:
            return {}
        needed = set().union(*work.values())
        chosen = {test: result for test, result in inquiry.tests.items() if test in needed}
        is_needy = Quirk.NEEDY in map(self.quirks.get, chosen)
        near = _list_near(inquiry, work) if self._stays_near and not is_needy else {}
        if 0 < len(near) < len(chosen) and (
            found := self._run_with(inquiry, work, near, are_near=True)
        ):
            return found
        results = None if is_needy else self._run_with(inquiry, work, chosen)
        return results or self._run_with(inquiry, work, inquiry.tests) or {}

    def _run_with(
        self,
        inquiry: _Inquiry,
        work: Suspects,
        tests: Mapping[str, CaseResult],
        *,
        are_near: bool = False,
    ) -> dict[Mutant, TrialResult] | None:
        """Try the mutants with just these tests. None if they are too few to judge by."""
        target, cache, is_all = inquiry.target, inquiry.cache, len(tests) == len(inquiry.tests)
        jobs = WorkerJobs(Source(target.text, target.tree), tests)
        with self._start(target, tests, len(work)) as pool:
            reach = find_reach(pool, jobs, list(work), inquiry.coverage, tests)
            if reach.trouble and is_all:
                raise ScateError(reach.trouble)
            if are_near and (reach.has_lasting or reach.trouble):
                return None
            order = [test for test in tests if test in reach.seconds]
            known = cache.list_quirks() if cache else {}
            controls = Controls(jobs, order, {t: known[t] for t in order if t in known})
            new = {test: reach.seconds[test] for test in order if not cache or cache.is_new(test)}
            _find_needy(pool, controls, new, reach.failed)
            needs_order = controls.needy or (reach.latent and not inquiry.ranks)
            if not is_all and (needs_order or len(order) < len(tests)):
                return None
            if controls.needy - known.keys():
                pool.call(controls.check_needy)
            ranking = KillerRanking(reach, inquiry.coverage, jobs.units, inquiry.ranks)
            trials = Trials(jobs, reach, controls, ranking, inquiry.kills)
            if not inquiry.enough:  # those outside a function's body take longest, so go first
                work = {mutant: work[mutant] for mutant in sorted(work, key=jobs.is_in_body)}
            results = _run_trials(pool, trials, controls, work, inquiry)
        if cache:
            quirks = controls.quirks | dict.fromkeys(tests.keys() - order, Quirk.UNREPEATABLE)
            self.quirks.update(quirks)
            with cache.update():
                cache.add_quirks(tests, quirks)
                for mutant, result in results.items():
                    cache.add_spared(mutant.id, result.spared)
                    for kill in reversed(result.kills[: inquiry.kills]):
                        cache.add_kill(mutant.id, kill)
        return results


def _list_reached(mutants: Iterable[Mutant], coverage: FileCoverage) -> list[Mutant]:
    missed = coverage.missed_lines
    return [mutant for mutant in mutants if site_of(mutant).line not in missed]


def _list_near(inquiry: _Inquiry, mutants: Iterable[Mutant]) -> dict[str, CaseResult]:
    """The tests that share a class, or a file's top level, with one that runs a mutant's line.

    There a test may check what another has left. Empty if an import runs such a line.
    """

    def group_of(test: str) -> str:
        return function_of(test).rpartition("::")[0]

    running = inquiry.coverage.within({site_of(mutant).line for mutant in mutants}).reach
    groups = set() if IMPORT in running else set(map(group_of, running))
    return {test: result for test, result in inquiry.tests.items() if group_of(test) in groups}


def _cut_after(
    judged: tuple[Judgement, ...], survivors: int, untried: Container[Mutant]
) -> tuple[Judgement, ...]:
    """End with the last survivor wanted, however many more the cache or other workers know."""
    known = (n for n, e in enumerate(judged, 1) if e.is_shown_survivor and e.mutant not in untried)
    return judged[: next(islice(known, survivors - 1, None), None)]


def _find_suspects(mutants: Iterable[Mutant], inquiry: _Inquiry, cache: MutantCache) -> Suspects:
    """Find each mutant's untried tests, from the first that runs its line onwards."""
    order, coverage = [IMPORT, *inquiry.tests], inquiry.coverage
    firsts = coverage.find_first_runs(order)
    from_on = lru_cache(16)(lambda place: frozenset(order[place:]))
    return {
        mutant: tests
        for mutant in _list_reached(mutants, coverage)
        if (tests := cache.list_untried(mutant.id) & from_on(firsts.get(site_of(mutant).line, 0)))
    }


def _find_needy(
    pool: MutationPool, controls: Controls, seconds: Mapping[str, float], failed: set[str]
) -> None:
    """Find which of these tests, and of those that failed, need the tests before them."""
    shares = share_out(seconds, pool.size) or [[]]
    failures = [failed, *(set[str]() for _ in shares[1:])]
    pairs = zip(shares, failures, strict=True)
    list(pool.map(lambda worker, pair: controls.find_needy(worker, *pair), pairs))


def _run_trials(
    pool: MutationPool, trials: Trials, controls: Controls, work: Suspects, inquiry: _Inquiry
) -> dict[Mutant, TrialResult]:
    def run(worker: MutationWorker, mutant: Mutant) -> TrialResult | None:
        is_needed = mutant in results or not inquiry.enough or survivors < inquiry.enough
        return trials.run(worker, mutant, work[mutant]) if is_needed else None

    results: dict[Mutant, TrialResult] = {}
    left, survivors = list(work), 0
    while left:
        killers: set[str] = set()
        for mutant, result in zip(left, pool.map(run, left), strict=True):
            if result:
                results[mutant] = result
                killers.update(kill.test for kill in result.kills)
                survivors += mutant.share is Share.SHOWN and not result.kills
                if inquiry.on_progress:
                    inquiry.on_progress(len(results), len(work))
        equals = {test: 0.0 for test in controls.order if test in killers}
        list(pool.map(controls.audit, share_out(equals, pool.size)))
        unreliable = controls.unreliable
        left = [m for m, each in results.items() if any(k.test in unreliable for k in each.kills)]
    return results


def _make_judgement(
    mutant: Mutant, cache: MutantCache, result: TrialResult | None, covered: frozenset[int]
) -> Judgement:
    for kill in cache.kills_of(mutant.id)[:1]:
        return Judgement(mutant, kill.fate, None if kill.test == IMPORT else kill.test)
    if result and result.runner_failed:
        return Judgement(mutant, Fate.ERROR)
    return Judgement(mutant, Fate.SURVIVED if site_of(mutant).line in covered else Fate.UNCOVERED)
