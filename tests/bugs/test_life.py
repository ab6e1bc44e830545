import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from scate.supervisor import api
from scate.supervisor.cli.app import app
from support.engine import read_calls
from support.projects import git, write
from support.reviewing import AVERAGE_FIX, MEMBER_FIX, answer, claim, hunt, opinion
from support.shop import CART, IMPORTS, MEMBER, NEW, SOURCE, shop

EMPTY = claim("empty", "average([]) == 0", "an empty cart has no average")
FREE = claim("free", "price(0, member=True) == 0", "nothing costs \x1b[2J less than @nothing")
OPINIONS = {
    "average": opinion(fix=AVERAGE_FIX, expected="0", quotation="negative count"),
    "price(0,": opinion(fix=MEMBER_FIX, accepted=40),
}


def scate(*args, status=0, **options):
    done = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False, **options)
    assert done.exit_code == status, done.output
    return done.stderr if status else done.stdout


def list_states():
    bugs = json.loads(scate("bugs", "--json"))["bugs"]
    return {each["test"].partition("::")[2]: each["state"] for each in bugs}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(root := shop(tmp_path))
    return root


@pytest.mark.slow
def test_a_bug_is_listed_reproduced_reported_and_fixed(root, monkeypatch):
    report, _ = hunt(root, {NEW: IMPORTS + FREE + EMPTY}, opinions=OPINIONS)
    (empty,), (free,) = report.bugs
    listed = scate("bugs")
    assert listed.index(empty.id) < listed.index(free.id)
    assert "\x1b" not in listed
    assert scate("bugs", report.run[-4:]) == listed

    shown = scate("bugs", "show", empty.id[:5])
    assert ">   14     return sum(prices) / len(prices)" in shown
    assert f'"negative count" ({CART}:6)' in shown
    command = re.search(r"Reproduce\n +(.*)", shown)[1]
    ran = subprocess.run(command, shell=True, capture_output=True, text=True)
    assert "ZeroDivisionError" in ran.stdout
    git(root, "clean", "-fdq")
    issue = scate("bugs", "issue", empty.id)
    assert "assert average([]) == 0" in issue
    assert "+    return sum(prices) / len(prices) if prices else 0" in issue
    assert "xfail" not in issue
    assert not git(root, "status", "--porcelain")

    git(root, "merge", "-q", report.branch)
    scate("bugs", "fix", empty.id)
    assert list_states() == {"test_free": "open", "test_empty": "fixed"}
    write(root, {CART: (root / CART).read_text().replace("total -= 5", "total -= min(total, 5)")})
    assert f"{NEW}::test_free passes now, so remove its xfail mark" in scate("bugs")
    measured = api.measure(CART, python=sys.executable, mutation={"limit": 0})
    assert f"remove the xfail mark from {NEW}::test_free" in measured.notes[0]
    assert "fixed already" in scate("bugs", "fix", free.id)
    assert "pytest" not in (root / NEW).read_text()
    monkeypatch.setenv("PYTHONPATH", "src")
    ran = subprocess.run([sys.executable, "-m", "pytest", "-q"], capture_output=True, text=True)
    assert "3 passed" in ran.stdout


def test_an_outdated_fix_writes_nothing_and_the_users_own_is_noticed(root):
    ticket = write(root, {"ticket.md": "An empty cart has an average of 0.\n"}) / "ticket.md"
    spec = {"spec": [str(ticket)], "judge": "none"}
    report, _ = hunt(root, {NEW: IMPORTS + EMPTY}, opinions=OPINIONS, requirements=spec)
    ticket.unlink()  # what the run was told may be gone by the time of the fix
    changed = SOURCE.replace("/ len(prices)", "/ len([*prices])")
    write(root, {CART: changed})
    assert "The code has changed" in scate("bugs", "fix", report.bugs[0][0].id, status=1)
    assert (root / CART).read_text() == changed
    write(root, {CART: SOURCE.replace("/ len(prices)", "/ (len(prices) or 1)")})
    assert list_states() == {"test_empty": "fixed"}


def test_a_bug_of_another_branch_says_so_and_is_reopened_only_where_its_code_is(root):
    git(root, "switch", "-qc", "feature")
    git(root, "commit", "-qm", "Begin", "--allow-empty")
    again = claim("again", "average(()) == 0", "nor has an empty tuple")
    report, _ = hunt(root, {NEW: IMPORTS + EMPTY + again}, opinions=OPINIONS)
    ((bug, other),) = report.bugs
    assert f"{other.test}: {other.reason}" in scate("bugs", "show", bug.id)
    assert f"scate bugs show {bug.id}" in scate("bugs", bug.id, status=2)
    assert "found on the branch" not in scate("bugs")
    git(root, "switch", "-q", "-")
    assert "found on the branch feature" in scate("bugs")
    git(root, "switch", "-q", "feature")
    scate("bugs", "fix", bug.id)
    git(root, "commit", "-qam", "Fix")
    git(root, "switch", "-q", "-")
    write(root, {CART: SOURCE.partition("def average")[0]})
    assert "fixed (it was found on the branch feature)" in scate("bugs", "--all")
    write(root, {CART: SOURCE})
    assert set(list_states().values()) == {"open"}
    assert ".scate-dismissed.yaml" in scate("bugs", "dismiss", bug.id)


@pytest.mark.slow
def test_what_is_dismissed_or_deleted_does_not_come_back(root, tmp_path, monkeypatch):
    first, _ = hunt(root, {NEW: IMPORTS + EMPTY + FREE + MEMBER}, opinions=OPINIONS)
    scate("dismiss", first.bugs[0][0].id, "--why", "meant: 100% # so")
    scate("dismiss", f"{NEW}::test_member")
    assert "already" in scate("dismiss", f"{NEW}::test_empty")
    git(root, "merge", "-q", first.branch)
    git(root, "rm", "-q", NEW)
    assert list_states() == {"test_empty": "dismissed", "test_free": "dismissed"}

    again = claim("a", "average(tuple()) == 0") + FREE.replace("test_free", "test_b")
    again += "\n\ndef test_c():\n    paid = price(2, member=True)\n    assert paid == 15\n"
    second, agent = hunt(root, {"tests/test_more.py": IMPORTS + again})
    assert (second.tests, second.bugs) == ((), [])
    assert len(second.targets[0].withdrawn) == 3
    assert read_calls(agent)[0]["text"].count("(dismissed)") == 2


def test_bad_ids_and_a_broken_record_get_one_message(root):
    assert "No bug is on record" in scate("bugs")
    assert "has no bug 'abcdef0'" in scate("bugs", "show", "abcdef0", status=2)
    assert "There is no test" in scate("dismiss", "tests/test_old.py::test_none", status=2)
    write(root, {".scate-dismissed.yaml": "- test: a\n<<<<<<< HEAD\n- test: [\n"})
    assert ".scate-dismissed.yaml: line" in scate(
        "dismiss", "tests/test_old.py::test_one", status=2
    )
    report, agent = hunt(root, {})
    assert ".scate-dismissed.yaml" in report.error
    assert not read_calls(agent)


@pytest.mark.parametrize("reviewer", ["finder", "fresh"])
def test_a_session_asks_for_the_opinion_and_says_whose_it_was(root, reviewer):
    write(root, {"config.yaml": "scate: 1\nsandbox: {mode: 'off'}\n"})
    start = ["--goal", "bugs", "--policy", "once", "--python", sys.executable]
    assert "Find the bugs" in scate("step", CART, *start)
    write(root, {NEW: IMPORTS + EMPTY})
    question = scate("step")
    assert "Review claims of bugs" in question
    reply = answer(question, OPINIONS)
    if reviewer == "fresh":
        closing = scate("step", "--reply", reply.replace('{"claims"', '{"fresh": true, "claims"'))
    else:
        closing = scate("step", "--finish", "--reply", "-", input=reply)
    assert ("Confirmed by its finder" in closing) == (reviewer == "finder")
    (bug,) = json.loads(scate("bugs", "--json"))["bugs"]
    assert (bug["verdict"], bug["reviewer"]) == ("confirmed", reviewer)
