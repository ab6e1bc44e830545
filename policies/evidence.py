"""What the log still says about an agent: which turns count, how much, and for what gain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from scate.policies.base import Experience, Prior, Result, Situation
from scate.policies.features import find_kind
from scate.policies.tuning import Tuning

FORGOTTEN = 0.02
"""A turn that has faded below this weight is dropped."""
BREAKDOWN_TURNS = 10
"""So many idle turns in a row say that the agent was broken, not that the arms were poor."""


@dataclass(frozen=True)
class WeightedTurn:
    """A logged turn, and how much it still counts."""

    episode: str
    situation: Situation
    result: Result
    weight: float
    """From `FORGOTTEN` to 1."""


def fade_history(history: Sequence[Experience], tuning: Tuning) -> list[WeightedTurn]:
    """The turns that still count, oldest first."""
    turns = _drop_repaired_breakdowns(history)
    evidence = []
    for position, turn in enumerate(turns, start=1):
        halvings = (len(turns) - position) / tuning.half_life_turns
        halvings += max(turn.age_days, 0.0) / tuning.half_life_days
        if (weight := 0.5**halvings) >= FORGOTTEN:
            evidence.append(WeightedTurn(turn.episode, turn.situation, turn.result, weight))
    return evidence


def credit_setup(
    history: Sequence[Experience], discount: float, priors: Mapping[str, Prior]
) -> list[Experience]:
    """The same turns, each with its credit for setting up the next, if that is of its kind."""

    def locate(turn: Experience, ahead: int = 0) -> tuple[str, int, str]:
        return turn.episode, len(turn.situation.earlier) + ahead, find_kind(turn.result.arm, priors)

    by_step = {locate(turn): turn for turn in history}
    return [_add_credit(turn, by_step.get(locate(turn, 1)), discount) for turn in history]


def _add_credit(turn: Experience, following: Experience | None, discount: float) -> Experience:
    # Only the excess counts, so putting work off never scores as well as doing it.
    own = turn.result
    if following is None or own.fruitless or following.result.gain <= own.gain:
        return turn
    excess = min(following.result.gain - own.gain, _aimed_at(turn.situation, own.arm))
    return replace(turn, result=replace(own, gain=own.gain + discount * excess))


def _aimed_at(situation: Situation, arm: str) -> float:
    return next((option.headroom for option in situation.options if option.arm == arm), 0.0)


def _drop_repaired_breakdowns(history: Sequence[Experience]) -> list[Experience]:
    streaks = [list(turns) for _, turns in groupby(history, lambda turn: turn.result.idle)]
    return [
        turn
        for streak in streaks
        if streak is streaks[-1] or len(streak) < BREAKDOWN_TURNS or not streak[0].result.idle
        for turn in streak
    ]
