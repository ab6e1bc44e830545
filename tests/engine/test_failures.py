"""What a run does when the agent fails, and what it spends."""

import time
from contextlib import closing

import pytest

from scate.supervisor.store.store import Store
from support.engine import AGENT, run_script
from support.shop import AVERAGE, IMPORTS, MEMBER, NEW, shop, supervise

WRITES = {"files": {NEW: IMPORTS + MEMBER}, "cost_usd": 0.5}


def learned(home, learner=f"{AGENT}/default"):
    with closing(Store(home)) as store:
        return store.read_history(learner)


def test_passing_failures_are_waited_out_and_their_cost_is_booked(root, home):
    limited = {"outcome": "usage_limit", "retry_at": time.time(), "cost_usd": 0.25}
    report, requests = run_script(root, limited, {"outcome": "outage"}, WRITES, max_turns=1)
    assert (len(requests), len(report.targets[0].turns), report.cost_usd) == (3, 1, 0.75)
    assert [each.result.kept for each in learned(home)] == [1]


@pytest.mark.parametrize(
    ("failure", "tries", "reason"),
    [
        ({"outcome": "bad_key"}, 1, "agent_failed"),
        ({"outcome": "refused"}, 1, "agent_failed"),
        ({"outcome": "outage"}, 3, "agent_failed"),
        ({"outcome": "rate_limit"}, 3, "usage_limit"),
        ({"outcome": "usage_limit", "retry_at": 4e9}, 1, "usage_limit"),
        ({"outcome": "crashed"}, 2, "agent_failed"),
    ],
)
def test_a_lasting_failure_ends_the_run_and_teaches_nothing(root, home, failure, tries, reason):
    report, requests = run_script(root, *[failure | {"detail": "Do this."}] * 5)
    assert (len(requests), report.targets[0].stop_reason) == (tries, reason)
    assert "Do this." in report.error
    assert learned(home) == []


def test_a_crash_in_the_only_turn_is_told_with_its_cause(root):
    report, _ = run_script(root, {"outcome": "crashed", "detail": "Log in."}, max_turns=1)
    assert report.error == "The agent did not finish a single turn. Log in."


def test_a_usage_limit_after_real_work_is_an_ordinary_end(root):
    report, _ = run_script(root, WRITES, {"outcome": "usage_limit", "retry_at": 4e9})
    assert (report.error, report.tests) == (None, (f"{NEW}::test_member",))
    assert any("resets at" in note for note in report.notes)


@pytest.mark.parametrize("outcome", ["context_overflow", "lost_session"])
def test_a_lost_session_starts_afresh_with_the_rules_and_a_summary(root, outcome):
    _, requests = run_script(root, WRITES, {"outcome": outcome}, {}, max_turns=2)
    assert [each["session"] for each in requests] == [None, "first", None]
    assert "Rules" not in requests[1]["text"]
    assert "Rules" in requests[2]["text"]
    assert f"Tests kept so far: 1, in {NEW}" in requests[2]["text"]


def test_no_turn_starts_that_the_budget_is_unlikely_to_cover(root):
    more = {"files": {"tests/test_more.py": IMPORTS + AVERAGE}, "cost_usd": 0.5}
    report, requests = run_script(root, WRITES, more, WRITES, budget=1.25)
    assert [each["left"] for each in requests] == [1.25, 0.75]
    assert (report.cost_usd, report.targets[0].stop_reason, report.error) == (1, "budget", None)


def test_a_fault_in_an_adapter_loses_no_accepted_turn(root):
    report, _ = run_script(root, WRITES)  # it has no second reply, and raises
    assert "IndexError" in report.error
    assert report.branch


def test_what_is_learned_is_kept_for_each_agent_and_model(root, home):
    run_script(root, {}, max_turns=1, model="small")
    assert (len(learned(home, f"{AGENT}/small")), learned(home)) == (1, [])


@pytest.mark.slow
def test_a_turn_that_times_out_counts_and_keeps_its_sound_tests(tmp_path):
    slow = {NEW: IMPORTS + MEMBER, "$": "sleep 600"}
    report, _ = supervise(shop(tmp_path), slow, turn_timeout=5)
    (turn,) = report.targets[0].turns
    assert (turn.outcome, turn.kept) == ("timed_out", (f"{NEW}::test_member",))
    assert report.cost_sources.keys() == {"time"}
