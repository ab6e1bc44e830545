"""Choosing the new tests to deliver, without trying every test on every mutant."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from scate.supervisor.delivery.set_cover import pick_cover, pick_second_witnesses
from scate.supervisor.engine.ranking import Candidate, make_candidates
from scate.supervisor.model.coverage import IMPORT, Coverages, FileCoverage, Item
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Fate, Judgement, Mutant, Share
from scate.supervisor.model.quoting import count
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.results import file_of
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.mutation.generate import draw_reserve
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.question import place_variant

INTRICATE = 20
"""A target that needs this many tests has faults that they miss and the dropped ones catch."""
MOST_KEPT = 0.45
"""Second witnesses stop at this share of the cases, or when they have doubled the needed ones.
A share of 0.55 wins no further kill on tomlkit."""


@dataclass(frozen=True)
class Achievements:
    """What the new tests achieve beyond the project's own. Compaction may lose none of it."""

    coverage: Coverages
    """Of all the tests, by file."""
    places: Mapping[TargetSpec, frozenset[Item]]
    kills: Mapping[TargetSpec, Sequence[Mutant]]
    """The variants that break a requirement are among them."""
    vouched: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a requirement or a fixed bug, tests of which one must stay, though no run shows why."""
    survivors: Mapping[TargetSpec, Sequence[Judgement]] = field(default_factory=dict)
    """What all the tests together let through, and so any part of them will."""

    def list_targets(self) -> list[TargetSpec]:
        """List those in which anything is achieved."""
        return [each for each in self.places if self.places[each] or self.kills.get(each)]

    def at(self, spec: TargetSpec) -> "Achievements":
        kills = {spec: self.kills.get(spec, ())}
        return Achievements(self.coverage, {spec: self.places[spec]}, kills)

    def describe(self) -> str:
        places = [place for own in self.places.values() for place in own]
        kinds = {
            "line": [each for each in places if isinstance(each, int)],
            "branch": [each[0] for each in places if not isinstance(each, int)],
            "kill": [mutant.line for own in self.kills.values() for mutant in own],
        }
        counts = " and ".join(count(len(lines), noun) for noun, lines in kinds.items() if lines)
        return f"{counts} (the first at line {min(chain(*kinds.values()))})"

    def missed_by(self, observer: Observer, work: Work, coverage: Coverages) -> "Achievements":
        return Achievements(
            self.coverage,
            {each: own - _list_places(coverage[each.path]) for each, own in self.places.items()},
            {
                each: _list_spared(observer, each, mutants, coverage, work)
                for each, mutants in self.kills.items()
            },
        )


def measure_achievements(observer: Observer, jobs: Sequence[Job], work: Work) -> Achievements:
    targets = observer.survey.targets
    before = observer.baseline.coverage
    now = observer.coverage(list(dict.fromkeys(each.path for each in targets)), work)
    places = {
        each: _list_places(now[each.path].within(observer.lines(each)))
        - _list_places(before[each.path])
        for each in targets
    }
    kills, survivors = {}, {}
    for job in jobs:
        counted = [each.mutant for each in job.mutants if each.mutant.share != Share.EVALUATION]
        counted += _place_variants(observer, job)
        spared = _list_spared(observer, job.target, counted, before, Work())
        judged = observer.judge(observer.target(job.target), spared, now[job.target.path], work)
        kills[job.target] = [each.mutant for each in judged if each.caught]
        survivors[job.target] = [each for each in judged if each.fate is Fate.SURVIVED]
    standings = (each for job in jobs for each in job.requirements)
    vouched = {each.requirement.id: _find_vouching_tests(each, work) for each in standings}
    regressions = frozenset().union(*(job.regressions for job in jobs))
    vouched |= {test: [test] for test in work.tests if test in regressions}
    return Achievements(now, places, kills, vouched, survivors)


def _place_variants(observer: Observer, job: Job) -> list[Mutant]:
    variants = [each.variant for each in job.requirements if each.variant]
    if not variants:
        return []
    target = observer.target(job.target)
    outline = Outline(target.tree, target.text)
    return list({found[0]: None for each in variants if (found := place_variant(each, outline))})


def _find_vouching_tests(standing: Standing, work: Work) -> Sequence[str]:
    """The tests that a judge picked without running them, or else those written for it."""
    if not all(test in work.tests for test in standing.tests):
        return ()
    if standing.is_covered and not standing.variant:
        return standing.tests
    return standing.named_by if all(test in work.tests for test in standing.named_by) else ()


def _list_places(coverage: FileCoverage) -> frozenset[Item]:
    return coverage.covered_lines | coverage.covered_branches


def _list_spared(
    observer: Observer,
    spec: TargetSpec,
    mutants: Sequence[Mutant],
    coverage: Coverages,
    work: Work,
) -> list[Mutant]:
    judged = observer.judge(observer.target(spec), mutants, coverage[spec.path], work)
    return [each.mutant for each in judged if not each.caught]


def choose_tests(
    observer: Observer, jobs: Sequence[Job], work: Work, achieved: Achievements
) -> list[str]:
    passing = [test for test in work.tests if test not in work.bugs]
    tests = make_candidates(work, passing, {}, _map_reach(observer, work, achieved))
    needed = _find_needed(observer, work, achieved, tests)
    for job in jobs if observer.settings.mutation.limit else ():
        needed += _rescue_killers(observer, job, work, achieved, tests, set(needed))
    if len(needed) < INTRICATE:
        return needed
    room = int(MOST_KEPT * len(work.tests)) - len(work.bugs) - len(needed)
    return needed + pick_second_witnesses(tests, set(needed), min(room, len(needed)))


def _find_needed(
    observer: Observer, work: Work, achieved: Achievements, tests: Sequence[Candidate]
) -> list[str]:
    """Pick the tests that coverage needs, then the best killer of each mutant that they spare."""
    ranks = _rank_by_quality(tests) | dict.fromkeys(pick_cover(tests), 0)
    tests = _credit_kills(observer, work, achieved, tests, ranks)
    if len(chosen := pick_cover(tests)) >= INTRICATE:  # a spare one is as good as a second witness
        return chosen
    # A test that was added for one kill may well make an earlier choice redundant.
    tests = [test for test in tests if test.id in chosen]
    return pick_cover(_credit_kills(observer, work, achieved, tests, _rank_by_need(tests, ranks)))


def _rescue_killers(
    observer: Observer,
    job: Job,
    work: Work,
    achieved: Achievements,
    tests: Sequence[Candidate],
    kept: set[str],
) -> list[str]:
    """Find the other tests that alone kill a mutant outside the sample.

    Each mutant meets the project's tests and the kept ones first, so few get as far as the others.
    """
    coverage, others = achieved.coverage[job.target.path], [t for t in tests if t.id not in kept]
    reaching = [test.id for test in others if test.id in coverage.reach]
    if not reaching:
        return []
    target, lines = observer.target(job.target), coverage.lines_of([IMPORT, *reaching])
    sampled = {each.mutant.id for each in job.mutants}
    mutants = draw_reserve(target, sampled, lines, observer.settings.mutation.reserve)
    ranks = dict.fromkeys([*observer.baseline.results, *kept], 0) | _rank_by_quality(others)
    unseen = Achievements(achieved.coverage, {}, {job.target: mutants} if mutants else {})
    blank = [replace(test, items=frozenset(), kills=frozenset()) for test in others]
    return pick_cover(_credit_kills(observer, work, unseen, blank, ranks))


def _map_reach(observer: Observer, work: Work, achieved: Achievements) -> dict[str, set[Hashable]]:
    reached: dict[str, set[Hashable]] = defaultdict(set)
    for spec, places in achieved.places.items():
        now = achieved.coverage[spec.path]
        # What an import alone runs needs some test of a file that imports it.
        name = observer.target(spec).module.rpartition(".")[2].encode()
        importers = {path for path, content in work.files.items() if name in content}
        for test in work.tests:
            if test in now.reach or file_of(test) in importers:
                own = now.lines_of([test, IMPORT]) | now.branches_of([test, IMPORT])
                reached[test] |= {(spec.path, place) for place in own & places}
    for requirement, tests in achieved.vouched.items():
        for test in tests:
            reached[test].add(requirement)
    return reached


def _rank_by_quality(tests: Sequence[Candidate]) -> dict[str, int]:
    """Rank from 1, for the most specific and, of those, the shortest."""
    grades = sorted({(-test.quality, test.lines) for test in tests})
    return {test.id: 1 + grades.index((-test.quality, test.lines)) for test in tests}


def _rank_by_need(tests: Sequence[Candidate], earlier: Mapping[str, int]) -> dict[str, int]:
    """0 for a test that alone reaches something, then the latest choices before the earliest."""
    holders = Counter(item for test in tests for item in test.items)
    latest_first = sorted(tests, key=lambda test: (-earlier[test.id], -len(test.kills)))
    return {
        test.id: 0 if any(holders[item] == 1 for item in test.items) else rank
        for rank, test in enumerate(latest_first, 1)
    }


def _credit_kills(
    observer: Observer,
    work: Work,
    achieved: Achievements,
    tests: Sequence[Candidate],
    ranks: Mapping[str, int],
) -> list[Candidate]:
    """Credit each mutant to its best killer, and to any other of that rank."""
    killers = observer.killers({**observer.baseline.results, **work.tests})
    kills = defaultdict(set)
    observer.workspace.copy.stage(work.files)
    for spec, mutants in achieved.kills.items():
        observer.log.debug("working", doing=f"Finding the tests that {spec.label} needs")
        target, coverage = observer.target(spec), achieved.coverage[spec.path]
        found = observer.tester.find_best_killers(target, mutants, coverage, killers, ranks)
        for mutant, known in found.items():
            best = min(map(ranks.__getitem__, known), default=0)
            for test in (each for each in known if ranks[each] == best):
                kills[test].add(f"{spec.label} {mutant}")
    return [replace(test, kills=test.kills | kills[test.id]) for test in tests]
