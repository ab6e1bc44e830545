"""The learned estimate, from the prior that scate ships."""

import math
import random
from dataclasses import replace

import pytest

from scate.policies.base import Experience, Option, Prior, Result, Situation
from scate.policies.evidence import fade_history
from scate.policies.features import MOST_YIELD
from scate.policies.predictor import DEARER, Predictor, load_fit
from scate.policies.tuning import Tuning
from scate.policies.vw import Ensemble
from support.toy_agents import PRIORS, WORTH, gained, idle, log, rejected, situation

ARM = "target_branch"


def predict(now, history=(), arm="continue", priors=PRIORS):
    found = Predictor(priors, fade_history(history, Tuning())).predict(now)
    return next(each for each in found if each.arm == arm)


def test_three_targets_tell_a_strong_agent_from_a_lazy_one():
    strong, lazy = (predict(situation(), log([gained(e, cost=0.7)], 3)) for e in (440, 60))
    assert strong.gain.mean > 2 * lazy.gain.mean
    assert lazy.cost_usd.mean == pytest.approx(0.7, rel=0.15)


def test_it_settles_on_the_mean_of_a_noisy_agent_and_grows_surer():
    rng, now = random.Random(0), situation(300, [gained(100)])
    results = [gained(rng.choice([0, 0, 20, 100]), cost=rng.choice([0.2, 0.4])) for _ in range(99)]
    history = [Experience(str(n), now, 1, each) for n, each in enumerate(results)]
    early, late = predict(now, history[:2]), predict(now, history)
    assert late.gain.mean == pytest.approx(sum(each.gain for each in results) / 99, rel=0.3)
    assert late.cost_usd.mean == pytest.approx(0.3, rel=0.2)
    assert late.gain.doubt < early.gain.doubt / 2


def test_one_arm_teaches_something_of_the_others_and_nothing_of_a_hunt():
    now, history = situation(arms=["continue", ARM, "hunt_bugs"]), log([gained(10)], 5)

    def compare(arm):
        return predict(now, history, arm).gain.mean / predict(now, arm=arm).gain.mean

    assert compare(ARM) < 0.6
    assert compare("hunt_bugs") == pytest.approx(1, abs=0.2)


def test_a_dry_turn_lowers_the_hope_for_code_but_not_for_bugs():
    def expect(arm, last):
        return predict(situation(50, [gained(300), last], [ARM, "hunt_bugs"]), arm=arm).gain.mean

    assert expect(ARM, idle()) < expect(ARM, gained(20)) / 2
    assert expect("hunt_bugs", idle()) == expect("hunt_bugs", gained(20))


def test_a_turn_that_awaits_its_repair_is_not_held_against_its_arm():
    before, after = (situation(50, [gained(300), *more]) for more in ([], [rejected()]))
    assert predict(before).gain == predict(after).gain


def test_no_windfall_makes_it_expect_more_than_is_left():
    expected = predict(situation(10), log([gained(1e6)], 20)).gain
    assert max(expected.draws) == MOST_YIELD * 10


def test_nothing_is_expected_of_an_arm_that_aims_at_nothing():
    now = Situation({}, (Option(ARM, 0), Option("continue", 100)), (), WORTH)
    assert predict(now, arm=ARM).gain.mean == 0


def test_a_plugins_arm_starts_from_its_own_prior():
    now, priors = situation(40, arms=["bold", "shy"]), {"bold": Prior(0.4), "shy": Prior(0.1)}
    bold, shy = (predict(now, arm=arm, priors=priors).gain.mean for arm in priors)
    assert bold == pytest.approx(4 * shy, rel=0.1)


def test_the_length_of_an_agents_plans_is_learned():
    now = situation(arms=["covqvalue"])
    history = [Experience(str(n), now, 1, Result("covqvalue", 50, 0.3, turns=3)) for n in range(9)]
    assert predict(now, arm="covqvalue").turns == load_fit().turns["covqvalue"]
    assert predict(now, history, "covqvalue").turns == pytest.approx(2.8, abs=0.05)


def test_a_new_rung_starts_afresh_and_is_taken_to_be_dearer():
    below = [replace(idle(cost=1), rung="small")] * 2
    above, fresh = predict(replace(situation(50, below), rung="large")), predict(situation(50))
    assert above.gain == fresh.gain
    assert above.cost_usd.mean == pytest.approx(DEARER * fresh.cost_usd.mean / load_fit().first_usd)


@pytest.mark.parametrize("best", range(5))
def test_names_stay_text_in_vowpal_wabbit(best):
    ensemble, names = Ensemble(2), ("a b", "a_b", "a:9", "a|b\n", "7")
    ensemble.learn({names[best]: 1.0}, label=5, importances=[9, 0], offsets=[0, 0])
    for name in names:
        learned = math.log(5) * (name == names[best])
        assert ensemble.predict({name: 1.0}) == pytest.approx([learned, 0], abs=1e-4)


def test_a_hunt_in_vain_lowers_the_hope_for_the_next_and_says_nothing_of_tests():
    arms = ["continue", "hunt_properties"]
    before, after = situation(arms=arms), situation(400, [idle("hunt_bugs", cost=9)], arms)
    assert predict(after, arm=arms[1]).gain.mean < predict(before, arm=arms[1]).gain.mean
    assert predict(after) == predict(before)


def test_one_turn_that_hung_does_not_set_the_price():
    usual = log([gained(300)], 9)
    hung = log([gained(300, cost=9)], 1, name="hung") + usual
    assert predict(situation(), hung, ARM).cost_usd.mean < 0.25
