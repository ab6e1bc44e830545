"""`scate run --resume`: what it keeps, what it may change, and what it refuses."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing
from unittest import mock

import pytest

from scate.supervisor import api
from scate.supervisor.drivers.run import LOCK
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.locks import hold_lock
from support.agents import scate, scate_command, scripted
from support.engine import read_calls, run_script, script
from support.outside import invoke, invoke_json
from support.projects import git, write
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW, shop

FIRST = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.5}
HALF = {
    "files": {"tests/test_half.py": IMPORTS + AVERAGE},
    "outcome": "interrupted",
    "cost_usd": 0.25,
}
REST = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE}, "cost_usd": 0.25}
QUICK = {"scate.yaml": json.dumps({"python": sys.executable, "mutation": {"limit": 0}})}


def resume(root, *args, **settings):
    agents = script(root.parent, *json.loads((root.parent / "script.json").read_text()))["agents"]
    return api.resume(*args, repo=root, **{"agents": agents} | settings)


def names(report):
    return sorted(test.partition("::")[2] for test in report.tests)


def test_an_interrupted_agent_goes_on_in_its_session_with_what_it_had_written(root, home):
    first, _ = run_script(root, FIRST, HALF | {"session": "second"}, REST)
    assert (first.interrupted, names(first)) == (True, ["test_member"])
    assert f"Go on: scate run --resume {first.run}" in first.notes

    report = resume(root)

    _, cut_off, again = read_calls(root.parent)
    assert (again["text"], again["session"]) == (cut_off["text"], "second")
    assert names(report) == ["test_average", "test_member", "test_negative"]
    assert (report.branch, report.notes, report.cost_usd) == (first.branch, (), 1)
    assert [turn.cost_usd for turn in report.targets[0].turns] == [0.5, 0.5]
    assert {each.name for each in (home / "runs" / report.run).iterdir()} == {
        "log.jsonl",
        "tests.patch",
    }
    assert resume(root, report.run).notes == ("It had ended, so nothing was resumed.",)
    with pytest.raises(UsageError, match=r"No run in .* can go on"):
        resume(root)


def test_a_usage_limit_uses_up_no_turn_and_the_run_goes_on_after_it(root):
    limit = {"outcome": "usage_limit", "retry_at": 4e9}
    first, _ = run_script(root, FIRST, limit, REST, max_turns=2)
    assert first.targets[0].stop_reason == "usage_limit"
    assert names(resume(root)) == ["test_member", "test_negative"]


def test_what_was_applied_to_the_checkout_is_replaced(root):
    run_script(root, FIRST, HALF, REST, apply=True)
    assert resume(root).applied
    assert (root / NEW).read_text() == REST["files"][NEW]


def test_what_was_applied_stays_if_the_new_tests_cannot_be(root):
    run_script(root, FIRST, HALF, REST, apply=True)
    write(root, {"tests/test_half.py": "mine"})
    assert not resume(root).applied
    assert (root / NEW).read_text() == FIRST["files"][NEW]


@pytest.mark.parametrize("is_merged", [True, False])
def test_a_branch_that_the_user_has_taken_is_added_to(root, is_merged):
    first, _ = run_script(root, FIRST, HALF, REST)
    git(root, "merge" if is_merged else "switch", first.branch)
    git(root, "commit", "--allow-empty", "-m", "Mine")
    report = resume(root)
    assert report.branch == (first.branch if is_merged else f"{first.branch}-2")
    git(root, "merge", "--no-edit", report.branch)
    assert (root / NEW).read_text() == REST["files"][NEW]


@pytest.mark.parametrize("change", [{"budget": 0.75}, {"model": "other"}])
def test_a_draft_that_its_agent_cannot_finish_is_judged_as_it_is(root, change):
    run_script(root, FIRST, HALF, max_turns=2)
    assert names(resume(root, **change)) == ["test_average", "test_member"]


def test_an_agent_that_fails_after_some_work_does_not_end_the_run_for_good(root):
    run_script(root, FIRST, {"outcome": "bad_key"}, REST, max_turns=2)
    assert names(resume(root)) == ["test_member", "test_negative"]


def test_a_draft_that_twice_causes_a_fault_is_kept_as_a_patch_and_the_run_goes_on(root, home):
    with mock.patch("scate.supervisor.gates.verify.verify", side_effect=RuntimeError):
        assert run_script(root, FIRST, REST, max_turns=1)[0].error
        assert resume(root).error
    report = resume(root)
    assert (report.error, len(report.tests), report.cost_usd) == (None, 2, 0.75)
    assert "test_member" in (home / "runs" / report.run / "unjudged.patch").read_text()


def test_only_the_agent_the_model_and_the_budget_can_change(root):
    run = run_script(root, FIRST, HALF, REST, max_turns=5)[0].run
    with pytest.raises(UsageError, match="keeps its `max_turns`"):
        resume(root, max_turns=9)
    with pytest.raises(UsageError, match="has other targets"):
        resume(root, run, f"{CART}::price")

    resume(root, run, CART, max_turns=5, budget=20, model="other")

    last = read_calls(root.parent)[-1]
    assert (last["left"], last["model"], last["session"]) == (19.25, "other", None)


def test_another_projects_run_is_named_but_not_resumed_unasked(root, tmp_path_factory):
    run = run_script(root, HALF)[0].run
    with pytest.raises(UsageError, match=f"--resume {run}"):
        api.resume(repo=tmp_path_factory.mktemp("elsewhere"))


def test_a_run_at_work_is_not_taken_over_and_clean_spares_it_while_it_can_go_on(root, home):
    run = run_script(root, HALF)[0].run
    with hold_lock(home / "runs" / run / LOCK), pytest.raises(ScateError, match="still at work"):
        resume(root)
    assert invoke_json("clean")["copies"] == 0
    shutil.rmtree(home / "runs" / run / "history")
    assert "lost its private copy" in invoke("run", "--resume", run, status=1).stderr


def test_a_command_that_holds_a_key_is_asked_for_again(root, home):
    command = "API_KEY=hunter2hunter2; true"
    settings = {"python": sys.executable, "mutation": {"limit": 0}, "max_turns": 1}
    with mock.patch("scate.supervisor.drivers.run.supervise", side_effect=KeyboardInterrupt):
        assert api.run(CART, repo=root, agent_cmd=command, **settings).interrupted
    assert not [f for f in home.rglob("*") if f.is_file() and b"hunter2" in f.read_bytes()]
    with pytest.raises(UsageError, match="Give it again with --agent-cmd"):
        api.resume(repo=root)
    assert not api.resume(repo=root, agent_cmd=command).interrupted


@pytest.mark.slow
@pytest.mark.parametrize("sign", [signal.SIGTERM, signal.SIGKILL])
def test_a_turn_that_was_in_the_real_gates_is_not_taken_again(tmp_path, home, sign):
    root = shop(tmp_path, QUICK)
    agent = scripted(tmp_path / "agent", FIRST["files"], REST["files"])
    command = scate_command("run", CART, "--agent-cmd", agent.command, "--max-turns", 2)
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE) as running:
        while running.poll() is None and not (len(agent.prompts) == 2 and is_answered(home)):
            time.sleep(0.02)
        running.send_signal(sign)

    report = json.loads(scate("run", "--resume", "--json", cwd=root).stdout)

    assert (len(agent.prompts), report["cost_sources"].keys()) == (2, {"time"})
    assert git(root, "show", f"{report['branch']}:{NEW}") == REST["files"][NEW].strip()


def is_answered(home):
    with closing(Store(home)) as store:
        return store.read("SELECT json_extract(job, '$.pending.stage') FROM targets") == "answered"


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap, for a small disk")
def test_an_answer_outlives_a_disk_that_fills_meanwhile(tmp_path):
    disk, root = write(tmp_path / "disk", {"nothing": ""}), shop(tmp_path, QUICK)
    filling = REST["files"] | {"$": f"cat /dev/zero > {disk}/filler; true"}
    agent = scripted(tmp_path / "agent", FIRST["files"], filling)
    script = f'"$@" {CART} --max-turns 2 --agent-cmd "$0"; echo "status $?" >&2; '
    script += f'rm {disk}/filler; "$@" --resume --json'
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(96 << 20), "--tmpfs", disk]
    done = subprocess.run(
        [*small, "sh", "-c", script, agent.command, *scate_command("run")],
        cwd=root,
        env=os.environ | {"SCATE_HOME": str(disk / "home")},
        capture_output=True,
        text=True,
    )
    assert "Traceback" not in done.stderr
    assert all(each in done.stderr for each in ("The disk is full", "--resume", "status 1"))
    report = json.loads(done.stdout)
    assert (len(report["tests"]), len(agent.prompts)) == (2, 2)
    assert report["cost_sources"].keys() == {"time"}
