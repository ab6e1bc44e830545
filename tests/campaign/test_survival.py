"""Steering a daemon from another shell, and going on after whatever ends it."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest

from scate.adapters.process_tree import end_orphans
from scate.supervisor.drivers.step.tools import RunSource
from support.agents import scate, scate_command
from support.campaign import (
    ONE_MORE,
    campaign,
    environment,
    in_background,
    paid,
    project,
    rows,
    wait_for,
)
from support.projects import git, write
from support.turns import is_running

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]


def hanging_once(tmp_path, then=ONE_MORE):
    """An agent whose second turn goes on until the file `hung`, which names its pid, is removed."""
    hung = tmp_path / "hung"
    hang = f"touch {tmp_path}/once; echo $$ > {hung}.new; mv {hung}.new {hung}"
    hang += f"; while [ -e {hung} ]; do sleep 0.2; done"
    return (
        f'if [ -e "$SCATE_TEST_FILE" ] && [ ! -e {tmp_path}/once ]; then {hang}; fi; {then}',
        hung,
    )


def pid_in(file):
    wait_for(file.exists)
    return int(file.read_text())


def answered(home):
    with suppress(sqlite3.OperationalError):  # its tables may not be there yet
        return rows(home, "SELECT 1 FROM targets WHERE job ->> '$.pending.stage' = 'answered'")


def turns_of(report):
    return [len(each["turns"]) for each in report["targets"]]


def test_after_sigkill_the_agent_ends_and_resume_loses_nothing(tmp_path, home):
    root, (agent, hung) = project(tmp_path, a=3), hanging_once(tmp_path)
    with in_background(root, "start", "--agent-cmd", agent, "--max-turns", 2) as daemon:
        orphan = pid_in(hung)
        daemon.kill()
    wait_for(lambda: not is_running(orphan))
    write(root, {"src/shop/a.py": "the user is in the middle of an edit"})
    report = campaign(tmp_path, "resume", "--foreground")
    assert (turns_of(report), len(report["tests"])) == ([2], 2)
    assert rows(home, "SELECT cost_source FROM replies ORDER BY id") == [
        ("time",),
        ("estimated",),
        ("time",),
    ]
    assert rows(home, "SELECT learnable FROM turns ORDER BY id") == [(1,), (1,)]
    assert report["cost_usd"] == pytest.approx(
        rows(home, "SELECT total(cost_usd) FROM replies")[0][0]
    )


def test_resume_ends_an_agent_that_outlived_its_watchdogs_and_asks_for_a_key_again(tmp_path, home):
    root, (agent, hung) = project(tmp_path, a=3), hanging_once(tmp_path)
    agent = f"API_KEY=hunter2hunter2; {agent}"
    with in_background(root, "start", "--agent-cmd", agent, "--max-turns", 2) as daemon:
        orphan = pid_in(hung)
        worker = psutil.Process(orphan).parent()
        watchdogs = {*psutil.Process(daemon.pid).children(), *worker.children()} - {worker}
        for each in (*(each for each in watchdogs if each.pid != orphan), daemon, worker):
            each.kill()
    assert campaign(root, "status")["state"] == "interrupted"
    assert is_running(orphan)
    assert not [f for f in home.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]
    assert "resume --agent-cmd" in campaign(root, "resume", status=2)
    assert not is_running(orphan)
    assert turns_of(campaign(root, "resume", "--foreground", "--agent-cmd", agent)) == [2]


def test_a_killed_worker_is_replaced_and_its_turn_is_charged_as_a_usual_one(tmp_path, home):
    (agent, hung), own = hanging_once(tmp_path), paid(0.25)
    own["agents"][own["agent"]]["command"] = agent
    with in_background(project(tmp_path, settings=own, a=3), "start", "--max-turns", 2) as daemon:
        orphan = pid_in(hung)
        ((run,),) = rows(home, "SELECT id FROM runs")
        with closing(RunSource(home, f"{run}/1")) as tools:  # as the agent's MCP server would
            bench = tools.open("")
            assert (len(bench.work.tests), bench.unjudged()) == (1, [])
        psutil.Process(orphan).parent().kill()
        report = json.loads(daemon.communicate()[0])
    assert not is_running(orphan)
    assert (turns_of(report), report["cost_sources"]["reported"]) == ([2], 0.5)
    assert report["cost_sources"]["estimated"] >= 0.25


@pytest.mark.parametrize("then", [("resume", "--foreground"), ("stop",)], ids=["resume", "stop"])
def test_a_turn_that_was_answered_before_the_kill_is_judged_and_paid_for_once(tmp_path, home, then):
    # The project's own test holds up the gates, once the agent has written its file.
    (gate := tmp_path / "gate").touch()
    wait = f"while os.path.exists('tests/test_a.py') and os.path.exists({str(gate)!r}): sleep(0.1)"
    held = f"import os\nfrom time import sleep\ndef test_held():\n    {wait}\n"
    root = project(tmp_path, {"tests/test_held.py": held}, paid(0.25), a=1)
    with in_background(root, "start", "--max-turns", 1):
        wait_for(lambda: (home / "scate.db").exists() and answered(home))
    gate.unlink()
    campaign(root, *then)
    report = json.loads(scate("report", "--json").stdout)
    assert (report["tests"], report["cost_usd"]) == (["tests/test_a.py::test_0"], 0.25)
    assert rows(home, "SELECT learnable FROM turns") == [(1,)]


def test_sigterm_hands_over_at_once_and_stop_then_delivers_properly(tmp_path):
    root, (agent, hung) = project(tmp_path, a=3), hanging_once(tmp_path)
    with in_background(root, "start", "--agent-cmd", agent) as daemon:
        orphan = pid_in(hung)
        daemon.send_signal(signal.SIGTERM)
        report = json.loads(daemon.communicate()[0])
    assert (daemon.returncode, report["interrupted"], len(report["tests"])) == (130, True, 1)
    assert not is_running(orphan)
    status = campaign(root, "stop")
    assert (status["state"], status["branch"]) == ("finished", report["branch"])
    assert git(root, "rev-list", "--count", f"HEAD..{status['branch']}") == "1"


def test_a_detached_campaign_is_paused_resumed_and_stopped_from_another_shell(tmp_path, home):
    second = (
        f"[ ! -e {tmp_path}/later ] || {{ echo $$ > {tmp_path}/third; sleep 900; }}; {ONE_MORE}"
    )
    root, (agent, hung) = project(tmp_path, a=9), hanging_once(tmp_path, second)
    status = campaign(root, "start", "--agent-cmd", agent)
    try:
        assert os.getsid(status["pid"]) != os.getsid(0)
        pid_in(hung)
        assert status["run"] in campaign(root, "start", "--agent-cmd", "true", status=1)
        assert campaign(root, "pause", status["run"])["state"] == "pausing"
        hung.unlink()
        wait_for(lambda: '"paused"' in rows(home, "SELECT progress FROM campaigns")[0][0])
        assert rows(home, "SELECT count(*) FROM turns") == [(2,)]
        (tmp_path / "later").touch()
        assert campaign(root, "resume")["state"] == "running"
        third = int(wait_for(lambda: "".join(f.read_text() for f in tmp_path.glob("third"))))
        stopped = campaign(root, "stop")
    finally:
        if is_running(status["pid"]) and rows(home, "SELECT ended FROM runs") == [(None,)]:
            os.kill(status["pid"], signal.SIGKILL)
    assert (stopped["state"], stopped["turns"], is_running(third)) == ("finished", 2, False)
    assert git(root, "show", f"{stopped['branch']}:tests/test_a.py").count("def test") == 2
    assert "Now paused" in scate("campaign", "logs", cwd=root).stdout


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap, for a small disk")
def test_a_full_disk_ends_it_cleanly_and_resume_goes_on(tmp_path):
    disk, root = tmp_path / "disk", project(tmp_path, a=3)
    fill = f"touch {tmp_path}/once; cat /dev/zero > {disk}/filler"
    agent = f'[ ! -e "$SCATE_TEST_FILE" ] || [ -e {tmp_path}/once ] || {{ {fill}; }}; {ONE_MORE}'
    script = '"$@" start --foreground --max-turns 2 --agent-cmd "$0"; echo "status $?" >&2; '
    script += f'rm {disk}/filler; "$@" resume --foreground --json'
    disk.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(96 << 20), "--tmpfs", disk]
    done = subprocess.run(
        [*small, "sh", "-c", script, agent, *scate_command("campaign")],
        cwd=root,
        env=environment() | {"SCATE_HOME": str(disk / "home")},
        capture_output=True,
        text=True,
    )
    assert "The disk is full" in done.stderr
    assert "status 1" in done.stderr
    assert "Traceback" not in done.stderr
    report = json.loads(done.stdout)
    assert [len(turn["kept"]) for turn in report["targets"][0]["turns"]] == [1, 1]
    assert report["cost_sources"].keys() <= {"time", "estimated"}


def test_a_few_kills_at_random_moments_lose_nothing():
    command = [sys.executable, ROOT / "benchmarks/campaign_kills.py", "--kills", "3"]
    assert "3 kills lost nothing" in subprocess.check_output(command, text=True)


def test_the_example_workflow_passes_actionlint():
    assert shutil.which("actionlint"), "Install it: micromamba install -c conda-forge actionlint"
    subprocess.run(["actionlint", ROOT / "examples/campaign/scate-night.yml"], check=True)


def test_a_stored_id_that_now_names_a_strangers_session_is_left_alone():
    command = ["sh", "-c", "sleep 60 >/dev/null & echo $!"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as leader:
        stranger = psutil.Process(int(leader.stdout.readline()))
    try:
        end_orphans(f"SCATE_TREE_UNUSED {leader.pid}:1.0")
        assert is_running(stranger.pid)
    finally:
        stranger.kill()
