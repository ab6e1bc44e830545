"""The two questions that the planner asks, with every quoted part bounded."""

from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.arms.instruction import question
from scate.supervisor.arms.planner.aims import Aim, names_in
from scate.supervisor.arms.planner.answers import STEP_SIZE
from scate.supervisor.arms.planner.memory import CoverageMap, Frontier
from scate.supervisor.arms.planner.model import Plan, PlanAttempt
from scate.supervisor.model.quoting import block, code, count, some
from scate.supervisor.python.analysis.definitions import is_text
from scate.supervisor.python.analysis.fixtures import fixtures, say_fixture
from scate.supervisor.python.analysis.gaps import describe_missed
from scate.supervisor.python.source import last_line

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
    templates: Path | None

    def for_plan(self, aim: Aim, number: int, steps: int) -> str:
        gaps = self.memory.gaps
        goals = [
            {
                "title": goal.frontier.shortfall.title,
                "paths": gaps.say(goal.paths),
                "source": self._source(goal.frontier, _SOURCE // len(aim)),
            }
            for goal in aim
        ]
        names = {part for name in names_in(aim) for part in name.split(".")}
        return self._question(
            "ask_plan.j2",
            goals=goals,
            theme=THEMES[number % len(THEMES)],
            steps=steps,
            fixtures=list(map(say_fixture, fixtures(self.project, self.test_folders, names))),
        )

    def for_score(self, plan: Plan, scorer: str) -> str:
        steps = [block(step, size=STEP_SIZE, width=STEP_SIZE) for step in plan.steps]
        return self._question("ask_score.j2", plan=steps, estimates=scorer == "published")

    def again(self, asked: str, reply: str) -> str:
        quoted = block(reply, size=1_500, width=1_500) if reply.strip() else ""
        return question("ask_again.j2", {"question": asked, "reply": quoted}, self.templates)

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
        return question(template, shared | values, self.templates)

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
