"""`make demo`, which replays a recorded session on examples/lending."""

import importlib
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from scate.adapters.base import AgentOptions, Focus, Request, Workplace
from scate.supervisor.errors import ScateError
from support.projects import write

REPLAY = Path(__file__).parents[1] / "examples/replay"


def shell(line, folder):
    done = subprocess.run(line, shell=True, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr + done.stdout


@pytest.mark.slow
def test_the_demo_finds_the_planted_bug_and_its_last_commands_fix_it(tmp_path):
    demo = tmp_path / ".demo/replay"
    said = shell(f"'{REPLAY}/demo.sh' '{Path(sys.executable).parent}'", tmp_path)

    asked = [each["asked"] for each in yaml.safe_load((REPLAY / "lending.yaml").read_bytes())]
    arms = re.findall(r"(?m)^  \d\. .*? \((\w+)\): kept", said)
    assert arms == [each["arm"] for each in asked if each["kind"] == "instruction"]
    assert "1 suspected bug (1 confirmed)." in said
    assert "branches taken 62% → 100%" in said
    assert "+    return min(days * rate, loan.item.price)" in said
    assert "replay:Replay" in (demo / "report.html").read_text()

    # The bug's second test was written after its fix was tried, and must lose its xfail too.
    for line in re.findall(r"(?m)^  (.*)", said.partition("Then take")[2]):
        shell(line, tmp_path)
    summary = shell(f"'{sys.executable}' -m pytest -q", demo / "lending").splitlines()[-1]
    assert re.fullmatch(r"2\d passed in .*", summary)


@pytest.fixture
def replay(tmp_path, monkeypatch):
    """The module, with a recording of its own."""
    monkeypatch.syspath_prepend(REPLAY)
    module = importlib.import_module("replay")
    monkeypatch.setattr(module, "RECORDING", tmp_path / "recording.yaml")
    return module


def start(agent, folder):
    root = write(folder / "project", {"tests/old.py": "", "tests/same.py": ""})
    return agent(AgentOptions(), Workplace(root, folder / "state", ("tests",), "", None)), root


def request(text, arm="continue"):
    return Request(text, Path("transcript.0"), 1, 1, 1, focus=Focus(arm, "a.py", "a", "test_a.py"))


def test_a_replay_does_what_was_recorded_and_refuses_all_else(replay, tmp_path, monkeypatch):
    def post(mailbox, folder, text):
        write(folder, {"tests/new.py": "é = 1 \n"}).joinpath("tests/old.py").unlink(missing_ok=True)
        return f"{mailbox} worked in {folder}/tests", 3.0

    monkeypatch.setitem(sys.modules, "relay", SimpleNamespace(post=post))
    monkeypatch.setenv("MAILBOX", "writer")
    monkeypatch.setenv("QUESTION_BOX", "reviewer")
    recorder, _ = start(replay.Recorder, tmp_path / "then")
    recorder.ask(request("Is it?"))
    recorder.send(request("Write."))

    agent, root = start(replay.Replay, tmp_path / "now")
    assert agent.ask(request("Other words.")).text == "reviewer worked in ./tests"
    assert replay.read_files(root) == {"tests/old.py": "", "tests/same.py": ""}
    with pytest.raises(ScateError, match=r"instruction of hunt_bugs .* instruction of continue"):
        agent.send(request("Write.", "hunt_bugs"))
    reply = agent.send(request("Other words."))
    assert (reply.text, reply.seconds, reply.cost_usd) == ("writer worked in ./tests", 3.0, None)
    assert replay.read_files(root) == {"tests/new.py": "é = 1 \n", "tests/same.py": ""}
    with pytest.raises(ScateError, match="has nothing next"):
        agent.send(request("Write."))
