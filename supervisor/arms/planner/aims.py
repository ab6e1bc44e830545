"""Splitting what is unreached into groups, one for each plan."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, groupby, islice
from statistics import median
from typing import TypeVar

from scate.supervisor.arms.planner.memory import CoverageMap, Frontier
from scate.supervisor.python.analysis.gaps import Gap

T = TypeVar("T")

FUNCTIONS = 6
"""The most that one plan aims at, as in the authors' code."""
PATHS_A_FUNCTION = 6


@dataclass(frozen=True)
class Goal:
    frontier: Frontier
    paths: tuple[Gap, ...]


Aim = tuple[Goal, ...]


def aims(memory: CoverageMap, count: int) -> list[Aim]:
    """Neighbours in the source stay together, since they tend to share their set-up.

    Where functions are too few, their missed branches are shared out, and where even those are,
    plans share an aim and differ in their theme.
    """
    chosen = _candidates(memory.worth_aiming_at(), count)[: count * FUNCTIONS]
    goals = [goal_in(memory, each) for each in sorted(chosen, key=lambda f: f.function.span[0])]
    if len(goals) < count:
        goals = [Goal(goal.frontier, (path,)) for goal in goals for path in goal.paths]
    return list(islice(cycle(map(joined, shared_out(goals, count))), count))


def _candidates(frontiers: Sequence[Frontier], count: int) -> Sequence[Frontier]:
    """Those that were never entered, and any other that has missed more than they typically do."""
    sizes = [each.size for each in frontiers if not each.shortfall.entered]
    if len(sizes) < count:
        return frontiers
    return [each for each in frontiers if not each.shortfall.entered or each.size > median(sizes)]


def goal_in(memory: CoverageMap, frontier: Frontier) -> Goal:
    paths = memory.gaps.through(frontier.shortfall, PATHS_A_FUNCTION)
    return Goal(frontier, tuple(sorted(paths, key=lambda path: path.line)))


def joined(goals: Sequence[Goal]) -> Aim:
    """One goal for each run of goals in one function."""
    return tuple(
        Goal(frontier, tuple(path for goal in run for path in goal.paths))
        for frontier, run in groupby(goals, lambda goal: goal.frontier)
    )


def shared_out(things: Sequence[T], count: int) -> list[Sequence[T]]:
    """At most `count` runs of nearly equal length, none of them empty."""
    size = len(things)
    runs = (things[n * size // count : (n + 1) * size // count] for n in range(count))
    return [run for run in runs if run]


def names_in(aim: Aim) -> tuple[str, ...]:
    return tuple(dict.fromkeys(goal.frontier.name for goal in aim))
