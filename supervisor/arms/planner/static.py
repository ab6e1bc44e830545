"""A plan from static analysis, for when no model gives one: the shallowest paths come first."""

import math
from collections.abc import Iterator, Mapping, Sequence

from scate.supervisor.arms.planner.aims import Aim, Goal, joined, names_in, shared_out
from scate.supervisor.arms.planner.model import Plan
from scate.supervisor.model.quoting import cut
from scate.supervisor.python.analysis.gaps import Gap, Gaps
from scate.supervisor.python.analysis.setup import Setup, Setups

PATHS_A_STEP = 4
"""A step is a whole turn, so it is not spent on fewer."""
STEP_SIZE = 4_000


def static_plan(aim: Aim, gaps: Gaps, setups: Setups, steps: int) -> Plan:
    needs = [setups.needs(goal.frontier.function, goal.paths) for goal in aim]
    calls = {path: words for setup in needs for path, words in setup.calls.items()}

    def depth(goal: Goal) -> tuple[int, int]:
        return len(calls.get(goal.paths[0], "")), len(goal.paths[0].conditions)

    single = sorted((Goal(g.frontier, (path,)) for g in aim for path in g.paths), key=depth)
    parts = shared_out(single, min(steps, math.ceil(len(single) / PATHS_A_STEP)))
    texts = [list(_paths(part, gaps, calls)) for part in parts]
    texts[0][:0] = _set_up(needs)
    return Plan(tuple(cut("\n".join(text), STEP_SIZE) for text in texts), names_in(aim), True)


def _set_up(needs: Sequence[Setup]) -> Iterator[str]:
    builds = dict.fromkeys(b for setup in needs for b in (setup.build, *setup.collaborators) if b)
    if builds:
        yield f"Write fixtures that build {', '.join(builds)} through public calls."
    histories = {name: text for setup in needs for name, text in setup.attributes.items()}
    yield from (f"- {name}: {history}" for name, history in list(histories.items())[:4])


def _paths(part: Sequence[Goal], gaps: Gaps, calls: Mapping[Gap, str]) -> Iterator[str]:
    yield "Test these paths."
    for goal in joined(sorted(part, key=lambda goal: goal.paths[0].line)):
        yield goal.frontier.shortfall.title
        yield from (f"- {said}" for said in gaps.say(goal.paths, calls))
