"""Scoring a plan: Q = immediate gain + gamma * future reach, held against the real module."""

import ast
import random
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

from scate.supervisor.arms.planner.answers import PlanForecast
from scate.supervisor.arms.planner.memory import (
    BRANCHES,
    LINES_AND_BRANCHES,
    CoverageMap,
    Frontier,
    Plan,
    PlanScore,
)
from scate.supervisor.python.analysis.definitions import Definition, walk_own
from scate.supervisor.settings.model import PlannerSettings

MOST_OPENED = 10
_DOTTED = re.compile(r"[^\W\d]\w*(?:\.[^\W\d]\w*)*")


@dataclass(frozen=True)
class Grounded:
    runs: Sequence[Frontier]
    opens: Sequence[Frontier]
    ignored: tuple[str, ...] = ()


class Grounding:
    def __init__(self, memory: CoverageMap) -> None:
        self._memory, self._outline = memory, memory.gaps.outline
        self._globals = _find_globals(self._outline.tree)
        self._by_last_part = defaultdict(list)
        for definition in self._outline.definitions:
            self._by_last_part[definition.node.name].append(definition)

    def find_mentioned(self, plan: Plan) -> list[Definition]:
        """What the plan's own words name."""
        words = (word for step in plan.steps for word in re.findall(r"\w+", step))
        return [each for word in dict.fromkeys(words) for each in self._by_last_part.get(word, ())]

    def ground(self, plan: Plan, runs: Sequence[str], opens: Sequence[str]) -> Grounded:
        """A name counts if it exists, something in it is missed, and the plan can lead to it."""
        meant = {name: self._resolve(name) for name in (*runs, *opens)}
        named = [*filter(None, map(meant.get, runs)), *self.find_mentioned(plan)]
        called = self._called_from(each for each in named if not self._has_a_way_in(each))
        touched = set().union(*map(self._footprint, called))
        running = {name: each for name in runs if (each := meant[name]) and each in called}
        opened = {
            name: each
            for name in opens
            if (each := meant[name]) and not touched.isdisjoint(self._footprint(each))
        }
        ignored = [name for name in runs if name not in running]
        ignored += [name for name in opens if name not in opened]
        return Grounded(
            self._frontiers(running.values()),
            self._frontiers(opened.values())[:MOST_OPENED],
            tuple(dict.fromkeys(ignored)),
        )

    def _resolve(self, claimed: str) -> Definition | None:
        """`mod.Door.open()`, `mod.py::Door.open` and a lone `open` all mean `Door.open`."""
        if not (dotted := _DOTTED.search(claimed.rpartition(".py::")[2].replace("::", "."))):
            return None
        module = self._memory.observation.target.module
        name = dotted[0].removeprefix(f"{module}.")
        name = name if self._outline.find(name) else name.removeprefix(f"{module.split('.')[-1]}.")
        owner, _, last = name.rpartition(".")
        found = self._outline.find(name)
        if not found and (not owner or self._outline.find(owner)):  # it may be inherited
            namesakes = self._by_last_part.get(last, [])
            found = namesakes[0] if len({each.name for each in namesakes}) == 1 else None
        if found and found.is_class:
            return self._outline.find(f"{found.name}.__init__") or found
        return found

    def _has_a_way_in(self, definition: Definition) -> bool:
        """It is private, and a test gets to it through a public function."""
        return bool(self._memory.gaps.calls.describe_ways_in(definition))

    def _called_from(self, roots: Iterable[Definition]) -> set[Definition]:
        called, pending = set[Definition](), list(roots)
        while pending:
            if (each := pending.pop()) not in called:
                called.add(each)
                pending += self._memory.gaps.calls.callees(each)
        return called

    def _footprint(self, definition: Definition) -> set[str]:
        """The names through which two functions can share state, or call one another."""
        names = {definition.node.name, definition.name.partition(".")[0]}
        names |= {each.node.name for each in self._memory.gaps.calls.callees(definition)}
        names |= {node.attr for node in definition.nodes if isinstance(node, ast.Attribute)}
        used = {node.id for node in definition.nodes if isinstance(node, ast.Name)}
        return {name for name in names if not name.endswith("__")} | used & self._globals

    def _frontiers(self, definitions: Iterable[Definition]) -> list[Frontier]:
        return self._memory.among(dict.fromkeys(each.name for each in definitions))


def _find_globals(module: ast.Module) -> set[str]:
    names = (node for node in walk_own(module.body) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


GAMMAS = {"bayesian": 0.09, "published": 0.5}


class PlanScorer:
    def __init__(self, memory: CoverageMap, settings: PlannerSettings) -> None:
        self._memory, self._grounding = memory, Grounding(memory)
        self._name, self._is_published = settings.scorer, settings.scorer == "published"
        self._gamma = GAMMAS[settings.scorer] if settings.gamma is None else settings.gamma

    def of_forecast(self, plan: Plan, forecast: PlanForecast) -> PlanScore | None:
        """None if the forecast lacks a part that this scorer needs."""
        if not self._is_published:
            if forecast.runs is None or forecast.opens is None:
                return None
            return self._by_belief(self._grounding.ground(plan, forecast.runs, forecast.opens))
        if forecast.immediate is None or forecast.future is None:
            return None
        runs = self._list_mentioned(plan) if forecast.runs is None else forecast.runs
        found = self._grounding.ground(
            plan, runs, plan.aim if forecast.opens is None else forecast.opens
        )
        # No estimate may promise more branches than the real functions behind it have missed.
        immediate = min(forecast.immediate, sum(each.branches for each in found.runs))
        in_all = sum(each.branches for each in {*found.runs, *found.opens})
        return self._score(found, immediate, min(forecast.future, in_all - immediate))

    def of_words(self, plan: Plan) -> PlanScore:
        """With no word from a model: it runs the functions that it names, and opens its aim."""
        runs = plan.aim if plan.is_static else self._list_mentioned(plan)
        found = Grounded(
            self._memory.among(runs), self._memory.among(n for n in plan.aim if n not in runs)
        )
        return replace(self._by_belief(found), scorer="static")

    def _list_mentioned(self, plan: Plan) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.name for each in self._grounding.find_mentioned(plan)))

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


def select_plan(scores: Sequence[PlanScore], selection: str, rng: random.Random) -> int:
    if selection == "random":
        return rng.randrange(len(scores))
    worth = [score.q if selection == "q" else score.immediate for score in scores]
    return worth.index(max(worth))
