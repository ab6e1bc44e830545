"""A real agent's logged turns, beside the priors and the strong character."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import fmean

from scate.policies.base import Experience, Result
from scate.policies.forecast import MOST_YIELD, Forecaster, count_dry_turns
from scate.supervisor.arms.registry import collect_priors
from scate.supervisor.store.store import Store
from simulation.characters import STRONG
from simulation.measure import pool_of
from simulation.replay import Replay
from simulation.subjects import TUNING
from simulation.trials import make_policy, played

Kind = tuple[str, str]
"""When in an episode, and which arm."""


def report(home: Path) -> Iterator[str]:
    modules = [Replay(pool_of(subject), subject.bare()) for subject in TUNING]
    episodes = played(make_policy("rule"), STRONG, modules, dict.fromkeys(range(3), ()))
    simulated = _by_kind(turn for each in episodes.values() for turn in each.experiences)
    with closing(Store(home)) as store:
        learners = store.db.execute("SELECT DISTINCT learner FROM turns").fetchall()
        logs = {learner: _by_kind(store.history(learner)) for (learner,) in learners}
    for learner, real in logs.items():
        yield f"\n### {learner}: yield (turns, tests kept a turn)\n"
        yield "| Turn | Arm | Real | Forecast by `rule` | `strong` |\n" + "| --- " * 5 + "|"
        for kind, turns in sorted(real.items()):
            forecast = fmean(map(_forecast_yield, turns))
            cells = (*kind, _described(turns), f"{forecast:.2f}", _described(simulated[kind]))
            yield f"| {' | '.join(cells)} |"


def _by_kind(turns: Iterable[Experience]) -> defaultdict[Kind, list[Experience]]:
    found = defaultdict(list)
    for turn in turns:
        if _aimed_at(turn) > 0:
            found[_when(turn.situation.earlier), turn.result.arm].append(turn)
    return found


def _when(earlier: tuple[Result, ...]) -> str:
    if count_dry_turns(earlier):
        return "later, after a dry one"
    return "later" if earlier else "first"


def _aimed_at(turn: Experience) -> float:
    return next(each.headroom for each in turn.situation.options if each.arm == turn.result.arm)


def _forecast_yield(turn: Experience) -> float:
    forecasts = Forecaster(collect_priors()).forecast(turn.situation)
    return next(e.gain for e in forecasts if e.option.arm == turn.result.arm) / _aimed_at(turn)


def _described(turns: list[Experience]) -> str:
    if not turns:
        return "none"
    won = fmean(min(turn.result.gain / _aimed_at(turn), MOST_YIELD) for turn in turns)
    return f"{won:.2f} ({len(turns)}, {fmean(turn.result.kept for turn in turns):.0f})"
