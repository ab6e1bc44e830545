"""The tests as they will be delivered: compacted, formatted, and verified once more as a whole."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from scate.supervisor.delivery.compaction import compact
from scate.supervisor.delivery.selection import Achievements, choose_tests, measure_achievements
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import Coverages, FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.results import CaseStatus
from scate.supervisor.model.work import FinalTests, Rejection, Verdict, Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.python.suite import PytestSelection, run_tests

MOST_PUT_BACK = 6
"""Each is found by bisection. Past this many, all that are still in question come back."""


def take_as_accepted(observer: Observer, jobs: Sequence[Job]) -> FinalTests:
    """Deliver the tests as they stand, with no more measuring, as the user is waiting to leave."""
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


def finalise(observer: Observer, jobs: Sequence[Job]) -> FinalTests:
    """Compact, format and verify the accepted tests, and measure what is left of them."""
    work = jobs[-1].work if jobs else Work()
    if not any(job.own.files for job in jobs):
        return take_as_accepted(observer, jobs)
    achieved = measure_achievements(observer, jobs, work)
    verdict = compact_and_format(observer, work, achieved)
    rejected: tuple[Rejection, ...] = ()
    if verdict is None:
        whole = verify_with_full_suite(observer, work.files)
        if rejected := whole.rejected:
            achieved = measure_achievements(observer, jobs, whole.work)
            verdict = compact_and_format(observer, whole.work, achieved)
        verdict = verdict or whole
    work = verdict.work if verdict.work.tests else Work()
    coverage = _add_baseline(observer, verdict if work.tests else Verdict(work))
    mutants = {
        job.target.label: _judge_delivered(observer, job, achieved, coverage[job.target.path], work)
        for job in jobs
    }
    requirements = {
        job.target.label: review_requirements(observer, job, coverage[job.target.path], work)
        for job in jobs
    }
    return FinalTests(work, coverage, mutants, rejected, requirements)


def _judge_delivered(
    observer: Observer, job: Job, achieved: Achievements, coverage: FileCoverage, work: Work
) -> tuple[Judgement, ...]:
    """Only a kill by a new test can have been lost, and none can have been won."""
    known = {each.mutant.id: each for each in achieved.survivors[job.target]}
    others = [each for each in job.mutants if each.mutant.id not in known]
    judged = observer.judge_again(observer.target(job.target), others, coverage, work)
    known |= {each.mutant.id: each for each in judged}
    return tuple(known[each.mutant.id] for each in job.mutants)


def compact_and_format(observer: Observer, work: Work, achieved: Achievements) -> Verdict | None:
    """Keep only the needed tests, formatted. None if that loses anything, or the suite objects."""
    if not work.tests:
        return Verdict(Work())
    kept = (
        list(work.tests)
        if observer.settings.keep == "all"
        else choose_tests(observer, work, achieved)
    )

    def write_files(tests: list[str]) -> dict[str, bytes]:
        return compact(observer, work, tests)

    def find_losses(verdict: Verdict, expected: Achievements) -> Achievements:
        return expected.missed_by(observer, verdict.work, _add_baseline(observer, verdict))

    verdict = verify_with_full_suite(observer, write_files(kept))
    if verdict.rejected:
        return None
    if lost := find_losses(verdict, achieved):
        staying = {*kept, *work.bugs}
        back = _put_back(
            [test for test in work.tests if test not in staying],
            lambda tests: (
                not find_losses(_measure_new_tests(observer, write_files(kept + tests)), lost)
            ),
        )
        if not back:
            return None
        verdict = verify_with_full_suite(observer, write_files(kept + back))
        lost = find_losses(verdict, achieved)
    return None if lost or verdict.rejected else verdict


def _put_back(dropped: list[str], is_enough: Callable[[list[str]], bool]) -> list[str]:
    """Find the dropped tests that kept ones rely on, for their state or their file's imports."""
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


def _measure_new_tests(observer: Observer, files: Mapping[str, bytes]) -> Verdict:
    """Run the new tests once, with no gates."""
    workspace, limits = observer.workspace, observer.settings.tests
    workspace.copy.stage(files)
    selection = PytestSelection(
        sorted(filter(workspace.project.is_test_module, files)),
        skip=observer.baseline.collected,
        cover=list(_collect_spans(observer)),
        new_files=list(files),
    ).patient(limits)
    ran = run_tests(workspace.launcher, selection)
    sound = (CaseStatus.PASSED, CaseStatus.XFAILED)
    tests = {test: result for test, result in ran.results.items() if result.status in sound}
    return Verdict(Work(files, tests), coverage=ran.coverage)


def verify_with_full_suite(observer: Observer, files: Mapping[str, bytes]) -> Verdict:
    observer.log.debug("working", doing="Checking the new tests with the whole suite")
    context = GateContext(
        observer.workspace,
        observer.baseline,
        _collect_spans(observer),
        is_last_check=True,
        untraced=tuple(observer.baseline.results),
        unreliable=observer.unreliable,
        installed=observer.installed,
        old_side=observer.old_side,
        log=observer.log,
    )
    return verify(context, files)


def _add_baseline(observer: Observer, verdict: Verdict) -> Coverages:
    before, bugs = observer.baseline.coverage, verdict.work.bugs
    new = {path: before[path].plus(each.without(bugs)) for path, each in verdict.coverage.items()}
    return {**before, **new}


def _collect_spans(observer: Observer) -> dict[str, tuple[range, ...]]:
    spans: dict[str, tuple[range, ...]] = defaultdict(tuple)
    for spec in observer.survey.targets:
        spans[spec.path] += (observer.span(spec),)
    return dict(spans)
