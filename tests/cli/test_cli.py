"""The command line, and what it says of bad input."""

import json
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from scate.supervisor.cli.app import app
from scate.supervisor.settings.model import Settings
from support.outside import invoke
from support.shop import CART, shop

AGENT = ("--agent-cmd", "touch $SPENT")


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    files = {"src/shop/broken.py": "def f(:", "src/shop/needy.py": "import absent"}
    return shop(tmp_path_factory.mktemp("bad"), files)


def test_measure_prints_figures_and_testability_and_lists_what_it_skipped(tmp_path):
    root = shop(tmp_path, {"src/shop/old.py": "print 'hello'"})
    report = json.loads(
        invoke("measure", "--python", sys.executable, "--json", "--repo", root).stdout
    )
    (target,) = report["targets"]
    assert (target["path"], target["lines"], target["branches"]) == (CART, [7, 10], [2, 4])
    assert 0 < target["mutants"][0] < target["mutants"][1] == sum(target["fates"].values())
    assert {"loc", "wmc", "rfc", "lcom", "missed_complexity"} <= target["features"].keys()
    assert [each["path"] for each in report["skipped"]] == ["src/shop/old.py"]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (["src/shop/cort.py", *AGENT], 2, f"Did you mean {CART}?"),
        ([f"{CART}::prize", *AGENT], 2, "Did you mean price?"),
        (["tests/test_old.py", *AGENT], 2, "not a Python source file"),
        (["../elsewhere.py", *AGENT], 2, "lies outside"),
        (["src/shop/broken.py", *AGENT], 1, "line 1 does not parse"),
        (["src/shop/needy.py", *AGENT], 1, "No module named 'absent'"),
        ([CART, *AGENT, "--repo", "nowhere"], 2, "nowhere is not a folder"),
        ([CART, *AGENT, "--python", "nowhere/python"], 1, "no Python at nowhere/python"),
        ([CART, *AGENT, "--python", "/bin/echo"], 1, "does not run as a Python 3"),
        ([CART, *AGENT, "--config", "nowhere.yaml"], 2, "Cannot read nowhere.yaml"),
        ([CART, *AGENT, "--policy", "bandt"], 2, "Did you mean 'bandit'?"),
        ([CART, *AGENT, "--policy", "fixed:nothing"], 2, "names no arm"),
        ([CART, *AGENT, "--max-turns", "0"], 2, "--max-turns"),
        ([CART, *AGENT, "--agent", "claude"], 2, "both given"),
        ([CART, "--agent", "clod"], 2, "no agent 'clod'"),
        ([CART, "--agent-cmd", "no-such-agent --go"], 1, "no-such-agent"),
    ],
)
def test_bad_input_gets_one_message_before_anything_is_spent(
    root, tmp_path, home, monkeypatch, args, status, message
):
    monkeypatch.setenv("SPENT", str(tmp_path / "spent"))
    monkeypatch.chdir(root)
    done = invoke("run", "--python", sys.executable, *args, status=status)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert not done.stdout
    assert not [*tmp_path.glob("spent"), *home.glob("runs/*")]


def test_help_imports_nothing_heavy():
    program = "import sys; from scate.supervisor.cli import app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stdout
    assert "click" in loaded.split()
    assert not {"pydantic", "rich", "yaml", "jinja2", "numpy", "structlog"} & set(loaded.split())


def commands(command=app, words=()):
    inner = getattr(command, "commands", {})
    found = [each for name in inner for each in commands(inner[name], (*words, name))]
    return [] if command.hidden else [words, *found]


@pytest.mark.parametrize("words", commands(), ids=" ".join)
def test_each_command_has_help_with_an_example_and_no_line_cut_short(words):
    text = CliRunner().invoke(app, [*words, "--help"], terminal_width=78).output
    assert " ".join(["scate", *words]) in text.partition("Example")[2]
    assert "..." not in text.partition("Commands:")[2]


def test_the_defaults_in_the_help_are_the_settings_own():
    known = Settings().campaign.model_dump() | Settings().model_dump()
    said = {
        each.name: found[1]
        for each in app.commands["campaign"].commands["start"].params
        if each.name in known and (found := re.search(r"Default: (\w+)", each.help))
    }
    assert {"budget", "max_turns", "workers"} <= said.keys()
    assert said == {name: str(known[name]).removesuffix(".0") for name in said}


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("scate mea", "measure"), ("scate run --bud", "--budget"), ("scate run --agent ge", "gemini")],
)
def test_bash_completes_commands_options_and_agents(typed, offered):
    script = f"""
        eval "$(scate completion bash)"
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _scate_completion scate && echo "${{COMPREPLY[@]}}"
    """
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", script], env={"PATH": path}, capture_output=True, text=True
    )
    assert done.stdout.split() == [offered], done.stderr
