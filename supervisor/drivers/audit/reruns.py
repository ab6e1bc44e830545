"""Running tests again and in other orders, to find which are flaky and which need an order."""

import random
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from scate.supervisor.model.audit import AuditFinding, AuditKind, quote_failure
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.results import (
    CaseResult,
    CaseStatus,
    file_of,
    function_of,
    group_by_file,
)
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.suite import PytestSelection, run_tests

SEEDS = range(6)
"""Hash seeds. The baseline has run with the first two, and each of the other orders has its own."""
MOST_SEARCHES = 25
PASSES = {CaseStatus.PASSED: True, CaseStatus.FAILED: False, CaseStatus.CRASHED: False}


@dataclass(frozen=True)
class Rerun:
    order: Sequence[str]
    seed: int
    results: Mapping[str, CaseResult]
    is_forked: bool = False

    def passes(self, test: str) -> bool | None:
        """Whether it passed. None if the run says nothing of it, as when it was skipped."""
        return PASSES.get(self.results[test].status) if test in self.results else None


class Reruns:
    """Runs a project's tests again and again, and `notes` what got in the way."""

    def __init__(self, observer: Observer) -> None:
        self.workspace, self.baseline = observer.workspace, observer.baseline
        self.log = observer.log
        results = self.baseline.results
        self.usual = [test for test in results if results[test].status is not CaseStatus.CRASHED]
        self.notes: list[str] = []
        self._culprits: list[str] = []

    def find_unsteady(self, tests: Sequence[str]) -> Iterator[AuditFinding]:
        """Judge the tests whose outcome is not always the same. Chance is ruled out first."""
        meant = set(tests)
        if not (chosen := [test for test in self.usual if test in meant]):
            return
        runs = self._vary(chosen)
        suspects = [t for t in chosen if t in self.baseline.flaky or _differs(runs, t)]
        yield from self._explain(runs, suspects) if suspects else ()
        if self.baseline.litter or self.baseline.changes:
            yield from self._find_unrepeatable([test for test in chosen if test not in suspects])

    def _find_unrepeatable(self, tests: Sequence[str]) -> Iterator[AuditFinding]:
        """Find the tests that stumble over the files of the run before."""
        self.log.debug("working", doing="Running the tests twice in one place")
        for _ in range(2):
            first, second = self._run(tests, 0), self._run(tests, 0, is_clean=False)
            if not (tests := [t for t in tests if first.passes(t) and second.passes(t) is False]):
                return
        why = "It passes in a clean checkout, and fails on the files that a run leaves behind."
        for test in tests:
            yield AuditFinding(test, AuditKind.FLAKY, why + _quote_failure([second], test))

    def _explain(self, runs: Sequence[Rerun], suspects: Sequence[str]) -> Iterator[AuditFinding]:
        self.log.debug("working", doing="Repeating the tests whose outcome varied")
        repeats = [[self._run(suspects, seed) for _ in range(2)] for seed in SEEDS]
        searched: set[str] = set()
        for test in suspects:
            if why := _explain_repeats(repeats, test):
                yield AuditFinding(test, AuditKind.FLAKY, why)
            elif function_of(test) in searched or len(searched) >= MOST_SEARCHES:
                yield from _report_unsearched(runs, test)
            else:
                searched.add(function_of(test))
                yield from self._search(runs, test)

    def _vary(self, tests: Sequence[str]) -> list[Rerun]:
        """Run the whole suite as usual, and these tests reversed, shuffled, and each by itself."""
        rng, runs = random.Random(self.workspace.settings.seed), []
        orders = {0: self.usual, 2: tests[::-1], 3: _shuffle(tests, rng), 4: _shuffle(tests, rng)}
        for done, (seed, order) in enumerate(orders.items()):
            self.log.debug("working", doing=f"Trying order {done + 1} of {len(orders)}")
            runs.append(self._run(order, seed))
        for path, own in group_by_file(tests).items():
            self.log.debug("working", doing=f"Running each test of {path} by itself")
            runs.append(self._run(own, 5, is_forked=True))
        return runs

    def _search(self, runs: Sequence[Rerun], test: str) -> Iterator[AuditFinding]:
        """Find what a test's outcome depends on, by running it after fewer and fewer others."""
        self.log.debug("working", doing=f"Finding what {test} depends on")
        alone = self._run([test], 0)
        if alone.passes(test) is None:
            return
        others = [run for run in runs if run.passes(test) is (not alone.passes(test))]
        for seen in (run for run in others if not run.is_forked):
            if cause := self._find_cause(seen, test):
                verbs = ("passes", "fails") if alone.passes(test) else ("fails", "passes")
                why = f"It {verbs[0]} by itself, and {verbs[1]} {cause}."
                yield AuditFinding(
                    test, AuditKind.ORDER_DEPENDENT, why + _quote_failure([alone, seen], test)
                )
                return
        # What fails in every fork, and only there, is not at fault.
        is_fork = others and all(run.is_forked for run in others)
        if not (is_fork and self._run([test], 5, is_forked=True).passes(test) is False):
            why = "Its outcome changed in one of its runs, and not when that was repeated."
            yield AuditFinding(test, AuditKind.FLAKY, why + _quote_failure([*runs, alone], test))

    def _find_cause(self, seen: Rerun, test: str) -> str:
        """Name the test or the import that makes a test end as it did in this run."""

        def recurs(before: Sequence[str], imported: Sequence[str] = ()) -> bool:
            again = self._run([*before, test], seen.seed, imported)
            return again.passes(test) is seen.passes(test)

        before = seen.order[: seen.order.index(test)]
        if known := next((t for t in self._culprits[:3] if t in before and recurs([t])), None):
            return f"after {self.workspace.project.spell(known)}"
        files = [path for path in group_by_file(seen.order) if path != file_of(test)]
        if files and recurs([], files):
            needed = _find_shortest_end(files, lambda some: recurs([], some))
            is_sure = needed and recurs([], needed)
            return f"once {self.workspace.project.spell(needed[0])} is imported" if is_sure else ""
        if not (needed := _find_shortest_end(before, recurs)):
            return ""
        first = self.workspace.project.spell(needed[0])
        if recurs(needed[:1]) and recurs(needed[:1]):
            self._culprits.insert(0, needed[0])
            return f"after {first}"
        return f"after {len(needed)} other tests, the first being {first}" * recurs(needed)

    def _run(
        self,
        order: Sequence[str],
        seed: int,
        imported: Sequence[str] = (),
        *,
        is_forked: bool = False,
        is_clean: bool = True,
    ) -> Rerun:
        """Run these tests. Only their files are collected, and the `imported`."""
        wanted = {*map(file_of, order), *imported}
        paths = [path for path in self._files if path in wanted]
        selection = replace(self._limits, paths=paths, only=order, alone=is_forked, hash_seed=seed)
        if is_clean:
            self.workspace.copy.stage({})
            self.workspace.clear_scratch()
        run = run_tests(self.workspace.launcher, selection)
        if run.fatal:
            cause = clip(" ".join(run.fatal.split()), 200)
            self.notes.append(f"A rerun ended early, so some tests were tried less: {cause}")
        # A file may not even be importable without the others.
        lost = {
            test: CaseResult(test, CaseStatus.FAILED, reason=error.strip().rpartition("\n")[2])
            for test in order
            if (error := run.broken.get(file_of(test)))
        }
        return Rerun(order, seed, {**run.results, **lost}, is_forked)

    @cached_property
    def _files(self) -> list[str]:
        return list(group_by_file(self.usual))

    @cached_property
    def _limits(self) -> PytestSelection:
        """Time limits to fit the baseline, since in a new order a test may hang."""
        seconds = [each.seconds for each in self.baseline.results.values()]
        slowest = max([self.baseline.seconds - sum(seconds), *seconds])
        return PytestSelection(()).limit_time(self.workspace.settings.tests, slowest)


def _explain_repeats(repeats: Sequence[Sequence[Rerun]], test: str) -> str:
    """Say how a test varied in runs that differ in nothing, or in the hash seed alone."""
    runs = [run for pair in repeats for run in pair]
    if not _differs(runs, test):
        return ""
    outcomes, failure = [run.passes(test) for run in runs], _quote_failure(runs, test)
    if any(_differs(pair, test) for pair in repeats):
        return f"It failed in {outcomes.count(False)} of {len(runs)} repeats of one run.{failure}"
    good, bad = (runs[outcomes.index(each)].seed for each in (True, False))
    return f"It passes with PYTHONHASHSEED={good}, and fails with {bad}.{failure}"


def _report_unsearched(runs: Sequence[Rerun], test: str) -> Iterator[AuditFinding]:
    if _differs([run for run in runs if not run.is_forked], test):
        why = "It is steady when repeated, but passes in one order and fails in another."
        yield AuditFinding(test, AuditKind.ORDER_DEPENDENT, why + _quote_failure(runs, test))


def _differs(runs: Sequence[Rerun], test: str) -> bool:
    return {run.passes(test) for run in runs} >= {True, False}


def _quote_failure(runs: Sequence[Rerun], test: str) -> str:
    for result in (run.results[test] for run in runs if run.passes(test) is False):
        return quote_failure(result.failure.message if result.failure else result.reason)
    return ""


def _find_shortest_end(
    items: Sequence[str], suffices: Callable[[Sequence[str]], bool]
) -> Sequence[str]:
    """The fewest of the last items that suffice, or none. Short runs are tried first."""
    too_few, size = 0, 1
    while too_few < len(items):
        if suffices(items[-size:]):
            sizes = range(too_few + 1, size)
            more = bisect_left(sizes, True, key=lambda n: suffices(items[-n:]))
            return items[-(too_few + 1 + more) :]
        too_few, size = size, min(8 * size, len(items))
    return ()


def _shuffle(tests: Sequence[str], rng: random.Random) -> list[str]:
    """Shuffle, keeping each file and class together, or fixtures would be set up many times."""
    keys: dict[str, float] = defaultdict(rng.random)
    return sorted(
        tests,
        key=lambda t: (keys[file_of(t)], keys[function_of(t).rpartition("::")[0]], rng.random()),
    )
