"""A job's requirements: gathered at the start, judged as late as possible, reviewed each turn."""

from collections.abc import Sequence
from dataclasses import replace

from scate.supervisor.arms.base import Offer
from scate.supervisor.arms.cover_requirement import due, offer_of
from scate.supervisor.engine.run import Run
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.requirements import RequirementStatus, Standing
from scate.supervisor.model.work import Work
from scate.supervisor.python.requirements.gather import requirements_of
from scate.supervisor.python.requirements.judge import Judge, JudgeContext
from scate.supervisor.python.requirements.judges import (
    affordable,
    judge_for,
    rationed,
    review_requirements,
)
from scate.supervisor.python.requirements.question import OPENING
from scate.supervisor.store.questions import spent_on

WORTH_A_TURN = 3
"""When judging leaves fewer than these on the list, the next in line are judged too."""


def with_requirements(run: Run, job: Job, can_ask: bool) -> Job:
    judge = _judge(run)
    has_money = can_ask and affordable(lambda: _spent(run), _allowance(run)) > 0
    awaits_judge = judge is not None and (has_money or not judge.asks)
    found = requirements_of(run.observer, job.target, run.survey.targets)
    job = replace(job, requirements=tuple(Standing(e, awaits_judge=awaits_judge) for e in found))
    return _holding(run, job, review_requirements(run.observer, job, job.coverage, job.work))


def judge_listed(run: Run, job: Job, offer: Offer, ask: Ask | None) -> tuple[Job, Offer | None]:
    """Those that turn out to be covered leave the list. The offer is None if none is left."""
    judge = _judge(run)
    if judge is None or (judge.asks and ask is None):
        return _without_judge(job), offer
    ask = ask and rationed(ask, lambda: _spent(run), _allowance(run))
    hearing, listed = _hearing(run, job, job.coverage, job.work), set(offer.requirements)
    while unjudged := _among(job, listed, RequirementStatus.UNJUDGED):
        doing = f"Judging {len(unjudged)} of the requirements of {job.target.label}"
        run.log.debug("working", doing=doing)
        judged = {each.requirement: each for each in judge.judge(unjudged, hearing, ask)}
        job = _holding(run, job, [judged.get(each.requirement, each) for each in job.requirements])
        run.store.save_job(run.id, job)  # it has been paid for
        is_spent = bool(_among(job, listed, RequirementStatus.UNJUDGED))
        if len(due(_among(job, listed, *RequirementStatus), job.asked)) < WORTH_A_TURN:
            listed |= {each.requirement.id for each in due(job.requirements, job.asked)}
        if is_spent:
            job = _without_judge(job)
            break
    return job, offer_of(due(_among(job, listed, *RequirementStatus), job.asked), job.asked)


def _among(job: Job, ids: set[str], *statuses: RequirementStatus) -> list[Standing]:
    return [e for e in job.requirements if e.requirement.id in ids and e.status in statuses]


def _holding(run: Run, job: Job, standings: Sequence[Standing]) -> Job:
    """What the project's own tests cover was covered before the run, whenever that came out."""
    own = run.observer.baseline.results.keys()
    covered = sum(each.is_covered and not own.isdisjoint(each.tests) for each in standings)
    before = replace(job.before, requirements=(covered, len(standings)))
    return replace(job, requirements=tuple(standings), before=before)


def _without_judge(job: Job) -> Job:
    standings = (replace(each, awaits_judge=False) for each in job.requirements)
    return replace(job, requirements=tuple(standings))


def _hearing(run: Run, job: Job, coverage: FileCoverage, work: Work) -> JudgeContext:
    requirements = tuple(each.requirement for each in job.requirements)
    return JudgeContext(run.observer, run.observer.target(job.target), requirements, coverage, work)


def _judge(run: Run) -> Judge | None:
    return judge_for(run.settings, run.workspace.cache)


def _allowance(run: Run) -> float:
    return run.settings.requirements.judge_share * run.settings.budget


def _spent(run: Run) -> tuple[int, float]:
    return spent_on(run.store, run.id, OPENING)
