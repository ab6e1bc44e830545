"""Every form of a report gives one headline, and its command takes the tests."""

import json
import re
import shutil
import subprocess
import sys
from html import unescape

import pytest

from scate.supervisor.model.gain import Gain
from scate.supervisor.report.headline import make_headline
from scate.supervisor.report.words import price_gain
from support.campaign import campaign, make_tabled_shop, use_inline_workers
from support.engine import run_script, script
from support.outside import invoke, invoke_json
from support.projects import git, write
from support.shop import CART, IMPORTS, MEMBER, NEW, shop

WRITES = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.25}


def paste(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, capture_output=True, text=True)


def list_forms(run):
    """The text of a run's report in the terminal, in Markdown and on the page."""
    page = invoke("report", run, "--html", "-").stdout.partition("<noscript id")[0]
    page = " ".join(unescape(re.sub("<[^>]*>", "", page)).split())
    return invoke("report", run).stdout, invoke("report", run, "--markdown", "-").stdout, page


@pytest.mark.parametrize("kind", ["branch", "applied", "no git", "no commit", "uncommitted"])
def test_the_commands_work_for_each_kind_of_run(table, tmp_path, kind):
    root, reply = shop(tmp_path / "it's $here"), WRITES
    if kind in ("no git", "no commit"):
        shutil.rmtree(root / ".git")
    if kind == "no commit":
        git(root, "init", "-q")
    if kind == "uncommitted":
        write(root, {"tests/helpers.py": "ONE = 1\n"})
        reply = {"files": {**WRITES["files"], "tests/helpers.py": "ONE = 1\nTWO = 2\n"}}
    report, _ = run_script(root, reply, max_turns=1, apply=kind == "applied")
    headline = make_headline(report)

    for step in headline.next_steps:
        assert all(step.inside(report.repo) in text for text in list_forms(report.run))
        assert paste(step.command, tmp_path).returncode == 0
    assert "test_member" in (root / NEW).read_text()
    assert headline.title == "1 new passing test. No suspected bugs."


def test_a_run_with_no_tests_offers_nothing_to_take(table, tmp_path):
    report, _ = run_script(shop(tmp_path), {}, max_turns=1)
    for text in list_forms(report.run):
        assert "No new tests. No suspected bugs." in text
        assert ("nothing to take" in text, "git merge" in text) == (True, False)


def test_a_stopped_campaign_says_so_and_its_status_has_the_headline(tmp_path, monkeypatch):
    use_inline_workers(monkeypatch)
    replies = WRITES, {"outcome": "interrupted", "cost_usd": 0.125}
    root = make_tabled_shop(tmp_path, monkeypatch, **script(tmp_path, *replies))
    campaign(root, "start", CART, "--foreground", status=130)
    assert "1 new passing test so far." in invoke("campaign", "status", "--repo", root).stdout

    status = campaign(root, "stop")
    said = invoke("campaign", "status", "--repo", root).stdout
    terminal, *others = list_forms(status["run"])
    assert (status["state"], status["stopped"]) == ("finished", True)
    assert all(
        re.search(r"\bstopped[. ]", each) for each in (said, invoke("runs").stdout, terminal)
    )
    assert status["headline"] == invoke_json("report", status["run"])["headline"]
    for text in (said, terminal, *others):
        assert "1 new passing test. No suspected bugs." in text
        assert ("Spent $0.38" in text, f"git merge {status['branch']}" in text) == (True, True)

    monkeypatch.chdir(shop(tmp_path / "other"))
    assert "There is no campaign in" in invoke("campaign", "stop", status=1).stderr


def test_a_sessions_last_words_have_the_headline_and_no_merge(table, tmp_path, monkeypatch):
    settings = {"scate": 1, "sandbox": {"mode": "off"}, "mutation": {"limit": 0}}
    monkeypatch.chdir(root := shop(tmp_path, {"scate.yaml": json.dumps(settings)}))
    invoke("step", CART, "--python", sys.executable, "--policy", "once")
    write(root, {NEW: IMPORTS + MEMBER})
    done = invoke_json("step", "--finish")
    for text in (invoke("step").stdout, *list_forms(done["run"])):
        assert "1 new passing test. No suspected bugs." in text
        assert ("The tests are in your checkout" in text, "git merge" in text) == (True, False)
    assert done["headline"] == invoke_json("runs")["runs"][0]["headline"]


def test_the_parts_of_a_gain_add_up_to_its_worth():
    gain = Gain(1, 2, 3, 4, tidiness=-0.5, requirements=5, claims=6, bug_points=7)
    parts = price_gain(gain, 0.05)
    assert (sum(parts.values()), all(parts.values())) == (pytest.approx(gain.points * 0.05), True)
