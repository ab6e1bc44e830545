"""Choosing the new tests to deliver, without trying every test on every mutant."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from scate.supervisor.delivery.merit import Merit
from scate.supervisor.engine.ranking import Candidate, candidates, second_witnesses, select
from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.results import file_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer

INTRICATE = 20
"""A target that needs this many tests has faults that they miss and the dropped ones catch."""
MOST_KEPT = 0.45
"""Second witnesses stop at this share of the cases, or when they have doubled the needed ones."""


def chosen_tests(observer: Observer, work: Work, merit: Merit) -> list[str]:
    passing = [test for test in work.tests if test not in work.bugs]
    tests = candidates(work, passing, {}, _reached(observer, work, merit))
    needed = _needed(observer, work, merit, tests)
    if len(needed) < INTRICATE:
        return needed
    room = int(MOST_KEPT * len(work.tests)) - len(work.bugs) - len(needed)
    return needed + second_witnesses(tests, set(needed), min(room, len(needed)))


def _needed(observer: Observer, work: Work, merit: Merit, tests: Sequence[Candidate]) -> list[str]:
    """Those that coverage needs, then the best killer of each mutant that they spare."""
    ranks = _by_quality(tests) | dict.fromkeys(select(tests), 0)
    tests = _with_kills(observer, work, merit, tests, ranks)
    # A test that was added for one kill may well make an earlier choice redundant.
    chosen = select(tests)
    tests = [test for test in tests if test.id in chosen]
    return select(_with_kills(observer, work, merit, tests, _by_need(tests, ranks)))


def _reached(observer: Observer, work: Work, merit: Merit) -> dict[str, set[Hashable]]:
    reached: dict[str, set[Hashable]] = defaultdict(set)
    for wanted, places in merit.places.items():
        now = merit.coverage[wanted.path]
        # What an import alone runs needs some test of a file that imports it.
        name = observer.target(wanted).module.rpartition(".")[2].encode()
        importers = {path for path, content in work.files.items() if name in content}
        for test in work.tests:
            if test in now.reach or file_of(test) in importers:
                own = now.lines_of([test, IMPORT]) | now.branches_of([test, IMPORT])
                reached[test] |= {(wanted.path, place) for place in own & places}
    for requirement, tests in merit.vouched.items():
        for test in tests:
            reached[test].add(requirement)
    return reached


def _by_quality(tests: Sequence[Candidate]) -> dict[str, int]:
    """From 1, for the most specific and, of those, the shortest."""
    grades = sorted({(-test.quality, test.lines) for test in tests})
    return {test.id: 1 + grades.index((-test.quality, test.lines)) for test in tests}


def _by_need(tests: Sequence[Candidate], earlier: Mapping[str, int]) -> dict[str, int]:
    """0 for a test that alone reaches something, then the latest choices before the earliest."""
    holders = Counter(item for test in tests for item in test.items)
    latest_first = sorted(tests, key=lambda test: (-earlier[test.id], -len(test.kills)))
    return {
        test.id: 0 if any(holders[item] == 1 for item in test.items) else rank
        for rank, test in enumerate(latest_first, 1)
    }


def _with_kills(
    observer: Observer,
    work: Work,
    merit: Merit,
    tests: Sequence[Candidate],
    ranks: Mapping[str, int],
) -> list[Candidate]:
    """Each mutant is credited to its best killer, and to any other of that rank."""
    killers = observer.killers({**observer.baseline.results, **work.tests})
    kills = defaultdict(set)
    observer.workspace.copy.stage(work.files)
    for wanted, mutants in merit.kills.items():
        observer.log.debug("working", doing=f"Finding the tests that {wanted.label} needs")
        target, coverage = observer.target(wanted), merit.coverage[wanted.path]
        found = observer.tester.best_killers(target, mutants, coverage, killers, ranks)
        for mutant, known in found.items():
            best = min(map(ranks.__getitem__, known), default=0)
            for test in (each for each in known if ranks[each] == best):
                kills[test].add(f"{wanted.label} {mutant}")
    return [replace(test, kills=test.kills | kills[test.id]) for test in tests]
