"""Policies that measure nothing, for comparing the others against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.policies.base import CONTINUE, STOP, Experience, Situation


class Once:
    """One plain prompt: the agent without a supervisor."""

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        return {_opening(situation): 1.0}


@dataclass(frozen=True)
class Fixed:
    """The same arm for as long as it has something to say."""

    arm: str

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        return {self.arm if _offers(situation, self.arm) else _opening(situation): 1.0}


class Uniform:
    """Any arm on offer, and never `stop`."""

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        return {option.arm: 1 / len(situation.options) for option in situation.options}


def _opening(situation: Situation) -> str:
    return CONTINUE if not situation.earlier and _offers(situation, CONTINUE) else STOP


def _offers(situation: Situation, arm: str) -> bool:
    return any(option.arm == arm for option in situation.options)
