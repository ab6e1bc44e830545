import json
import os
import re
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from scate.supervisor.store.store import Store
from support.agents import scate
from support.engine import read_calls
from support.projects import git
from support.reviewing import AGENT, AVERAGE_FIX, MEMBER_FIX, claim, hunt, opinion, prepare_hunt
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEW, shop, supervise

EMPTY = claim("empty", "average([]) == 0", "an empty cart has no average")
PINNING = "\n\ndef test_owed():\n    assert price(0, member=True) == -5\n"


def on_branch(root, report):
    return git(root, "show", f"{report.branch}:{NEW}")


def test_claims_are_reviewed_fixed_merged_ranked_and_paid_by_their_verdicts(tmp_path, home):
    root = shop(tmp_path)
    written = [
        claim("dearer", "price(1) == 11"),
        EMPTY,
        claim("no_tuple", "average(()) == 0.0"),
        claim("free", "price(0, member=True) == 0"),
        claim("made_up", "price(3) == 25"),
        PINNING,
        MEMBER,
    ]
    dearer = [{"path": CART, "old": "count * 10", "new": "count * 11"}]
    opinions = {
        "== 11": opinion(fix=dearer),
        "average": opinion(fix=AVERAGE_FIX, accepted=50),
        "price(0,": opinion(fix=[{"path": CART, "old": "total", "new": "sum"}]),
        "== 25": opinion("refuted"),
    }
    report, agent = hunt(
        root,
        {NEW: IMPORTS + "".join(written)},
        opinions=opinions,
        mended={"price(0,": {"fix": MEMBER_FIX}, "== 11": {"fix": [dearer[0] | {"old": "none"}]}},
        goal="bugs",
        keep="all",
    )

    (free,), (empty, twin), (doubted,) = report.bugs
    assert (free.verdict, free.score, free.where) == ("confirmed", 0.9, f"{CART}:9")
    assert (empty.verdict, empty.score, twin.id) == ("confirmed", 0.5, empty.id)
    assert (doubted.verdict, doubted.score) == ("doubted", 0.45)
    assert "tests/test_old.py::test_one" in doubted.warnings[0]
    assert subprocess.run(["git", "apply", "--check", free.fix], cwd=root).returncode == 0

    (target,) = report.targets
    assert [each.test for each in target.refuted_bugs] == [f"{NEW}::test_made_up"]
    assert {each.what.partition("::")[2]: each.reason for each in target.withdrawn} == {
        "test_made_up": "a second opinion refuted it",
        "test_owed": f"it pins the bug {free.id} as right",
    }
    delivered = on_branch(root, report)
    assert "test_member" in delivered
    assert "test_made_up" not in delivered
    assert "test_owed" not in delivered
    assert git(root, "diff", "--name-only", "HEAD", report.branch).split() == [NEW]
    assert report.dropped == 0

    review, mending = (each["text"] for each in read_calls(agent, "ask"))
    assert "an empty cart" not in review
    assert "test_made_up" not in review
    assert "the text to replace is in 3 places" in mending
    assert target.turns[0].reward == pytest.approx((0.9 + 0.5) * 2 - 0.07)
    with closing(Store(home)) as store:
        (lesson,) = store.read_history(f"{AGENT}/default")
    assert (lesson.result.gain, lesson.result.cost_usd) == pytest.approx((1.4 * 40, 0.07))


def test_an_unreviewed_claim_is_delivered_earns_nothing_and_teaches_nothing(tmp_path, home):
    root = shop(tmp_path)
    invented = 'the docstring says "an empty cart costs nothing at all"'
    files = {NEW: IMPORTS + claim("free", "price(0, member=True) == 0", invented)}
    report, _ = supervise(root, files, policy="once", goal="bugs")
    ((bug,),) = report.bugs
    assert (bug.verdict, bug.score, bug.fix, bug.where) == ("unreviewed", 0, None, f"{CART}:4")
    assert "quotation that is not in the project" in bug.warnings[0]
    (turn,) = report.targets[0].turns
    assert (turn.arm, turn.reward) == ("hunt_bugs", -turn.cost_usd)
    assert "test_free" in on_branch(root, report)
    with closing(Store(home)) as store:
        assert store.read("SELECT count(*) FROM turns WHERE learnable") == 0


def test_code_that_does_not_parse_is_a_fair_way_for_a_claim_to_fail(tmp_path):
    written = claim("written", "eval(f'{price(0, member=True)} +') == 0")
    report, _ = hunt(shop(tmp_path), {NEW: IMPORTS + written}, goal="tests", policy="once")
    assert "SyntaxError" in report.bugs[0][0].failure


@pytest.mark.slow
def test_the_goal_of_tests_pays_for_no_review(tmp_path):
    files = {NEW: IMPORTS + EMPTY + AVERAGE}
    report, agent = hunt(shop(tmp_path), files, goal="tests", policy="fixed:continue")
    assert [cases[0].verdict for cases in report.bugs] == ["unreviewed"]
    assert not read_calls(agent, "ask")


@pytest.mark.slow
def test_a_second_run_keeps_the_id_and_pays_for_nothing_twice(tmp_path):
    root, opinions = shop(tmp_path), {"average": opinion(fix=AVERAGE_FIX)}
    first, _ = hunt(root, {NEW: IMPORTS + EMPTY}, opinions=opinions, goal="bugs")
    renamed = claim("nothing", "average([]) == 0", "other words")
    second, agent = hunt(root, {NEW: IMPORTS + renamed}, goal="bugs", afresh=True)
    ((old,),), ((new,),) = first.bugs, second.bugs
    assert (new.id, new.verdict, new.score) == (old.id, "confirmed", old.score)
    assert new.fix
    assert not read_calls(agent, "ask")
    assert "an empty cart has no average` (confirmed)" in read_calls(agent)[0]["text"]
    assert second.targets[0].turns[0].reward == pytest.approx(-0.05)


def test_a_claim_that_the_project_has_is_not_new_in_any_form(tmp_path):
    merged = IMPORTS + claim("free", "price(0, member=True) == 0")
    root = shop(tmp_path, {NEW.replace("new", "merged"): merged})
    copies = claim("copy", "price(0, member=True) == 0") + claim("other", "price(0, True) >= 0")
    report, _ = hunt(root, {NEW: IMPORTS + copies}, opinions={">= 0": opinion(fix=MEMBER_FIX)})
    assert (report.bugs, report.branch) == ([], None)
    assert [each.reason[:37] for each in report.targets[0].withdrawn] == 2 * [
        "the project's tests have this bug alr"
    ]


CASES = """

def cases():
    return [1, pytest.param(3, marks=pytest.mark.xfail(strict=True, reason="a"))]


@pytest.mark.parametrize("count", cases())
def test_made(count):
    assert price(count) == 10


@pytest.mark.parametrize("prices", [
    pytest.param([2], marks=pytest.mark.xfail(strict=True, reason="b")),
    pytest.param([], marks=pytest.mark.xfail(strict=True, reason="c")),
])
def test_listed(prices):
    assert average(prices) == 0
"""


@pytest.mark.slow
def test_a_refuted_case_goes_and_a_confirmed_one_beside_it_stays(tmp_path):
    root = shop(tmp_path)
    opinions = {"assert ": opinion("refuted"), "ZeroDivisionError": opinion(fix=AVERAGE_FIX)}
    report, _ = hunt(root, {NEW: IMPORTS + CASES}, opinions=opinions, keep="all")
    assert [cases[0].reason for cases in report.bugs] == ["c"]
    assert re.findall(r'reason="(.)"', on_branch(root, report)) == ["c"]


@pytest.mark.slow
def test_a_campaign_checks_its_claims(tmp_path):
    root, opinions = shop(tmp_path), {"average": opinion(fix=AVERAGE_FIX)}
    settings = prepare_hunt(root, {NEW: IMPORTS + EMPTY}, opinions=opinions)[0]
    (config := tmp_path / "config.yaml").write_text(json.dumps(settings))
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    start = ["campaign", "start", "--foreground", "--goal", "bugs", "--json", "--config", config]
    (target,) = json.loads(scate(*start, cwd=root, env=environment).stdout)["targets"]
    (bug,) = target["suspected_bugs"]
    assert (bug["verdict"], Path(bug["fix"]).is_file()) == ("confirmed", True)


@pytest.mark.slow
def test_the_search_for_properties_has_hypothesis_and_no_delivered_test_does(tmp_path):
    search = "from hypothesis import given, strategies as st\nfrom shop.cart import average\n"
    search += "@given(st.lists(st.just(1)))\ndef test_search(xs):\n    assert average(xs) == 1\n"
    log = tmp_path / "log"
    turn = {"tests/test_search.py": search, NEW: IMPORTS + EMPTY}
    turn["$"] = f"./.scate/test tests/test_search.py > {log}; true"
    report, _ = supervise(shop(tmp_path), turn, policy="fixed:hunt_properties")
    assert "ZeroDivisionError" in log.read_text()
    assert report.tests == (f"{NEW}::test_empty",)
