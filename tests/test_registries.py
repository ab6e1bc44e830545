"""Agents, policies and arms are found in one way, and an arm speaks for itself."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from scate.adapters.command import CommandAgent
from scate.policies.base import STOP
from scate.supervisor.arms.registry import collect_titles, load_arms
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.plugins import BUILT_IN_ARMS, POLICIES, find_agent
from scate.supervisor.settings.model import Settings
from support.projects import write
from support.toy_agents import ARMS, PRIORS, make_policy, situation

ROOT = Path(__file__).parents[1]
PLUGIN = """
from scate.policies.base import Prior

class Plain:
    def weigh(self, situation, history):
        return {"stop": 1.0}

class Tuned(Plain):
    def __init__(self, tuning, patience):
        self.tuning, self.patience = tuning, patience

def broken():
    raise RuntimeError("no licence")

class Quiet:
    name = "quiet"
    def offer(self, context): ...

class Sure(Quiet):
    title, description, prior = "Be sure", "Always pays.", Prior(2.0)

class Muddled(Quiet):
    prior = 0.9

READY = Quiet()
"""
ENTRY_POINTS = """
[scate.policies]
cautious = theirs:Plain
rule = theirs:Plain
[scate.arms]
quiet = theirs:Quiet
[scate.agents]
theirs = scate.adapters.command:CommandAgent
lost = absent:Agent
"""


@pytest.fixture(autouse=True)
def plugin(tmp_path, monkeypatch):
    installed = {"METADATA": "Name: theirs\nVersion: 1\n", "entry_points.txt": ENTRY_POINTS}
    write(tmp_path / "theirs-1.dist-info", installed)
    monkeypatch.syspath_prepend(write(tmp_path, {"theirs.py": PLUGIN}))
    yield
    sys.modules.pop("theirs", None)


def load_arm(name):
    return load_arms([name])[0]


@pytest.mark.parametrize("name", ["command", "theirs", "scate.adapters.command:CommandAgent"])
def test_an_agent_loads_by_name_entry_point_or_path(name):
    assert find_agent(name) is CommandAgent


@pytest.mark.parametrize("name", ["cautious", "theirs:Plain", "theirs.Plain"])
def test_a_policy_loads_by_entry_point_or_path(name):
    assert make_policy(name).weigh(situation(), []) == {STOP: 1.0}


@pytest.mark.parametrize("name", ["quiet", "theirs.Quiet", "theirs:Quiet", "theirs:READY"])
def test_an_arm_loads_by_entry_point_or_path(name):
    assert load_arm(name).name == "quiet"


@pytest.mark.parametrize("name", POLICIES.built_in)
def test_every_built_in_policy_opens_with_an_arm_on_offer(name):
    weights = make_policy(name.replace("<arm>", ARMS[1])).weigh(situation(), [])
    assert set(weights) <= set(ARMS)
    assert sum(weights.values()) == pytest.approx(1)


def test_the_built_in_arms_are_the_default_and_load_in_the_order_given():
    names = Settings().arms[::-1]
    assert [arm.name for arm in load_arms(names)] == list(names) == list(BUILT_IN_ARMS)[::-1]


def test_an_entry_point_cannot_replace_a_built_in():
    assert make_policy("rule").weigh(situation(), []) == {"continue": 1.0}


@pytest.mark.parametrize("name", ["bandit", "linucb", "rule", "theirs:Tuned"])
def test_a_policy_gets_the_settings_that_it_asks_for(name):
    policy = make_policy(name, patience=5, optimism=3)
    assert (policy.tuning.optimism, policy.patience) == (3, 5)


@pytest.mark.parametrize(
    ("load", "name", "message"),
    [
        (find_agent, "cluade", "Did you mean 'claude'"),
        (find_agent, "", "Use one of claude"),
        (find_agent, ":", "There is no agent"),
        (find_agent, "./agent.sh", "with --agent-cmd"),
        (find_agent, "gpt-4.1", "Use one of claude"),
        (find_agent, "no.such:Agent", "No module named 'no'"),
        (find_agent, "json:Agent", "no attribute 'Agent'"),
        (find_agent, "math:pi", "is not an agent"),
        (make_policy, "bandid", "Did you mean 'bandit'"),
        (make_policy, "LinUCB", "Did you mean 'linucb'"),
        (make_policy, "cautios", "Did you mean 'cautious'"),
        (make_policy, "fixed", "Did you mean 'fixed:<arm>'"),
        (make_policy, "fixd:continue", "Did you mean 'fixed:<arm>'"),
        (make_policy, "fixed:", "needs an arm"),
        (make_policy, "fixed:stop", "needs an arm"),
        (make_policy, "theirs:broken", "no licence"),
        (make_policy, "fractions:Fraction", "needs weigh"),
        (load_arm, "target-branch", "Did you mean 'target_branch'"),
        (load_arm, "zzz", "Use one of continue, target_branch"),
        (load_arm, "stop", "always on offer"),
        (load_arm, "no_such.module", "cannot be loaded"),
        (load_arm, "fractions.Fraction", "is not an arm"),
        (load_arm, "theirs:Muddled", "`prior` of the arm 'theirs:Muddled' must be a Prior"),
        (load_arms, ["continue", "continue"], "Two arms are called 'continue'"),
    ],
)
def test_a_bad_name_gets_a_message_with_the_cause(load, name, message):
    with pytest.raises(UsageError, match=message):
        load(name)


def test_an_installed_agent_that_cannot_be_loaded_is_no_fault_of_usage():
    with pytest.raises(ScateError, match="No module named 'absent'") as raised:
        find_agent("lost")
    assert raised.value.exit_status == 1


@pytest.mark.parametrize(
    ("policy", "arm", "choice"),
    [("rule", "Quiet", "add_mutants"), ("rule", "Sure", "quiet"), ("bandit", "Sure", "quiet")],
)
def test_a_plugins_prior_steers_the_built_in_policies(policy, arm, choice):
    strategy = load_strategy(Settings(policy=policy, arms=("add_mutants", f"theirs:{arm}")))
    weights = strategy.policy.weigh(situation(arms=["add_mutants", "quiet"]), [])
    assert max(weights, key=weights.get) == choice


def test_an_arm_that_is_off_keeps_its_prior_for_the_turns_that_it_has_logged():
    assert load_strategy(Settings(arms=("quiet",))).policy.priors == PRIORS


def test_an_arm_gives_its_own_title():
    assert collect_titles([load_arm("theirs:Sure")])["quiet"] == ("Be sure", "Always pays.")
    assert "quiet" not in collect_titles([load_arm("quiet")])


@pytest.mark.parametrize("name", sorted(BUILT_IN_ARMS.keys() - {"continue"}))
def test_no_source_outside_an_arm_names_it(name):
    """`continue` is exempt: it is a keyword, and public as `CONTINUE`."""
    own = ROOT.joinpath(*BUILT_IN_ARMS[name].partition(":")[0].split(".")[1:])
    own = own.with_suffix(".py") if own.parent.name == "arms" else own.parent
    naming = {
        file.relative_to(ROOT).as_posix()
        for part in ("supervisor", "adapters", "policies")
        for file in (ROOT / part).rglob("*.*")
        if file.suffix != ".pyc" and not file.is_relative_to(own) and file.stem != name
        if re.search(rf"\b{name}\b", file.read_text())
    }
    records = {"supervisor/store/upgrade.py", "policies/prior.json"}
    assert naming - records == {"supervisor/plugins.py"}


@pytest.mark.parametrize("page", ["instructions.md", "policies.md"])
def test_the_manual_lists_every_arm(page):
    text = (ROOT / "docs/method" / page).read_text()
    assert [name for name in BUILT_IN_ARMS if f"`{name}`" not in text] == []


def test_naming_a_policy_loads_no_library_that_it_does_not_need_yet():
    script = """
import sys
from support.toy_agents import make_policy
for name in ("bandit", "rule", "once", "random", "fixed:continue"):
    make_policy(name)
print([name for name in sys.modules if name.startswith(("numpy", "vowpal"))])
"""
    said = subprocess.check_output([sys.executable, "-c", script], text=True, cwd=ROOT / "tests")
    assert said == "[]\n"
