import os
import random
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.policies.base import STOP, Experience, Option, Result, Rung, Situation
from scate.policies.features import TYPICAL
from support.toy_agents import (
    ARMS,
    ToyAgent,
    gained,
    good_at,
    idle,
    log,
    make_policy,
    play_target,
    situation,
)

BANDIT = make_policy("bandit")
quickly = settings(derandomize=True, deadline=None, max_examples=25)


def favourite(weights):
    return max(weights, key=weights.get)


def trained(agent, turns, policy=BANDIT, history=()):
    rng, history = random.Random(0), list(history)
    while len(history) < turns:
        play_target(policy, agent, history, rng)
    return history


def midway(**features):
    covered = {"line_coverage": 0.3, "branch_coverage": 0.3, "missed_complexity": 30}
    return situation(250, [gained(100)], **covered, **features)


@pytest.mark.parametrize("arm", ARMS[1:])
def test_each_agent_leads_it_to_that_agents_best_arm(arm):
    history = trained(good_at(arm), 90, make_policy("random"))
    assert favourite(BANDIT.weigh(midway(arms=ARMS[1:]), history)) == arm


def test_an_agent_that_disappoints_has_its_other_arms_tried():
    assert BANDIT.weigh(situation(), log([gained(440)], 3))["continue"] > 0.9
    assert BANDIT.weigh(situation(), log([gained(40)], 3))["continue"] < 0.7


def test_experience_overturns_the_prior():
    assert favourite(BANDIT.weigh(situation(), [])) == "continue"
    history = log([gained(20)], 8) + log([gained(150, "deepen_setup")], 8, name="other")
    assert favourite(BANDIT.weigh(situation(arms=ARMS[:3:2]), history)) == "deepen_setup"


def test_it_learns_that_the_best_arm_depends_on_the_target():
    # The prior never looks at testability, so only this agent's log can have taught it.
    def yields(arm, now):
        best = "deepen_setup" if now.features["setup_difficulty"] > 4 else "target_branch"
        return 0.7 if arm == best else 0.08

    history = trained(ToyAgent(yields), 150, make_policy("random"))
    easy, hard = (midway(setup_difficulty=each, arms=ARMS[1:3]) for each in (0, 10))
    assert favourite(BANDIT.weigh(easy, history)) == "target_branch"
    assert favourite(BANDIT.weigh(hard, history)) == "deepen_setup"


def test_it_follows_an_agent_whose_best_arm_changes():
    history = trained(good_at("add_mutants"), 60, make_policy("random"))
    assert favourite(BANDIT.weigh(midway(arms=ARMS[1:]), history)) == "add_mutants"
    history = trained(good_at("deepen_setup"), 180, make_policy("random"), history)
    assert favourite(BANDIT.weigh(midway(arms=ARMS[1:]), history)) == "deepen_setup"


@pytest.mark.parametrize("cheap", ["target_branch", "deepen_setup"])
def test_of_two_arms_that_gain_alike_it_prefers_the_cheaper(cheap):
    arms = ["target_branch", "deepen_setup"]
    turns = [gained(40, arm, cost=0.1 if arm == cheap else 1) for arm in arms]
    history = log([gained(100), *turns], 15)
    assert favourite(BANDIT.weigh(situation(250, [gained(100)], arms), history)) == cheap


@pytest.mark.parametrize(("discount", "best"), [(0, "target_branch"), (0.3, "deepen_setup")])
def test_credit_makes_set_up_worth_choosing(discount, best):
    history = [
        *log([gained(100), gained(0, "deepen_setup"), gained(250)], 15, name="set up"),
        *log([gained(100), gained(4, "target_branch"), gained(4)], 15, name="direct"),
    ]
    random.Random(0).shuffle(history)
    now = situation(300, [gained(100)], ["target_branch", "deepen_setup"])
    policy = make_policy("bandit", credit_discount=discount)
    assert favourite(policy.weigh(now, history)) == best


def test_only_the_ratio_of_worth_to_cost_matters():
    def in_cents(now):
        earlier = tuple(map(dearer, now.earlier))
        return replace(now, worth_usd=now.worth_usd * 100, earlier=earlier)

    def dearer(result):
        return replace(result, cost_usd=result.cost_usd * 100)

    history = trained(good_at("target_branch"), 30)
    converted = [
        replace(turn, situation=in_cents(turn.situation), result=dearer(turn.result))
        for turn in history
    ]
    expected = pytest.approx(BANDIT.weigh(midway(), history), abs=1e-3)
    assert BANDIT.weigh(in_cents(midway()), converted) == expected


amounts = st.sampled_from([0, 1e-9, 0.001, 0.25, 3, 400, 1e7])
names = st.sampled_from([*ARMS, "", "7", "a |b c:1\n", "shared", "\udc80é"])
results = st.builds(
    Result,
    names,
    amounts | st.just(-2),
    amounts,
    kept=st.integers(0, 1),
    rejected=st.integers(0, 1),
)
situations = st.builds(
    Situation,
    st.dictionaries(st.sampled_from(list(TYPICAL)), st.floats()),
    st.lists(st.builds(Option, names, amounts), min_size=1, unique_by=lambda o: o.arm).map(tuple),
    st.lists(results, max_size=3).map(tuple),
    amounts,
)
experiences = st.builds(Experience, names, situations, st.just(0.5), results, amounts)


@pytest.mark.parametrize("name", ["bandit", "linucb", "rule"])
@quickly
@given(situations, st.lists(experiences, max_size=6))
def test_any_log_gives_the_same_true_distribution_each_time(name, now, history):
    weights = make_policy(name).weigh(now, history)
    assert weights == make_policy(name).weigh(now, history)
    assert sum(weights.values()) == pytest.approx(1, abs=1e-12)
    assert weights == {STOP: 1.0} or set(weights) <= {option.arm for option in now.options}


def test_the_names_of_runs_do_not_sway_a_decision():
    one, other = (log([gained(90), gained(5, ARMS[1])], 4, name=name) for name in ("a", "b"))
    assert BANDIT.weigh(midway(), one) == BANDIT.weigh(midway(), other)


def test_exploration_keeps_a_floor_under_every_arm_and_never_picks_stop():
    logs = (log([gained(100), gained(0, arm, cost=5)], 15, name=arm) for arm in ARMS[1:])
    history = [turn for turns in logs for turn in turns] + log([gained(100), gained(90)], 15)
    weights = make_policy("bandit", exploration=0.2).weigh(midway(), history)
    assert weights == pytest.approx({"continue": 0.85, **dict.fromkeys(ARMS[1:], 0.05)})


def test_vowpal_wabbit_writes_nothing_to_the_terminal_or_the_disk(tmp_path):
    script = """
from support.toy_agents import *
assert len(make_policy("bandit").weigh(situation(), log([gained(9), idle()], 300, 20))) == 4
"""
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    env = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PYTHONPATH": path}
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=env, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert list(tmp_path.iterdir()) == []


def test_it_says_what_it_expects_or_why_it_stops():
    history = log([gained(200, cost=1), gained(10, cost=1)], 30)
    after = situation(200, [gained(200, cost=1)], ["continue"])
    said = BANDIT.give_reason(situation(arms=["continue"]), history, "continue")
    found = re.fullmatch(r"It should gain (\d+) ± \d+ points, worth \$(\S+), for \$(\S+)\.", said)
    assert list(map(float, found.groups())) == pytest.approx([200, 10, 1], rel=0.15)
    assert "It is a trial: continue looks" in BANDIT.give_reason(situation(), [], ARMS[1])
    assert BANDIT.give_reason(after, history, STOP).startswith("No turn would pay: the best should")
    assert "for under a cent" in BANDIT.give_reason(situation(9, [gained(9, cost=0)]), [], STOP)
    assert "came to nothing" in BANDIT.give_reason(situation(9, [idle()] * 3), [], STOP)


def climb(now, small, large):
    earlier = tuple(replace(each, rung="small") for each in now.earlier)
    now = replace(now, options=now.options[:1], earlier=earlier, rung="small")
    return favourite(BANDIT.weigh_rungs(now, [Rung("small", small), Rung("large", large)]))


DEAR = log([gained(390, cost=3), gained(2, cost=2)], 8)


@pytest.mark.parametrize(
    ("small", "large", "start"),
    [
        pytest.param([], [], "small", id="with no record"),
        pytest.param(log([gained(380), gained(10)], 8), DEAR, "small", id="if it will do"),
        pytest.param(log([gained(2, cost=1), idle(cost=1)], 20), DEAR, "large", id="if not"),
    ],
)
def test_a_target_starts_on_the_cheap_rung_unless_that_is_known_to_be_a_waste(small, large, start):
    assert climb(situation(), small, large) == start


def test_it_climbs_when_the_cheap_rung_is_stuck_and_enough_is_left_to_pay_for_the_dear_one():
    small, stuck = log([gained(200), idle(), idle()], 8), [gained(200), idle(), idle()]
    assert climb(situation(200, stuck), small, DEAR) == "large"
    assert climb(situation(5, stuck), small, DEAR) == "small"


@pytest.mark.parametrize(("left", "first"), [(100, "continue"), (0.1, "hunt_bugs")])
def test_the_first_turn_goes_to_tests_if_they_would_pay_and_the_hunt_follows(left, first):
    now = Situation({}, (Option("continue", left), Option("hunt_bugs", 200)), (), 0.05)
    assert favourite(BANDIT.weigh(now, [])) == first
    assert "trial" not in BANDIT.give_reason(now, [], first)
    assert favourite(BANDIT.weigh(replace(now, earlier=(gained(9),)), [])) == "hunt_bugs"
