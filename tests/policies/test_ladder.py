"""The draw of a rung and an arm."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from scate.policies.base import STOP, BadWeights, Option, Result, Rung, Situation
from scate.policies.baselines import Once
from scate.policies.ladder import ask_reason, decide

RUNGS = [Rung("small", ["small's log"]), Rung("middle", ["middle's log"]), Rung("large", [])]
FRESH = Situation({}, (Option("continue", 10),), (), 0.05)
TRIED = replace(FRESH, earlier=(Result("continue", 3, 0.1, rung="small"),))


class OneTurn:
    def weigh(self, situation, history):
        return {STOP if situation.earlier else "continue": 1}


class Never:
    def weigh(self, situation, history):
        return {STOP: 1}


class Choosing:
    def __init__(self, **weights):
        self.weights = weights

    def weigh_rungs(self, situation, rungs):
        assert situation.rung == rungs[0].name
        return self.weights

    def weigh(self, situation, history):
        return {situation.options[0].arm: 1}

    def give_reason(self, situation, history, arm):
        return f"{arm} on {situation.rung} after {len(situation.earlier)}, by {history}"


@pytest.mark.parametrize(
    ("policy", "situation", "rungs", "expected"),
    [
        (OneTurn(), FRESH, RUNGS, ("small", "continue")),
        (OneTurn(), TRIED, RUNGS, ("middle", "continue")),
        (OneTurn(), TRIED, RUNGS[:1], ("small", STOP)),
        (OneTurn(), TRIED, [RUNGS[0], Rung("middle", [], (Option("a", 0),))], ("small", STOP)),
        (Never(), FRESH, RUNGS, ("small", STOP)),
        (Once(), TRIED, RUNGS, ("small", STOP)),
        (Once(), TRIED, RUNGS[1:], ("middle", STOP)),
        (Once(), TRIED, RUNGS[2:], ("large", STOP)),
    ],
)
def test_a_policy_that_knows_no_rungs_climbs_one_where_it_would_stop(
    policy, situation, rungs, expected
):
    decision = decide(policy, situation, rungs, random.Random(0))
    assert (decision.situation.rung, decision.choice.arm) == expected
    assert decision.situation.earlier == situation.earlier  # the log gets every rung's turns


def test_a_rung_is_drawn_by_its_weight_and_asked_about_with_its_own_log_and_options():
    rungs = [RUNGS[0], replace(RUNGS[1], options=(Option("again", 5),))]
    policy = Choosing(small=1, middle=3)
    decisions = [decide(policy, TRIED, rungs, random.Random(seed)) for seed in range(400)]
    drawn = Counter((ask_reason(policy, each), each.rung_probability) for each in decisions)
    assert drawn == {
        ('continue on small after 1, by ["small\'s log"]', 0.25): pytest.approx(100, abs=25),
        ('again on middle after 1, by ["middle\'s log"]', 0.75): pytest.approx(300, abs=25),
    }


def test_a_rung_that_is_not_on_offer_is_refused():
    with pytest.raises(BadWeights, match="some of middle, large"):
        decide(Choosing(small=1), TRIED, RUNGS[1:], random.Random(0))
