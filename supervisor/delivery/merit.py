"""What the new tests achieve beyond the project's own. Polishing may lose none of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.gates.verdict import Work
from scate.supervisor.job import Job
from scate.supervisor.observe.coverage import Branch, FileCoverage
from scate.supervisor.observe.definitions import Outline
from scate.supervisor.observe.mutation.model import Mutant, Share
from scate.supervisor.observe.requirements.model import Standing
from scate.supervisor.observe.requirements.variant import placed
from scate.supervisor.run import Run
from scate.supervisor.workspace.targets import Wanted

Coverages = Mapping[str, FileCoverage]
Place = int | Branch


@dataclass(frozen=True)
class Merit:
    coverage: Coverages
    """Of all the tests, by file."""
    places: Mapping[Wanted, frozenset[Place]]
    kills: Mapping[Wanted, Sequence[Mutant]]
    """The variants that break a requirement are among them."""
    vouched: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For a requirement's id, tests of which one must stay, though no run can show why."""

    def __bool__(self) -> bool:
        return any(self.places.values()) or any(self.kills.values())

    def missed_by(self, run: Run, work: Work, coverage: Coverages) -> "Merit":
        return Merit(
            self.coverage,
            {each: wanted - _places(coverage[each.path]) for each, wanted in self.places.items()},
            {
                each: _sifted(run, each, mutants, coverage, work, caught=False)
                for each, mutants in self.kills.items()
            },
        )


def merit_of(run: Run, jobs: Sequence[Job], work: Work) -> Merit:
    observer, targets = run.observer, run.survey.targets
    before = observer.baseline.coverage
    now = observer.coverage(list(dict.fromkeys(each.path for each in targets)), work)
    places = {
        each: _places(now[each.path].within(observer.span(each))) - _places(before[each.path])
        for each in targets
    }
    kills = {}
    for job in jobs:
        counted = [each.mutant for each in job.mutants if each.mutant.share != Share.EVALUATION]
        counted += _variants(run, job)
        spared = _sifted(run, job.wanted, counted, before, Work(), caught=False)
        kills[job.wanted] = _sifted(run, job.wanted, spared, now, work, caught=True)
    standings = (each for job in jobs for each in job.requirements)
    return Merit(now, places, kills, {e.requirement.id: _vouching(e, work) for e in standings})


def _variants(run: Run, job: Job) -> list[Mutant]:
    variants = [each.variant for each in job.requirements if each.variant]
    if not variants:
        return []
    target = run.observer.target(job.wanted)
    outline = Outline(target.tree, target.text)
    return list({found[0]: None for each in variants if (found := placed(each, outline))})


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
    run: Run,
    wanted: Wanted,
    mutants: Sequence[Mutant],
    coverage: Coverages,
    work: Work,
    *,
    caught: bool,
) -> list[Mutant]:
    judged = run.observer.judge(run.observer.target(wanted), mutants, coverage[wanted.path], work)
    return [each.mutant for each in judged if each.caught == caught]
