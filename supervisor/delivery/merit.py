"""What the new tests achieve beyond the project's own. Polishing may lose none of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.model.coverage import Branch, Coverages, FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Mutant, Share
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.question import place_variant

Place = int | Branch


@dataclass(frozen=True)
class Merit:
    coverage: Coverages
    """Of all the tests, by file."""
    places: Mapping[TargetSpec, frozenset[Place]]
    kills: Mapping[TargetSpec, Sequence[Mutant]]
    """The variants that break a requirement are among them."""
    vouched: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a requirement or a fixed bug, tests of which one must stay, though no run shows why."""

    def __bool__(self) -> bool:
        return any(self.places.values()) or any(self.kills.values())

    def missed_by(self, observer: Observer, work: Work, coverage: Coverages) -> "Merit":
        return Merit(
            self.coverage,
            {each: wanted - _places(coverage[each.path]) for each, wanted in self.places.items()},
            {
                each: _sifted(observer, each, mutants, coverage, work, caught=False)
                for each, mutants in self.kills.items()
            },
        )


def merit_of(observer: Observer, jobs: Sequence[Job], work: Work) -> Merit:
    targets = observer.survey.targets
    before = observer.baseline.coverage
    now = observer.coverage(list(dict.fromkeys(each.path for each in targets)), work)
    places = {
        each: _places(now[each.path].within(observer.span(each))) - _places(before[each.path])
        for each in targets
    }
    kills = {}
    for job in jobs:
        counted = [each.mutant for each in job.mutants if each.mutant.share != Share.EVALUATION]
        counted += _variants(observer, job)
        spared = _sifted(observer, job.target, counted, before, Work(), caught=False)
        kills[job.target] = _sifted(observer, job.target, spared, now, work, caught=True)
    standings = (each for job in jobs for each in job.requirements)
    vouched = {each.requirement.id: _vouching(each, work) for each in standings}
    regressions = frozenset().union(*(job.regressions for job in jobs))
    vouched |= {test: [test] for test in work.tests if test in regressions}
    return Merit(now, places, kills, vouched)


def _variants(observer: Observer, job: Job) -> list[Mutant]:
    variants = [each.variant for each in job.requirements if each.variant]
    if not variants:
        return []
    target = observer.target(job.target)
    outline = Outline(target.tree, target.text)
    return list({found[0]: None for each in variants if (found := place_variant(each, outline))})


def _vouching(standing: Standing, work: Work) -> Sequence[str]:
    """The tests that a judge picked without running them, or else those written for it."""
    if not all(test in work.tests for test in standing.tests):
        return ()
    if standing.is_covered and not standing.variant:
        return standing.tests
    return standing.named_by if all(test in work.tests for test in standing.named_by) else ()


def _places(coverage: FileCoverage) -> frozenset[Place]:
    return coverage.covered_lines | coverage.covered_branches


def _sifted(
    observer: Observer,
    wanted: TargetSpec,
    mutants: Sequence[Mutant],
    coverage: Coverages,
    work: Work,
    *,
    caught: bool,
) -> list[Mutant]:
    judged = observer.judge(observer.target(wanted), mutants, coverage[wanted.path], work)
    return [each.mutant for each in judged if each.caught == caught]
