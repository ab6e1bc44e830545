"""Whole campaigns, through the command line."""

import json
import subprocess
import sys
import time

import pytest

from support.agents import scate
from support.campaign import (
    ONE_MORE,
    PAID,
    campaign,
    module,
    night,
    paid,
    project,
    rows,
)
from support.projects import git, snapshot, write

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


def outcome(report):
    return {
        each["path"][9:-3]: (len(each["turns"]), each["stop_reason"]) for each in report["targets"]
    }


@pytest.mark.slow
def test_two_workers_that_write_one_conftest_give_one_sound_commit_each(tmp_path, home):
    root, hook = project(tmp_path, a=1, b=2), 'cat "$SCATE_SUMMARY" > "../told-$SCATE_TESTS"'
    before = snapshot(root)
    flags = ("--agent-cmd", WITH_A_FIXTURE, "--max-turns", 1, "--on-finish", hook)
    report = night(root, *flags, "--workers", 2)
    assert outcome(report) == {"a": (1, "max_turns"), "b": (1, "max_turns")}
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


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (("start", "--agent-cmd", "true", "--workers", "0"), 2, "--workers: "),
        (("status",), 1, "There is no campaign"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, args, status, message):
    assert message in campaign(tmp_path, *args, status=status)


@pytest.mark.slow
def test_a_detached_start_tells_what_is_wrong_and_leaves_nothing(tmp_path, home):
    root = project(tmp_path, a=1)
    assert "no src/shop/b.py" in campaign(
        root, "start", "src/shop/b.py", "--agent-cmd", "true", status=2
    )
    assert (rows(home, "SELECT id FROM campaigns"), list(home.glob("runs/*"))) == ([], [])


@pytest.mark.slow
def test_the_budget_goes_to_the_best_targets_and_a_later_campaign_skips_them(tmp_path, home):
    root = project(tmp_path, settings=paid(1), small=1, large=9, middle=5)
    report = night(root, "--budget", "$2.50", "--max-turns", 1, "--workers", 4)
    done, unreached = (1, "max_turns"), (0, "budget")
    assert outcome(report) == {"large": done, "middle": done, "small": unreached}
    assert report["cost_usd"] == 2
    write(root, {"src/shop/middle.py": module(6)})

    def plan(*flags):
        return {
            each["path"][9:-3] for each in campaign(root, "start", "--dry-run", *flags)["targets"]
        }

    assert plan("--max-turns", 1) == {"middle", "small"}
    assert plan("--max-turns", 2) == {"large", "middle", "small"}


@pytest.mark.slow
def test_a_limit_passes_the_work_to_a_fallback_and_then_is_slept_out(tmp_path, home):
    spare, files = "support.campaign:Spare", [tmp_path / "first.json", tmp_path / "second.json"]
    files[0].write_text(json.dumps([{"outcome": "usage_limit", "resets_in": 3600}]))
    files[1].write_text(json.dumps([{"outcome": "usage_limit", "resets_in": 4}]))
    options = [{"options": {"price": 0.1, "replies": str(file)}} for file in files]
    own = {"agent": PAID, "agents": dict(zip((PAID, spare), options, strict=True))}
    root = project(tmp_path, settings=own | {"retry": {"attempts": 0}}, a=2)
    report = night(root, "--fallback", spare, "--max-turns", 1)
    assert (outcome(report), len(report["tests"])) == ({"a": (1, "max_turns")}, 1)
    assert rows(home, "SELECT learner FROM turns WHERE learnable") == [(f"{spare}/default",)]


@pytest.mark.slow
def test_one_targets_failure_does_not_end_the_night(tmp_path):
    agent = f'case "$SCATE_TARGET" in *bad.py) echo choked >&2; exit 3;; esac; {ONE_MORE}'
    report = night(project(tmp_path, bad=9, good=0), "--agent-cmd", agent)
    assert outcome(report) == {"bad": (2, "agent_failed"), "good": (1, "nothing_left")}
    assert any("bad.py was given up" in note and "choked" in note for note in report["notes"])


@pytest.mark.slow
def test_repeated_failures_of_the_agent_end_it_with_the_reason(tmp_path):
    root = project(tmp_path, a=4, b=3, c=2, d=1)
    report = night(root, "--agent-cmd", "echo broken >&2; exit 3", status=1)
    assert "failed 6 times running" in report["error"]
    assert "broken" in report["error"]
    assert outcome(report)["d"] == (0, "agent_failed")


@pytest.mark.slow
def test_until_interrupts_a_turn_that_would_make_it_late(tmp_path):
    began = time.monotonic()
    report = night(project(tmp_path, a=1), "--agent-cmd", "sleep 900", "--until", "40s")
    assert outcome(report) == {"a": (0, "deadline")}
    assert time.monotonic() - began < 600


@pytest.mark.slow
def test_clean_drops_transcripts_and_old_copies_and_keeps_what_was_learned(tmp_path, home):
    report = night(project(tmp_path, a=0), "--agent-cmd", f"echo thinking; {ONE_MORE}")
    write(home / "runs", {f"{report['run']}/copy/left.py": "", "under-way/copy/kept.py": ""})
    transcripts = "SELECT transcript FROM replies"
    assert json.loads(scate("clean", "--json").stdout)["copies"] == 1
    assert rows(home, transcripts) == [("thinking\n",)]
    scate("clean", "--days", 0)
    assert rows(home, transcripts) == [("",)]
    assert rows(home, "SELECT sum(learnable) FROM turns") == [(1,)]
    left = {file.name for file in home.glob("runs/**/*") if file.is_file()}
    assert left == {"kept.py", "delivered", "log.jsonl", "tests.patch"}
