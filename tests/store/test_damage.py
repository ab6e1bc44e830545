"""A damaged store, whenever it is met, gets one message and a way on that keeps the file."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from scate.supervisor.drivers.step import hook
from scate.supervisor.drivers.step.session import StepCall
from scate.supervisor.errors import ScateError
from scate.supervisor.settings.home import scate_home
from scate.supervisor.store.store import Store
from support.campaign import campaign, make_tabled_shop, use_inline_workers
from support.engine import Scripted, read_calls, run_script, script
from support.outside import click_group, invoke
from support.projects import git, write
from support.shop import CART, IMPORTS, MEMBER, NEGATIVE, NEW

PAGE = 4096
FIRST = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.5}
SECOND = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE}, "cost_usd": 0.25}
DAMAGES = {
    "no database": lambda data: b"not a database, though it is long enough to be taken for one",
    "cut in half": lambda data: data[: len(data) // 2],
    "cut within the header": lambda data: data[:50],
    "the first page zeroed": lambda data: bytes(PAGE) + data[PAGE:],
    "a later page zeroed": lambda data: data[: 12 * PAGE] + bytes(PAGE) + data[13 * PAGE :],
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = make_tabled_shop(tmp_path, monkeypatch, **script(tmp_path, FIRST, SECOND))
    monkeypatch.chdir(root)
    use_inline_workers(monkeypatch)
    return root


def zero_table(name):
    """Zero a table's first page, under the feet of whoever has the store open."""
    with closing(sqlite3.connect(scate_home() / "scate.db")) as database:
        query = "SELECT rootpage FROM sqlite_master WHERE name = ?"
        (page,) = database.execute(query, [name]).fetchone()
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        zero = ["dd", "if=/dev/zero", f"bs={PAGE}", f"seek={page - 1}", "count=1", "conv=notrunc"]
        # Closing the file in this process would drop SQLite's locks.
        subprocess.run([*zero, f"of={scate_home()}/scate.db"], check=True, capture_output=True)
        database.execute("PRAGMA application_id = 1")  # so that the others read their pages anew


def zero_in_second_turn(monkeypatch, table):
    def send(self, request, send=Scripted.send):
        if len(read_calls(self.folder)) == 1:
            zero_table(table)
        return send(self, request)

    monkeypatch.setattr(Scripted, "send", send)


@pytest.mark.parametrize("damage", DAMAGES)
def test_nothing_is_paid_and_the_command_in_the_message_keeps_the_file(root, home, damage):
    invoke("run", CART, "--max-turns=1")
    damaged = DAMAGES[damage]((home / "scate.db").read_bytes())
    (home / "scate.db").write_bytes(damaged)

    for command in (["campaign", "start", "--foreground"], ["step"], ["run"]):
        said = invoke(*command, CART, status=1).stderr
        assert said.count("is damaged") == 1
    assert len(read_calls(root.parent)) == 1

    subprocess.run(re.search("`(.*)`", said)[1], shell=True, check=True)
    (kept,) = home.glob("damaged-*/scate.db")
    assert kept.read_bytes() == damaged
    invoke("run", CART, "--max-turns=1")
    assert len(read_calls(root.parent)) == 2


def test_no_zeroed_page_gives_a_traceback_or_a_changed_report(root, home):
    long = {"text": "I wrote a test. " * 600}
    run = run_script(root, FIRST | long, SECOND | long, max_turns=2)[0].run
    commands = [["runs", "--json"], ["report", run, "--json"], ["report", run, "--markdown", "-"]]
    sound, data = [invoke(*each).stdout for each in commands], (home / "scate.db").read_bytes()
    refusals = 0
    for start in range(0, len(data), PAGE):
        damaged = data[:start] + bytes(PAGE) + data[start + PAGE :]
        (home / "scate.db").write_bytes(damaged)
        for command, expected in zip(commands, sound, strict=True):
            done = CliRunner().invoke(click_group(), command, catch_exceptions=False)
            refusals += (is_refused := done.stderr.count("is damaged") == done.exit_code == 1)
            assert is_refused or done.stdout == expected, (start // PAGE, command)
        assert (home / "scate.db").read_bytes() == damaged
    assert refusals > 10


@pytest.mark.parametrize("text", [b'{"a": 1\0\0\0', b"\0\0\0", b"\xff\xfe"])
def test_a_value_that_sqlite_cannot_tell_from_a_sound_one_is_damage_too(home, text):
    with closing(Store(home)) as store:
        store.write("INSERT INTO sessions VALUES ('.', CAST(? AS TEXT))", text)
        with pytest.raises(ScateError, match="is damaged"):
            store.read_session(Path())


@pytest.mark.parametrize("table", ["replies", "targets", "runs"])
def test_a_run_that_meets_damage_halfway_saves_its_tests(root, home, monkeypatch, table):
    zero_in_second_turn(monkeypatch, table)
    said = invoke("run", CART, "--max-turns=2", status=1).stderr
    assert said.count("is damaged") == 1
    git(root, "apply", re.search(r"(\S+\.patch) has the tests", said)[1])
    assert "test_negative" in (root / NEW).read_text()


def test_a_campaign_that_meets_damage_halfway_ends_and_delivers(root, monkeypatch):
    zero_in_second_turn(monkeypatch, "verdicts")
    report = campaign(root, "start", CART, "--foreground", "--workers=1", status=1)
    assert "is damaged" in report["error"]
    assert "test_member" in git(root, "show", f"{report['branch']}:{NEW}")


def test_a_session_and_its_hook_give_the_same_message(root):
    invoke("step", CART)
    write(root, FIRST["files"])
    zero_table("verdicts")
    said = invoke("step", status=1).stderr
    assert "is damaged" in said
    assert "--finish" not in said
    answer = hook.answer(StepCall(root), json.dumps({"cwd": str(root)}).encode(), 600)
    assert answer["systemMessage"].startswith("scate let the agent stop: The store")
