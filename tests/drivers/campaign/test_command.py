"""Whole campaigns, with the workers in this process and the tests judged from a table."""

import json
import time
from contextlib import closing

import pytest

from scate.supervisor.drivers.campaign import cluster
from scate.supervisor.drivers.remote.pool import open_pool
from scate.supervisor.engine.engine import Engine
from scate.supervisor.store.store import Store
from support import engine
from support.campaign import (
    SPARE,
    InlineWorkers,
    campaign,
    make_tabled_shop,
    rows,
    use_inline_workers,
)
from support.engine import ASKING, read_calls, script
from support.outside import invoke, invoke_json
from support.projects import write
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW

PRICE, MEAN = f"{CART}::price", f"{CART}::average"
FIRST = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.25}
SECOND = {"files": {NEW: IMPORTS + MEMBER + NEGATIVE}, "cost_usd": 0.25}
OTHER = {"files": {"tests/test_mean.py": IMPORTS + AVERAGE}, "cost_usd": 0.25}
CTRL_C = {"outcome": "interrupted", "cost_usd": 0.125}


@pytest.fixture
def make_shop(tmp_path, monkeypatch):
    """Its agent gives these replies, and the fallback those in `spare`."""
    use_inline_workers(monkeypatch)

    def make(*replies, spare=None, **settings):
        own = script(tmp_path, *replies, **settings)
        if spare:
            write(tmp_path, {"spare/script.json": json.dumps(spare)})
            own["agents"][SPARE] = {"options": {"folder": str(tmp_path / "spare")}}
            own["campaign"] = {"fallbacks": [SPARE]}
        return make_tabled_shop(tmp_path, monkeypatch, **own)

    return make


@pytest.fixture(params=["local", pytest.param("remote", marks=pytest.mark.slow)])
def anywhere(request, monkeypatch):
    """The flags for local workers, or for a cluster whose tasks are processes on this machine."""
    monkeypatch.setattr(cluster, "open_pool", lambda *_: open_pool(None, 1))
    return ("--scheduler", "unused") if request.param == "remote" else ()


def start(root, *args, status=0):
    return campaign(root, "start", "--foreground", *args, status=status)


def outcome(report):
    return [(len(each["turns"]), each["stop_reason"]) for each in report["targets"]]


@pytest.mark.parametrize(
    ("args", "status", "message"),
    [
        (("start", "--agent-cmd", "true", "--workers", "0"), 2, "--workers: "),
        (("status",), 1, "There is no campaign"),
        (("stop", "2020"), 2, "No campaign has an id that starts or ends with 2020"),
    ],
)
def test_bad_input_gets_one_message(tmp_path, args, status, message):
    assert message in campaign(tmp_path, *args, status=status)


def test_a_later_campaign_skips_what_was_finished_and_is_unchanged(make_shop):
    root = make_shop(FIRST)
    report = start(root, PRICE, MEAN, "--budget", "$0.30", "--max-turns", 1)
    assert (outcome(report), report["cost_usd"]) == ([(1, "max_turns"), (0, "budget")], 0.25)
    for name in (report["run"][:-1], report["run"][-4:], report["branch"]):
        assert campaign(root, "status", name)["run"] == report["run"]

    def plan(*flags):
        found = campaign(root, "start", PRICE, MEAN, "--dry-run", "--max-turns", *flags)
        return [each["name"] for each in found["targets"]]

    assert plan(1) == ["average"]
    assert plan(2) == plan(1, "--again") == ["price", "average"]
    write(root, {CART: (root / CART).read_text().replace("< 0", "< 1")})
    assert plan(1) == ["price", "average"]


def test_one_targets_failure_does_not_end_the_campaign(make_shop):
    crash = {"outcome": "crashed", "detail": "It choked."}
    report = start(make_shop(crash, crash, OTHER), PRICE, MEAN)
    assert outcome(report) == [(2, "agent_failed"), (1, "nothing_left")]
    assert any("price was given up" in note and "choked" in note for note in report["notes"])


def test_a_refusal_retires_the_agent_and_is_paid_for_but_is_no_turn(make_shop, tmp_path):
    root = make_shop({"outcome": "refused", "detail": "No price.", "cost_usd": 0.5})
    report = start(root, PRICE, MEAN, status=1)
    assert report["error"].endswith("cannot go on. No price.")
    assert (outcome(report), report["cost_usd"]) == ([(0, "agent_failed")] * 2, 0.5)
    assert len(read_calls(tmp_path)) == 1


def test_a_deadline_that_has_come_is_named(make_shop):
    assert outcome(start(make_shop(), CART, "--until", "0.01s")) == [(0, "deadline")]


def test_after_a_fallback_nobody_is_asked_for_the_planners_model(
    make_shop, anywhere, tmp_path, home
):
    limit = {"outcome": "usage_limit", "retry_at": time.time() + 3600}
    planning = {
        "arms": ["covqvalue"],
        "policy": "fixed:covqvalue",
        "planner": {"model": "cheap", "steps": 1},
    }
    root = make_shop(limit, spare=[FIRST, SECOND], **planning)
    report = start(root, CART, "--max-turns", 2, *anywhere)  # the first turn has its plan

    first, second = (read_calls(each, "ask") for each in (tmp_path, tmp_path / "spare"))
    assert [{each["model"] for each in calls} for calls in (first, second)] == [{"cheap"}, {None}]
    asked = "SELECT count(*) FROM replies WHERE side AND turn = (SELECT min(id) FROM turns)"
    assert rows(home, asked) == [(len(first),)]
    assert len(report["tests"]) == 2
    assert set(rows(home, "SELECT learner FROM turns WHERE learnable")) == {(f"{SPARE}/default",)}


def test_a_turn_whose_questions_used_up_its_share_is_taken_up_with_the_next(
    make_shop, anywhere, tmp_path, home, monkeypatch
):
    shares = iter([0.015, 1e-6, 1e-6])
    share_out = "scate.supervisor.drivers.campaign.scheduler.share_out"
    monkeypatch.setattr(share_out, lambda *_: next(shares, 0.0))
    root = make_shop(FIRST, arms=[ASKING], policy="fixed:asking")
    report = start(root, CART, *anywhere)

    assert outcome(report) == [(1, "budget")]
    assert [each["left"] for each in read_calls(tmp_path)] == [pytest.approx(1e-6)]
    assert len(read_calls(tmp_path, "ask")) == 3
    assert rows(home, "SELECT learnable FROM turns ORDER BY id") == [(1,), (0,)]


def test_a_session_is_resumed_only_by_its_worker_while_it_has_seen_every_turn(
    make_shop, tmp_path, monkeypatch
):
    numbers = iter([1, 1, 2, 1])

    def poll(self, timeout):
        number, task = self.tasks.pop()
        return [(number, self.workers[next(numbers)].perform(task))]

    monkeypatch.setattr(InlineWorkers, "poll", poll)
    start(make_shop(FIRST, {}, SECOND, {}), CART, "--workers", 2, "--max-turns", 4)
    assert [each["session"] for each in read_calls(tmp_path)] == [None, "first", None, None]


def test_an_unanswered_turn_is_taken_up_again_and_not_chosen_afresh(make_shop, tmp_path, home):
    root = make_shop(CTRL_C, FIRST, arms=[ASKING], policy="fixed:asking")
    start(root, CART, "--max-turns", 1, status=130)
    assert campaign(root, "status")["state"] == "interrupted"
    report = campaign(root, "resume", "--foreground")

    cut_off, again = read_calls(tmp_path)
    assert (again["text"], again["session"]) == (cut_off["text"], None)
    assert rows(home, "SELECT learnable FROM turns") == [(1,)]
    assert report["cost_usd"] == pytest.approx(2 * 0.01 + 0.125 + 0.25)


def interrupt_the_gates(root, patch):
    def press_ctrl_c(*_):
        raise KeyboardInterrupt

    with patch.context() as briefly:
        briefly.setattr(Engine, "verify", press_ctrl_c)
        start(root, CART, "--max-turns", 1, status=130)


def test_stop_judges_a_turn_that_was_answered_and_pays_for_it_once(make_shop, monkeypatch):
    interrupt_the_gates(root := make_shop(FIRST), monkeypatch)
    assert campaign(root, "stop")["state"] == "finished"
    report = invoke_json("report")
    assert (report["tests"], report["cost_usd"]) == ([f"{NEW}::test_member"], 0.25)


def test_a_bad_key_from_before_a_resume_does_not_retire_the_agent(make_shop, monkeypatch):
    interrupt_the_gates(root := make_shop({"outcome": "bad_key"}, FIRST), monkeypatch)
    assert outcome(campaign(root, "resume", "--foreground")) == [(1, "max_turns")]


def test_flaky_tests_are_remembered_across_workers_and_a_resume(make_shop, monkeypatch):
    root, flaky, known = make_shop(FIRST, OTHER, CTRL_C, SECOND), "tests/test_old.py::test_one", []

    def verify(context, files):
        known.append(set(context.unreliable))
        context.unreliable.update([flaky] if len(known) == 1 else [])
        return engine.verify(context, files)

    monkeypatch.setattr("scate.supervisor.gates.verify.verify", verify)
    start(root, PRICE, MEAN, "--workers", 2, "--budget", 50, status=130)
    report = campaign(root, "resume", "--foreground")

    assert known == [set(), {flaky}, {flaky}]
    assert any("fail now and then" in note and flaky in note for note in report["notes"])


def test_a_failing_hook_is_logged_without_its_command(make_shop, home):
    start(make_shop(FIRST), CART, "--max-turns", 1, "--on-finish", "echo $SCATE_TESTS >&2; exit 3")
    said = invoke("campaign", "logs").stdout
    assert "the --on-finish command failed" in said
    assert "1 (3)" in said
    assert "exit 3" not in said


def test_clean_drops_transcripts_and_old_copies_and_keeps_what_was_learned(make_shop, home):
    report = start(make_shop(FIRST), CART, "--max-turns", 1)
    with closing(Store(home)) as store:
        store.write("UPDATE replies SET transcript = 'thinking'")
    write(home / "runs", {f"{report['run']}/copy/left.py": "", "under-way/copy/kept.py": ""})
    write(home, {"errands/killed/home/lock": ""})
    transcripts = "SELECT transcript FROM replies"

    assert invoke_json("clean")["copies"] == 2
    assert rows(home, transcripts) == [("thinking",)]
    invoke("clean", "--days", 0)
    assert rows(home, transcripts) == [("",)]
    assert rows(home, "SELECT sum(learnable) FROM turns") == [(1,)]
    left = {file.name for file in home.glob("runs/**/*") if file.is_file()}
    assert left == {"kept.py", "delivered", "log.jsonl", "tests.patch"}


def test_a_target_climbs_a_ladder_and_a_fallback_has_none(make_shop, tmp_path, anywhere):
    limit = {"outcome": "usage_limit"}
    root = make_shop(FIRST, SECOND, limit, spare=[OTHER], policy="support.engine:OneTurnEach")
    report = start(root, CART, "--ladder", "a,b+high,c", "--workers", 1, *anywhere)

    sent = (*read_calls(tmp_path), *read_calls(tmp_path / "spare"))
    assert [(each["model"], each["effort"], each["session"]) for each in sent] == [
        *(("a", None, None), ("b", "high", None), ("c", None, None), (None, None, None))
    ]
    costs = [(each["name"], each["cost_usd"]) for each in report["rungs"]]
    assert costs == [("a", 0.25), ("b+high", 0.25), ("c", 0), (f"{SPARE}/default", 0.25)]
    assert "By model: a, 1 turn for $0.25; b+high" in invoke("campaign", "status").stdout
