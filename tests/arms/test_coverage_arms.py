from collections import Counter
from dataclasses import replace

import pytest

from scate.supervisor.arms.brief import Brief
from scate.supervisor.arms.carry_on import Continue
from scate.supervisor.arms.deepen_setup import DeepenSetup
from scate.supervisor.arms.instruction import LIMIT, render
from scate.supervisor.arms.target_branch import TargetBranch
from scate.supervisor.engine.choose import make_context
from scate.supervisor.engine.headroom import keep_reachable
from scate.supervisor.model.mutants import Fate, Judgement, Mutant
from support.observed import context_of, job_of, observed, said, unrun
from support.projects import write

DOOR = """
class Door:
    def __init__(self):
        self.locked = False
    def lock(self):
        self.locked = True
    def push(self):
        if self.locked:
            return "stuck"
        return "open"
"""
ALL_OF_IT = "door = Door(); door.push(); door.lock(); door.push()"


def offers_until_silent(arm, observation, root):
    """What an arm offers an agent that never writes anything."""
    job, offers = job_of(observation), []
    while offer := arm.offer(make_context(job, keep_reachable(job, observation), root, ())):
        offers.append(offer)
        job = replace(job, asked=Counter(job.asked) + Counter(offer.items))
        assert len(offers) < 40
    return offers


@pytest.mark.parametrize("arm", [Continue(), TargetBranch(), DeepenSetup()])
def test_with_nothing_left_an_arm_has_nothing_to_say(tmp_path, arm):
    assert arm.offer(context_of(observed(tmp_path, DOOR, ALL_OF_IT), tmp_path)) is None


def test_continue_begins_with_a_plain_request(tmp_path):
    observation = unrun(DOOR)
    offer = Continue().offer(context_of(observation, tmp_path))
    assert said(offer, observation).startswith("Write thorough pytest tests for `mod.py`.")
    assert offer.aims_at_all
    assert offer.lines == observation.coverage.missed_lines


def test_continue_names_what_is_left_and_still_asks_for_all(tmp_path):
    survivor = Judgement(Mutant("m1", 3, "Door.__init__", "boolean", "a", "b"), Fate.SURVIVED)
    observation = replace(observed(tmp_path, DOOR, "Door().push()"), mutants=(survivor,))
    offer = Continue().offer(context_of(observation, tmp_path))
    later, first = said(offer, observation), render(offer, Brief(observation.target, "t.py", "t"))
    assert later.startswith("Continue with the tests for `mod.py`.")
    assert first.startswith("Complete the tests for `mod.py`.")
    for text in (later, first):
        assert "no test reaches 2 of 9 lines and 1 of 2 branches" in text
        assert "- `Door.push`: line 8\n- `Door.lock`: never run, line 5\n" in text
        assert "- `Door.__init__`: logic turned round\n" in text
        assert "Go through the code function by function" in text
        assert "m1" not in text
    assert set(offer.items) == {"paths:5", "paths:8", "paths:7>8"}


def test_continue_stays_on_offer_while_only_hidden_mutants_survive(tmp_path):
    observation = observed(tmp_path, DOOR, ALL_OF_IT)
    offer = Continue().offer(context_of(observation, tmp_path, hidden_survivors=17))
    assert offer.aims_at_all
    assert "Small faults" in said(offer, observation)
    assert "17" not in said(offer, observation)


def test_continue_aims_at_shown_survivors_unless_they_are_called_equivalent(tmp_path):
    survivor = Judgement(Mutant("m1", 3, "Door.__init__", "constant", "a", "b"), Fate.SURVIVED)
    context = context_of(
        replace(observed(tmp_path, DOOR, ALL_OF_IT), mutants=(survivor,)), tmp_path
    )
    assert Continue().offer(context).mutants == {"m1"}
    assert Continue().offer(replace(context, equivalent=frozenset({"m1"}))) is None


def test_target_branch_claims_what_a_test_of_its_path_really_gains(tmp_path):
    before = observed(tmp_path, DOOR, "Door().push()")
    offer = TargetBranch().offer(context_of(before, tmp_path))
    after = observed(tmp_path, DOOR, ALL_OF_IT).coverage
    assert "- line 8 `return 'stuck'`: `self.locked` is true" in said(offer, before)
    assert offer.lines == after.covered_lines - before.coverage.covered_lines == {5, 8}
    assert offer.branches == after.covered_branches - before.coverage.covered_branches


def test_target_branch_serves_code_without_branches(tmp_path):
    observation = observed(tmp_path, "def f(a):\n    b = a + 1\n    return b\n")
    offer = TargetBranch().offer(context_of(observation, tmp_path))
    assert "`f` (line 1, never run)\n- line 2 `b = a + 1`" in said(offer, observation)
    assert offer.lines == {2, 3}


def test_a_named_target_hears_nothing_of_the_rest_of_its_file(tmp_path):
    observation = unrun(DOOR, "Door.lock")
    assert "push" not in said(TargetBranch().offer(context_of(observation, tmp_path)), observation)


def test_everything_is_listed_once_before_anything_is_listed_again_and_then_given_up(tmp_path):
    source = "".join(
        f"def f{n}(a):\n    if a:\n        return 1\n    return 2\n" for n in range(50)
    )
    observation = observed(tmp_path, source)
    offers = offers_until_silent(TargetBranch(), observation, tmp_path)
    assert not offers[0].branches & offers[1].branches
    listed = Counter(branch for offer in offers for branch in offer.branches)
    assert listed == dict.fromkeys(observation.coverage.missed_branches, 2)


def test_deepen_setup_says_how_to_build_the_state_and_with_which_fixtures(tmp_path):
    write(tmp_path, {"tests/conftest.py": "@pytest.fixture\ndef door():\n    return Door()\n"})
    observation = observed(tmp_path, DOOR, "Door().push()")
    offer = DeepenSetup().offer(context_of(observation, tmp_path))
    text = said(offer, observation)
    assert "## Build `Door()`\n- `self.locked`: starts as `False`; `lock()` sets `True`" in text
    assert "On a new object, try `lock()` → `push()`" in text
    assert "- `door` in `tests/conftest.py`" in text
    assert offer.lines == {8}
    assert len(offers_until_silent(DeepenSetup(), observation, tmp_path)) == 2


def test_deepen_setup_leaves_code_that_needs_no_state_to_the_other_arms(tmp_path):
    observation = unrun("def f(a):\n    if a:\n        return 1\n")
    assert DeepenSetup().offer(context_of(observation, tmp_path)) is None


LONG = "x" * 10_000
MONSTERS = {
    "long lines": f"class {LONG}:\n  def set{LONG}(self, {LONG}):\n    self.{LONG} = '{LONG}'\n"
    f"  def get(self):\n    if self.{LONG} == '```{LONG}':\n      return '{LONG}'\n",
    "many branches": "class A:\n  def set(self, n):\n    self.n = n\n  def get(self):\n"
    + "".join(f"    if self.n > {n}:\n      return {n}\n" for n in range(500)),
    "deep": "class A:\n  def set(self, n):\n    self.n = n\n  def get(self):\n"
    + "    if self.n:\n      pass\n"
    + "".join(f"    elif self.n == {n}:\n      return {n}\n" for n in range(250)),
    "wide": "class A:\n  def get(self):\n    if "
    + " and ".join(f"self.a{n}" for n in range(300))
    + ":\n      return 1\n"
    + "".join(f"  def set{n}(self):\n    self.a{n} = self.a0 = {n}\n" for n in range(300)),
}


@pytest.mark.parametrize("shape", MONSTERS)
def test_instructions_stay_small_whatever_the_code(tmp_path, shape):
    observation = unrun(MONSTERS[shape])
    for arm in (Continue(), TargetBranch(), DeepenSetup()):
        assert len(said(arm.offer(context_of(observation, tmp_path)), observation)) < LIMIT / 2
