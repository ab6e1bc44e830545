"""The default policy: Vowpal Wabbit, rebuilt from the log for each decision."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scate.policies import vw
from scate.policies.base import STOP, Experience, Prior, Situation, reward_usd
from scate.policies.evidence import WeightedTurn, credit_setup, fade_history
from scate.policies.forecast import Forecast, Forecaster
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
        evidence = fade_history(credit_setup(history, self.tuning.credit_discount), self.tuning)
        forecaster = Forecaster(self.priors)
        examples = _replay(evidence, _find_episode(situation, evidence), forecaster)
        forecasts = forecaster.forecast(situation)
        hopeful = worth_a_turn(
            situation, forecasts, self.priors, self.tuning.optimism, self.patience
        )
        if not hopeful:
            return {STOP: 1.0}
        stake = stake_usd(situation, forecasts)
        arms = {each.option.arm: encode_features(each, situation, stake) for each in hopeful}
        shares = vw.explore(FLAGS, [*_warm_start(), *examples], list(arms.values()))
        return _add_floor(dict(zip(arms, shares, strict=True)), situation, self.tuning.exploration)


def _warm_start() -> Iterator[vw.TrainingExample]:
    """Teaches a blank model to believe the forecast, which is all that `rule` does."""
    for reward in (1.0, -1.0) * 4:
        yield vw.TrainingExample({"forecast": {"reward": reward}}, reward, weight=100)


def _find_episode(situation: Situation, evidence: Sequence[WeightedTurn]) -> str | None:
    """The episode whose turns so far are the situation's."""
    for logged in reversed(evidence):
        if (*logged.situation.earlier, logged.result) == situation.earlier:
            return logged.episode
    return None


def _replay(
    evidence: Sequence[WeightedTurn], current: str | None, forecaster: Forecaster
) -> list[vw.TrainingExample]:
    """Make training examples of the evidence, and teach `forecaster` all but the current episode.

    Each turn is described from the turns before it, so no example holds its own answer. An episode
    is taught when it is over: until then a forecast counts its turns itself.
    """
    examples: list[vw.TrainingExample] = []
    last = {logged.episode: logged for logged in evidence if logged.episode != current}
    episodes: defaultdict[str, list[WeightedTurn]] = defaultdict(list)
    for logged in evidence:
        examples += _make_examples(logged, forecaster)
        episodes[logged.episode].append(logged)
        if logged is last.get(logged.episode):
            for turn in episodes.pop(logged.episode):
                forecaster.add(turn)
    return examples


def _make_examples(logged: WeightedTurn, forecaster: Forecaster) -> Iterator[vw.TrainingExample]:
    situation = logged.situation
    forecasts = forecaster.forecast(situation)
    stake = stake_usd(situation, forecasts)
    usd = reward_usd(logged.result, situation.worth_usd) / logged.result.turns
    reward = scale_reward(usd, stake)
    for forecast in forecasts:
        if forecast.option.arm == logged.result.arm:
            yield vw.TrainingExample(
                encode_features(forecast, situation, stake), reward, logged.weight
            )


def _add_floor(shares: dict[str, float], situation: Situation, spread: float) -> dict[str, float]:
    floor = spread / len(situation.options)
    scale = (1 - spread) / sum(shares.values())  # VW's single precision sums only nearly to 1.
    return {option.arm: floor + scale * shares.get(option.arm, 0.0) for option in situation.options}


TYPICAL = {
    "loc": 300.0,
    "wmc": 50.0,
    "rfc": 55.0,
    "lcom": 0.5,
    "coupling": 5.0,
    "nesting": 3.0,
    "maintainability": 50.0,
    "setup_difficulty": 3.0,
    "missed_complexity": 25.0,
    "line_coverage": 0.5,
    "branch_coverage": 0.5,
    "mutation_score": 0.5,
    "requirement_coverage": 0.5,
}
"""The value of each measure that maps to 0."""


def stake_usd(situation: Situation, forecasts: Sequence[Forecast]) -> float:
    """The size of a decision, the same for all its arms, so that targets of any size compare."""
    stake = max(
        ((each.gain + 0.1 * each.option.headroom) * situation.worth_usd + each.cost_usd)
        / each.turns
        for each in forecasts
    )
    return max(stake, 1e-6)


def scale_reward(usd: float, stake: float) -> float:
    """Scale a reward: strictly rising, nearly linear up to the stake, and gentle on windfalls."""
    return math.asinh(usd / stake)


def encode_features(forecast: Forecast, situation: Situation, stake: float) -> vw.Features:
    """Turn an arm's forecast into what Vowpal Wabbit sees: numbers near the range -1 to 1."""
    arm, worth = forecast.option.arm, situation.worth_usd
    own = [result for result in situation.earlier if result.arm == arm]
    shared = {
        "headroom": forecast.option.headroom / (situation.headroom or 1),
        "cost": forecast.cost_usd / stake,
        "tried": float(bool(own)),
        "last_gain": math.tanh(own[-1].gain * worth / stake) if own else 0.0,
        "last_failed": float(bool(own) and own[-1].gain <= 0),
    }
    return {
        "forecast": {"reward": scale_reward(forecast.reward_a_turn(worth), stake)},
        "shared": shared,
        "arm": {arm: 1.0},
        "target": _encode_target(situation),
    }


def _encode_target(situation: Situation) -> dict[str, float]:
    target = {
        name: (value - typical) / (value + typical)
        for name, typical in TYPICAL.items()
        if 0 <= (value := situation.features.get(name, typical)) < math.inf
    }
    if situation.earlier:
        target[f"after {situation.earlier[-1].arm}"] = 0.5
    return target
