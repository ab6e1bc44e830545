"""The default policy: Vowpal Wabbit, rebuilt from the log for each decision."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scate.policies import vw
from scate.policies.base import STOP, Experience, Situation, reward_usd
from scate.policies.evidence import Lesson, credited, faded
from scate.policies.features import describe, scaled, stake_usd
from scate.policies.forecast import Record
from scate.policies.stopping import worth_a_turn
from scate.policies.tuning import Tuning

FLAGS = "--squarecb --gamma_scale 100 --gamma_exponent 0 -q at --invariant --power_t 0 -l 0.0005".split()


@dataclass(frozen=True)
class Bandit:
    tuning: Tuning

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        lessons = faded(credited(history, self.tuning.credit_discount), self.tuning)
        record, examples = _replay(lessons)
        forecasts = record.forecast(situation)
        hopeful = worth_a_turn(situation, forecasts, self.tuning.optimism)
        if not hopeful:
            return {STOP: 1.0}
        stake = stake_usd(situation, forecasts)
        arms = {each.option.arm: describe(each, situation, stake) for each in hopeful}
        shares = vw.explore(FLAGS, [*_warm_start(), *examples], list(arms.values()))
        return _with_floor(dict(zip(arms, shares, strict=True)), situation, self.tuning.exploration)


def _warm_start() -> Iterator[vw.Example]:
    """Teaches a blank model to believe the forecast, which is all that `rule` does."""
    for reward in (1.0, -1.0) * 4:
        yield vw.Example({"forecast": {"reward": reward}}, reward, weight=100)


def _replay(lessons: Sequence[Lesson]) -> tuple[Record, list[vw.Example]]:
    """Each turn is described from the turns before it, so no example holds its own answer."""
    record, examples = Record(), []
    for lesson in lessons:
        situation = lesson.situation
        forecasts = record.forecast(situation)
        stake = stake_usd(situation, forecasts)
        reward = scaled(reward_usd(lesson.result, situation.worth_usd), stake)
        examples += [
            vw.Example(describe(forecast, situation, stake), reward, lesson.weight)
            for forecast in forecasts
            if forecast.option.arm == lesson.result.arm
        ]
        record.add(lesson)
    return record, examples


def _with_floor(shares: dict[str, float], situation: Situation, spread: float) -> dict[str, float]:
    floor = spread / len(situation.options)
    scale = (1 - spread) / sum(shares.values())  # VW's single precision sums only nearly to 1.
    return {option.arm: floor + scale * shares.get(option.arm, 0.0) for option in situation.options}
