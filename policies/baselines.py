"""The policies that learn nothing, for comparing the others against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from scate.policies.base import CONTINUE, STOP, Experience, Rung, Situation


@dataclass(frozen=True)
class Once:
    """One plain prompt: the agent without a supervisor."""

    arm: str = CONTINUE

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        return {_opening(situation, self.arm): 1.0}

    def weigh_rungs(self, situation: Situation, rungs: Sequence[Rung]) -> Mapping[str, float]:
        return {situation.rung: 1.0}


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


def _opening(situation: Situation, arm: str = CONTINUE) -> str:
    return arm if not situation.earlier and _offers(situation, arm) else STOP


def _offers(situation: Situation, arm: str) -> bool:
    return any(option.arm == arm for option in situation.options)
