import random
from collections import Counter

import pytest

from scate.policies.base import STOP, choose
from support.toy_agents import ARMS, gained, idle, log, make_policy, situation


def weigh(name, now, history=()):
    return make_policy(name).weigh(now, history)


def test_once_gives_one_plain_prompt():
    assert weigh("once", situation()) == {"continue": 1.0}
    assert weigh("once", situation(earlier=[gained(100)])) == {STOP: 1.0}


def test_fixed_repeats_its_arm_however_it_fares():
    now = situation(earlier=[idle("add_mutants")] * 5)
    assert weigh("fixed:add_mutants", now) == {"add_mutants": 1.0}


def test_fixed_falls_back_to_continue_on_the_first_turn_only():
    assert weigh("fixed:add_mutants", situation(arms=ARMS[:2])) == {"continue": 1.0}
    assert weigh("fixed:add_mutants", situation(9, [gained(9)], ARMS[:2])) == {STOP: 1.0}


@pytest.mark.parametrize("name", ["once", "fixed:add_mutants"])
def test_continue_is_not_chosen_when_it_is_not_on_offer(name):
    assert weigh(name, situation(arms=["target_branch"])) == {STOP: 1.0}


def test_random_is_uniform_and_never_stops():
    assert weigh("random", situation(1, [idle(cost=9)] * 5)) == dict.fromkeys(ARMS, 0.25)


def test_rule_opens_a_large_target_broadly_and_turns_specific_as_that_dries_up():
    assert weigh("rule", situation()) == {"continue": 1.0}
    assert weigh("rule", situation(150, [gained(230), gained(20)])) == {"add_mutants": 1.0}


def test_rule_stays_with_an_arm_that_works_and_leaves_one_that_does_not():
    opening = gained(200)
    assert "deepen_setup" in weigh("rule", situation(120, [opening, gained(80, "deepen_setup")]))
    assert "add_mutants" not in weigh("rule", situation(200, [opening, idle("add_mutants")]))


def test_rule_learns_nothing_from_other_targets():
    assert weigh("rule", situation(), log([idle(), gained(80, "add_mutants")], 50)) == {
        "continue": 1.0
    }


def test_the_logged_probability_is_how_often_the_arm_is_drawn():
    rng = random.Random(0)
    draws = Counter(choose({"a": 3.0, "b": 1.0}, rng) for _ in range(4000))
    assert len(draws) == 2
    for choice, count in draws.items():
        assert count / 4000 == pytest.approx(choice.probability, abs=0.02)
