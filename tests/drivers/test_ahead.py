"""Work while the agent thinks changes no decision, and never outlives its run."""

import re
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import astuple

import psutil
import pytest

from scate.supervisor import api
from scate.supervisor.settings.home import scate_home
from scate.supervisor.workspace.background import wait_for_background
from support.agents import scate, scate_command
from support.engine import Scripted, run_script
from support.projects import write
from support.shop import CART, IMPORTS, MEMBER, NEW, shop

TILL = "src/shop/till.py"
FILES = {
    TILL: "def change(paid, due):\n    if paid < due:\n        return 0\n    return paid - due\n",
    "tests/test_till.py": "from shop.till import change\ndef test_it(): assert change(5, 3) == 2\n",
}
SHORT = "from shop.till import change\ndef test_short(): assert change(1, 3) == 0\n"
LINGERING = """
import os, pathlib, time
from shop.till import change
def test_it():
    if "/ahead/" in os.getcwd():
        pathlib.Path(os.environ["HOME"], "begun").touch()
        time.sleep(600)
    assert change(5, 3) == 2
"""


@pytest.mark.slow
def test_the_same_seed_decides_the_same_with_less_left_to_do(tmp_path, shared_cache, monkeypatch):
    send = Scripted.send

    def send_slowly(agent, request):
        """Meanwhile it keeps the source broken, and a file that would stop any run of pytest."""
        source = (agent.root / TILL).read_text()
        write(agent.root, {TILL: "raise SystemExit", "conftest.py": "raise SystemExit"})
        wait_for_background(agent.root.parents[1] / "ahead")
        (agent.root / TILL).write_text(source)
        (agent.root / "conftest.py").unlink()
        return send(agent, request)

    def run(workers):
        (home := tmp_path / f"home-{workers}").mkdir()
        (home / "cache").symlink_to(shared_cache)
        shutil.rmtree(shared_cache / "mutants", ignore_errors=True)
        monkeypatch.setenv("SCATE_HOME", str(home))
        root, events = shop(tmp_path / str(workers), FILES), []
        written = {NEW: IMPORTS + MEMBER}, {"tests/test_short.py": SHORT}
        report, calls = run_script(
            root,
            *({"files": files, "cost_usd": 0.01} for files in written),
            targets=[CART, TILL],
            policy="bandit",
            max_turns=1,
            mutation={"limit": 8, "workers": workers},
            sandbox={"mode": "auto"},
            listener=events.append,
        )
        turns = [(t.before, t.after, *map(astuple, t.turns)) for t in report.targets]
        said = [each["text"].replace(str(scate_home()), "") for each in calls]
        doing = " ".join(each.get("doing", "") for each in events).partition("Measuring " + TILL)
        tried = re.search(rf"mutants of {TILL}: \d+ of (\d+)|the agent", doing[2])
        return (turns, said, report.tests), int(tried[1] or 0)

    monkeypatch.setattr(Scripted, "send", send_slowly)
    (alone, tried_alone), (helped, tried_helped) = run(1), run(2)
    assert helped == alone
    assert len(alone[1]) == 2
    assert tried_helped < tried_alone


@pytest.mark.slow
def test_the_first_instruction_waits_only_for_survivors_enough_to_fill_it(tmp_path, monkeypatch):
    monkeypatch.setattr("scate.supervisor.engine.verify.MOST_LISTED", 2)
    weak = {"tests/test_till.py": "from shop.till import change\ndef test_it(): change(5, 3)\n"}
    root = shop(tmp_path, FILES | weak)

    def run(workers, **settings):
        events, reply = [], {"files": {"tests/test_short.py": SHORT}}
        (tmp_path / "send.jsonl").unlink(missing_ok=True)
        report, calls = run_script(
            root,
            reply,
            targets=[TILL],
            max_turns=1,
            afresh=True,
            mutation={"limit": 20, "workers": workers},
            listener=events.append,
            **{"policy": "fixed:add_mutants"} | settings,
        )
        (first,) = (each for each in events if each["event"] == "target")
        listed = [re.findall(r"@@ (m\w+)", each["text"]) for each in calls]
        return (first["mutants"], first["untried"], listed), report.targets[0]

    (seen, untried, (listed,)), target = first = run(2)
    whole = api.measure(TILL, repo=root, python=sys.executable).targets[0].mutants
    assert (len(listed), seen[1] + untried) == (2, whole[1])
    assert untried > 0
    assert target.before.mutants == whole
    assert whole[0] < target.after.mutants[0] < whole[1] == target.after.mutants[1]
    # The cache now knows every verdict, which changes nothing. Nor is a run with no turn cut short.
    assert run(1, keep="all")[0] == first[0]
    assert run(1, arms=["cover_requirement"], policy="rule")[1].before.mutants == whole


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_working():
    """The processes that do this test's work ahead."""
    found, home = [], str(scate_home())
    for each in psutil.process_iter():
        with suppress(psutil.Error):
            said = " ".join([*each.cmdline(), each.cwd()])
            found += [each] if home in said and re.search(r"[./]ahead\b", said) else []
    return found


def has_begun():
    return any(scate_home().glob("runs/*/ahead/scratch/home/begun"))


@pytest.fixture
def lingering(tmp_path):
    """The options for a project whose second target takes for ever to measure ahead."""
    config = "mutation: {limit: 3, workers: 2}\npolicy: fixed:continue\nmax_turns: 1\n"
    root = shop(tmp_path, FILES | {"tests/test_till.py": LINGERING})
    write(tmp_path, {"config.yaml": config})
    return "--repo", root, "--python", sys.executable, "--config", tmp_path / "config.yaml"


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_it_ends_with_its_run(lingering, ending):
    command = scate_command("run", CART, TILL, *lingering, "--agent-cmd", "sleep 600")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        try:
            wait_until(has_begun)
            assert list_working()
        finally:
            run.send_signal(ending)
    if ending == signal.SIGTERM:
        assert not list_working()
    wait_until(lambda: not list_working())


@pytest.mark.slow
def test_it_goes_on_between_two_steps_and_ends_with_their_session(lingering):
    scate("step", CART, TILL, *lingering)
    try:
        wait_until(has_begun)
        assert list_working()
    finally:
        scate("step", "--finish", *lingering[:2])
    assert not list_working()
    assert not any(scate_home().glob("runs/*/ahead"))
