"""A plan's place in the loop: drawn up before its first step, and judged after each."""

import random
from dataclasses import replace

from scate.supervisor.arms.planner.arm import next_step
from scate.supervisor.arms.planner.draw import Planner
from scate.supervisor.arms.planner.memory import CoverageMap
from scate.supervisor.arms.planner.model import PlanAttempt, PlanEnding, StepProgress
from scate.supervisor.arms.planner.prompts import Prompts
from scate.supervisor.engine.choose import Decision
from scate.supervisor.engine.run import Run
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import Ask


def plan_ahead(run: Run, job: Job, decision: Decision, ask: Ask | None) -> tuple[Job, Decision]:
    run.log.debug("working", doing=f"Drawing up plans for {job.target.label}")
    settings, memory = run.settings, CoverageMap(run.observe(job), job.plans)
    steps = min(settings.planner.steps, settings.max_turns - len(job.turns))
    folders = run.workspace.project.test_folders
    prompts = Prompts(memory, run.workspace.copy.root, folders, settings.templates)
    planner = Planner(prompts, settings.planner.model_copy(update={"steps": steps}))
    rng = random.Random(f"{settings.seed} {job.target.label} {len(job.turns)}")
    attempt = planner.draw(decision.number, ask, rng)
    attempt = replace(attempt, planning_usd=run.store.turn_cost(decision.number))
    run.log.info(
        "planned",
        target=job.target.label,
        steps=len(attempt.plan.steps),
        q=attempt.score.q,
        rivals=[score.q for score in attempt.rivals],
        scorer=attempt.score.scorer,
        fallback=attempt.fallback,
        cost_usd=attempt.planning_usd,
    )
    planned = replace(job, plans=(*job.plans, attempt))
    return planned, replace(decision, offer=next_step(memory, attempt))


def after_step(run: Run, before: Job, after: Job) -> tuple[PlanAttempt, ...]:
    *earlier, attempt = before.plans
    was, now = run.observe(before).coverage, CoverageMap(run.observe(after), ())
    lines = now.observation.coverage.covered_lines - was.covered_lines
    branches = now.observation.coverage.covered_branches - was.covered_branches
    places = {*lines, *(start for start, _ in branches)}
    functions = map(now.gaps.outline.function_at, places)
    step = StepProgress(
        len(lines),
        len(branches),
        tuple(sorted({each.name for each in functions if each})),
        failed=after.own.files == before.own.files,  # set-up that gains nothing has not failed
    )
    attempt = replace(attempt, progress=(*attempt.progress, step))
    return *earlier, replace(attempt, ending=_ending(attempt, now, run.settings.planner.failures))


def _ending(attempt: PlanAttempt, memory: CoverageMap, failures: int) -> PlanEnding | None:
    latest = attempt.progress[-failures:]
    if not memory.among(attempt.goals):
        return PlanEnding.REACHED
    if len(latest) == failures and all(step.failed for step in latest):
        return PlanEnding.ABANDONED
    return PlanEnding.FINISHED if len(attempt.progress) == len(attempt.plan.steps) else None
