"""One round of planning: draw K plans at once, score each, and take the best."""

import random
from collections.abc import Callable, Sequence
from typing import TypeVar

from scate.supervisor.arms.planner.aims import Aim, aims, names_in
from scate.supervisor.arms.planner.answers import claim_in, steps_in
from scate.supervisor.arms.planner.model import Plan, PlanAttempt, PlanScore
from scate.supervisor.arms.planner.prompts import Prompts
from scate.supervisor.arms.planner.scoring import PlanScorer, selected
from scate.supervisor.arms.planner.static import static_plan
from scate.supervisor.model.questions import Ask
from scate.supervisor.python.analysis.setup import Setups
from scate.supervisor.settings.model import PlannerSettings

T = TypeVar("T")


class Planner:
    def __init__(self, prompts: Prompts, settings: PlannerSettings) -> None:
        self._memory, self._prompts, self._settings = prompts.memory, prompts, settings
        self._scorer = PlanScorer(self._memory, settings)

    def draw(self, ask: Ask | None, rng: random.Random) -> PlanAttempt:
        groups = aims(self._memory, self._settings.plans)
        if ask and (plans := self._asked_for(groups, ask)):
            scores, fallback = self._scored(plans, ask), ""
        else:
            plans = self._static(groups)
            scores = list(map(self._scorer.of_words, plans))
            fallback = "the agent gave no usable plan" if ask else "the agent takes no questions"
        best = selected(scores, self._settings.selection, rng)
        rivals = (*scores[:best], *scores[best + 1 :])
        return PlanAttempt(plans[best], scores[best], rivals, fallback=fallback)

    def _asked_for(self, groups: Sequence[Aim], ask: Ask) -> list[Plan]:
        most = self._settings.steps
        questions = [self._prompts.for_plan(aim, n, most) for n, aim in enumerate(groups)]
        answers = self._answers(questions, ask, lambda _, reply: steps_in(reply, most))
        pairs = zip(answers, groups, strict=True)
        return [Plan(steps, names_in(aim)) for steps, aim in pairs if steps]

    def _scored(self, plans: Sequence[Plan], ask: Ask) -> list[PlanScore]:
        scorer = self._scorer
        questions = [self._prompts.for_score(plan, self._settings.scorer) for plan in plans]
        scores = self._answers(
            questions, ask, lambda n, reply: scorer.of_claim(plans[n], claim_in(reply))
        )
        return [score or scorer.of_words(plan) for score, plan in zip(scores, plans, strict=True)]

    def _answers(
        self, questions: Sequence[str], ask: Ask, read: Callable[[int, str], T | None]
    ) -> list[T | None]:
        """A question whose reply cannot be read is asked once more."""
        replies = ask(questions)
        answers = [read(number, reply) for number, reply in enumerate(replies)]
        if unread := [number for number, answer in enumerate(answers) if answer is None]:
            again = ask([self._prompts.again(questions[n], replies[n]) for n in unread])
            for number, reply in zip(unread, again, strict=True):
                answers[number] = read(number, reply)
        return answers

    def _static(self, groups: Sequence[Aim]) -> list[Plan]:
        gaps = self._memory.gaps
        setups = Setups(self._memory.observation.target, self._prompts.project, gaps)
        return [static_plan(aim, gaps, setups, self._settings.steps) for aim in groups]
