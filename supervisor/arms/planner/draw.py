"""One round of planning: ask for K plans at once, score each, and take the best."""

import random
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from scate.supervisor.arms.planner.aims import Aim, list_names, split_aims, write_static_plan
from scate.supervisor.arms.planner.answers import STEP_SIZE, read_forecast, read_steps
from scate.supervisor.arms.planner.memory import CoverageMap, Frontier, Plan, PlanAttempt, PlanScore
from scate.supervisor.arms.planner.scoring import PlanScorer, select_plan
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.quoting import block, code, count, some
from scate.supervisor.python.analysis.definitions import is_text
from scate.supervisor.python.analysis.fixtures import describe_fixture, find_fixtures
from scate.supervisor.python.analysis.gaps import describe_missed
from scate.supervisor.python.analysis.setup import Setups
from scate.supervisor.python.source import last_line
from scate.supervisor.settings.model import PlannerSettings

THEMES = (
    "the core behaviour",
    "errors and recovery from them",
    "objects working together",
    "options and configuration",
    "rare features",
)
_FRONTIERS = 40
_SOURCE = 6_000


@dataclass(frozen=True)
class Prompts:
    memory: CoverageMap
    project: Path
    test_folders: tuple[str, ...]
    render: Callable[[str, Mapping[str, object]], str]

    def for_plan(self, aim: Aim, number: int, steps: int, scorer: str) -> str:
        gaps = self.memory.gaps
        goals = [
            {
                "title": goal.frontier.shortfall.title,
                "paths": gaps.describe(goal.paths),
                "source": self._source(goal.frontier, _SOURCE // len(aim)),
            }
            for goal in aim
        ]
        names = {part for name in list_names(aim) for part in name.split(".")}
        return self._question(
            "ask_plan.j2",
            goals=goals,
            theme=THEMES[number % len(THEMES)],
            steps=steps,
            estimates=scorer == "published",
            fixtures=list(
                map(describe_fixture, find_fixtures(self.project, self.test_folders, names))
            ),
        )

    def for_score(self, plan: Plan, scorer: str) -> str:
        steps = [block(step, size=STEP_SIZE, width=STEP_SIZE) for step in plan.steps]
        return self._question("ask_score.j2", plan=steps, estimates=scorer == "published")

    def again(self, asked: str, reply: str) -> str:
        quoted = block(reply, size=1_500, width=1_500) if reply.strip() else ""
        return self.render("ask_again.j2", {"question": asked, "reply": quoted})

    def _question(self, template: str, **values: object) -> str:
        memory, frontiers = self.memory, list(self.memory.frontiers.values())
        shared = {
            "target": code(memory.observation.target.label, 1_000),
            "standing": describe_missed(memory.observation.coverage),
            "reached": some([code(name, 80) for name in memory.reached], _FRONTIERS),
            "frontiers": list(map(_say_frontier, frontiers[:_FRONTIERS])),
            "more_frontiers": len(frontiers[_FRONTIERS:]),
            "earlier": list(map(_say_attempt, memory.ended[-4:])),
            "stalled": any(not each.realised for each in memory.ended[-1:]),
        }
        return self.render(template, shared | values)

    def _source(self, frontier: Frontier, size: int) -> str:
        """Without its docstring, which would crowd out the code."""
        first, lines = frontier.function.node.body[0], self.memory.gaps.outline.lines
        is_apart = is_text(first) and first.lineno > frontier.function.node.lineno
        docstring = range(first.lineno, last_line(first) + 1) if is_apart else ()
        kept = (lines[number - 1] for number in frontier.function.span if number not in docstring)
        return block("\n".join(kept), "python", size)


def _say_frontier(frontier: Frontier) -> str:
    state = "partly reached" if frontier.shortfall.entered else "never run"
    missed = count(frontier.branches, "branch")
    belief = "" if frontier.belief == 0.5 else f", {frontier.belief:.0%} likely"
    return f"{code(frontier.name, 80)}: {state}, {missed} missed{belief}"


def _say_attempt(attempt: PlanAttempt) -> str:
    aim = some([code(name, 80) for name in attempt.plan.aim], 4)
    last = code(attempt.plan.steps[len(attempt.progress) - 1], 240)
    return f"aimed at {aim}, ended with {last}, and gained {attempt.realised} {attempt.score.unit}"


T = TypeVar("T")
Scored = tuple[Plan, PlanScore]


class Planner:
    def __init__(
        self, prompts: Prompts, settings: PlannerSettings, *, scores_apart: bool = False
    ) -> None:
        """With `scores_apart`, no plan's own word on what it runs is taken."""
        self._memory, self._prompts, self._settings = prompts.memory, prompts, settings
        self._scorer, self._scores_apart = PlanScorer(self._memory, settings), scores_apart

    def draw(self, ask: Ask | None, rng: random.Random) -> PlanAttempt:
        groups, fallback = split_aims(self._memory, self._settings.plans), ""
        if not (ask and (found := self._ask_for_plans(groups, ask))):
            plans = self._write_static_plans(groups)
            found = [(plan, self._scorer.of_words(plan)) for plan in plans]
            fallback = "the agent gave no usable plan" if ask else "the agent takes no questions"
        best = found.pop(select_plan([score for _, score in found], self._settings.selection, rng))
        return PlanAttempt(*best, tuple(score for _, score in found), fallback=fallback)

    def _ask_for_plans(self, groups: Sequence[Aim], ask: Ask) -> list[Scored]:
        """A plan says what it runs. Only one that does not is put to a second question."""
        most, name = self._settings.steps, self._settings.scorer

        def read(number: int, reply: str) -> tuple[Plan, PlanScore | None] | None:
            plan = Plan(read_steps(reply, most) or (), list_names(groups[number]))
            score = (
                None if self._scores_apart else self._scorer.of_forecast(plan, read_forecast(reply))
            )
            return (plan, score) if plan.steps else None

        questions = [self._prompts.for_plan(aim, n, most, name) for n, aim in enumerate(groups)]
        found = [each for each in self._ask(questions, ask, read) if each]
        unscored = [plan for plan, score in found if not score]
        scores = iter(self._ask_for_scores(unscored, ask) if unscored else ())
        return [(plan, score or next(scores)) for plan, score in found]

    def _ask_for_scores(self, plans: Sequence[Plan], ask: Ask) -> list[PlanScore]:
        scorer = self._scorer
        questions = [self._prompts.for_score(plan, self._settings.scorer) for plan in plans]
        scores = self._ask(
            questions, ask, lambda n, reply: scorer.of_forecast(plans[n], read_forecast(reply))
        )
        return [score or scorer.of_words(plan) for score, plan in zip(scores, plans, strict=True)]

    def _ask(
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

    def _write_static_plans(self, groups: Sequence[Aim]) -> list[Plan]:
        gaps = self._memory.gaps
        setups = Setups(self._memory.observation.target, self._prompts.project, gaps)
        return [write_static_plan(aim, gaps, setups, self._settings.steps) for aim in groups]
