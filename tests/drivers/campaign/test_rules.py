"""The arithmetic of a campaign: its clock, its budget, its queue and its fallbacks."""

import math
import time
from datetime import datetime
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.adapters.base import Outcome, Reply
from scate.policies.outlook import Outlook
from scate.policies.tuning import Tuning
from scate.supervisor.drivers.campaign.clock import Clock, find_deadline
from scate.supervisor.drivers.campaign.fallbacks import FallbackChain, list_agents
from scate.supervisor.drivers.campaign.queue import TargetQueue, rate_target
from scate.supervisor.engine.budget import share_out
from scate.supervisor.errors import UsageError
from scate.supervisor.model.campaign import QueuedTarget
from scate.supervisor.model.job import Stop
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.settings.keys import may_hold_a_key
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import matches_path
from support.toy_agents import PRIORS, gained, idle, log, situation

QUICKLY = settings(derandomize=True, max_examples=150, deadline=None, database=None)
RATE = partial(rate_target, outlook=Outlook([], Tuning(), PRIORS))


def until(tmp_path, written, name="scate.yaml"):
    text = f"campaign:\n  until: {written}\n"
    (tmp_path / name).write_text(f"[campaign]\nuntil = {written}" if "toml" in name else text)
    return load_settings(tmp_path, tmp_path / name, {}).campaign.until


@pytest.mark.parametrize(
    ("written", "clean"),
    [
        *[(each, "07:00:00") for each in ("07:00", "7:00", "7am", "'07:00'", "7.00 a.m.")],
        *[("23:30", "23:30:00"), ("11:30pm", "23:30:00"), ("12am", "00:00:00")],
        *[("24:00", "00:00:00"), ("8h", "28800.000s"), ("1h30m", "5400.000s")],
    ],
)
def test_until_is_read_as_people_write_it(tmp_path, written, clean):
    assert until(tmp_path, written) == clean
    assert until(tmp_path, clean) == clean


def test_until_may_be_a_time_of_toml(tmp_path):
    assert until(tmp_path, "23:30:00", "scate.toml") == "23:30:00"


@pytest.mark.parametrize(
    ("written", "cause"),
    [("1410", "unquoted 23:30"), ("25:00", "no such time"), ("13pm", "no such"), ("soon", "07:00")],
)
def test_a_bad_until_is_refused_with_its_cause(tmp_path, written, cause):
    with pytest.raises(UsageError, match=f"line 2.*{cause}"):
        until(tmp_path, written)


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        yield
    time.tzset()


@pytest.mark.parametrize(
    ("now", "hours"),
    [((6, 1, 6), 1), ((6, 1, 23), 8), ((6, 1, 7), 24), ((3, 28, 23), 7), ((10, 24, 23), 9)],
)
def test_a_time_that_is_past_means_tomorrow_even_if_the_clocks_change(berlin, now, hours):
    start = datetime(2026, *now).timestamp()
    assert find_deadline("07:00:00", start) - start == hours * 3600


def test_turns_end_early_enough_to_deliver_but_get_half_the_time():
    clock = Clock(0, 3600, suite_seconds=60)
    early = clock.cutoff
    clock.measuring_seconds = 100
    assert clock.cutoff < early < 3600 - 120
    clock.note_turn(200)
    assert clock.has_time_for_a_turn(clock.cutoff - 201)
    assert not clock.has_time_for_a_turn(clock.cutoff - 199)
    assert Clock(0, 100, suite_seconds=600).cutoff == 50


@QUICKLY
@given(st.integers(1, 8), st.floats(0.1, 20), st.randoms(use_true_random=True), st.booleans())
def test_the_cap_holds_to_within_one_turn_and_exactly_for_agents_that_take_one(
    workers, budget, rng, takes_a_cap
):
    dearest, spent, turns, busy = 0.5, 0.0, 0, []
    while True:
        mean = spent / max(turns, 1)
        while len(busy) < workers and (
            share := share_out(budget - spent, busy, workers - len(busy), mean, dearest)
        ):
            busy.append(share)
        if not busy:
            break
        share, cost = busy.pop(rng.randrange(len(busy))), rng.uniform(0.01, dearest)
        spent, turns = spent + (min(cost, share) if takes_a_cap else cost), turns + 1
    assert budget - dearest <= spent <= budget + (1e-9 if takes_a_cap else dearest)


def queued(name, left, earlier=(), **more):
    return QueuedTarget(TargetSpec(name), "", situation(left, earlier, arms=["continue"]), **more)


def order(*targets):
    queue = TargetQueue(targets, RATE)
    return [queue.take(RATE).target.path for _ in targets]


def test_targets_come_by_gain_for_cost_and_churn():
    busy, dear = queued("busy", 80, commits=20), queued("dear", 900, [gained(300, cost=9)])
    assert order(queued("small", 10), dear, queued("big", 100), busy) == [
        *("busy", "big", "small", "dear")
    ]


def test_a_target_is_left_for_a_better_one_and_returned_to():
    queue = TargetQueue([queued("fresh", 200), queued("small", 5)], RATE)
    assert queue.take(RATE, queued("rich", 900, [gained(600)])).target.path == "rich"
    assert queue.take(RATE, queued("thin", 50, [gained(30)])).target.path == "fresh"
    assert [queue.take(RATE).target.path for _ in range(2)] == ["thin", "small"]


def test_a_plan_is_not_left_half_done():
    planning = queued("planning", 1, [idle()], mid_plan=True)
    assert TargetQueue([queued("rich", 900)], RATE).take(RATE, planning) == planning


def test_the_outlook_follows_the_agents_record():
    opening = situation(400, arms=["continue"])
    strong, lazy = (Outlook(log([gained(n, cost=0.6)], 20), Tuning(), PRIORS) for n in (380, 40))
    assert strong.next_turn(opening).cost_usd == pytest.approx(0.6, rel=0.1)
    assert strong.next_turn(opening).gain > 5 * lazy.next_turn(opening).gain
    assert strong.to_the_end(opening, 8).turns < lazy.to_the_end(opening, 8).turns
    assert lazy.to_the_end(opening, 2).turns == 2


def make_chain(*fallbacks):
    chosen = Settings.model_validate({"agent": "claude", "campaign": {"fallbacks": fallbacks}})
    return FallbackChain(agents := list_agents(chosen), chosen), *agents


def test_a_fallback_works_until_the_first_agents_limit_resets():
    chain, first, second = make_chain("codex@gpt/mini")
    chain.note_reply(first, Reply(Outcome.USAGE_LIMIT, retry_at=1000), True, now=0)
    assert (chain.find_available(999), chain.find_available(1001)) == (second, first)
    assert second.learner == "codex/gpt/mini"
    chain.note_reply(second, Reply(Outcome.BAD_KEY), True, now=1)
    assert (chain.find_available(999), chain.first_back.stop) == (None, Stop.USAGE_LIMIT)


def test_only_failures_in_a_row_put_an_agent_out():
    chain, agent = make_chain()
    for outcome in [*[Outcome.CRASHED] * 5, Outcome.DONE, *[Outcome.TIMED_OUT] * 5]:
        assert not chain.note_reply(agent, Reply(outcome), True, now=0)
    why = chain.note_reply(agent, Reply(Outcome.CRASHED, detail="No node."), True, now=0)
    assert (why, chain.first_back.back_at) == (
        "The agent claude failed 6 times running. No node.",
        math.inf,
    )


def test_an_outage_that_hits_every_worker_counts_once():
    chain, agent = make_chain()
    for _ in range(8):
        chain.note_reply(agent, Reply(Outcome.OUTAGE), True, now=0)
    assert (chain.find_available(1), chain.find_available(1800)) == (None, agent)


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        *[(each, True) for each in ("src/shop", "./src/", "shop", "*.py", "cart.py", "**/shop/*")],
        *[("src/**/shop/*.py", True), ("hop", False), ("shop/cart.py", False), ("lib/*", False)],
    ],
)
def test_patterns_name_files_and_folders(pattern, expected):
    assert matches_path("src/shop/cart.py", pattern) == expected


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("API_KEY=0123456789 agent", True),
        ("agent --token 0123456789", True),
        ("agent sk-ant-0123", True),
        ("curl https://example.invalid/hooks/T0123/B0123/0123456789", True),
        ('agent --token "$TOKEN"', False),
        ("python /tmp/test_keys_stay_out0/task-agent.py", False),
    ],
)
def test_a_command_that_may_hold_a_key_is_recognised(command, expected):
    assert may_hold_a_key(command, Settings()) == expected
