"""`scate step`: the driver writes in the checkout, and scate only reads it."""

import json
import os
import re
import shlex
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from unittest.mock import Mock

import pytest
from click.testing import CliRunner

from scate.supervisor.drivers import deliver
from scate.supervisor.drivers.step.session import StepCall, step
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.locks import checkout_lock, hold_lock
from support.agents import scate
from support.engine import ASKING
from support.outside import click_group, invoke, invoke_json
from support.projects import git, snapshot, write
from support.shop import (
    AVERAGE,
    BUG,
    CART,
    EXISTING,
    FILES,
    IMPORTS,
    MEMBER,
    NEGATIVE,
    NEW,
    SOURCE,
    shop,
)

WRONG = "\n\ndef test_wrong():\n    assert price(3) == 31\n"
AGAIN = MEMBER.replace("test_member", "test_member_again")
OPTIONS = {"python": sys.executable, "policy": "fixed:continue"}


@pytest.fixture
def root(tmp_path, home):
    (home / "config.yaml").write_text("mutation: {limit: 0}\n")
    return shop(tmp_path)


@pytest.fixture
def asking(root, home, table, monkeypatch):
    own = {"arms": [ASKING], "policy": "fixed:asking", "python": sys.executable}
    (home / "config.yaml").write_text(json.dumps(own | {"mutation": {"limit": 0}}))
    monkeypatch.chdir(root)
    return root


def start(root, *targets, **options):
    return step(StepCall(root, targets or (CART,), OPTIONS | options))


def after_writing(root, files, **call):
    write(root, files)
    before = snapshot(root)
    taken = step(StepCall(root, **call))
    assert snapshot(root) == before
    return taken


def rejected(taken):
    return [each.what for each in taken.judged.rejected]


def test_a_driver_that_does_what_is_printed_gets_through(root, home):
    flags = ("--python", sys.executable, "--policy", "fixed:continue", "--agent", "me")
    first = scate("step", CART, *flags, cwd=root).stdout
    write(root, {NEW: IMPORTS + MEMBER + AGAIN + NEGATIVE + AVERAGE})
    before = snapshot(root)

    test_command = re.search(r"run your tests with `(.+?)`", first)[1]
    tried = subprocess.run(f"{test_command} -q", shell=True, capture_output=True, text=True)
    assert "5 passed" in tried.stdout
    following = re.findall(r"run `(.+?)` and follow", first)[-1]
    done = subprocess.run(
        shlex.split(following), cwd=root / "tests", capture_output=True, text=True
    )
    assert done.stdout.startswith("scate is done"), done.stderr
    assert snapshot(root) == before

    report = json.loads(scate("step", CART, *flags, "--json", cwd=root).stdout)
    assert (report["done"], report["dropped"], report["agent"]) == (True, 1, "me")
    told = invoke("report").stdout
    command = report["headline"]["next_steps"][0]["command"]
    assert (command in done.stdout, command in told, " merge " in told) == (True, True, False)
    subprocess.run(command, shell=True, check=True)
    assert (root / NEW).read_text().strip() == git(root, "show", f"{report['branch']}:{NEW}")
    assert snapshot(root) != before
    assert not list(home.glob("runs/*/copy"))
    with closing(Store(home)) as store:
        assert [each.result.kept for each in store.read_history("me/default")] == [4]


@pytest.mark.slow
def test_what_would_be_rejected_is_told_once_and_again_when_edited(root):
    start(root)
    edits = {
        "pyproject.toml": FILES["pyproject.toml"] + "# mine\n",
        "tests/test_old.py": EXISTING.replace("== 10", "> 0"),
    }
    first = after_writing(root, {NEW: IMPORTS + MEMBER + WRONG, "notes.md": "mine", **edits})
    assert first.judged.kept == (f"{NEW}::test_member",)
    assert set(rejected(first)) == {
        "pyproject.toml",
        "tests/test_old.py::test_one",
        f"{NEW}::test_wrong",
    }
    assert not re.search("undone|removed|put back|restored", first.text)

    second = after_writing(root, {NEW: IMPORTS + NEGATIVE + MEMBER + WRONG})
    assert (second.judged.kept, rejected(second)) == ((f"{NEW}::test_negative",), [])
    assert "test_wrong" not in second.text

    text = IMPORTS + NEGATIVE + MEMBER + WRONG.replace("31", "32")
    last = after_writing(root, {NEW: text}, finish=True)
    assert rejected(last) == [f"{NEW}::test_wrong"]
    assert "test_wrong" in last.text
    assert last.report.targets[0].stop_reason == "ended_early"
    assert git(root, "diff", "--name-only", "HEAD", last.report.branch) == NEW


@pytest.mark.slow
def test_the_next_target_hears_of_the_last_turn_and_shares_its_file(root):
    start(root, f"{CART}::average", f"{CART}::price", max_turns="1")
    second = after_writing(root, {NEW: IMPORTS + WRONG + AVERAGE})
    assert f"{CART}::price" in second.text
    assert "test_wrong" in second.text

    last = after_writing(root, {NEW: IMPORTS + WRONG + AVERAGE + MEMBER})
    assert rejected(last) == []
    assert set(last.report.tests) == {f"{NEW}::test_average", f"{NEW}::test_member"}


def test_an_instruction_is_repeated_once_and_an_idle_driver_is_let_go(root, table):
    first = start(root)
    calls = [step(StepCall(root)) for _ in range(4)]
    assert (calls[0].text, calls[0].judged) == (first.text, None)
    assert [each.repeated for each in calls] == [True, False] * 2
    assert "Try another way in" in calls[1].text
    assert calls[-1].report.targets[0].stop_reason == "no_progress"

    assert step(StepCall(root)) == replace(calls[-1], judged=None, repeated=True)
    assert step(StepCall(root, (CART,), OPTIONS, new=True)).run != first.run


def test_other_targets_or_options_are_refused_while_a_session_is_under_way(root, table):
    with pytest.raises(UsageError, match="No session is under way"):
        step(StepCall(root, finish=True))
    first = start(root, max_turns="2")
    with pytest.raises(UsageError, match=f"on {CART}.*--finish"):
        start(root, "src")
    with pytest.raises(UsageError, match="with --max-turns 2"):
        start(root, max_turns="3")
    assert start(root, f"./{CART}").run == first.run


def test_a_call_that_is_interrupted_while_it_delivers_leaves_the_session_open(root, home, table):
    run = start(root).run
    write(root, {NEW: IMPORTS + MEMBER})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deliver, "finalise", Mock(side_effect=KeyboardInterrupt))
        with pytest.raises(KeyboardInterrupt):
            step(StepCall(root, finish=True))
    (home / "runs" / run / "history/index.lock").touch()
    report = step(StepCall(root, finish=True)).report
    assert (report.interrupted, report.notes, len(report.tests)) == (False, (), 1)


@pytest.mark.parametrize("then", [{NEW: IMPORTS + MEMBER + AVERAGE}, None], ids=["mended", "not"])
def test_a_fault_in_the_gates_does_not_hold_the_session(root, table, then):
    start(root)
    after_writing(root, {NEW: IMPORTS + MEMBER})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("scate.supervisor.gates.verify.verify", Mock(side_effect=RuntimeError))
        with pytest.raises(ScateError, match=r"RuntimeError.*--finish"):
            after_writing(root, {NEW: IMPORTS + MEMBER + NEGATIVE})
        if then:
            patch.undo()
        last = after_writing(root, then or {}, finish=True)
    assert len(last.report.tests) == (2 if then else 1)
    assert ("has not been judged" in last.text, "test_negative" in str(last.report)) == (
        not then,
        False,
    )


def test_nothing_to_add_takes_one_call(root, table, monkeypatch):
    start(root, max_turns="1")
    monkeypatch.chdir(root)
    assert invoke("step", "--reply", "Nothing to add.").stdout.startswith("scate is done")


def test_questions_are_printed_one_by_one_and_their_answers_reach_the_arm(asking):
    first = invoke("step", CART).stdout
    assert first.startswith("scate has a question.\n\nturn 0?")
    assert "--reply - <<'ANSWER'" in first
    second = CliRunner().invoke(click_group(), ["step", "--reply", "-", "--json"], input="Yes")
    assert json.loads(second.stdout)["is_question"]
    assert "Yes, and why?" in json.loads(second.stdout)["instruction"]
    assert invoke("step", "--reply", "Because.").stdout.count("Because. So far: None") == 1


def test_a_question_that_is_ignored_twice_is_the_last(asking):
    invoke("step", CART)
    assert "the question stands" in invoke("step").stdout
    assert "Go on." in invoke("step").stdout
    write(asking, {NEW: IMPORTS + MEMBER})
    assert "Go on." in invoke("step").stdout


@pytest.mark.parametrize(
    ("flags", "is_asked"),
    [(["--json"], False), (["--no-questions"], False), (["--json", "--questions"], True)],
)
def test_a_program_gets_questions_only_if_it_asks_for_them(asking, flags, is_asked):
    assert ("turn 0?" in invoke("step", CART, *flags).stdout) == is_asked


def test_tests_that_are_written_during_a_question_are_delivered_by_finish(asking):
    invoke("step", CART)
    write(asking, {NEW: IMPORTS + MEMBER})
    assert invoke_json("step", "--finish")["tests"] == [f"{NEW}::test_member"]


@pytest.mark.slow
def test_a_reply_can_call_a_mutant_equivalent(root, home):
    (home / "config.yaml").write_text("mutation: {limit: 30}\n")
    mutant = re.search(r"@@ (\S+),", start(root, policy="fixed:add_mutants").text)[1]
    words = f"EQUIVALENT {mutant}: nobody could tell"
    report = step(StepCall(root, finish=True, words=words, is_reply=True)).report
    assert [(c.mutant, c.reason) for c in report.targets[0].claimed_equivalent] == [
        (mutant, "nobody could tell")
    ]


FIXED = SOURCE.replace("sum(prices) / len(prices)", "sum(prices) / max(len(prices), 1)")
MENDED = "\n\ndef test_empty():\n    assert average([]) == 0\n"


@pytest.mark.slow
@pytest.mark.parametrize("commits", [False, True])
def test_a_session_goes_on_after_a_fix_and_keeps_the_test_that_showed_the_bug(root, commits):
    start(root)
    after_writing(root, {NEW: IMPORTS + AVERAGE + BUG})
    write(root, {CART: "# Fixed.\n" + FIXED})
    commits and git(root, "commit", "-qm", "Fix", CART)

    told = step(StepCall(root))
    assert (told.judged, told.repeated) == (None, False)
    assert f"do not hold for the changed source: `{NEW}::test_empty`" in told.notice

    last = after_writing(root, {NEW: IMPORTS + AVERAGE + MENDED}, finish=True)
    assert (rejected(last), last.report.targets[0].suspected_bugs) == ([], ())
    assert f"{NEW}::test_empty" in last.report.tests
    assert f"pass now: `{NEW}::test_empty`" in last.text
    assert "xfail" not in last.text
    assert ("need your uncommitted work" in "".join(last.report.notes)) != commits
    assert git(root, "diff", "--name-only", "HEAD", last.report.branch) == NEW
    assert "# Fixed." in invoke("report", "--html", "-").stdout


@pytest.mark.slow
def test_source_that_is_broken_loses_nothing(root):
    start(root)
    after_writing(root, {NEW: IMPORTS + MEMBER})
    write(root, {CART: "def price(:"})
    with pytest.raises(ScateError, match=r"does not parse.*--finish"):
        step(StepCall(root))
    assert step(StepCall(root, finish=True)).report.tests == (f"{NEW}::test_member",)


def test_a_long_break_costs_one_turn_timeout(root, home, table):
    start(root, turn_timeout="10m")
    with closing(Store(home)) as store:
        (job,) = store.list_jobs(run := store.read_session(root).run)
        store.save_job(run, job.with_turn(given=time.time() - 86400))
    step(StepCall(root))
    assert step(StepCall(root)).judged.result.cost_usd == pytest.approx(3.0 / 6)


def test_calls_at_the_same_time_share_one_session(root, table):
    taken = []
    callers = [threading.Thread(target=lambda: taken.append(start(root))) for _ in range(2)]
    with hold_lock(checkout_lock(root)):
        for each in callers:
            each.start()
    for each in callers:
        each.join()
    assert taken[0].run == taken[1].run
    assert sorted(each.repeated for each in taken) == [False, True]


def test_a_session_whose_copy_was_deleted_says_so_and_makes_way(root, home, table):
    run = start(root).run
    os.rename(home / "runs" / run, home / "gone")
    with pytest.raises(ScateError, match="lost its private copy"):
        step(StepCall(root))
    assert start(root).run != run


@pytest.mark.skipif(sys.platform != "linux", reason="macOS allows no such name")
def test_odd_file_names_are_stored_and_keys_are_not(root, home, table):
    (home / "config.yaml").write_text(
        "mutation: {limit: 0}\nagents: {claude: {env: {KEY: not-for-the-store}}}\n"
    )
    (root / os.fsdecode(b"caf\xe9.txt")).write_text("")
    start(root)
    assert step(StepCall(root)).repeated
    assert not [file for file in home.glob("scate.db*") if b"not-for-the" in file.read_bytes()]
