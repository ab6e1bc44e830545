"""Output of the real CLIs on a scripted server, cut down to the fields that scate reads.

A capture's first line holds the exit status (null if it had to be killed) and the end of stderr.
Every reply in them was billed for 600 input, 400 cached and 50 output tokens, which cost $0.00267.
"""

import json
import time
from dataclasses import astuple
from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.adapters.api_errors import find_reset_time
from scate.adapters.base import AgentOptions, Outcome, Tokens, Workplace
from scate.adapters.cli_agent import CliTurn, judge
from scate.adapters.cli_events import CliSession, Json
from scate.adapters.process import Ended, Ending
from scate.adapters.registry import CLIS
from scate.supervisor.plugins import make_agent
from support.clis_workplace import make_request
from support.model_server import Bill

CAPTURES = Path(__file__).parents[1] / "data" / "captures"
NOWHERE = Path("/nonexistent")

# For each case: the outcome, and the replies that its stream accounts for.
USUAL = {
    "auth_401": ("bad_key", 0),
    "auth_bad_key_400": ("bad_key", 0),
    "background_task": ("done", 3),
    "connection_refused": ("outage", 0),
    "connection_refused_bounded": ("outage", 0),
    "context_overflow_client_side": ("context_overflow", 0),
    "context_too_long": ("context_overflow", 0),
    "context_too_long_resumed": ("context_overflow", 0),
    "empty_reply": ("empty_reply", 1),
    "error_mid_turn": ("bad_key", 1),
    "fork": ("done", 1),
    "login_shell_loses_path": ("done", 3),
    "loop_detected": ("capped", 4),
    "max_budget": ("capped", 2),
    "max_turns": ("capped", 2),
    "no_credentials": ("bad_key", 0),
    "overloaded": ("outage", 0),
    "permission_ask_rejected": ("capped", 2),
    "permission_denied": ("done", 6),
    "quota_exhausted": ("usage_limit", 0),
    "rate_limit_429": ("rate_limit", 0),
    "rate_limit_429_long": ("rate_limit", 0),
    "rate_limit_in_stream": ("rate_limit", 0),
    "resumed": ("done", 1),
    "root_refused": ("crashed", 0),
    "server_500": ("outage", 0),
    "server_hang": ("outage", 0),
    "server_hang_short_timeout": ("outage", 0),
    "sigint": ("crashed", 0),
    "sigint_group": ("crashed", 0),
    "sigkill_group": ("crashed", 0),
    "sigterm": ("crashed", 0),
    "sigterm_group": ("crashed", 0),
    "slash_prompt": ("done", 0),
    "stop_hook": ("done", 3),
    "stream_cut_then_ok": ("done", 1),
    "stream_stall": ("outage", 0),
    "stream_stall_short_timeout": ("outage", 0),
    "structured_output": ("done", 1),
    "success": ("done", 3),
    "unknown_session": ("lost_session", 0),
    "untrusted_folder": ("crashed", 0),
    "usage_limit": ("usage_limit", 0),
    "usage_limit_subscription": ("usage_limit", 0),
}
BEGUN = Tokens(input=600, cached=400, output=1)  # Captured without partial messages.
UNUSUAL = {
    "claude/context_too_long_resumed": ("done", 3),
    "claude/empty_reply": ("empty_reply", 2),
    "claude/error_mid_turn": ("usage_limit", 1),
    "claude/sigint": ("interrupted", 1),
    "claude/sigint_group": ("interrupted", 1),
    "claude/sigkill_group": ("crashed", BEGUN, None),
    "claude/sigterm": ("crashed", BEGUN, None),
    "claude/sigterm_group": ("crashed", BEGUN, None),
    "claude/stream_cut_then_ok": ("done", Tokens(1200, 800, 0, 52), 0.00462),
    "claude/usage_limit": ("rate_limit", 0),  # With an API key it is a plain 429.
    "codex/error_mid_turn": ("usage_limit", 0),
    "codex/permission_denied": ("done", 3),
    "codex/server_hang": ("stalled", 0),
    "gemini/empty_reply": ("empty_reply", 4),
    "gemini/stream_stall": ("stalled", 0),
    "opencode/context_too_long": ("context_overflow", 3),
    "opencode/context_too_long_resumed": ("done", 2),
    "opencode/rate_limit_429_long": ("stalled", 0),
    "opencode/server_hang": ("stalled", 0),
    "opencode/stream_stall": ("stalled", 0),
}
RESUMED = {"resumed", "fork", "context_too_long_resumed", "error_mid_turn"}


def load(name):
    return [json.loads(line) for line in (CAPTURES / f"{name}.jsonl").read_text().splitlines()]


def replay(agent, capture, session=None):
    workplace = Workplace(NOWHERE, NOWHERE, ("tests",), "./test", python=None)
    options = AgentOptions(env={"CODEX_HOME": str(NOWHERE)})
    turn = CliTurn(make_request(workplace), session or CliSession(), False, NOWHERE)
    reader = make_agent(agent, options, workplace).reader(turn)
    head, *events = capture
    for event in events:
        reader.read(Json(event))
    ending = Ending.STALLED if head["status"] is None else Ending.EXITED
    return judge(reader, Ended(head["status"], ending, "", head["stderr"], 0)), reader.book()


def session_before(agent, case):
    if agent == "codex" and case == "fork":  # It inherits the totals of one earlier reply.
        return CliSession(load("codex/fork")[1]["thread_id"], usage={"*": Bill(1).tokens})
    if case in RESUMED:
        return CliSession.load(replay(agent, load(f"{agent}/success"))[1].session.dump())
    return None


def summed(usage):
    return Tokens(*map(sum, zip(*map(astuple, usage.values()), strict=True)))


@pytest.mark.parametrize(
    "name", sorted(f"{path.parent.name}/{path.stem}" for path in CAPTURES.glob("*/*.jsonl"))
)
def test_every_capture_gives_its_outcome_and_this_turns_cost(name):
    agent, case = name.split("/")
    outcome, *used = UNUSUAL.get(name, USUAL[case])
    tokens, dollars = used if len(used) == 2 else (Bill(*used).tokens, Bill(*used).dollars)

    verdict, booking = replay(agent, load(name), session_before(agent, case))

    assert verdict.outcome == outcome
    assert summed(booking.usage) == tokens
    assert booking.cost_usd == (pytest.approx(dollars) if agent in ("claude", "opencode") else None)


@pytest.mark.parametrize(
    ("name", "reset"),
    [("claude/usage_limit_subscription", 1798201337), ("opencode/usage_limit", 1798201170)],
)
def test_a_usage_limit_comes_with_its_reset_time(name, reset):
    assert replay(name.partition("/")[0], load(name))[0].retry_at == reset


@pytest.mark.parametrize(
    ("name", "wait"), [("gemini/rate_limit_429_long", 3600), ("opencode/rate_limit_429", 2)]
)
def test_a_rate_limit_comes_with_its_delay(name, wait):
    before = time.time()
    verdict, _ = replay(name.partition("/")[0], load(name))
    assert before + wait <= verdict.retry_at <= time.time() + wait


@pytest.mark.parametrize(
    ("message", "reset"),
    [
        ("try again in 5 days 2 hours 11 minutes.", datetime(2026, 6, 6, 15, 11)),
        ("Your quota will reset after 1h2m3s.", datetime(2026, 6, 1, 14, 2, 3)),
        ("try again at 2:17 PM.", datetime(2026, 6, 1, 14, 17)),
        ("try again at 12:17 PM.", datetime(2026, 6, 2, 12, 17)),
        ("try again at Jun 11th, 2026 12:27 AM", datetime(2026, 6, 11, 0, 27)),
        ("usage limit reached|1749924000", datetime.fromtimestamp(1749924000)),
        ("try again at 99:99 PM", None),
        ("try again later", None),
    ],
)
def test_reset_times_are_read_from_prose(message, reset):
    now = datetime(2026, 6, 1, 13).timestamp()
    assert find_reset_time(message, now) == (reset and reset.timestamp())


def older_claude(version, replies):
    """One streamed reply, with totals of `replies`, from before there was a count for the turn."""
    head, init, message, result = load("claude/resumed")
    del result["model_usage_since_last_result"]
    tokens, cost = Bill(replies).tokens, Bill(replies).dollars
    used = {"inputTokens": tokens.input, "cacheReadInputTokens": tokens.cached}
    totals = {message["message"]["model"]: used | {"outputTokens": tokens.output}}
    delta = {"type": "message_delta", "usage": {"output_tokens": 50}}
    return [
        *(head, init | {"claude_code_version": version}, message),
        {"type": "stream_event", "event": delta},
        result | {"total_cost_usd": cost, "modelUsage": totals},
    ]


@pytest.mark.parametrize(("version", "reported"), [("2.1.83", 1), ("2.1.277", 4), ("3.0.0", 4)])
def test_claudes_totals_are_read_as_its_version_means_them(version, reported):
    _, booking = replay("claude", older_claude(version, reported), session_before("claude", "fork"))
    assert summed(booking.usage) == Bill(1).tokens
    assert booking.cost_usd == pytest.approx(Bill(1).dollars)


@pytest.mark.parametrize("reported", [4, 5], ids=["forgotten by claude", "remembered by claude"])
def test_a_claude_turn_that_died_is_not_booked_again(reported):
    _, dead = replay("claude", older_claude("2.1.277", 4)[:-1], session_before("claude", "fork"))
    _, after = replay(
        "claude", older_claude("2.1.277", reported), CliSession.load(dead.session.dump())
    )
    assert summed(dead.usage) == summed(after.usage) == Bill(1).tokens
    assert (dead.cost_usd, after.cost_usd) == (None, pytest.approx(Bill(1).dollars))


@pytest.mark.parametrize("agent", CLIS)
def test_what_the_model_or_a_tool_says_of_limits_is_not_a_failure(agent):
    text = json.dumps(load(f"{agent}/success"))
    text = text.replace("Done.", "status 429: usage limit").replace("1 passed", "invalid api key")
    assert replay(agent, json.loads(text))[0].outcome is Outcome.DONE


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("agent", CLIS)
@settings(derandomize=True, deadline=None, max_examples=40)
@given(data=st.data())
def test_no_change_of_shape_makes_a_reader_raise_or_book_less_than_nothing(agent, data):
    def spoil(value):
        if not isinstance(value, dict) or not value or data.draw(st.integers(0, 4)) == 4:
            return data.draw(JSON)
        key = data.draw(st.sampled_from(sorted(value)))
        return value | {key: spoil(value[key])}

    head, *events = load(f"{agent}/" + data.draw(st.sampled_from(["success", "rate_limit_429"])))
    _, booking = replay(agent, [head, *map(spoil, events), {"type": "from_the_future"}])
    assert min(astuple(summed(booking.usage))) >= 0
    assert booking.cost_usd is None or booking.cost_usd >= 0
