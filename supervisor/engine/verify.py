"""Judging what the agent wrote, and measuring what is left of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from scate.supervisor.engine.instruct import Answer
from scate.supervisor.engine.run import Run
from scate.supervisor.gates import verify as gates
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.installs import refuse_installs
from scate.supervisor.gates.paths import read_draft
from scate.supervisor.model.job import Job
from scate.supervisor.model.mutants import Share
from scate.supervisor.model.results import function_of
from scate.supervisor.model.work import Rejection, Verdict
from scate.supervisor.python.requirements.judges import review_requirements
from scate.supervisor.workspace.copy import Files


@dataclass(frozen=True)
class Verified:
    job: Job
    """With the tests that now stand, and their measurements."""
    rejected: tuple[Rejection, ...]


def verify(run: Run, job: Job, answer: Answer) -> Verified:
    copy = run.workspace.copy
    return verify_changes(run, job, copy.root, copy.strays(job.work.files), answer.installed)


def verify_changes(
    run: Run, job: Job, root: Path, paths: Iterable[str], installed: Sequence[str] = ()
) -> Verified:
    """`paths` are where the tree at `root` differs from what has been accepted."""
    run.log.debug("working", doing=f"Checking the new tests for {job.target.label}")
    since_start = {*installed, *(name for turn in job.turns for name in turn.installed)}
    ground = replace(ground_of(run, job), installed=since_start)
    draft, refused = read_draft(ground, root, paths)
    if installed:
        run.log.warning("the project's environment changed", entries=installed)
    verified = _judged(run, job, ground, draft)
    if _is_worse(job, verified.job):
        # Earlier tests may be improved, not lost. So they come back, and only additions stay.
        verified = _judged(run, job, replace(ground, protected=job.work), draft)
    return replace(verified, rejected=(*refused, *refuse_installs(installed), *verified.rejected))


def ground_of(run: Run, job: Job) -> GateContext:
    observer, target = run.observer, run.observer.target(job.target)
    return GateContext(
        run.workspace,
        observer.baseline,
        {target.path: (target.span,)},
        target.module,
        accepted=job.work,
        protected=job.earlier,
        related=observer.related([job.coverage]),
        untraced=tuple(observer.baseline.results),
        flaky=frozenset(each.flaky for turn in job.turns for each in turn.rejected if each.flaky),
        unreliable=observer.unreliable,
    )


def _judged(run: Run, job: Job, ground: GateContext, draft: Files) -> Verified:
    verdict = gates.verify(ground, draft)
    return Verified(_measured(run, job, verdict) if verdict.coverage else job, verdict.rejected)


def _measured(run: Run, job: Job, verdict: Verdict) -> Job:
    observer, path, work = run.observer, job.target.path, verdict.work
    # The tests that the gates ran are measured afresh, and the others are as they were.
    coverage = job.coverage.without(job.own.tests).plus(verdict.coverage[path]).without(work.bugs)
    mutants = [each.mutant for each in job.mutants]
    judged = observer.judge(observer.target(job.target), mutants, coverage, work)
    own, standings = work.beyond(job.earlier), review_requirements(observer, job, coverage, work)
    return replace(job, own=own, coverage=coverage, mutants=judged, requirements=standings)


def _is_worse(before: Job, after: Job) -> bool:
    def findings(job: Job) -> set[object]:
        counted = (each for each in job.mutants if each.mutant.share is not Share.EVALUATION)
        kills = (each.mutant.id for each in counted if each.caught)
        met = (each.requirement for each in job.requirements if each.is_covered or each.is_claimed)
        return {*job.coverage.covered_lines, *job.coverage.covered_branches, *kills, *met}

    was_edited = any(after.own.files.get(path) != data for path, data in before.own.files.items())
    # A suspected bug may be taken back by making its test pass, but not by dropping it.
    dropped = set(map(function_of, before.own.bugs)) - set(map(function_of, after.own.tests))
    return was_edited and bool(dropped or findings(before) - findings(after))
