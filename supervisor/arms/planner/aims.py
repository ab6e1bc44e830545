"""What each plan aims at, and the plan that static analysis gives when no model does."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, groupby, islice
from statistics import median
from typing import TypeVar

from scate.supervisor.arms.planner.memory import CoverageMap, Frontier, Plan
from scate.supervisor.model.quoting import cut
from scate.supervisor.python.analysis.gaps import Gap, Gaps
from scate.supervisor.python.analysis.setup import Setup, Setups

T = TypeVar("T")

FUNCTIONS = 6
"""The most that one plan aims at, as in the authors' code."""
PATHS_A_FUNCTION = 6


@dataclass(frozen=True)
class PlanGoal:
    frontier: Frontier
    paths: tuple[Gap, ...]


Aim = tuple[PlanGoal, ...]


def split_aims(memory: CoverageMap, count: int) -> list[Aim]:
    """Neighbours in the source stay together, since they tend to share their set-up.

    Where functions are too few, their missed branches are shared out, and where even those are,
    plans share an aim and differ in their theme.
    """
    chosen = _pick_candidates(memory.worth_aiming_at(), count)[: count * FUNCTIONS]
    goals = [make_goal(memory, each) for each in sorted(chosen, key=lambda f: f.function.span[0])]
    if len(goals) < count:
        goals = [PlanGoal(goal.frontier, (path,)) for goal in goals for path in goal.paths]
    return list(islice(cycle(map(join_goals, split_evenly(goals, count))), count))


def _pick_candidates(frontiers: Sequence[Frontier], count: int) -> Sequence[Frontier]:
    """Those that were never entered, and any other that has missed more than they typically do."""
    sizes = [each.size for each in frontiers if not each.shortfall.entered]
    if len(sizes) < count:
        return frontiers
    return [each for each in frontiers if not each.shortfall.entered or each.size > median(sizes)]


def make_goal(memory: CoverageMap, frontier: Frontier) -> PlanGoal:
    paths = memory.gaps.choose_paths(frontier.shortfall, PATHS_A_FUNCTION)
    return PlanGoal(frontier, tuple(sorted(paths, key=lambda path: path.line)))


def join_goals(goals: Sequence[PlanGoal]) -> Aim:
    """One goal for each run of goals in one function."""
    return tuple(
        PlanGoal(frontier, tuple(path for goal in run for path in goal.paths))
        for frontier, run in groupby(goals, lambda goal: goal.frontier)
    )


def split_evenly(things: Sequence[T], count: int) -> list[Sequence[T]]:
    """At most `count` runs of nearly equal length, none of them empty."""
    size = len(things)
    runs = (things[n * size // count : (n + 1) * size // count] for n in range(count))
    return [run for run in runs if run]


def list_names(aim: Aim) -> tuple[str, ...]:
    return tuple(dict.fromkeys(goal.frontier.name for goal in aim))


PATHS_A_STEP = 4
"""A step is a whole turn, so it is not spent on fewer."""
STATIC_STEP_SIZE = 4_000


def write_static_plan(aim: Aim, gaps: Gaps, setups: Setups, steps: int) -> Plan:
    needs = [setups.describe(goal.frontier.function, goal.paths) for goal in aim]
    calls = {path: words for setup in needs for path, words in setup.calls.items()}

    def depth(goal: PlanGoal) -> tuple[int, int]:
        return len(calls.get(goal.paths[0], "")), len(goal.paths[0].conditions)

    single = sorted((PlanGoal(g.frontier, (path,)) for g in aim for path in g.paths), key=depth)
    parts = split_evenly(single, min(steps, math.ceil(len(single) / PATHS_A_STEP)))
    texts = [list(_say_paths(part, gaps, calls)) for part in parts]
    texts[0][:0] = _say_setup(needs)
    return Plan(
        tuple(cut("\n".join(text), STATIC_STEP_SIZE) for text in texts), list_names(aim), True
    )


def _say_setup(needs: Sequence[Setup]) -> Iterator[str]:
    builds = dict.fromkeys(b for setup in needs for b in (setup.build, *setup.collaborators) if b)
    if builds:
        yield f"Write fixtures that build {', '.join(builds)} through public calls."
    histories = {name: text for setup in needs for name, text in setup.attributes.items()}
    yield from (f"- {name}: {history}" for name, history in list(histories.items())[:4])


def _say_paths(part: Sequence[PlanGoal], gaps: Gaps, calls: Mapping[Gap, str]) -> Iterator[str]:
    yield "Test these paths."
    for goal in join_goals(sorted(part, key=lambda goal: goal.paths[0].line)):
        yield goal.frontier.shortfall.title
        yield from (f"- {said}" for said in gaps.describe(goal.paths, calls))
