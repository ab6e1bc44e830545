import random
from dataclasses import replace

import pytest

from scate.policies.base import STOP
from support.toy_agents import (
    ToyAgent,
    episode,
    gained,
    idle,
    log,
    make_policy,
    play_target,
    rejected,
    situation,
)

bandit_and_rule = pytest.mark.parametrize("name", ["bandit", "rule"])
all_that_stop = pytest.mark.parametrize("name", ["bandit", "rule", "linucb"])


def stops(name, left, earlier, history=(), **tuning):
    """As in a run, the history ends with this target's own turns."""
    own = episode("now", earlier, left + sum(result.gain for result in earlier))
    weights = make_policy(name, **tuning).weigh(situation(left, earlier), [*history, *own])
    assert weights == {STOP: 1.0} or STOP not in weights
    return STOP in weights


@all_that_stop
def test_a_target_with_headroom_gets_one_turn_whatever_the_record(name):
    arms = [option.arm for option in situation().options]
    dismal = [turn for arm in arms for turn in log([idle(arm, cost=5)], 50, name=arm)]
    assert not stops(name, 1, [], dismal)


@all_that_stop
def test_a_target_with_no_headroom_gets_none(name):
    assert stops(name, 0, [])


@all_that_stop
@pytest.mark.parametrize("cost", [0, 0.001, 0.1, 2])
def test_an_agent_that_writes_nothing_is_given_up_on_within_three_turns(name, cost):
    silent = ToyAgent(lambda arm, now: 0, cost, idles=1)
    turns = play_target(make_policy(name), silent, [], random.Random(0), max_turns=50)
    assert 1 <= len(turns) <= 3


@bandit_and_rule
@pytest.mark.parametrize("patience", [1, 3, 4, 7])
def test_a_free_agent_gets_as_many_fruitless_turns_as_patience_allows(name, patience):
    silent = ToyAgent(lambda arm, now: 0, cost=0, idles=1)
    turns = play_target(make_policy(name, patience), silent, [], random.Random(0), max_turns=50)
    assert len(turns) == patience


@bandit_and_rule
@pytest.mark.parametrize("left", [4, 12])
def test_a_strong_dear_agent_on_a_nearly_finished_module_is_stopped_at_once(name, left):
    assert stops(name, left, [replace(gained(400 - left, cost=2), kept=40)])


@bandit_and_rule
def test_a_cheap_agent_is_pushed_on_from_the_same_place(name):
    assert not stops(name, 12, [gained(388, cost=0.1)])


@bandit_and_rule
def test_a_dear_agent_is_pushed_on_while_much_is_left(name):
    assert not stops(name, 200, [gained(200, cost=2)])


def test_with_more_optimism_the_bandit_goes_on_at_a_higher_cost():
    def count_stops(optimism):
        costs = (1.2**power for power in range(30))
        return sum(stops("bandit", 200, [gained(200, cost=e)], optimism=optimism) for e in costs)

    assert count_stops(0) > count_stops(4) > 0


@pytest.mark.parametrize(("next_gain", "ends"), [(0, True), (40, False)])
def test_the_bandit_learns_whether_an_agent_recovers_from_a_dry_turn(next_gain, ends):
    earlier = [gained(100, cost=0.5), idle(cost=0.5)]
    record = log([*earlier, gained(next_gain, "target_branch", cost=0.5)], 15)
    assert stops("bandit", 100, earlier, record) == ends


def poor_record(age_days=0.0):
    arms = [option.arm for option in situation().options]
    return log([gained(200, cost=1), *(gained(1, arm, cost=1) for arm in arms)], 20, age_days)


def test_the_bandit_learns_when_further_turns_do_not_repay_their_cost():
    opening = [gained(100, cost=1)]
    assert not stops("bandit", 100, opening)
    assert stops("bandit", 100, opening, poor_record())


def test_a_poor_record_fades_with_age():
    assert not stops("bandit", 100, [gained(100, cost=1)], poor_record(age_days=70))


def test_a_poor_record_fades_as_opening_turns_pile_up_after_it():
    since = log([gained(200, cost=1)], 500, name="since")
    assert not stops(
        "bandit", 100, [gained(100, cost=1)], poor_record() + since, half_life_turns=75
    )


@pytest.mark.parametrize("name", ["bandit", "linucb"])
def test_after_a_night_of_idle_turns_a_repaired_agent_is_trusted_again(name):
    policy, rng, history = make_policy(name), random.Random(0), []
    while len(history) < 30:
        play_target(policy, ToyAgent(lambda arm, now: 0, idles=1), history, rng)
    morning = [gained(100, cost=1)]
    now, own = situation(300, morning), episode("morning", morning)
    assert STOP not in policy.weigh(situation(), history)
    assert STOP not in policy.weigh(now, history + own)
    assert policy.weigh(now, history + own) == policy.weigh(now, own)


@bandit_and_rule
def test_a_turn_whose_tests_were_all_rejected_gets_another_try(name):
    opening = gained(350, cost=2)
    assert stops(name, 50, [opening, idle(cost=2)])
    assert not stops(name, 50, [opening, rejected(cost=2)])


@bandit_and_rule
def test_there_is_one_such_try_and_only_if_what_is_left_could_pay_for_it(name):
    assert stops(name, 50, [gained(350, cost=2), rejected(cost=2), rejected(cost=2)])
    assert stops(name, 12, [gained(388, cost=2), rejected(cost=2)])


@bandit_and_rule
def test_an_agent_whose_tests_are_always_rejected_is_given_up_on(name):
    assert stops(name, 400, [rejected(cost=0.001)] * 3)
