import subprocess
import sys
from dataclasses import fields

import pytest

from scate.policies.base import STOP
from scate.policies.registry import BUILT_IN, UnknownPolicy, make_policy
from scate.policies.tuning import Tuning
from support.toy_agents import ARMS, situation

PLUGIN = """
class Plain:
    def weigh(self, situation, history):
        return {"stop": 1.0}

class Tuned(Plain):
    def __init__(self, tuning):
        self.tuning = tuning

def broken():
    raise RuntimeError("no licence")
"""


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    (tmp_path / "my_policies.py").write_text(PLUGIN)
    info = tmp_path / "my_policies-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: my-policies\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text(
        "[scate.policies]\ncautious = my_policies:Plain\nrule = my_policies:Plain\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("my_policies", None)


@pytest.mark.parametrize("name", [*BUILT_IN, "fixed:target_branch"])
def test_every_built_in_opens_with_an_arm_on_offer(name):
    weights = make_policy(name).weigh(situation(), [])
    assert set(weights) <= set(ARMS)
    assert sum(weights.values()) == pytest.approx(1)


@pytest.mark.parametrize("name", ["cautious", "my_policies:Plain", "my_policies.Plain"])
def test_a_third_party_policy_loads_by_entry_point_or_path(plugin, name):
    assert make_policy(name).weigh(situation(), []) == {STOP: 1.0}


def test_an_entry_point_cannot_replace_a_built_in(plugin):
    assert make_policy("rule").weigh(situation(), []) == {"continue": 1.0}


@pytest.mark.parametrize("name", ["bandit", "linucb", "rule", "my_policies:Tuned"])
def test_a_policy_that_asks_for_the_tuning_gets_it(plugin, name):
    assert make_policy(name, Tuning(optimism=3)).tuning.optimism == 3


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("bandid", "Did you mean 'bandit'"),
        ("LinUCB", "Did you mean 'linucb'"),
        ("cautios", "Did you mean 'cautious'"),
        ("fixed", "Did you mean 'fixed:<arm>'"),
        ("fixd:continue", "Did you mean 'fixed:<arm>'"),
        ("", "Choose bandit, linucb"),
        ("fixed:", "needs an arm"),
        ("fixed:stop", "needs an arm"),
        ("absent.Policy", "No module named 'absent'"),
        ("my_policies:Absent", "no attribute 'Absent'"),
        ("my_policies:broken", "no licence"),
        ("fractions:Fraction", "needs weigh"),
    ],
)
def test_a_bad_name_gets_a_message_with_the_cause(plugin, name, message):
    with pytest.raises(UnknownPolicy, match=message):
        make_policy(name)


@pytest.mark.parametrize("name", [field.name for field in fields(Tuning)])
@pytest.mark.parametrize("value", [-1, float("nan"), float("inf")])
def test_no_constant_may_be_negative_or_not_finite(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Tuning(**{name: value})


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("exploration", 0),
        ("exploration", 1.5),
        ("half_life_turns", 0),
        ("half_life_days", 0),
        ("credit_discount", 1),
    ],
)
def test_a_constant_outside_its_range_is_refused(name, value):
    with pytest.raises(ValueError, match=f"{name} must be"):
        Tuning(**{name: value})


def test_naming_a_policy_loads_no_library_that_it_does_not_need_yet():
    script = """
import sys
from scate.policies.registry import make_policy
for name in ("bandit", "rule", "once", "random", "fixed:continue"):
    make_policy(name)
print([name for name in sys.modules if name.startswith(("numpy", "vowpal"))])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
