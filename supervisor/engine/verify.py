"""Measuring a target: as it first stands, and with what the gates leave of a draft."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path

from scate.supervisor.gates import verify as gates
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.installs import refuse_installs
from scate.supervisor.gates.paths import read_draft
from scate.supervisor.model.bugs import BugVerdict, Claim
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import MOST_LISTED, Share
from scate.supervisor.model.observation import Observation, figures_of
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.results import CaseResult, file_of, function_of
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.model.turn import Draft
from scate.supervisor.model.work import Rejection, Verdict, Work
from scate.supervisor.python.edit.append import append_module
from scate.supervisor.python.internals import Internals, Intrusion, Kind, list_uncalled
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.placement import suggest_test_file
from scate.supervisor.python.requirements.gather import gather_requirements
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.python.source import decode, encode
from scate.supervisor.workspace.background import end_background, is_awaited, wait_for_background
from scate.supervisor.workspace.copy import Files


@dataclass(frozen=True)
class Verified:
    job: Job
    """With the tests that now stand, and their measurements."""
    rejected: tuple[Rejection, ...]
    traced: FileCoverage | None = None
    """What the gates saw of the target's file. Unlike the job's, it has the `xfail` tests."""


def observe(observer: Observer, job: Job) -> Observation:
    target = observer.target(job.target)
    narrowed = job.coverage.within(target.lines)
    return Observation(target, narrowed, job.mutants, job.requirements, job.coverage)


def measure_job(
    observer: Observer,
    spec: TargetSpec,
    earlier: Work,
    *,
    awaits_judge: bool,
    hurries: bool = False,
) -> Job:
    """Measure a target with the project's own tests, and then with earlier targets' too.

    If it `hurries`, mutants are tried only until their survivors would fill an instruction.
    """
    observer.log.debug("working", doing=f"Measuring {spec.label}")
    wait_for_background(observer.workspace.ahead)
    target, coverage = observer.target(spec), observer.baseline.coverage[spec.path]
    drawn = observer.sample(target)
    sample = drawn.mutants
    # An id is a digest, so the first in this order are a fair sample of the rest.
    due = sorted(sample, key=attrgetter("id")) if hurries else sample
    found = observer.judge(target, due, coverage, Work(), MOST_LISTED if hurries else None)
    judged = tuple(sorted(found, key=attrgetter("mutant.line", "mutant.id")))
    before = figures_of(coverage.within(target.lines), judged)
    caught = frozenset(each.mutant.id for each in judged if each.caught)
    if earlier.tests:
        coverage = observer.coverage([spec.path], earlier)[spec.path]
        judged = observer.judge_again(target, judged, coverage, earlier)
    file = suggest_test_file(observer.workspace, target, observer.baseline, earlier.files)
    requirements = gather_requirements(observer, spec, observer.survey.targets)
    standings = tuple(Standing(each, awaits_judge=awaits_judge) for each in requirements)
    job = Job(
        *(spec, file, before, coverage, judged, earlier),
        caught_before=caught,
        uncalled=_list_uncalled(observer, target),
        settled=observer.settle_conditions(target),
        requirements=standings,
        untried=len(sample) - len(judged),
        undrawn=drawn.total - len(sample),
    )
    return set_requirements(observer, job, review_requirements(observer, job, coverage, earlier))


def _list_uncalled(observer: Observer, target: Target) -> tuple[str, ...]:
    """Name the private code that no test has run, and that the gates would let none call."""
    if observer.settings.tests.allow_private:
        return ()
    internals, covered = Internals(observer.workspace), observer.baseline.coverage[target.path]
    ran = covered.lines_of(covered.reach.keys() - {IMPORT})
    found = list_uncalled(internals, target.path, spared=(target.name or "").split("."))
    names = tuple(each.name for each in found if ran.isdisjoint(each.span))
    calling = Intrusion(Kind.NAME, "", frozenset([target.path]))
    return () if names and internals.is_customary(calling) else names


def try_remaining_mutants(observer: Observer, job: Job) -> Job:
    """Add the mutants that the first choice did without, as the project's own tests leave them."""
    if not job.untried:
        return job
    whole = measure_job(observer, job.target, job.earlier, awaits_judge=False)
    before = replace(whole.before, requirements=job.before.requirements)
    return replace(
        job, before=before, mutants=whole.mutants, caught_before=whole.caught_before, untried=0
    )


def set_requirements(observer: Observer, job: Job, standings: tuple[Standing, ...]) -> Job:
    """Take verdicts in. What the project's own tests cover counts as covered before the run."""
    own = observer.baseline.results.keys()
    covered = sum(each.is_covered and not own.isdisjoint(each.tests) for each in standings)
    before = replace(job.before, requirements=(covered, len(standings)))
    return replace(job, requirements=standings, before=before)


def take_draft(observer: Observer, job: Job, root: Path, paths: Iterable[str]) -> Draft:
    """Read the changes at these paths under `root`, less those that are never kept."""
    files, refused = read_draft(make_gate_context(observer, job), root, paths)
    accepted = job.work.files
    changed = (path for path in {**accepted, **files} if files.get(path) != accepted.get(path))
    return Draft({path: files.get(path) for path in changed}, tuple(refused))


def verify_draft(
    observer: Observer, job: Job, draft: Draft, installed: Sequence[str] = ()
) -> Verified:
    """Run the gates, and measure what they leave. `installed` came with this draft."""
    observer.log.debug("working", doing=f"Checking the new tests for {job.target.label}")
    # Work ahead may go on only if it is needed next, and cannot take a port or a file from these.
    if not (is_awaited(ahead := observer.workspace.ahead) and observer.workspace.sandbox.isolates):
        end_background(ahead)
    context = make_gate_context(observer, job)
    files = add_new_tests(draft.applied_to(job.work.files), job.claims)
    verified = _run_gates(observer, job, context, files)
    if _is_worse(job, verified.job):
        # Earlier tests may be improved, not lost. So they come back, and only additions stay.
        verified = _run_gates(observer, job, replace(context, protected=job.work), files)
    after = replace(verified.job, lost_changes=_find_lost_changes(job, verified))
    rejected = (*draft.refused, *refuse_installs(installed), *verified.rejected)
    return replace(verified, job=after, rejected=rejected)


def add_new_tests(files: Files, claims: Iterable[Claim]) -> Files:
    """Add reviewers' tests of intended changes. A draft from the user's checkout lacks them."""
    files = dict(files)
    for claim in claims:
        if claim.opinion and claim.opinion.new_test and (path := file_of(claim.test)) in files:
            text = append_module(decode(files[path]), claim.opinion.new_test)
            files[path] = encode(text, like=files[path])
    return files


def make_gate_context(observer: Observer, job: Job) -> GateContext:
    target = observer.target(job.target)
    return GateContext(
        observer.workspace,
        observer.baseline,
        observer.collect_spans(job.target),
        target.module,
        name=target.name or "",
        unmended={each.path for each in job.findings},
        accepted=job.work,
        protected=job.earlier,
        related=observer.find_related_tests(job.coverage, job.work),
        untraced=tuple(observer.baseline.results),
        flaky=frozenset(each.flaky for turn in job.turns for each in turn.rejected if each.flaky),
        unreliable=observer.unreliable,
        installed=observer.installed,
        old_side=observer.old_side,
        log=observer.log,
    )


def _run_gates(observer: Observer, job: Job, context: GateContext, files: Files) -> Verified:
    verdict = gates.verify(context, files)
    measured = _measure(observer, job, verdict) if verdict.coverage else job
    return Verified(measured, verdict.rejected, verdict.coverage.get(job.target.path))


def _measure(observer: Observer, job: Job, verdict: Verdict) -> Job:
    path, work = job.target.path, verdict.work
    # The tests that the gates ran are measured afresh, and the others are as they were.
    coverage = job.coverage.without(job.own.tests).plus(verdict.coverage[path]).without(work.bugs)
    judged = observer.judge_again(observer.target(job.target), job.mutants, coverage, work)
    own, standings = work.beyond(job.earlier), review_requirements(observer, job, coverage, work)
    tests = set(map(function_of, own.tests))  # an earlier target's are no longer open to mending
    job = replace(job, findings=tuple(e for e in verdict.findings if tests.intersection(e.tests)))
    return replace(job, own=own, coverage=coverage, mutants=judged, requirements=standings)


def _find_lost_changes(before: Job, verified: Verified) -> dict[str, CaseResult]:
    """A change of behaviour stays on record without its test, unless another test shows it."""
    standing = {test: e.difference for test, e in verified.job.own.bugs.items() if e.difference}
    refused = {e.what: replace(e.changed, reason=e.reason) for e in verified.rejected if e.changed}
    return {
        test: case
        for test, case in {**before.lost_changes, **before.own.bugs, **refused}.items()
        if case.difference and test not in standing and case.difference not in standing.values()
    }


def _is_worse(before: Job, after: Job) -> bool:
    def list_findings(job: Job) -> set[object]:
        counted = (each for each in job.mutants if each.mutant.share is not Share.EVALUATION)
        kills = (each.mutant.id for each in counted if each.caught)
        met = (each.requirement for each in job.requirements if each.is_covered or each.is_claimed)
        return {*job.coverage.covered_lines, *job.coverage.covered_branches, *kills, *met}

    was_edited = any(after.own.files.get(path) != data for path, data in before.own.files.items())
    # A suspected bug may be taken back by making its test pass, but not by dropping it.
    dropped = set(map(function_of, before.own.bugs)) - set(map(function_of, after.own.tests))
    # Once a change of behaviour is reviewed, its verdict says whether its test must stay.
    left = {each.test for each in after.standing_claims}
    for claim in (each for each in before.standing_claims if each.is_change and each.opinion):
        dropped.discard(claim.test)
        dropped |= set() if claim.verdict is BugVerdict.REFUTED else {claim.test} - left
    return was_edited and bool(dropped or list_findings(before) - list_findings(after))
