"""Keeping sound tests off the branch: refuted or unwanted claims, and tests that pin a fault."""

import re
from collections.abc import Collection, Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import replace

from scate.supervisor.delivery.compaction import cut_tests
from scate.supervisor.model.bugs import BugVerdict, Claim, Intent
from scate.supervisor.model.job import Job, find_bugs
from scate.supervisor.model.mutants import Fate
from scate.supervisor.model.quoting import some
from scate.supervisor.model.results import CaseStatus, function_of
from scate.supervisor.model.work import Rejection, Work
from scate.supervisor.python.edit.names import find_identifiers
from scate.supervisor.python.edit.remove import extract_test, remove_tests
from scate.supervisor.python.fixing import Misfit, apply_edits, has_status, run_with, select_tests
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.python.reverting import find_cure, list_passing, revert, run_reverted
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.copy import Files

REFUTED = "a second opinion refuted it"
OUTDATED = {
    Intent.INTENDED: "it expects what the change was meant to alter",
    Intent.HARMLESS: "a second opinion found the difference harmless",
}
UNPROVEN = "it passes only after the change, and there was no time to hold it against what broke"


def list_unwanted(jobs: Sequence[Job]) -> tuple[Rejection, ...]:
    """List the tests that the turns have already shown to be unwanted."""
    found = {}
    for job in jobs:
        barred = {each.id: each.unwanted for each in job.claims if each.unwanted}
        unmended = {test: each.reason for each in reversed(job.findings) for test in each.tests}
        for test, result in job.own.tests.items():
            claim = next((each for each in job.claims if each.has_case(result)), None)
            refuted = _explain_refutal(claim) if claim else ""
            reason = job.dismissed.get(function_of(test)) or barred.get(claim.id if claim else "")
            if reason := reason or refuted or unmended.get(function_of(test)):
                found[test] = reason
    return _add_siblings(jobs, found)


def list_unproven(observer: Observer, jobs: Sequence[Job]) -> tuple[Rejection, ...]:
    """List what a run that was cut short must leave out. Nothing is run, so it errs that way."""
    found = {each.what: each.reason for each in list_unwanted(jobs)}
    if observer.survey.broken_tests or any(map(_is_open_change, find_bugs(jobs).values())):
        tests = (test for job in jobs for test, each in job.own.tests.items() if each.needs_change)
        found = dict.fromkeys(tests, UNPROVEN) | found
    return _add_siblings(jobs, found)


def find_pinning_tests(observer: Observer, jobs: Sequence[Job]) -> tuple[Rejection, ...]:
    """Find the new tests that pass only while a bug stays, or what a change has broken.

    Any turn or target may have written one, so this waits for the end.
    """
    work, leaders = jobs[-1].work if jobs else Work(), find_bugs(jobs).values()
    gone = {each.what for each in list_unwanted(jobs)}
    passing = [test for test in work.tests if test not in work.bugs and test not in gone]
    suspects = [test for test in passing if work.tests[test].needs_change]
    found: dict[str, str] = {}
    failing = {"xfail": list_carried_xfails(observer), "broken test": observer.survey.broken_tests}
    for kind, known in failing.items():
        tests, cured = _find_contradicting(observer, work, list(known), suspects)
        named = some(sorted(map(observer.workspace.project.spell, cured)), 3)
        which = f"one of the {kind}s" if len(cured) > 1 else f"the {kind}"
        found |= dict.fromkeys(tests, f"it contradicts {which} {named}")
        if kind == "broken test":
            found = _find_alongside(observer, jobs, set(known) - cured, suspects) | found
    found = _find_rewritten(jobs, suspects) | found
    for claim in (each for each in leaders if _is_open_change(each) and not each.working_fix):
        tests, _ = _find_contradicting(observer, work, sorted(claim.list_cases(work)), suspects)
        found = dict.fromkeys(tests, _name_pinned(claim)) | found
    bugs = [e for e in leaders if e.verdict is BugVerdict.CONFIRMED or _is_open_change(e)]
    passing = [test for test in passing if test not in found]
    found |= _find_pinning(observer, work, [each for each in bugs if each.working_fix], passing)
    return tuple(each for each in _add_siblings(jobs, found) if each.what not in gone)


def list_carried_xfails(observer: Observer) -> list[str]:
    """Under `--since`, list earlier runs' claims that still fail. Some may be about this change."""
    carried, results = observer.workspace.carried, observer.baseline.results
    functions = set(map(function_of, carried.tests if carried and observer.survey.change else ()))
    failing = (test for test, each in results.items() if each.status is CaseStatus.XFAILED)
    return [test for test in failing if function_of(test) in functions]


def _find_pinning(
    observer: Observer, work: Work, bugs: Sequence[Claim], passing: list[str]
) -> dict[str, str]:
    """Try the fixes together, and singly only on the tests that then fail."""
    found: dict[str, str] = {}

    def list_failing(source: Files, tests: list[str]) -> list[str]:
        results = run_with(observer.workspace, {**work.files, **source}, tests, work.tests)
        return [t for t in tests if has_status(results, t, CaseStatus.FAILED, CaseStatus.CRASHED)]

    for group in _group_fixes(observer, bugs) if passing else ():
        observer.log.debug("working", doing="Looking for new tests that pin a bug")
        suspects = list_failing(_apply(observer, group), passing)
        for bug in group:
            if suspects := [test for test in suspects if test not in found]:
                failing = list_failing(_apply(observer, [bug]), suspects) if group[1:] else suspects
                # A test that holds on both sides of a change cannot be pinning it.
                failing = [t for t in failing if work.tests[t].needs_change or not bug.is_change]
                found |= dict.fromkeys(failing, _name_pinned(bug))
    return found


def _find_contradicting(
    observer: Observer, work: Work, failing: list[str], suspects: list[str]
) -> tuple[list[str], set[str]]:
    """Find the suspects that need the very hunks for which other tests fail, and which others."""
    workspace, known = observer.workspace, {**observer.baseline.results, **work.tests}
    if not failing or not suspects:
        return [], set()
    observer.log.debug("working", doing="Looking for new tests that pin what the change broke")
    selection = select_tests(workspace, failing, known)
    hunks, cured = find_cure(observer, work.files, selection, failing)
    if len(cured) < len(failing):  # they may only lack their neighbours
        others = [test for test in work.tests if test not in failing]
        whole = replace(selection, only=None, skip=others)
        hunks, cured = find_cure(observer, work.files, whole, failing)
    if not hunks:
        return [], set()
    selection = select_tests(workspace, suspects, known)
    spared = list_passing(run_reverted(workspace, revert(observer, hunks), work.files, selection))
    return [test for test in suspects if test not in spared], cured


def _find_alongside(
    observer: Observer, jobs: Sequence[Job], broken: Set[str], suspects: list[str]
) -> dict[str, str]:
    """Go by the changed lines where no hunk cures a broken test, as when it was edited too."""
    found, spell = dict[str, str](), observer.workspace.project.spell
    for job in jobs if suspects else ():
        changed = job.coverage.within(observer.lines(job.target))
        for test in sorted(broken & changed.reach.keys()):
            near = (e for e in suspects if changed.reach.get(e, 0) & changed.reach[test])
            found |= dict.fromkeys(near, f"it may contradict the broken test {spell(test)}")
    return found


def _find_rewritten(jobs: Sequence[Job], suspects: list[str]) -> dict[str, str]:
    """Find the tests that showed a change of behaviour, until they were made to expect it."""
    settled = {e.test for job in jobs for e in job.claims if e.verdict is BugVerdict.REFUTED}
    lost = {function_of(test) for job in jobs for test in job.lost_changes} - settled
    pins = (test for test in suspects if function_of(test) in lost)
    return dict.fromkeys(pins, "it was rewritten to pin a change of behaviour as right")


def _is_open_change(claim: Claim) -> bool:
    """Whether nothing shows that a change of behaviour is meant, not even the project's tests."""
    is_tested = claim.working_fix and claim.working_fix.breaks
    return claim.is_change and claim.verdict is not BugVerdict.REFUTED and not is_tested


def _name_pinned(bug: Claim) -> str:
    what = f"{bug.intent} change of behaviour" if bug.is_change else "bug"
    return f"it pins the {what} {bug.id} as right"


def _explain_refutal(claim: Claim) -> str:
    if claim.verdict is not BugVerdict.REFUTED:
        return ""
    return OUTDATED[claim.intent] if claim.is_change else REFUTED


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
