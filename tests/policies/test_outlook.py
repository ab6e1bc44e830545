import pytest

from scate.policies.outlook import RECENT, Outlook, Projection
from scate.policies.tuning import Tuning
from support.toy_agents import PRIORS, WORTH, gained, log, situation

BLANK = Outlook([], Tuning(), PRIORS)


def test_with_no_record_the_prior_stands_and_later_turns_cost_by_the_first():
    assert (BLANK.turns, BLANK.dearest_usd) == (0, None)
    cheap, dear = (BLANK.next_turn(situation(300, [gained(100, cost=e)])) for e in (0.1, 0.2))
    assert (dear.gain, dear.cost_usd) == pytest.approx((cheap.gain, 2 * cheap.cost_usd))


def test_each_projected_turn_starts_from_what_the_last_one_left():
    lazy = Outlook(log([gained(100), gained(75), gained(56)], 20), Tuning(), PRIORS)
    one, two = (lazy.to_the_end(situation(400, arms=["continue"]), turns) for turns in (1, 2))
    assert (one.gain, two.gain, two.cost_usd) == pytest.approx((100, 175, 0.2), rel=0.2)


def test_a_record_replaces_the_prior():
    outlook = Outlook(log([gained(380, cost=0.6)], 20), Tuning(), PRIORS)
    turn = outlook.next_turn(situation(400))
    assert (turn.gain, turn.cost_usd) == pytest.approx((380, 0.6), rel=0.05)


def test_only_recent_turns_say_what_a_turn_may_cost():
    recent = log([gained(9, cost=0.1), gained(9, cost=0.3)], RECENT // 2)
    outlook = Outlook([*log([gained(9, cost=9)], 1, name="old"), *recent], Tuning(), PRIORS)
    assert outlook.turns == RECENT + 1
    assert outlook.dearest_usd == 0.3


def test_only_a_targets_first_turn_is_projected_at_a_loss():
    first = BLANK.to_the_end(situation(0.1), most_turns=8)
    assert (first.turns, first.gain * WORTH < first.cost_usd) == (1, True)
    assert BLANK.to_the_end(situation(0.1, [gained(9)]), most_turns=8) == Projection(0, 0, 0)


def test_nothing_is_projected_for_a_finished_target():
    assert BLANK.to_the_end(situation(0), most_turns=8) == Projection(0, 0, 0)


def test_targets_rank_by_gain_for_the_money_and_by_gain_if_the_agent_is_free():
    assert Projection(10, 0.5).gain_per_usd == 20
    assert Projection(2, 0).gain_per_usd > Projection(1, 0).gain_per_usd
