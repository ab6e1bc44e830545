"""The `covqvalue` arm: draw up plans, take the best, and follow it for a step in each turn."""

import random
from dataclasses import replace
from functools import partial
from typing import Any

from scate.policies.base import Prior
from scate.supervisor.arms.base import (
    Context,
    Offer,
    PlanReport,
    Preparation,
    Prepared,
    Review,
    Reviewed,
)
from scate.supervisor.arms.listing import key
from scate.supervisor.arms.planner.aims import FUNCTIONS, make_goal
from scate.supervisor.arms.planner.answers import STEP_SIZE
from scate.supervisor.arms.planner.draw import Planner, Prompts
from scate.supervisor.arms.planner.memory import (
    CoverageMap,
    Plan,
    PlanAttempt,
    PlanEnding,
    StepProgress,
    list_missed,
)
from scate.supervisor.model.quoting import block, code, some
from scate.supervisor.model.serial import from_plain
from scate.supervisor.python.analysis.gaps import split_items

ELSEWHERE = 12
"""Functions outside a plan that are named too. A turn that keeps to one plan gains little."""


class CovQValue:
    """Its state is the list of the target's plans. Only the last can be unfinished."""

    name = "covqvalue"
    title = "Follow a plan"
    description = "Takes the best of several plans, a step in each turn."
    prior = Prior(0.6, turns=3)

    def offer(self, context: Context) -> Offer | None:
        attempts = _read(context.state)
        memory = CoverageMap(context.observation, attempts)
        if _is_under_way(attempts, memory):
            return offer_next_step(memory, attempts[-1])
        aim = tuple(each.name for each in memory.worth_aiming_at()[:FUNCTIONS])
        return _offer(memory, Plan(("Reach what is missed.",), aim, True), 0) if aim else None

    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        attempts = _read(context.state)
        memory = CoverageMap(context.observation, attempts)
        if _is_under_way(attempts, memory):
            return Prepared(preparation.offer)
        attempt = _draw_plan(context, preparation, memory)
        return Prepared(offer_next_step(memory, attempt), [*attempts, attempt])

    def review(self, context: Context, review: Review) -> Reviewed:
        *earlier, attempt = _read(context.state)
        memory = CoverageMap(context.observation, ())
        attempt = replace(attempt, progress=(*attempt.progress, _measure_step(memory, review)))
        if ending := _find_ending(attempt, memory, review.settings.planner.failures):
            facts = {"q": attempt.score.q, "realised": attempt.realised, "ending": ending}
            review.log.info("plan ended", target=context.observation.target.label, **facts)
        return Reviewed([*earlier, replace(attempt, ending=ending)], continues=not ending)

    def list_plans(self, state: Any) -> list[PlanReport]:
        return list(map(_report, _read(state)))


def _is_under_way(attempts: list[PlanAttempt], memory: CoverageMap) -> bool:
    return bool(attempts and not attempts[-1].ending and memory.among(attempts[-1].goals))


def offer_next_step(memory: CoverageMap, attempt: PlanAttempt) -> Offer:
    return _offer(memory, replace(attempt.plan, aim=attempt.goals), len(attempt.progress))


def _read(state: Any) -> list[PlanAttempt]:
    return from_plain(list[PlanAttempt], state or [])


def _offer(memory: CoverageMap, plan: Plan, taken: int) -> Offer:
    frontiers = memory.among(plan.aim)
    steps = [s if plan.is_static else block(s, size=STEP_SIZE, width=STEP_SIZE) for s in plan.steps]
    # The steps of a static plan list their paths themselves.
    goals = [] if plan.is_static else [make_goal(memory, each) for each in frontiers[:FUNCTIONS]]
    others = [each for each in memory.worth_aiming_at() if each.name not in plan.aim]
    values = {
        "number": taken + 1,
        "total": len(steps),
        "step": steps[taken],
        "later": [] if plan.is_static else steps[taken + 1 :],
        "missed": [
            {"title": goal.frontier.shortfall.title, "paths": memory.gaps.describe(goal.paths)}
            for goal in goals
        ],
        "elsewhere": some([code(each.name, 80) for each in others], ELSEWHERE),
    }
    # Before its last step a plan may only be setting up, so nothing was asked in vain.
    listed = goals if taken + 1 == len(steps) else []
    keys = tuple(sorted({key(e) for goal in listed for path in goal.paths for e in path.items}))
    return Offer("covqvalue.j2", values, *split_items(list_missed(frontiers)), items=keys)


def _draw_plan(context: Context, preparation: Preparation, memory: CoverageMap) -> PlanAttempt:
    settings, log = preparation.observer.settings, preparation.observer.log
    label, questions = context.observation.target.label, preparation.questions
    log.debug("working", doing=f"Drawing up plans for {label}")
    steps = min(settings.planner.steps, max(settings.max_turns - preparation.turns_taken, 1))
    prompts = Prompts(memory, context.root, context.test_folders, preparation.render)
    has_own_judge = bool(settings.templates and (settings.templates / "ask_score.j2").exists())
    limited = settings.planner.model_copy(update={"steps": steps})
    planner = Planner(prompts, limited, scores_apart=has_own_judge)
    ask = partial(questions.ask, model=settings.planner.model) if questions else None
    attempt = planner.draw(ask, random.Random(f"{settings.seed} {label} {preparation.turns_taken}"))
    attempt = replace(attempt, planning_usd=questions.cost_usd if questions else 0.0)
    log.info(
        "planned",
        target=label,
        steps=len(attempt.plan.steps),
        q=attempt.score.q,
        rivals=[score.q for score in attempt.rivals],
        scorer=attempt.score.scorer,
        fallback=attempt.fallback,
        cost_usd=attempt.planning_usd,
    )
    return attempt


def _measure_step(memory: CoverageMap, review: Review) -> StepProgress:
    was, now = review.before.coverage, memory.observation.coverage
    lines = now.covered_lines - was.covered_lines
    branches = now.covered_branches - was.covered_branches
    functions = map(memory.gaps.outline.function_at, {*lines, *(start for start, _ in branches)})
    names = tuple(sorted({each.name for each in functions if each}))
    return StepProgress(len(lines), len(branches), names, failed=not review.wrote)


def _find_ending(attempt: PlanAttempt, memory: CoverageMap, failures: int) -> PlanEnding | None:
    latest = attempt.progress[-failures:]
    is_over = not memory.among(attempt.goals)  # which may be because the rest is given up
    if is_over and latest[-1].functions:
        return PlanEnding.REACHED
    if is_over or (len(latest) == failures and all(step.failed for step in latest)):
        return PlanEnding.ABANDONED
    return PlanEnding.FINISHED if len(attempt.progress) == len(attempt.plan.steps) else None


def _report(attempt: PlanAttempt) -> PlanReport:
    score = attempt.score
    return PlanReport(
        attempt.plan.steps,
        len(attempt.progress),
        str(attempt.ending or "cut_short"),
        *(score.scorer, score.unit, score.immediate, score.future, score.q),
        *(attempt.realised, attempt.planning_usd, attempt.fallback),
    )
