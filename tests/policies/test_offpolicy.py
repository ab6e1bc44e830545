import random
from dataclasses import dataclass, field, replace
from statistics import fmean

import pytest

from scate.policies.base import STOP, BadWeights, Experience, Result, Rung, choose
from scate.policies.baselines import Fixed, Once, Uniform
from scate.policies.estimate import Estimate, estimate_mean
from scate.policies.explain import explain
from scate.policies.ladder import decide
from scate.policies.offpolicy import (
    Conclusion,
    LoggedChoice,
    ReplayedChoice,
    evaluate,
    replay,
)
from scate.policies.tuning import Tuning
from support.toy_agents import PRIORS, WORTH, situation

ARMS = ("continue", "add_mutants")
COST = 0.1
POINTS = {"continue": (20, 20), "add_mutants": (10, 50)}
"""The mean gain on a simple target, and on a hard one. Half of the targets are hard."""
BEST = (20 + 50) / 2 * WORTH - COST
EVEN = {"continue": 0.5, "add_mutants": 0.5}


class Best:
    def weigh(self, situation, history):
        return {ARMS[int(situation.features["hard"])]: 1.0}


@dataclass
class Answers:
    weights: dict
    seen: list = field(default_factory=list)

    def weigh(self, situation, history):
        self.seen.append(history)
        return self.weights


def logged(seed, episodes, shares=(0.7, 0.3)):
    """A target's luck is shared by its four turns, so they are far from independent."""
    rng, log, weights = random.Random(seed), [], dict(zip(ARMS, shares, strict=True))
    for name in range(episodes):
        hard, luck, earlier = rng.randrange(2), rng.uniform(0.2, 1.8), []
        for _ in range(4):
            choice = choose(weights, rng)
            gain = POINTS[choice.arm][hard] * luck * rng.uniform(0.8, 1.2)
            now = situation(100, earlier, ARMS, hard=hard)
            earlier.append(Result(choice.arm, gain, COST, kept=1))
            turn = Experience(str(name), now, choice.probability, earlier[-1])
            log.append(LoggedChoice(turn, weights))
    return log


def judge(policy, log):
    return evaluate(replay(policy, log, start=0, memory=0, priors=PRIORS))


def test_both_estimators_recover_a_known_value_that_the_log_does_not_show():
    found = judge(Best(), logged(1, 500))

    assert found.logged.value == pytest.approx((0.7 * 20 + 0.3 * 30) * WORTH - COST, rel=0.05)
    assert found.inverse_propensity.value == pytest.approx(BEST, rel=0.07)
    assert found.doubly_robust.value == pytest.approx(BEST, rel=0.07)
    assert found.verdict is Conclusion.BETTER
    size = 2000 / (0.5 / 0.7 + 0.5 / 0.3)
    assert found.effective_sample_size == pytest.approx(size, rel=0.05)
    assert found.expected_sample_size == pytest.approx(size, rel=0.05)


def test_the_intervals_hold_the_truth_where_intervals_over_single_turns_do_not():
    def share_holding(estimates):
        return fmean(each.interval[0] < BEST < each.interval[1] for each in estimates)

    def put_to_best(each):
        other = Best().weigh(each.turn.situation, ())
        return ReplayedChoice(each.turn, each.weights, other, dict.fromkeys(ARMS, 1.0))

    replays = [list(map(put_to_best, logged(seed, 50))) for seed in range(100)]
    found = [evaluate(each) for each in replays]
    naive = [estimate_mean([r.doubly_robust for r in each], range(200)) for each in replays]

    assert 0.9 <= share_holding(each.doubly_robust for each in found) < 1
    assert 0.9 <= share_holding(each.inverse_propensity for each in found) < 1
    assert share_holding(naive) < 0.88


def test_a_worse_policy_is_called_worse():
    assert judge(Fixed("continue"), logged(2, 200, (0.3, 0.7))).verdict is Conclusion.WORSE


def test_the_policy_sees_only_earlier_turns_at_the_age_that_they_had_then():
    log = [
        replace(each, turn=replace(each.turn, age_days=10 - position))
        for position, each in enumerate(logged(0, 1))
    ]
    policy = Answers(EVEN)
    list(replay(policy, log, start=1, memory=2, priors=PRIORS))

    results = [each.turn.result for each in log]
    seen = [[turn.result for turn in past] for past in policy.seen]
    assert seen == [results[:1], results[:2], results[1:3]]
    assert [turn.age_days for turn in policy.seen[-1]] == [2, 1]


def test_the_reward_model_learns_from_a_turn_only_after_it():
    log = logged(0, 3)
    windfall = replace(log[4].turn, result=replace(log[4].turn.result, gain=90))
    changed = [*log[:4], replace(log[4], turn=windfall), *log[5:]]

    before, after = (
        [r.forecast for r in replay(Best(), each, 0, 0, PRIORS)] for each in (log, changed)
    )
    assert before[:5] == after[:5]
    assert before[8] != after[8]


def test_a_log_without_chance_supports_only_the_policy_that_wrote_it():
    log = logged(0, 40, (1.0, 0.0))
    other, same = judge(Best(), log), judge(Fixed("continue"), log)

    assert (other.verdict, other.doubly_robust, other.unsupported) == (
        Conclusion.NO_SUPPORT,
        None,
        160,
    )
    assert same.verdict is Conclusion.SAME
    assert same.doubly_robust.value == pytest.approx(same.logged.value)


def test_a_mixed_log_is_judged_where_it_has_support():
    found = judge(Uniform(), [*logged(0, 10, (1.0, 0.0)), *logged(1, 30)])
    assert (found.judged, found.unsupported) == (120, 40)


def test_decisions_in_which_the_policy_would_stop_are_left_out():
    found = judge(Once(), logged(0, 10))
    assert (found.judged, found.would_stop) == (10, 30)


def test_a_chance_of_stopping_does_not_count_against_either_policy():
    log = logged(0, 10, (0.5, 0.5))
    wavering = [replace(each, weights={**EVEN, STOP: 3.0}) for each in log]
    assert judge(Answers({**EVEN, STOP: 1.0}), wavering) == judge(Uniform(), log)


def test_a_rare_arm_that_the_log_happens_to_lack_gives_no_verdict():
    found = judge(Uniform(), logged(0, 20, (0.9999, 0.0001)))
    assert (found.effective_sample_size, found.verdict) == (
        pytest.approx(80),
        Conclusion.TOO_LITTLE,
    )


def test_an_arm_that_was_never_taken_gives_no_estimate():
    found = judge(Fixed("add_mutants"), logged(0, 20, (0.9999, 0.0001)))
    assert (found.verdict, found.inverse_propensity) == (Conclusion.TOO_LITTLE, None)


@pytest.mark.parametrize(
    "answer",
    [
        *({}, {"other": 1}, {"continue": 2, STOP: -1}, {"continue": "1"}, None, "continue"),
        *({"continue": float(each)} for each in ("0", "nan", "inf")),
    ],
)
def test_an_answer_that_is_no_set_of_probabilities_is_refused_wherever_it_is_asked_for(answer):
    policy, log = Answers(answer), logged(0, 1)
    turn = log[0].turn
    for ask in (
        lambda: judge(policy, log),
        lambda: decide(policy, turn.situation, [Rung("", [])], random.Random(0)),
        lambda: explain([turn], policy, Tuning()),
    ):
        with pytest.raises(BadWeights, match="must give probabilities"):
            ask()


def test_single_turns_get_the_textbook_interval_and_few_episodes_get_none():
    assert estimate_mean([1, 2, 3, 4, 5], "abcde").interval == pytest.approx(
        (1.037, 4.963), abs=0.01
    )
    assert estimate_mean([1, 2, 3, 4, 5], "abcdd").interval is None


def test_a_mean_counts_every_turn_of_an_episode_by_its_weight():
    assert estimate_mean([1, 4, 10], "aab", [2, 1, 1]).value == 4


@pytest.mark.parametrize(
    ("interval", "sign"), [((1, 2), 1), ((-2, -1), -1), ((-1, 1), 0), ((0, 0), 0), (None, 0)]
)
def test_an_estimate_has_a_sign_only_if_its_interval_excludes_zero(interval, sign):
    assert Estimate(1.5, interval).sign == sign


def test_a_turn_logged_out_of_order_is_seen_as_fresh():
    first, second, *_ = logged(0, 1)
    policy, older = Answers(EVEN), replace(second, turn=replace(second.turn, age_days=3))
    list(replay(policy, [first, older], start=1, memory=1, priors=PRIORS))
    assert [turn.age_days for turn in policy.seen[0]] == [0]
