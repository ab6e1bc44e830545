"""The tests as they will be delivered: compacted, formatted, and proved once more as a whole."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.supervisor.delivery.compaction import compacted
from scate.supervisor.delivery.formatting import formatted
from scate.supervisor.gates.ground import Ground
from scate.supervisor.gates.verdict import Rejection, Verdict, Work
from scate.supervisor.gates.verify import verify
from scate.supervisor.job import Job
from scate.supervisor.observe.coverage import FileCoverage
from scate.supervisor.observe.mutation.model import Judgement
from scate.supervisor.run import Run

Coverages = Mapping[str, FileCoverage]


@dataclass(frozen=True)
class Final:
    work: Work
    coverage: Coverages
    mutants: Mapping[str, tuple[Judgement, ...]]
    """By the target's label."""
    rejected: tuple[Rejection, ...] = ()
    """What the whole suite showed to be unsound."""


def as_accepted(run: Run, jobs: Sequence[Job]) -> Final:
    """With no more measuring, for when the user is waiting to leave."""
    work = jobs[-1].work if jobs else Work()
    if not work.tests:
        work = Work()
    measured = {job.wanted.path: job.coverage for job in jobs if work.tests}
    coverage = {**run.observer.baseline.coverage, **measured}
    return Final(work, coverage, {job.wanted.label: job.mutants for job in jobs})


def finalised(run: Run, jobs: Sequence[Job]) -> Final:
    work, observer = jobs[-1].work if jobs else Work(), run.observer
    if not any(job.own.files for job in jobs):
        return as_accepted(run, jobs)
    verdict = _polished(run, jobs, work)
    rejected: tuple[Rejection, ...] = ()
    if verdict is None:
        whole = _proved(run, work.files)
        verdict, rejected = _polished(run, jobs, whole.work) or whole, whole.rejected
    work = verdict.work if verdict.work.tests else Work()
    coverage = _coverage(run, verdict if work.tests else Verdict(work))
    mutants = {
        job.wanted.label: observer.judge(
            observer.target(job.wanted),
            [each.mutant for each in job.mutants],
            coverage[job.wanted.path],
            work,
        )
        for job in jobs
    }
    return Final(work, coverage, mutants, rejected)


def _polished(run: Run, jobs: Sequence[Job], work: Work) -> Verdict | None:
    """None if polishing cost anything, or the whole suite objects."""
    if not work.tests:
        return Verdict(Work())
    coverage = run.observer.coverage(list(_spans(run)), work)
    verdict = _proved(run, formatted(run, compacted(run, jobs, work, coverage)))
    now = _coverage(run, verdict)
    is_as_good = all(
        before.within(span).covered_lines <= now[path].covered_lines
        and before.within(span).covered_branches <= now[path].covered_branches
        for path, before in coverage.items()
        for span in _spans(run)[path]
    )
    return verdict if is_as_good and not verdict.rejected else None


def _proved(run: Run, files: Mapping[str, bytes]) -> Verdict:
    run.log.debug("working", doing="Checking the new tests with the whole suite")
    observer = run.observer
    ground = Ground(run.workspace, observer.baseline, _spans(run), unreliable=observer.unreliable)
    return verify(ground, files)


def _coverage(run: Run, verdict: Verdict) -> Coverages:
    new = {path: each.without(verdict.work.bugs) for path, each in verdict.coverage.items()}
    return {**run.observer.baseline.coverage, **new}


def _spans(run: Run) -> dict[str, tuple[range, ...]]:
    spans: dict[str, tuple[range, ...]] = defaultdict(tuple)
    for wanted in run.survey.targets:
        spans[wanted.path] += (run.observer.span(wanted),)
    return dict(spans)
