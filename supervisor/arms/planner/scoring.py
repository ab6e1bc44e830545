"""Q = immediate gain + gamma * future reach, in the two forms that the authors give."""

import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import attrgetter

from scate.supervisor.arms.planner.answers import Claim
from scate.supervisor.arms.planner.grounding import Grounded, Grounding
from scate.supervisor.arms.planner.memory import CoverageMap, Frontier
from scate.supervisor.arms.planner.model import BRANCHES, LINES_AND_BRANCHES, Plan, PlanScore
from scate.supervisor.settings.model import PlannerSettings

GAMMAS = {"bayesian": 0.09, "published": 0.5}


class PlanScorer:
    def __init__(self, memory: CoverageMap, settings: PlannerSettings) -> None:
        self._memory, self._grounding = memory, Grounding(memory)
        self._name, self._is_published = settings.scorer, settings.scorer == "published"
        self._gamma = GAMMAS[settings.scorer] if settings.gamma is None else settings.gamma

    def of_claim(self, plan: Plan, claim: Claim) -> PlanScore | None:
        """None if the claim lacks a part that this scorer needs."""
        if not self._is_published:
            if claim.runs is None or claim.opens is None:
                return None
            return self._by_belief(self._grounding.ground(plan, claim.runs, claim.opens))
        if claim.immediate is None or claim.future is None:
            return None
        runs = self._mentioned(plan) if claim.runs is None else claim.runs
        found = self._grounding.ground(plan, runs, plan.aim if claim.opens is None else claim.opens)
        # No estimate may promise more branches than the real functions behind it have missed.
        immediate = min(claim.immediate, sum(each.branches for each in found.runs))
        in_all = sum(each.branches for each in {*found.runs, *found.opens})
        return self._score(found, immediate, min(claim.future, in_all - immediate))

    def of_words(self, plan: Plan) -> PlanScore:
        """With no word from a model: it runs the functions that it names, and opens its aim."""
        runs = plan.aim if plan.is_static else self._mentioned(plan)
        found = Grounded(
            self._memory.among(runs), self._memory.among(n for n in plan.aim if n not in runs)
        )
        return replace(self._by_belief(found), scorer="static")

    def _mentioned(self, plan: Plan) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.name for each in self._grounding.mentioned(plan)))

    def _by_belief(self, found: Grounded) -> PlanScore:
        size: Callable[[Frontier], int] = attrgetter("branches" if self._is_published else "size")
        return self._score(
            found,
            sum(each.belief * size(each) for each in found.runs),
            sum((1 - each.belief) * size(each) for each in found.opens),
        )

    def _score(self, found: Grounded, immediate: float, future: float) -> PlanScore:
        return PlanScore(
            immediate,
            future,
            immediate + self._gamma * future,
            BRANCHES if self._is_published else LINES_AND_BRANCHES,
            self._name,
            tuple(each.name for each in found.runs),
            tuple(each.name for each in found.opens),
            found.ignored,
        )


def selected(scores: Sequence[PlanScore], selection: str, rng: random.Random) -> int:
    if selection == "random":
        return rng.randrange(len(scores))
    worth = [score.q if selection == "q" else score.immediate for score in scores]
    return worth.index(max(worth))
