import pytest

from scate.supervisor.arms.registry import BUILT_IN, load_arms
from scate.supervisor.errors import UsageError
from scate.supervisor.settings.model import Settings
from support.projects import write


def test_the_built_in_arms_load_in_the_order_given():
    assert Settings().arms == BUILT_IN
    assert [arm.name for arm in load_arms(BUILT_IN[::-1])] == list(BUILT_IN[::-1])


@pytest.mark.parametrize("name", ["quiet", "toy_arm.Quiet", "toy_arm:Quiet", "toy_arm:READY"])
def test_an_outside_arm_loads_by_entry_point_or_dotted_path(tmp_path, monkeypatch, name):
    files = {
        "toy_arm.py": "class Quiet:\n  name = 'quiet'\n  def offer(self, c): pass\nREADY = Quiet()",
        "toy-1.dist-info/METADATA": "Name: toy\nVersion: 1\n",
        "toy-1.dist-info/entry_points.txt": "[scate.arms]\nquiet = toy_arm:Quiet\n",
    }
    monkeypatch.syspath_prepend(write(tmp_path, files))
    assert [arm.name for arm in load_arms([name])] == ["quiet"]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["target-branch"], "Did you mean 'target_branch'"),
        (["zzz"], "Use one of continue, target_branch"),
        (["stop"], "always on offer"),
        (["continue", "continue"], "Two arms are called 'continue'"),
        (["no_such.module"], "could not be loaded"),
        (["fractions.Fraction"], "is not an arm"),
    ],
)
def test_a_wrong_name_gets_a_clear_message(names, message):
    with pytest.raises(UsageError, match=message):
        load_arms(names)
