from dataclasses import replace

import pytest

from scate.policies.bandit import TYPICAL, encode_features, scale_reward, stake_usd
from scate.policies.base import Option, Result, Situation
from scate.policies.evidence import WeightedTurn
from scate.policies.forecast import MOST_YIELD, Forecast, Forecaster
from support.toy_agents import PRIORS, WORTH, gained, idle, rejected, situation

ARM = "target_branch"


def offer(headroom=100, earlier=(), arm=ARM):
    return Situation({}, (Option(arm, headroom), Option("continue", 1000)), tuple(earlier), WORTH)


def forecast(now, *turns):
    """That of the first arm, after turns that are each a situation and its result."""
    record = Forecaster(PRIORS)
    for then, result in turns:
        record.add(WeightedTurn("past", then, result, weight=1))
    return record.forecast(now)[0]


def test_one_logged_turn_weighs_as_much_as_the_prior_and_lessens_the_doubt():
    blank, taught = forecast(offer()), forecast(offer(), (offer(10), gained(2, ARM, cost=0.3)))
    assert (blank.gain, blank.cost_usd, blank.doubt) == (100 * PRIORS[ARM].usual_yield, 0, 1)
    assert (taught.gain, taught.cost_usd) == pytest.approx(((blank.gain + 20) / 2, 0.3))
    assert taught.doubt == pytest.approx(0.5**0.5)


@pytest.mark.parametrize(("wild", "tame"), [(-50, 0), (900, 10 * MOST_YIELD)])
def test_neither_a_loss_nor_a_windfall_upsets_the_record(wild, tame):
    first, second = (forecast(offer(), (offer(10), gained(n, ARM))) for n in (wild, tame))
    assert first == second


def test_a_turn_that_aimed_at_nothing_teaches_only_its_cost():
    taught = forecast(offer(), (offer(0), gained(5, ARM, cost=0.3)))
    assert (taught.gain, taught.cost_usd) == (forecast(offer()).gain, pytest.approx(0.3))


def test_no_forecast_exceeds_what_is_left():
    turns = [(offer(10), gained(30, ARM))] * 20
    assert forecast(offer(900), *turns).gain == 1000


def test_a_plan_teaches_other_arms_the_cost_of_one_of_its_steps():
    plan = Result("covqvalue", 50, cost_usd=0.9, turns=3)
    assert forecast(offer(), (offer(arm="covqvalue"), plan)).cost_usd == pytest.approx(0.3)
    assert forecast(offer(earlier=[plan])).cost_usd == pytest.approx(0.3)


def test_on_one_target_the_latest_turn_counts_most():
    good, poor = gained(50, ARM), gained(5, ARM)
    rising, falling = (forecast(offer(earlier=each)) for each in ([poor, good], [good, poor]))
    assert rising.gain > 1.1 * falling.gain


def test_a_turn_that_awaits_its_repair_is_not_held_against_its_arm():
    untried = forecast(offer(earlier=[gained(9)])).gain
    assert forecast(offer(earlier=[gained(9), rejected(ARM)])).gain == untried
    assert forecast(offer(earlier=[rejected(ARM), gained(9)])).gain == untried / 2


def test_a_dry_turn_never_raises_the_hope():
    now = offer(earlier=[idle()])
    recoveries = [(now, gained(300, ARM))] * 20
    assert forecast(now, *recoveries).gain == forecast(offer(earlier=[gained(9)])).gain


def test_a_plan_is_ranked_and_staked_by_one_of_its_turns():
    step = Forecast(Option(ARM, 0), gain=40, cost_usd=0.5, doubt=1)
    plan = replace(step, gain=120, cost_usd=1.5, turns=3)
    assert plan.reward_a_turn(WORTH) == step.reward_a_turn(WORTH) == 1.5
    assert stake_usd(offer(), [plan]) == stake_usd(offer(), [step]) == 2.5


def described(now, stake=2.0):
    return encode_features(Forecast(Option(ARM, 100), gain=40, cost_usd=0.5, doubt=1), now, stake)


def test_the_bandit_sees_an_arm_in_proportion_to_the_decision():
    features = described(offer())
    assert features["forecast"] == {"reward": scale_reward(1.5, 2.0)}
    assert features["arm"] == {ARM: 1}
    assert features["shared"] == {
        "headroom": 0.1,
        "cost": 0.25,
        "tried": 0,
        "last_gain": 0,
        "last_failed": 0,
    }


@pytest.mark.parametrize(
    ("last", "gain", "failed"), [(idle(ARM), 0, 1), (gained(1, ARM), pytest.approx(0.025, 0.01), 0)]
)
def test_the_bandit_sees_how_the_arm_last_fared_and_which_came_before(last, gain, failed):
    features = described(offer(earlier=[gained(70, ARM), last, gained(90, "deepen_setup")]))
    shared = features["shared"]
    assert (shared["tried"], shared["last_gain"], shared["last_failed"]) == (1, gain, failed)
    assert [name for name, value in features["target"].items() if value] == ["after deepen_setup"]


@pytest.mark.parametrize(
    ("times", "seen"),
    [(0, -1), (1, 0), (3, 0.5), (-1, None), (float("inf"), None), (float("nan"), None)],
)
def test_a_measure_is_seen_against_its_typical_value_or_not_at_all(times, seen):
    assert described(situation(loc=times * TYPICAL["loc"]))["target"].get("loc") == seen


def test_a_target_with_nothing_left_after_a_dry_turn_is_forecast_no_gain():
    assert [
        each.gain for each in Forecaster(PRIORS).forecast(situation(0, [idle()], ["continue"]))
    ] == [0]
