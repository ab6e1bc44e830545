"""The tests as they will be delivered: compacted, formatted, and verified once more as a whole."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from typing import TypeVar

from scate.supervisor.delivery.compaction import compact, find_second_cases
from scate.supervisor.delivery.selection import Achievements, choose_tests, measure_achievements
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.verify import verify
from scate.supervisor.model.coverage import Coverages, FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.quoting import code, count
from scate.supervisor.model.results import CaseStatus, function_of
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.work import FinalTests, Rejection, Verdict, Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.python.requirements.tags import remove_tags
from scate.supervisor.python.suite import PytestSelection, run_tests

T = TypeVar("T")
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
    if not any(job.own.files for job in jobs):
        return take_as_accepted(observer, jobs)
    cut, rejected = _Compaction(observer, jobs, jobs[-1].work), tuple[Rejection, ...]()
    if cut.verdict.rejected and (rejected := cut.whole.rejected):  # not for want of other tests
        cut = _Compaction(observer, jobs, cut.whole.work)
    notes = (*cut.undo_harm(), *cut.undo_losses())
    verdict = cut.verdict
    work = verdict.work if verdict.work.tests else Work()
    coverage = _add_baseline(observer, verdict if work.tests else Verdict(work))
    mutants = {
        job.target.label: _judge_delivered(
            observer, job, cut.achieved, coverage[job.target.path], work
        )
        for job in jobs
    }
    requirements = {
        job.target.label: review_requirements(observer, job, coverage[job.target.path], work)
        for job in jobs
    }
    rejected += verdict.rejected
    dropped = frozenset(cut.work.tests) - cut.kept
    return FinalTests(work, coverage, mutants, rejected, requirements, notes=notes, dropped=dropped)


def _judge_delivered(
    observer: Observer, job: Job, achieved: Achievements, coverage: FileCoverage, work: Work
) -> tuple[Judgement, ...]:
    """Only a kill by a new test can have been lost, and none can have been won."""
    known = {each.mutant.id: each for each in achieved.survivors[job.target]}
    others = [each for each in job.mutants if each.mutant.id not in known]
    judged = observer.judge_again(observer.target(job.target), others, coverage, work)
    known |= {each.mutant.id: each for each in judged}
    return tuple(known[each.mutant.id] for each in job.mutants)


class _Compaction:
    """The tests to keep. It grows until cutting the others out has cost nothing."""

    def __init__(self, observer: Observer, jobs: Sequence[Job], work: Work) -> None:
        self.observer, self.jobs, self.work = observer, jobs, work
        self.achieved = measure_achievements(observer, jobs, work)
        self.kept = set(work.tests)
        if observer.settings.keep != "all":
            self.kept = {*choose_tests(observer, jobs, work, self.achieved), *work.bugs}
            self.kept |= find_second_cases(work, self.kept)
        self._verdicts: dict[frozenset[str], Verdict] = {}

    @property
    def verdict(self) -> Verdict:
        return self._verify([])

    @property
    def whole(self) -> Verdict:
        return self._verify(self.work.tests)

    def undo_harm(self) -> Iterator[str]:
        """Bring back all the tests of each target whose cutting makes the gates object."""
        if not (rejected := self.verdict.rejected):
            return
        functions = {function_of(each.what) for each in rejected}
        own = {job.target: self._list_dropped(job.own.tests) for job in self.jobs}

        def is_enough(targets: list[TargetSpec]) -> bool:
            return not self._verify(test for each in targets for test in own[each]).rejected

        suspects = [
            job.target
            for job in self.jobs
            if own[job.target] and functions & {*map(function_of, job.own.tests), *job.own.files}
        ]
        others = [each for each in own if own[each] and each not in suspects]
        spell, first = self.observer.workspace.project.spell, rejected[0]
        for spec in _put_back(suspects, is_enough) or _put_back(suspects + others, is_enough):
            self.kept.update(own[spec])
            yield (
                f"The tests for {spell(spec.label)} were not compacted, since {spell(first.what)} "
                f"is rejected without the dropped ones: {code(first.reason, 200)}"
            )

    def undo_losses(self) -> Iterator[str]:
        """Bring back the tests that a line, a branch or a kill depends on, target by target."""
        if self.verdict.rejected:  # no cut is to blame, and those tests are reported
            return
        spell = self.observer.workspace.project.spell
        losses = self._find_losses(self.verdict, self.achieved)
        back = {spec: self._find_helpers(losses.at(spec), spec) for spec in losses.list_targets()}
        if (tests := [*chain(*back.values())]) and not self._verify(tests).rejected:
            self.kept.update(tests)
            for spec in (each for each in back if len(back[each]) > MOST_PUT_BACK):
                yield (
                    f"The tests for {spell(spec.label)} were compacted only in part, since "
                    f"{losses.at(spec).describe()} would be lost without "
                    f"{count(len(back[spec]), 'more test')}."
                )
            losses = self._find_losses(self.verdict, self.achieved)
        for spec in losses.list_targets():
            yield (
                f"In {spell(spec.label)}, the delivered tests miss {losses.at(spec).describe()}, "
                "which the uncut ones had reached. No dropped test brings that back, so it rests "
                "on chance or on the order of tests. The figures are for what is delivered."
            )

    def _find_helpers(self, lost: Achievements, spec: TargetSpec) -> list[str]:
        """Find the dropped tests that undo a target's loss. If they are many, only its own do."""
        near = {*self.achieved.coverage[spec.path].reach}
        near.update(test for job in self.jobs if job.target == spec for test in job.own.tests)
        dropped = sorted(self._list_dropped(self.work.tests), key=lambda test: test not in near)
        back = _put_back(dropped, partial(self._restores, lost))
        return [test for n, test in enumerate(back) if n < MOST_PUT_BACK or test in near]

    def _list_dropped(self, tests: Iterable[str]) -> list[str]:
        return [test for test in tests if test in self.work.tests and test not in self.kept]

    def _verify(self, more: Iterable[str]) -> Verdict:
        if (tests := frozenset({*self.kept, *more})) not in self._verdicts:
            files = remove_tags(self.jobs, compact(self.observer, self.work, tests))
            self._verdicts[tests] = (
                verify_with_full_suite(self.observer, files) if tests else Verdict(Work())
            )
        return self._verdicts[tests]

    def _restores(self, lost: Achievements, tests: list[str]) -> bool:
        files = compact(self.observer, self.work, {*self.kept, *tests})
        return not self._find_losses(_measure_new_tests(self.observer, files), lost).list_targets()

    def _find_losses(self, verdict: Verdict, expected: Achievements) -> Achievements:
        coverage = _add_baseline(self.observer, verdict)
        return expected.missed_by(self.observer, verdict.work, coverage)


def _put_back(dropped: list[T], is_enough: Callable[[list[T]], bool]) -> list[T]:
    """Find which of these the kept tests rely on, as for their state or their file's imports."""
    if not dropped or not is_enough(dropped):
        return []
    back: list[T] = []
    while dropped and len(back) < MOST_PUT_BACK:
        size = bisect_left(range(len(dropped)), True, key=lambda n: is_enough(back + dropped[:n]))
        if not size:
            return back
        back, dropped = [*back, dropped[size - 1]], dropped[: size - 1]
    return back + dropped


def _measure_new_tests(observer: Observer, files: Mapping[str, bytes]) -> Verdict:
    """Run the new tests once, with no gates."""
    workspace, limits = observer.workspace, observer.settings.tests
    workspace.copy.stage(files)
    selection = PytestSelection(
        sorted(filter(workspace.project.is_test_module, files)),
        skip=observer.baseline.collected,
        cover=list(observer.collect_spans()),
        new_files=list(files),
    ).allow_time(limits)
    ran = run_tests(workspace.launcher, selection)
    sound = (CaseStatus.PASSED, CaseStatus.XFAILED)
    tests = {test: result for test, result in ran.results.items() if result.status in sound}
    return Verdict(Work(files, tests), coverage=ran.coverage)


def verify_with_full_suite(observer: Observer, files: Mapping[str, bytes]) -> Verdict:
    observer.log.debug("working", doing="Checking the new tests with the whole suite")
    context = GateContext(
        observer.workspace,
        observer.baseline,
        observer.collect_spans(),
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
