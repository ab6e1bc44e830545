from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.policies.evidence import credit_setup, fade_history
from scate.policies.tuning import Tuning
from support.toy_agents import PRIORS, episode, gained, idle, log, rejected

SET_UP = gained(0, "deepen_setup")


def gains(history, discount=0.25):
    return [turn.result.gain for turn in credit_setup(history, discount, PRIORS)]


def test_evidence_halves_with_later_turns():
    lessons = fade_history(log([gained(9)], 21), Tuning(half_life_turns=10))
    assert [lesson.weight for lesson in lessons[::10]] == [0.25, 0.5, 1]


@pytest.mark.parametrize(("age", "weights"), [(0, [1]), (14, [0.25]), (-3, [1]), (1e9, [])])
def test_evidence_halves_with_age(age, weights):
    lessons = fade_history(log([gained(9)], 1, age_days=age), Tuning(half_life_days=7))
    assert [lesson.weight for lesson in lessons] == weights


def test_a_long_idle_streak_counts_until_the_agent_works_again():
    before, night = log([gained(9)], 12), log([idle()], 40)
    assert len(fade_history(before + night, Tuning())) == 52
    assert len(fade_history(before + night + log([gained(9)], 1), Tuning())) == 13


@pytest.mark.parametrize("streak", [[idle()] * 9, [rejected()] * 40])
def test_ordinary_failures_are_not_excused(streak):
    assert len(fade_history(episode("a", [*streak, gained(9)]), Tuning())) == len(streak) + 1


def test_set_up_is_credited_with_a_discounted_share_of_the_next_turn_only():
    history = episode("a", [SET_UP, SET_UP, gained(60)])
    assert gains(history) == [0, 15, 60]
    assert history[1].result.gain == 0


def test_credit_is_bounded_by_what_the_arm_aimed_at():
    assert gains(episode("a", [SET_UP, gained(400)])) == [0.25 * 80, 400]


@pytest.mark.parametrize("nothing", [idle(), rejected()])
def test_a_turn_that_left_nothing_behind_set_nothing_up(nothing):
    assert gains(episode("a", [nothing, gained(60)])) == [0, 60]


def test_credit_stays_within_its_episode_when_workers_interleave():
    first, second = episode("a", [SET_UP, gained(60)]), episode("b", [gained(70), gained(4)])
    assert gains(list(chain(*zip(first, second, strict=True)))) == [15, 70, 60, 4]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.integers(0, 200), st.integers(1, 200))
def test_doing_more_now_scores_more_and_credit_never_overtakes_its_source(own, following):
    score = gains(episode("a", [gained(own), gained(following)]))[0]
    assert own <= score <= max(own, following)
    assert score < gains(episode("a", [gained(own + 1), gained(following)]))[0]


def test_a_hunt_gets_no_credit_for_the_tests_that_follow_it():
    history = episode("one", [gained(0, "hunt_bugs"), gained(90)])
    assert credit_setup(history, 0.3, PRIORS) == history
