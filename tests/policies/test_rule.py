import pytest

from scate.policies.base import STOP, Option, Result, Situation
from support.toy_agents import PRIORS, WORTH, gained, idle, make_policy, rejected, situation

ARM = "target_branch"
RULE = make_policy("rule")


def forecast(*earlier, arm=ARM, headroom=100):
    now = Situation({}, (Option(arm, headroom), Option("continue", 1000)), earlier, WORTH)
    return RULE.forecast(now, now.options[0])


def stops(left, earlier, arms=("continue", ARM), optimism=1, **features):
    now = situation(left, earlier, arms, **features)
    return STOP in make_policy("rule", optimism=optimism).weigh(now, [])


def test_an_untried_arm_is_forecast_from_its_prior():
    blank = forecast()
    assert (blank.gain, blank.cost_usd, blank.doubt) == (100 * PRIORS[ARM].usual_yield, 0, 1)


def test_a_plan_costs_three_turns_and_teaches_other_arms_the_cost_of_one():
    assert forecast(gained(100, cost=0.5), arm="covqvalue").cost_usd == 1.5
    assert forecast(Result("covqvalue", 50, 0.9, turns=3)).cost_usd == pytest.approx(0.3)


def test_the_latest_turn_counts_most():
    good, poor = gained(50, ARM), gained(5, ARM)
    assert forecast(poor, good).gain > 1.1 * forecast(good, poor).gain


def test_a_turn_that_awaits_its_repair_is_not_held_against_its_arm():
    untried = forecast(gained(9)).gain
    assert forecast(gained(9), rejected(ARM)).gain == untried
    assert forecast(rejected(ARM), gained(9)).gain == untried / 2


def test_an_arm_that_aims_at_nothing_is_forecast_no_gain():
    assert forecast(idle(ARM), headroom=0).gain == 0


def test_its_stopping_test_is_optimistic():
    assert stops(200, [gained(200, cost=3.2)], optimism=0)
    assert not stops(200, [gained(200, cost=3.2)])


def test_a_dry_turn_lowers_the_hope_for_arms_that_were_not_tried():
    assert not stops(100, [gained(100, cost=1.5), gained(1, cost=1.5)])
    assert stops(100, [gained(100, cost=1.5), gained(0, cost=1.5)])


@pytest.mark.parametrize(
    ("branches", "mutants", "first", "ends"),
    [
        (0.9, 0.8, gained(0), True),
        (0.9, 0.8, idle(), True),
        (0.9, 0.8, gained(5), False),
        (0.9, 0.8, rejected(), False),
        (0.9, 0.8, idle("cover_requirement"), False),
        (1.0, 0.3, gained(0), False),
        (0.3, 0.8, gained(0), False),
    ],
)
def test_a_module_that_came_well_tested_gets_one_dry_turn(branches, mutants, first, ends):
    assert stops(100, [first], branch_coverage=branches, mutation_score=mutants) == ends


def test_such_a_module_is_still_asked_about_its_requirements():
    arms = ["continue", "cover_requirement"]
    now = situation(100, [idle()], arms, branch_coverage=0.9, mutation_score=0.8)
    assert RULE.weigh(now, []) == {"cover_requirement": 1}
