"""The worked example in examples/plugin."""

import json
import os
import re
import shutil
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from scate.supervisor import api
from support.agents import scate
from support.engine import Scripted, read_calls, run_script, with_table
from support.kinds import uv
from support.projects import git, repository
from support.shop import FILES, IMPORTS, MEMBER, NEW, shop

ROOT = Path(__file__).parents[1]
PLUGIN = ROOT / "examples" / "plugin"
SOURCE = '''
def sign(number):
    """
    >>> sign(-4)
    -1
    >>> sign(0)
    0
    """
    if number < 0:
        return -1
    return 1


def undocumented(flag):
    if flag:
        return "yes"
    return "no"
'''
BY_PATH = {
    "arms": ["scate_doctests.arm:Examples", "target_branch"],
    "policy": "scate_doctests.policy:EachOnce",
    "agent": "scate_doctests.agent:Copyist",
}


@pytest.fixture
def project(tmp_path):
    files = {"pyproject.toml": FILES["pyproject.toml"], "signs.py": SOURCE}
    return repository(tmp_path / "project", files)


def test_a_run_by_dotted_paths_keeps_the_true_example_and_rejects_the_false_one(
    project, monkeypatch
):
    monkeypatch.syspath_prepend(PLUGIN)
    report = api.run(
        "signs.py", repo=project, python=sys.executable, mutation={"limit": 0}, **BY_PATH
    )

    (target,) = report.targets
    assert [turn.arm for turn in target.turns] == ["examples", "target_branch"]
    assert (target.after.branches, report.cost_usd) == ((1, 4), 0)
    assert target.stop_reason == "no_progress"  # each arm would only repeat itself
    assert [each.what.split("::")[1] for each in target.turns[0].rejected] == ["test_sign_2"]
    assert "assert repr(sign(-4)) == '-1'" in git(project, "diff", f"HEAD...{report.branch}")


class Opinionated(Scripted):
    def ask(self, request):
        return replace(super().ask(request), text="Surely `average`.")


def test_the_plugins_arm_asks_a_question_and_remembers_the_answer(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PLUGIN)
    with_table(monkeypatch)
    agent, turn = f"{__name__}:Opinionated", {"files": {NEW: IMPORTS + MEMBER}}
    _, sent = run_script(
        *(shop(tmp_path), turn, {}),
        arms=["scate_doctests.riskiest:Riskiest"],
        policy="fixed:riskiest",
        agent=agent,
        agents={agent: {"options": {"folder": str(tmp_path)}}},
    )
    (question,) = read_calls(tmp_path, "ask")
    assert "Which of price, average" in question["text"]
    assert [re.search(r"test (\w+) at the edges", each["text"])[1] for each in sent] == [
        "average",
        "price",
    ]


@pytest.mark.slow
def test_the_installed_plugin_is_found_by_its_entry_points(project, tmp_path):
    source = shutil.copytree(PLUGIN, tmp_path / "plugin")
    uv("pip", "install", "--python", sys.executable, "--target", tmp_path / "site", source)
    done = scate(
        *("run", "--repo", project, "--python", sys.executable, "--json"),
        *("--config", PLUGIN / "scate.yaml"),
        env=os.environ | {"PYTHONPATH": str(tmp_path / "site")},
    )

    report = json.loads(done.stdout)
    assert (report["agent"], report["targets"][0]["turns"][0]["arm"]) == ("copyist", "examples")
    assert [test.split("::")[1] for test in report["tests"]] == ["test_sign_1"]
