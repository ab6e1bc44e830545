import math

import pytest

from scate.policies.base import STOP, Experience, Result
from scate.policies.linucb import context, paper_reward
from support.toy_agents import gained, idle, log, make_policy, situation

ARMS = ("continue", "target_branch")


def test_the_context_is_the_papers_six_measures_and_an_intercept():
    now = situation(loc=1000, wmc=0, rfc=1000, line_coverage=0.5, branch_coverage=0.25, lcom=7)
    assert context(now) == [1, 0.5, 0.25, 1, 0, 1, 0]


def test_the_reward_is_relative_gain_times_a_complexity_term_minus_cost():
    now = situation(missed_complexity=math.e**2 - 1)
    result = Result("continue", 99, cost_usd=0.2, lines=0.3, branches=0.1)
    assert paper_reward(now, result, omega=0.5) == pytest.approx(0.2 * 3 - 0.1)
    assert paper_reward(now, idle(cost=0.2), omega=0.5) == pytest.approx(-0.6)


@pytest.mark.parametrize(("alpha", "choice"), [(0.35, STOP), (0.36, "continue")])
def test_it_stops_when_every_upper_bound_is_below_zero(alpha, choice):
    # With only the intercept, one reward of -0.5 gives the bound -0.5 / 2 + alpha / sqrt(2).
    now = situation(earlier=[idle(cost=0)], arms=["continue"])
    history = [Experience("a", situation(), 1.0, idle(cost=0))]
    assert make_policy("linucb", linucb_alpha=alpha).weigh(now, history) == {choice: 1.0}


def test_arms_with_equal_bounds_share_the_probability():
    assert make_policy("linucb").weigh(situation(arms=ARMS), []) == dict.fromkeys(ARMS, 0.5)


@pytest.mark.parametrize(("covered", "best"), [(0.1, "continue"), (0.9, "target_branch")])
def test_it_learns_which_arm_suits_which_context(covered, best):
    table = [(0.1, ARMS[0], 200), (0.1, ARMS[1], 20), (0.9, ARMS[0], 2), (0.9, ARMS[1], 40)]
    history = [
        Experience("a", situation(line_coverage=share), 0.5, gained(points, arm))
        for share, arm, points in table * 20
    ]
    now = situation(arms=ARMS, line_coverage=covered)
    assert make_policy("linucb").weigh(now, history) == {best: 1.0}


@pytest.mark.parametrize(("age_days", "choice"), [(0, STOP), (120, "continue")])
def test_stopping_does_not_lock_in(age_days, choice):
    now = situation(earlier=[gained(5)], arms=["continue"])
    history = log([gained(0)], 30, age_days)
    assert make_policy("linucb").weigh(now, history) == {choice: 1.0}


@pytest.mark.parametrize(("count", "seen"), [(1000, 1), (-1, 0), (math.inf, 0)])
def test_missed_complexity_is_in_the_context_unless_it_is_senseless(count, seen):
    assert context(situation(missed_complexity=count))[-1] == seen
