"""Real daemons and workers: steering them from another shell, and whatever ends them."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from scate.supervisor.drivers.step.tools import RunSource
from support.agents import scate_command
from support.campaign import (
    campaign,
    in_background,
    make_tabled_shop,
    project,
    rows,
    use_inline_workers,
)
from support.compared import has_ended, stepwise
from support.dask_cluster import eventually
from support.outside import invoke
from support.projects import git, snapshot, write
from support.shop import CART, NEW

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[3]
WITH_A_FIXTURE = """\
m=$(basename "$SCATE_TARGET" .py); n=$(grep -c if "$SCATE_TARGET")
echo "import pytest
@pytest.fixture
def number():
    return $n" > tests/conftest.py
echo "from shop.$m import grade
def test_it(number):
    assert grade(number) == $((n * 10))" > "$SCATE_TEST_FILE"
"""


@pytest.fixture
def agent(tmp_path):
    """Its second call hangs."""
    found = stepwise(tmp_path / "agent")
    found.hang_at(2)
    return found


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A campaign that this process resumes has its workers here too."""
    use_inline_workers(monkeypatch)
    return make_tabled_shop(tmp_path, monkeypatch)


def start_daemon(root, command):
    flags = ("--agent-cmd", command, "--foreground")
    return in_background("campaign", "start", CART, *flags, cwd=root)


def find_worker(agent):
    return next(each for each in agent.parents() if "campaign.worker" in " ".join(each.cmdline()))


def test_two_workers_that_write_one_conftest_give_one_sound_commit_each(tmp_path, home):
    root, hook = project(tmp_path, a=1, b=2), 'cat "$SCATE_SUMMARY" > "../told-$SCATE_TESTS"'
    before = snapshot(root)
    flags = ("--agent-cmd", WITH_A_FIXTURE, "--max-turns", 1, "--on-finish", hook)
    report = campaign(root, "start", "--foreground", *flags, "--workers", 2)
    assert [each["stop_reason"] for each in report["targets"]] == ["max_turns"] * 2
    assert snapshot(root) == before
    assert "src/shop/a.py" in (tmp_path / "told-2").read_text()
    assert sorted(file.name for file in home.glob("runs/*/*")) == [
        *("delivered", "log.jsonl", "report.json", "summary.md", "tests.patch")
    ]
    status = campaign(tmp_path, "status")
    assert (status["state"], status["branch"], status["turns"]) == ("finished", report["branch"], 2)
    for count, commit in enumerate([report["branch"] + "~", report["branch"]], 1):
        git(root, "checkout", "-q", commit)
        assert (root / "tests/conftest.py").read_text().count("def number") == count
        command = [sys.executable, "-m", "pytest", "-q", "-o", "pythonpath=src"]
        assert f"{count + 1} passed" in subprocess.check_output(command, cwd=root, text=True)


def test_a_detached_start_tells_what_is_wrong_and_leaves_nothing(root, home):
    said = campaign(root, "start", "src/shop/b.py", "--agent-cmd", "true", status=2)
    assert "no src/shop/b.py" in said
    assert (rows(home, "SELECT id FROM campaigns"), list(home.glob("runs/*"))) == ([], [])


def test_sigkill_of_a_worker_and_then_of_the_daemon_loses_only_their_calls(root, agent, home):
    with start_daemon(root, agent.command) as daemon:
        _, first = eventually(agent.hanging)
        status = campaign(root, "status")
        ((answered,), (estimate,)) = rows(home, "SELECT cost_usd FROM replies ORDER BY id")
        assert (status["turns"], status["cost_usd"] > answered, estimate > 0) == (1, True, True)
        with closing(RunSource(home, f"{status['run']}/1")) as tools:  # as the MCP server would
            bench = tools.open("")
            assert (len(bench.work.tests), bench.list_unjudged()) == (1, [])
        find_worker(first).kill()
        eventually(lambda: has_ended(first))
        agent.hang_at(4)
        _, second = eventually(agent.hanging)
        daemon.kill()
    eventually(lambda: has_ended(second))
    write(root, {CART: "the user is in the middle of an edit"})
    report = campaign(root, "resume", "--foreground")

    assert (len(report["tests"]), agent.calls) == (3, 5)
    assert [source for (source,) in rows(home, "SELECT cost_source FROM replies ORDER BY id")] == [
        *("time", "estimated", "time", "estimated", "time")
    ]
    assert rows(home, "SELECT learnable FROM turns") == [(1,)] * 3
    assert [(pytest.approx(report["cost_usd"]),)] == rows(home, "SELECT sum(cost_usd) FROM replies")


def test_resume_ends_an_agent_that_outlived_its_watchdogs_and_asks_for_a_key_again(
    root, agent, home
):
    command = f"API_KEY=hunter2hunter2; {agent.command}"
    with start_daemon(root, command) as daemon:
        _, orphan = eventually(agent.hanging)
        family = psutil.Process(daemon.pid).children(recursive=True)
        watchdogs = [each for each in family if "scate-watchdog" in " ".join(each.cmdline())]
        for each in (*watchdogs, daemon, find_worker(orphan)):
            each.kill()
    assert campaign(root, "status")["state"] == "interrupted"
    assert not has_ended(orphan)
    assert not [f for f in home.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]
    assert "again with --agent-cmd" in campaign(root, "resume", "--foreground", status=2)
    assert has_ended(orphan)
    assert len(campaign(root, "resume", "--foreground", "--agent-cmd", command)["tests"]) == 3


def test_sigterm_hands_over_at_once_and_stop_then_delivers_properly(root, agent):
    with start_daemon(root, agent.command) as daemon:
        _, hanging = eventually(agent.hanging)
        daemon.send_signal(signal.SIGTERM)
        report = json.loads(daemon.communicate()[0])
    assert (daemon.returncode, report["interrupted"], len(report["tests"])) == (130, True, 1)
    assert has_ended(hanging)
    status = campaign(root, "stop")
    assert (status["state"], status["branch"]) == ("finished", report["branch"])
    assert git(root, "rev-list", "--count", f"HEAD..{status['branch']}") == "1"


def test_a_detached_campaign_is_paused_resumed_and_stopped_from_another_shell(root, agent, home):
    status = campaign(root, "start", CART, "--agent-cmd", agent.command)
    daemon = psutil.Process(status["pid"])
    try:
        assert os.getsid(daemon.pid) != os.getsid(0)
        eventually(agent.hanging)
        second = ("start", "--foreground", "--agent-cmd", "true")
        assert status["run"] in campaign(root, *second, status=1)
        assert campaign(root, "pause", status["run"])["state"] == "pausing"
        agent.hang_at(3)
        eventually(lambda: '"paused"' in rows(home, "SELECT progress FROM campaigns")[0][0])
        assert rows(home, "SELECT count(*) FROM turns") == [(2,)]
        assert campaign(root, "resume")["state"] == "running"
        _, third = eventually(agent.hanging)
        stopped = campaign(root, "stop")
    finally:
        if not has_ended(daemon):
            daemon.kill()
        daemon.wait()
    assert (stopped["state"], stopped["turns"], has_ended(third)) == ("finished", 2, True)
    assert git(root, "show", f"{stopped['branch']}:{NEW}").count("def test") == 2
    assert "Now paused" in invoke("campaign", "logs").stdout


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap, for a small disk")
def test_a_full_disk_ends_it_cleanly_and_resume_goes_on(root, tmp_path):
    disk, agent = tmp_path / "disk", stepwise(tmp_path / "agent")
    fill = f"touch {tmp_path}/once; cat /dev/zero > {disk}/filler"
    command = f"[ ! -e {NEW} ] || [ -e {tmp_path}/once ] || {{ {fill}; }}; {agent.command}"
    script = f'"$@" start {CART} --foreground --max-turns 2 --agent-cmd "$0"; echo "status $?" >&2;'
    script += f'rm {disk}/filler; "$@" resume --foreground --json'
    disk.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(96 << 20), "--tmpfs", disk]
    done = subprocess.run(
        [*small, "sh", "-c", script, command, *scate_command("campaign")],
        cwd=root,
        env=os.environ | {"SCATE_HOME": str(disk / "home")},
        capture_output=True,
        text=True,
    )
    assert all(each in done.stderr for each in ("The disk is full", "campaign resume", "status 1"))
    assert "Traceback" not in done.stderr
    report = json.loads(done.stdout)
    assert [len(turn["kept"]) for turn in report["targets"][0]["turns"]] == [1, 1]
    assert report["cost_sources"].keys() <= {"time", "estimated"}
