import ast
from dataclasses import replace

from hypothesis import given, settings
from hypothesis import strategies as st

from scate.policies.base import Result, reward_usd
from scate.supervisor.engine.reward import measure_gain
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.mutants import Fate, Judgement, Mutant, Share
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.target import Target

TEXT = "def plain():\n    return 1\ndef knotty(a, b, c):\n    return 1 if a and b or c else 2\n"
TARGET = Target("m.py", "m", TEXT, ast.parse(TEXT), range(1, 5))
UNTESTED = Observation(TARGET, FileCoverage((2, 4), ()))
seeded = settings(derandomize=True, deadline=None)
amounts = st.floats(0, 1e4)


def killing(shown=0, hidden=0, evaluation=0):
    shares = [Share.SHOWN] * shown + [Share.HIDDEN] * hidden + [Share.EVALUATION] * evaluation
    mutants = (Mutant(str(n), 2, "plain", "", "", "", share) for n, share in enumerate(shares))
    after = replace(UNTESTED, mutants=tuple(Judgement(each, Fate.KILLED) for each in mutants))
    return measure_gain(UNTESTED, after).points


def test_a_line_in_complex_code_is_worth_more():
    plain, knotty = (
        measure_gain(UNTESTED, Observation(TARGET, FileCoverage((2, 4), (), {"t": mask}))).points
        for mask in (0b01, 0b10)
    )
    assert 0 < plain < knotty


def test_killing_all_that_was_shown_is_the_smaller_part_of_the_reward():
    assert 0 < killing(shown=70) < killing(hidden=30) / 2
    assert killing(evaluation=30) == 0


@seeded
@given(st.builds(Gain, st.floats(1, 1e4), amounts, amounts, amounts), st.floats(-1, 1), amounts)
def test_real_gain_beats_an_idle_turn_of_the_same_cost(gain, tidiness, cost):
    busy = Result("continue", replace(gain, tidiness=tidiness).points, cost)
    assert reward_usd(busy, 0.05) > reward_usd(Result("continue", 0, cost), 0.05)


@seeded
@given(st.floats(0, 100), st.floats(0, 100), st.floats(0, 100))
def test_the_two_goals_share_a_gain_out_between_them(branches, requirements, bug_points):
    gain = Gain(branches=branches, requirements=requirements, bug_points=bug_points)
    assert gain.within("bugs").points == bug_points
    assert gain.within("tests").points + bug_points == gain.within("both").points
