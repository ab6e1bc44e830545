import random

import pytest

from scate.policies.base import STOP
from scate.policies.baselines import Once, Uniform
from scate.policies.explain import RECENT, explain
from scate.policies.tuning import Tuning
from support.toy_agents import (
    ToyAgent,
    episode,
    gained,
    good_at,
    idle,
    log,
    make_policy,
    play_target,
    rejected,
)


def explained(history, policy=None):
    return explain(history, policy or Uniform(), Tuning())


def played(agent, targets):
    history, rng = [], random.Random(0)
    for _ in range(targets):
        play_target(Uniform(), agent, history, rng, max_turns=4)
    return history


def test_it_names_the_arm_that_pays_and_says_that_the_bandit_now_favours_it():
    learned = explained(played(good_at("deepen_setup"), 30), make_policy("bandit"))

    (later,) = [each for each in learned.words if each.startswith("On later turns, deepen_setup")]
    assert later.endswith("with a clear lead.")
    assert learned.choices["deepen_setup"] > 3 * learned.choices["target_branch"]
    assert sum(learned.choices.values()) == pytest.approx(1)


def test_arms_that_pay_alike_have_no_clear_leader():
    alike = ToyAgent(lambda arm, now: 0.1 if arm == "continue" else 0.3)
    words = " ".join(explained(played(alike, 30)).words)
    assert "not clearly more than" in words
    assert "clear lead" not in words


def test_one_target_is_too_little_to_name_a_leader():
    words = " ".join(explained(episode("only", [gained(50), gained(90, "add_mutants")])).words)
    assert "too little is known of add_mutants" in words
    assert "earned" not in words


def test_it_says_what_does_not_repay_its_cost_and_how_the_agent_fails():
    words = explained(log([gained(50), idle("add_mutants"), rejected(), gained(9)], 6)).words
    assert "On later turns, add_mutants clearly costs more than it gains." in words
    assert "It wrote nothing in 25% of its turns." in words
    assert "The gates rejected 40% of what it wrote." in words


def test_old_turns_count_for_less_and_at_last_for_nothing():
    (arm,) = explained([*log([gained(90)], 1, 14, "old"), *log([gained(30)], 1)]).arms
    assert arm.gain == pytest.approx(50, abs=0.1)
    assert explained(log([gained(90)], 5, age_days=365)).arms == ()


def test_a_faded_log_is_said_to_start_afresh():
    learned = explained(log([gained(90)], 5, age_days=365))
    assert learned.words == ("Its turns have all faded, so it starts afresh.",)


def test_arms_are_listed_openings_first_and_then_by_what_they_earned():
    turns = [gained(20), gained(4, "target_branch"), gained(40, "add_mutants")]
    learned = explained(log(turns, 6))
    listed = [(each.arm, each.opening, each.turns) for each in learned.arms]
    assert listed == [("continue", True, 6), ("add_mutants", False, 6), ("target_branch", False, 6)]
    assert learned.words[1:3] == (
        "On a target's first turn, continue has earned $0.900 a turn after its cost.",
        "On later turns, add_mutants has earned most, $1.900 a turn after its cost, "
        "with a clear lead.",
    )


def test_of_an_agent_that_wrote_nothing_no_share_is_said_to_be_rejected():
    words = " ".join(explained(log([idle()], 6)).words)
    assert "has earned -$0.100 a turn" in words
    assert "rejected" not in words


def test_the_policy_is_asked_about_the_latest_situations_only():
    history = [*log([gained(9)], 5, name="old"), *log([gained(9), gained(9)], RECENT // 2)]
    assert explained(history, Once()).choices == {"continue": 0.5, STOP: 0.5}
