"""Keeping sound tests off the branch: refuted claims, unwanted ones, and tests that pin a bug."""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from scate.supervisor.delivery.compaction import cut_tests
from scate.supervisor.model.bugs import BugVerdict, Claim
from scate.supervisor.model.job import Job, find_bugs
from scate.supervisor.model.mutants import Fate
from scate.supervisor.model.results import CaseStatus, function_of
from scate.supervisor.model.work import Rejection, Work
from scate.supervisor.python.edit.names import find_identifiers
from scate.supervisor.python.edit.remove import extract_test, remove_tests
from scate.supervisor.python.fixing import Misfit, apply_edits, has_status, run_with
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.copy import Files

REFUTED = "a second opinion refuted it"


def list_unwanted(jobs: Sequence[Job]) -> tuple[Rejection, ...]:
    """List the tests that the turns have already shown to be unwanted."""
    found = {}
    for job in jobs:
        barred = {each.id: each.unwanted for each in job.claims if each.unwanted}
        for test, result in job.own.tests.items():
            claim = next((each for each in job.claims if each.has_case(result)), None)
            refuted = REFUTED if claim and claim.verdict is BugVerdict.REFUTED else None
            reason = job.dismissed.get(function_of(test)) or barred.get(claim.id if claim else "")
            if reason := reason or refuted:
                found[test] = reason
    return _add_siblings(jobs, found)


def find_pinning_tests(observer: Observer, jobs: Sequence[Job]) -> tuple[Rejection, ...]:
    """Find the new tests that pass only while a confirmed bug stays.

    Any turn or target may have written one, so this waits for the end. The fixes are tried
    together, and singly only on the tests that then fail.
    """
    work, found = jobs[-1].work if jobs else Work(), dict[str, str]()
    leaders = find_bugs(jobs).values()
    bugs = [each for each in leaders if each.verdict is BugVerdict.CONFIRMED and each.working_fix]
    gone = {each.what for each in list_unwanted(jobs)}
    passing = [test for test in work.tests if test not in work.bugs and test not in gone]

    def list_failing(source: Files, tests: list[str]) -> list[str]:
        results = run_with(observer.workspace, {**work.files, **source}, tests, work.tests)
        return [t for t in tests if has_status(results, t, CaseStatus.FAILED, CaseStatus.CRASHED)]

    for group in _group_fixes(observer, bugs) if passing else ():
        observer.log.debug("working", doing="Looking for new tests that pin a bug")
        suspects = list_failing(_apply(observer, group), passing)
        for bug in group:
            if suspects := [test for test in suspects if test not in found]:
                failing = list_failing(_apply(observer, [bug]), suspects) if group[1:] else suspects
                found |= dict.fromkeys(failing, f"it pins the bug {bug.id} as right")
    return tuple(each for each in _add_siblings(jobs, found) if each.what not in gone)


def withdraw(observer: Observer, jobs: Sequence[Job], tests: Collection[Rejection]) -> list[Job]:
    """Take these tests out of the jobs' files and measurements. Nothing is run."""
    doomed, earlier, kept = {each.what for each in tests}, Work(), []
    for job in jobs if doomed else ():
        files = cut_tests(observer, job.work, doomed & job.work.tests.keys())
        work = Work(files, {t: each for t, each in job.work.tests.items() if t not in doomed})
        mutants = (
            replace(each, fate=Fate.SURVIVED, killer=None) if each.killer in doomed else each
            for each in job.mutants
        )
        job = replace(job, coverage=job.coverage.without(doomed), mutants=tuple(mutants))
        kept.append(replace(job, earlier=earlier, own=work.beyond(earlier)))
        earlier = work
    return kept or list(jobs)


def measure_again(observer: Observer, jobs: Sequence[Job], kept: Sequence[Job]) -> Iterator[Job]:
    """Let the tests that stay take over what the withdrawn ones caught."""
    for before, job in zip(jobs, kept, strict=True):
        if job.coverage != before.coverage:
            target, mutants = observer.target(job.target), [each.mutant for each in job.mutants]
            judged = observer.judge(target, mutants, job.coverage, job.work)
            standings = review_requirements(observer, job, job.coverage, job.work)
            job = replace(job, mutants=judged, requirements=standings)
        yield job


def _add_siblings(jobs: Sequence[Job], found: dict[str, str]) -> tuple[Rejection, ...]:
    """Add a function's other cases, if they cannot be parted from these or would change ids."""
    work, siblings = jobs[-1].work if jobs else Work(), dict[str, str]()
    for function, reason in {function_of(test): why for test, why in found.items()}.items():
        path, _, name = function.partition("::")
        cases = {
            test.partition("::")[2]: test for test in work.tests if function_of(test) == function
        }
        text = decode(work.files.get(path))
        going = {case for case, test in cases.items() if test in found}
        arguments = "|".join(find_identifiers(extract_test(text, name).partition("):")[0]))
        if going != cases.keys() and remove_tests(text, going, list(cases)).removed != going:
            lost = list(cases.values())
        elif any(re.search(rf"[\[-](?:{arguments})\d+[\]-]", each) for each in cases):
            lost = [test for test in cases.values() if test not in work.bugs]  # pytest renumbers
        else:
            continue
        siblings |= dict.fromkeys(lost, f"it goes with another of its cases, and {reason}")
    return tuple(Rejection(*each) for each in (siblings | found).items())


def _group_fixes(observer: Observer, bugs: Sequence[Claim]) -> list[list[Claim]]:
    """Put the fixes into as few groups as can each be applied at once."""

    def fit(together: Sequence[Claim]) -> bool:
        with suppress(Misfit):
            return bool(_apply(observer, together))
        return False

    groups: list[list[Claim]] = []
    for bug in (each for each in bugs if fit([each])):
        if group := next((each for each in groups if fit([*each, bug])), None):
            group.append(bug)
        else:
            groups.append([bug])
    return groups


def _apply(observer: Observer, bugs: Sequence[Claim]) -> Files:
    edits = (edit for bug in bugs if bug.fix for edit in bug.fix.edits)
    return apply_edits(edits, observer.workspace.copy.original)
