"""The tests as they will be delivered: compacted, formatted, and proved once more as a whole."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.delivery.compaction import compacted
from scate.supervisor.delivery.formatting import formatted
from scate.supervisor.delivery.merit import Coverages, Merit, merit_of
from scate.supervisor.delivery.selection import chosen_tests
from scate.supervisor.gates.ground import Ground
from scate.supervisor.gates.verdict import Rejection, Verdict, Work
from scate.supervisor.gates.verify import verify
from scate.supervisor.job import Job
from scate.supervisor.observe.mutation.model import Judgement
from scate.supervisor.observe.requirements.model import Standing
from scate.supervisor.observe.results import Status
from scate.supervisor.observe.suite import Plan, run_tests
from scate.supervisor.run import Run
from scate.supervisor.turn.requirements import reviewed

MOST_PUT_BACK = 6
"""Each is found by bisection. Past this many, all that are still in question come back."""


@dataclass(frozen=True)
class Final:
    work: Work
    coverage: Coverages
    mutants: Mapping[str, tuple[Judgement, ...]]
    """By the target's label."""
    rejected: tuple[Rejection, ...] = ()
    """What the whole suite showed to be unsound."""
    requirements: Mapping[str, tuple[Standing, ...]] = field(default_factory=dict)
    """By the target's label."""


def as_accepted(run: Run, jobs: Sequence[Job]) -> Final:
    """With no more measuring, for when the user is waiting to leave."""
    work = jobs[-1].work if jobs else Work()
    if not work.tests:
        work = Work()
    coverage = dict(run.observer.baseline.coverage)
    for job in jobs if work.tests else ():  # several may lie in one file
        coverage[job.wanted.path] = coverage[job.wanted.path].plus(job.coverage)
    mutants = {job.wanted.label: job.mutants for job in jobs}
    return Final(work, coverage, mutants, (), {job.wanted.label: job.requirements for job in jobs})


def finalised(run: Run, jobs: Sequence[Job]) -> Final:
    work, observer = jobs[-1].work if jobs else Work(), run.observer
    if not any(job.own.files for job in jobs):
        return as_accepted(run, jobs)
    verdict = _polished(run, jobs, work)
    rejected: tuple[Rejection, ...] = ()
    if verdict is None:
        whole = _proved(run, work.files)
        rejected = whole.rejected
        verdict = (_polished(run, jobs, whole.work) if rejected else None) or whole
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
    requirements = {
        job.wanted.label: reviewed(run, job, coverage[job.wanted.path], work) for job in jobs
    }
    return Final(work, coverage, mutants, rejected, requirements)


def _polished(run: Run, jobs: Sequence[Job], work: Work) -> Verdict | None:
    """None if polishing cost anything, or the whole suite objects."""
    if not work.tests:
        return Verdict(Work())
    merit = merit_of(run, jobs, work)
    kept = list(work.tests) if run.settings.keep == "all" else chosen_tests(run, work, merit)

    def files_with(tests: list[str]) -> dict[str, bytes]:
        return formatted(run, compacted(run, work, tests))

    def lost_in(verdict: Verdict, wanted: Merit) -> Merit:
        return wanted.missed_by(run, verdict.work, _coverage(run, verdict))

    verdict = _proved(run, files_with(kept))
    if verdict.rejected:
        return None
    if lost := lost_in(verdict, merit):
        staying = {*kept, *work.bugs}
        back = _put_back(
            [test for test in work.tests if test not in staying],
            lambda tests: not lost_in(_measured(run, files_with(kept + tests)), lost),
        )
        if not back:
            return None
        verdict = _proved(run, files_with(kept + back))
        lost = lost_in(verdict, merit)
    return None if lost or verdict.rejected else verdict


def _put_back(dropped: list[str], is_enough: Callable[[list[str]], bool]) -> list[str]:
    """For what no test achieves by itself: it may take a neighbour's state, or a file's imports."""
    if not dropped or not is_enough(dropped):
        return []
    back: list[str] = []
    while dropped and len(back) < MOST_PUT_BACK:
        count = bisect_left(range(len(dropped)), True, key=lambda n: is_enough(back + dropped[:n]))
        if not count:
            return back
        back.append(dropped[count - 1])
        del dropped[count - 1 :]
    return back + dropped


def _measured(run: Run, files: Mapping[str, bytes]) -> Verdict:
    """One run of the new tests, with no gates."""
    workspace, limits = run.workspace, run.settings.tests
    workspace.copy.stage(files)
    plan = Plan(
        sorted(filter(workspace.project.is_test_module, files)),
        skip=run.observer.baseline.collected,
        cover=list(_spans(run)),
        new_files=list(files),
    ).patient(limits)
    ran = run_tests(workspace.launcher, plan)
    sound = (Status.PASSED, Status.XFAILED)
    tests = {test: result for test, result in ran.results.items() if result.status in sound}
    return Verdict(Work(files, tests), coverage=ran.coverage)


def _proved(run: Run, files: Mapping[str, bytes]) -> Verdict:
    run.log.debug("working", doing="Checking the new tests with the whole suite")
    observer = run.observer
    ground = Ground(run.workspace, observer.baseline, _spans(run), unreliable=observer.unreliable)
    return verify(ground, files)


def _coverage(run: Run, verdict: Verdict) -> Coverages:
    before, bugs = run.observer.baseline.coverage, verdict.work.bugs
    new = {path: before[path].plus(each.without(bugs)) for path, each in verdict.coverage.items()}
    return {**before, **new}


def _spans(run: Run) -> dict[str, tuple[range, ...]]:
    spans: dict[str, tuple[range, ...]] = defaultdict(tuple)
    for wanted in run.survey.targets:
        spans[wanted.path] += (run.observer.span(wanted),)
    return dict(spans)
