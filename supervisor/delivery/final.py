"""The tests as they will be delivered: compacted, formatted, and proved once more as a whole."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from scate.supervisor.delivery.compaction import compacted
from scate.supervisor.delivery.formatting import formatted
from scate.supervisor.delivery.merit import Merit, merit_of
from scate.supervisor.delivery.selection import chosen_tests
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import Coverages
from scate.supervisor.model.job import Job
from scate.supervisor.model.results import CaseStatus
from scate.supervisor.model.work import FinalTests, Rejection, Verdict, Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.python.suite import PytestSelection, run_tests

MOST_PUT_BACK = 6
"""Each is found by bisection. Past this many, all that are still in question come back."""


def as_accepted(observer: Observer, jobs: Sequence[Job]) -> FinalTests:
    """With no more measuring, for when the user is waiting to leave."""
    work = jobs[-1].work if jobs else Work()
    if not work.tests:
        work = Work()
    coverage = dict(observer.baseline.coverage)
    for job in jobs if work.tests else ():  # several may lie in one file
        coverage[job.target.path] = coverage[job.target.path].plus(job.coverage)
    mutants = {job.target.label: job.mutants for job in jobs}
    return FinalTests(
        work, coverage, mutants, (), {job.target.label: job.requirements for job in jobs}
    )


def finalised(observer: Observer, jobs: Sequence[Job]) -> FinalTests:
    work = jobs[-1].work if jobs else Work()
    if not any(job.own.files for job in jobs):
        return as_accepted(observer, jobs)
    verdict = _polished(observer, jobs, work)
    rejected: tuple[Rejection, ...] = ()
    if verdict is None:
        whole = _proved(observer, work.files)
        rejected = whole.rejected
        verdict = (_polished(observer, jobs, whole.work) if rejected else None) or whole
    work = verdict.work if verdict.work.tests else Work()
    coverage = _coverage(observer, verdict if work.tests else Verdict(work))
    mutants = {
        job.target.label: observer.judge(
            observer.target(job.target),
            [each.mutant for each in job.mutants],
            coverage[job.target.path],
            work,
        )
        for job in jobs
    }
    requirements = {
        job.target.label: review_requirements(observer, job, coverage[job.target.path], work)
        for job in jobs
    }
    return FinalTests(work, coverage, mutants, rejected, requirements)


def _polished(observer: Observer, jobs: Sequence[Job], work: Work) -> Verdict | None:
    """None if polishing cost anything, or the whole suite objects."""
    if not work.tests:
        return Verdict(Work())
    merit = merit_of(observer, jobs, work)
    kept = (
        list(work.tests) if observer.settings.keep == "all" else chosen_tests(observer, work, merit)
    )

    def files_with(tests: list[str]) -> dict[str, bytes]:
        return formatted(observer, compacted(observer, work, tests))

    def lost_in(verdict: Verdict, wanted: Merit) -> Merit:
        return wanted.missed_by(observer, verdict.work, _coverage(observer, verdict))

    verdict = _proved(observer, files_with(kept))
    if verdict.rejected:
        return None
    if lost := lost_in(verdict, merit):
        staying = {*kept, *work.bugs}
        back = _put_back(
            [test for test in work.tests if test not in staying],
            lambda tests: not lost_in(_measured(observer, files_with(kept + tests)), lost),
        )
        if not back:
            return None
        verdict = _proved(observer, files_with(kept + back))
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


def _measured(observer: Observer, files: Mapping[str, bytes]) -> Verdict:
    """One run of the new tests, with no gates."""
    workspace, limits = observer.workspace, observer.settings.tests
    workspace.copy.stage(files)
    plan = PytestSelection(
        sorted(filter(workspace.project.is_test_module, files)),
        skip=observer.baseline.collected,
        cover=list(_spans(observer)),
        new_files=list(files),
    ).patient(limits)
    ran = run_tests(workspace.launcher, plan)
    sound = (CaseStatus.PASSED, CaseStatus.XFAILED)
    tests = {test: result for test, result in ran.results.items() if result.status in sound}
    return Verdict(Work(files, tests), coverage=ran.coverage)


def _proved(observer: Observer, files: Mapping[str, bytes]) -> Verdict:
    observer.log.debug("working", doing="Checking the new tests with the whole suite")
    ground = GateContext(
        observer.workspace,
        observer.baseline,
        _spans(observer),
        unreliable=observer.unreliable,
        installed=observer.installed,
    )
    return verify(ground, files)


def _coverage(observer: Observer, verdict: Verdict) -> Coverages:
    before, bugs = observer.baseline.coverage, verdict.work.bugs
    new = {path: before[path].plus(each.without(bugs)) for path, each in verdict.coverage.items()}
    return {**before, **new}


def _spans(observer: Observer) -> dict[str, tuple[range, ...]]:
    spans: dict[str, tuple[range, ...]] = defaultdict(tuple)
    for wanted in observer.survey.targets:
        spans[wanted.path] += (observer.span(wanted),)
    return dict(spans)
