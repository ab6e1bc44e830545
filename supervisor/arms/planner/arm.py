"""The `covqvalue` arm: the next step of a plan. Plans are drawn up only once it is chosen."""

from dataclasses import replace

from scate.policies.base import Prior
from scate.supervisor.arms.base import Context, Offer
from scate.supervisor.arms.planner.aims import FUNCTIONS, goal_in
from scate.supervisor.arms.planner.answers import STEP_SIZE
from scate.supervisor.arms.planner.memory import CoverageMap, missed_in
from scate.supervisor.arms.planner.model import ARM, Plan, PlanAttempt
from scate.supervisor.model.quoting import block
from scate.supervisor.python.analysis.gaps import split


class CovQValue:
    name = ARM
    title = "Follow a plan"
    description = "Takes the best of several plans, a step in each turn."
    prior = Prior(0.6, turns=3)

    def offer(self, context: Context) -> Offer | None:
        memory = CoverageMap(context.observation, context.plans)
        if context.plans and context.plans[-1].is_under_way:
            return next_step(memory, context.plans[-1])
        aim = tuple(each.name for each in memory.worth_aiming_at()[:FUNCTIONS])
        return _offer(memory, Plan(("Reach what is missed.",), aim, True), 0) if aim else None


def next_step(memory: CoverageMap, attempt: PlanAttempt) -> Offer:
    return _offer(memory, replace(attempt.plan, aim=attempt.goals), len(attempt.progress))


def _offer(memory: CoverageMap, plan: Plan, taken: int) -> Offer:
    frontiers = memory.among(plan.aim)
    steps = [s if plan.is_static else block(s, size=STEP_SIZE, width=STEP_SIZE) for s in plan.steps]
    # The steps of a static plan list their paths themselves.
    goals = [] if plan.is_static else [goal_in(memory, each) for each in frontiers[:FUNCTIONS]]
    values = {
        "number": taken + 1,
        "total": len(steps),
        "step": steps[taken],
        "later": [] if plan.is_static else steps[taken + 1 :],
        "missed": [
            {"title": goal.frontier.shortfall.title, "paths": memory.gaps.say(goal.paths)}
            for goal in goals
        ],
    }
    return Offer("covqvalue.j2", values, *split(missed_in(frontiers)))
