import pytest

from scate.policies.base import Option, Situation
from scate.policies.outlook import FIRST_GUESS_USD, RECENT, Outlook, Projection
from scate.policies.tuning import Tuning
from support.toy_agents import PRIORS, WORTH, gained, log, situation

BLANK = Outlook([], Tuning(), PRIORS)


def test_with_no_record_a_first_turn_is_guessed_and_later_ones_cost_what_it_did():
    assert (BLANK.turns, BLANK.usual_usd, BLANK.dearest_usd) == (0, None, None)
    assert BLANK.next_turn(situation(400)) == Projection(
        400 * PRIORS["continue"].opening_yield, FIRST_GUESS_USD, 1
    )
    assert BLANK.next_turn(situation(300, [gained(100, cost=2)])).cost_usd == 2


def test_a_record_replaces_the_guess():
    outlook = Outlook(log([gained(380, cost=0.6)], 20), Tuning(), PRIORS)
    turn = outlook.next_turn(situation(400))
    assert (turn.gain, turn.cost_usd) == pytest.approx((380, 0.6), rel=0.05)


def test_only_recent_turns_say_what_a_turn_usually_costs():
    recent = log([gained(9, cost=0.1), gained(9, cost=0.3)], RECENT // 2)
    outlook = Outlook([*log([gained(9, cost=9)], 1, name="old"), *recent], Tuning(), PRIORS)
    assert outlook.turns == RECENT + 1
    assert (outlook.usual_usd, outlook.dearest_usd) == pytest.approx((0.2, 0.3))


def test_each_projected_turn_starts_from_what_the_last_one_left():
    now, share = (
        Situation({}, (Option("add_mutants", 400),), (), WORTH),
        PRIORS["add_mutants"].usual_yield,
    )
    both = BLANK.to_the_end(now, most_turns=2)
    assert both.gain == pytest.approx(400 * share + 400 * (1 - share) * share)
    assert (both.cost_usd, both.turns) == (2 * FIRST_GUESS_USD, 2)


def test_only_a_targets_first_turn_is_projected_at_a_loss():
    first = BLANK.to_the_end(situation(1), most_turns=8)
    assert (first.turns, first.gain * WORTH < first.cost_usd) == (1, True)
    assert BLANK.to_the_end(situation(1, [gained(9)]), most_turns=8) == Projection(0, 0, 0)


def test_nothing_is_projected_for_a_finished_target():
    assert BLANK.to_the_end(situation(0), most_turns=8) == Projection(0, 0, 0)


def test_targets_rank_by_gain_for_the_money_and_by_gain_if_the_agent_is_free():
    assert Projection(10, 0.5).gain_per_usd == 20
    assert Projection(2, 0).gain_per_usd > Projection(1, 0).gain_per_usd
