"""The default policy: Vowpal Wabbit, rebuilt from the log for each decision."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scate.policies import vw
from scate.policies.base import STOP, Experience, Prior, Situation, reward_usd
from scate.policies.evidence import Lesson, credited, faded
from scate.policies.features import describe, scaled, stake_usd
from scate.policies.forecast import Forecaster
from scate.policies.stopping import worth_a_turn
from scate.policies.tuning import Tuning

FLAGS = (
    *("--squarecb", "--gamma_scale", "1000", "--gamma_exponent", "0"),
    *("--quadratic", "at"),  # Each arm crossed with the target's testability.
    # A rate that never decays keeps up with an agent that changes. A fresh turn weighs 100 in VW.
    *("--invariant", "--power_t", "0", "--learning_rate", "0.0004"),
)


@dataclass(frozen=True)
class Bandit:
    tuning: Tuning
    priors: Mapping[str, Prior]
    patience: int

    def weigh(self, situation: Situation, history: Sequence[Experience]) -> Mapping[str, float]:
        lessons = faded(credited(history, self.tuning.credit_discount), self.tuning)
        forecaster = Forecaster(self.priors)
        examples = _replay(lessons, _episode_of(situation, lessons), forecaster)
        forecasts = forecaster.forecast(situation)
        hopeful = worth_a_turn(
            situation, forecasts, self.priors, self.tuning.optimism, self.patience
        )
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


def _episode_of(situation: Situation, lessons: Sequence[Lesson]) -> str | None:
    """The episode whose turns so far are the situation's."""
    for lesson in reversed(lessons):
        if (*lesson.situation.earlier, lesson.result) == situation.earlier:
            return lesson.episode
    return None


def _replay(
    lessons: Sequence[Lesson], current: str | None, forecaster: Forecaster
) -> list[vw.Example]:
    """Make training examples of the lessons, and teach `forecaster` all but the current episode.

    Each turn is described from the turns before it, so no example holds its own answer. An episode
    is taught when it is over: until then a forecast counts its turns itself.
    """
    examples: list[vw.Example] = []
    last = {lesson.episode: lesson for lesson in lessons if lesson.episode != current}
    episodes: defaultdict[str, list[Lesson]] = defaultdict(list)
    for lesson in lessons:
        examples += _examples(lesson, forecaster)
        episodes[lesson.episode].append(lesson)
        if lesson is last.get(lesson.episode):
            for turn in episodes.pop(lesson.episode):
                forecaster.add(turn)
    return examples


def _examples(lesson: Lesson, forecaster: Forecaster) -> Iterator[vw.Example]:
    situation = lesson.situation
    forecasts = forecaster.forecast(situation)
    stake = stake_usd(situation, forecasts)
    usd = reward_usd(lesson.result, situation.worth_usd) / lesson.result.turns
    reward = scaled(usd, stake)
    for forecast in forecasts:
        if forecast.option.arm == lesson.result.arm:
            yield vw.Example(describe(forecast, situation, stake), reward, lesson.weight)


def _with_floor(shares: dict[str, float], situation: Situation, spread: float) -> dict[str, float]:
    floor = spread / len(situation.options)
    scale = (1 - spread) / sum(shares.values())  # VW's single precision sums only nearly to 1.
    return {option.arm: floor + scale * shares.get(option.arm, 0.0) for option in situation.options}
