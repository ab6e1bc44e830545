import os
import random
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.policies import vw
from scate.policies.bandit import FLAGS, TYPICAL, scale_reward
from scate.policies.base import STOP, Experience, Option, Result, Situation, reward_usd
from scate.policies.evidence import WeightedTurn
from scate.policies.forecast import Forecaster
from support.toy_agents import (
    ARMS,
    PRIORS,
    ToyAgent,
    episode,
    gained,
    good_at,
    idle,
    log,
    make_policy,
    play_target,
    situation,
)

BANDIT, RULE = make_policy("bandit"), make_policy("rule")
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


@pytest.mark.parametrize(
    "now",
    [
        situation(),
        situation(150, [gained(230), gained(20)]),
        situation(120, [gained(200), gained(80, "deepen_setup")]),
        situation(200, [gained(200), idle("add_mutants")]),
    ],
)
def test_with_no_history_but_this_targets_it_follows_the_rule(now):
    own = episode("now", now.earlier)
    assert BANDIT.weigh(now, own)[favourite(RULE.weigh(now, []))] > 0.8


@pytest.mark.parametrize("policy", [BANDIT, RULE])
@pytest.mark.parametrize("new", ["covqvalue", "cover_requirement"])
@pytest.mark.parametrize(
    ("known", "earlier"), [("continue", ()), *((arm, (gained(100),)) for arm in ARMS[1:])]
)
def test_a_little_known_arm_is_not_preferred_at_equal_headroom(policy, new, known, earlier):
    now = Situation({}, (Option(new, 100), Option(known, 100)), earlier, 0.05)
    assert favourite(policy.weigh(now, [])) == known


def test_a_plan_is_expected_to_cost_three_turns():
    now = situation(300, [gained(100, cost=0.5)], ["target_branch", "covqvalue"])
    assert [each.cost_usd for each in Forecaster(PRIORS).forecast(now)] == [0.5, 1.5]


def test_the_length_of_an_agents_plans_is_learned():
    now, record = situation(300, [], ["covqvalue"]), Forecaster(PRIORS)
    for _ in range(9):
        record.add(WeightedTurn("one", now, Result("covqvalue", 50, 0.1, turns=1), weight=1))
    assert record.forecast(now)[0].turns == pytest.approx(1.2)


@pytest.mark.parametrize("arm", ARMS[1:])
def test_each_agent_leads_it_to_that_agents_best_arm(arm):
    assert BANDIT.weigh(midway(), trained(good_at(arm), 50))[arm] > 0.8


def test_experience_overturns_the_warm_start():
    assert favourite(BANDIT.weigh(situation(), [])) == "continue"
    history = trained(good_at("deepen_setup"), 150)
    assert favourite(BANDIT.weigh(situation(arms=ARMS[:3]), history)) == "deepen_setup"


def test_it_learns_that_the_best_arm_depends_on_the_target():
    # The forecast never looks at testability, so only Vowpal Wabbit can have learned this.
    def yields(arm, now):
        best = "deepen_setup" if now.features["setup_difficulty"] > 4 else "target_branch"
        return 0.7 if arm == best else 0.08

    history = trained(ToyAgent(yields), 150, make_policy("random"))
    assert favourite(BANDIT.weigh(midway(setup_difficulty=0), history)) == "target_branch"
    assert favourite(BANDIT.weigh(midway(setup_difficulty=10), history)) == "deepen_setup"


def test_it_follows_an_agent_whose_best_arm_changes():
    history = trained(good_at("add_mutants"), 40)
    history = trained(good_at("deepen_setup"), 120, history=history)
    assert favourite(BANDIT.weigh(midway(), history)) == "deepen_setup"


@pytest.mark.parametrize("cheap", ["target_branch", "deepen_setup"])
def test_of_two_arms_that_gain_alike_it_prefers_the_cheaper(cheap):
    arms = ["target_branch", "deepen_setup"]
    turns = [gained(40, arm, cost=0.1 if arm == cheap else 1) for arm in arms]
    history = log([gained(100), *turns], 15)
    assert favourite(BANDIT.weigh(situation(250, [gained(100)], arms), history)) == cheap


@pytest.mark.parametrize(("discount", "best"), [(0, "target_branch"), (0.3, "deepen_setup")])
def test_credit_makes_set_up_worth_choosing(discount, best):
    history = [
        *log([gained(100), gained(0, "deepen_setup"), gained(150)], 15, name="set up"),
        *log([gained(100), gained(8, "target_branch"), gained(8)], 15, name="direct"),
    ]
    random.Random(0).shuffle(history)
    now = situation(300, [gained(100)], ["target_branch", "deepen_setup"])
    policy = make_policy("bandit", credit_discount=discount)
    assert favourite(policy.weigh(now, history)) == best


@quickly
@given(st.floats(0.25, 1e4), st.floats(0, 50), st.floats(1e-6, 1e3))
def test_real_gain_scores_above_idling_at_the_same_cost(gain, cost, stake):
    busy, lazy = (reward_usd(turn, 0.05) for turn in (gained(gain, cost=cost), idle(cost=cost)))
    assert lazy == -cost
    assert scale_reward(busy, stake) > scale_reward(lazy, stake)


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


def test_exploration_keeps_a_floor_under_every_arm_and_never_picks_stop():
    logs = (log([gained(100), gained(0, arm, cost=5)], 15, name=arm) for arm in ARMS[1:])
    history = [turn for turns in logs for turn in turns]
    weights = make_policy("bandit", exploration=0.2).weigh(midway(), history)
    assert weights == pytest.approx({"continue": 0.85, **dict.fromkeys(ARMS[1:], 0.05)})


@pytest.mark.parametrize("best", range(5))
def test_names_stay_text_in_vowpal_wabbit(best):
    arms = [{"arm": {name: 1.0}} for name in ("a b", "a_b", "a:9", "a|b\n", "a")]
    examples = [vw.TrainingExample(arm, float(arm is arms[best]), weight=1) for arm in arms] * 30
    shares = vw.explore(FLAGS, examples, arms)
    assert shares[best] > 0.9


def test_vowpal_wabbit_heeds_an_examples_weight():
    arms = [{"arm": {"a": 1.0}}, {"arm": {"b": 1.0}}]
    examples = [
        vw.TrainingExample(arms[0], 1, weight=1),
        vw.TrainingExample(arms[0], -1, weight=0.1),
    ] * 30
    examples += [
        vw.TrainingExample(arms[1], 1, weight=0.1),
        vw.TrainingExample(arms[1], -1, weight=1),
    ] * 30
    assert vw.explore(FLAGS, examples, arms)[0] > 0.95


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
