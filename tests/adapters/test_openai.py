import ast
import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scate.adapters.base import AgentOptions, AgentUnavailable, Outcome
from scate.adapters.code_blocks import find_python_blocks
from scate.adapters.openai import OpenAIAgent
from scate.adapters.reply_tests import ModuleUnderTest, assemble
from scate.adapters.source_excerpt import make_excerpt
from support.model_server import USAGE, Fail, ModelServer, Say
from support.projects import snapshot
from support.turns import FOCUS, SOURCE, stock_workplace, turn

IMPORT = "from shop.stock import clamp"
GOOD = "def test_high():\n    assert clamp(11) == 10  # The limit.\n"
OTHER = "def test_low():\n    assert clamp(1) == 1\n"
CLEAN = f"{IMPORT}\n\n\n{GOOD}"


def fenced(code):
    return f"Here are the tests:\n\n```python\n{code}```\n\nThey check the limit.\n"


def recovered(reply, cut_off=False):
    subject = ModuleUnderTest.of("shop.stock", SOURCE, is_package=False)
    return assemble(find_python_blocks(reply, cut_off=cut_off), subject)


@pytest.mark.parametrize(
    "reply",
    [
        pytest.param(fenced(CLEAN), id="sound"),
        pytest.param(CLEAN, id="no fence"),
        pytest.param(f"Sure, here it is:\n{CLEAN}\nI hope it's of use.", id="prose and no fence"),
        pytest.param(f"```python\n{CLEAN}", id="unclosed fence"),
        pytest.param(fenced(CLEAN).replace("\n", "\r\n"), id="CRLF"),
        pytest.param(fenced(CLEAN).replace("\n", "\n   "), id="in a list"),
        pytest.param(fenced(IMPORT + "\n") + fenced(GOOD) + "```sh\npytest\n```", id="blocks"),
        pytest.param(fenced(GOOD * 3), id="repeated"),
        pytest.param(f"<think>{fenced(OTHER)}</think>{fenced(GOOD)}", id="thinking"),
        pytest.param(fenced(SOURCE + GOOD), id="source pasted back"),
        pytest.param(fenced(GOOD), id="no import"),
        pytest.param(fenced("from your_module import clamp\n" + GOOD), id="placeholder"),
        pytest.param(fenced("from your_module import *\n" + GOOD), id="placeholder star"),
        pytest.param(fenced("from src.shop.stock import clamp, fly\n" + GOOD), id="made up"),
        pytest.param(fenced("import absent\n" + GOOD + "test_high()\n"), id="loose code"),
        pytest.param(fenced("def test_a():\n    assert (1 ==\n\n" + GOOD), id="broken neighbour"),
        pytest.param(fenced("@mark\ndef test_a():\n    # To do\n" + GOOD), id="empty neighbour"),
    ],
)
def test_the_same_file_is_recovered_from_each_kind_of_reply(reply):
    assert recovered(reply) == CLEAN


@pytest.mark.parametrize("rest", ["def test_b():\n    assert clamp(3", "def test_b():\n    x = 1"])
def test_the_function_in_which_a_reply_was_cut_off_is_dropped(rest):
    assert recovered(f"```python\n{GOOD}\n@pytest.mark.slow\n{rest}", cut_off=True) == CLEAN


def test_a_class_that_was_cut_off_keeps_its_whole_methods():
    reply = "```\nclass TestA:\n    def test_a(self):\n        assert clamp(1)\n    def test_b(se"
    assert recovered(reply, cut_off=True).endswith("        assert clamp(1)\n")


def test_two_tests_of_one_name_both_run():
    assert "def test_high_2():" in recovered(fenced(GOOD + OTHER.replace("low", "high")))


def test_forgotten_and_misnamed_modules_are_imported():
    code = "import my_module\ndef test_a():\n    pytest.approx(math.pi, my_module.LIMIT, Mock())\n"
    assert recovered(fenced(code)).startswith(
        "import math\nimport pytest\nfrom unittest.mock import Mock\n"
        "import shop.stock as my_module\n"
    )


def test_a_reply_without_tests_gives_no_file():
    assert recovered(fenced(SOURCE)) is None


PIECES = [*CLEAN.split("\n"), "```", "```python", "class TestA:", "  @x", "@x(", ")", '"""', "\x0c"]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES) | st.text(" \t\0#:(\\'a", max_size=6), max_size=14),
    st.booleans(),
)
def test_whatever_the_reply_the_file_parses(lines, cut_off):
    tests = recovered("\n".join(lines), cut_off)
    assert tests is None or ast.parse(tests).body


LARGE = "import os\n" + "".join(
    f"class C{n}:\n    def f{n}(self):\n        return {n}\n\n" for n in range(300)
)


@settings(derandomize=True, deadline=None, max_examples=20)
@given(st.integers(0, 299), st.integers(100, 3000))
def test_an_excerpt_fits_and_holds_the_lines_in_focus(n, limit):
    shown = make_excerpt(LARGE, frozenset({4 + 4 * n}), limit)
    assert len(shown) <= limit
    assert f"class C{n}:\n    def f{n}(self):\n        return {n}" in shown


@pytest.fixture
def workplace(tmp_path):
    return stock_workplace(tmp_path)


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


def agent_for(url, workplace, **extra):
    env = {"MY_KEY": "a-dummy-key"}
    return OpenAIAgent(AgentOptions("m", env=env, extra={"base_url": url, **extra}), workplace)


def test_the_model_sees_the_source_and_its_reply_becomes_passing_tests(server, workplace):
    server.script = [Say(fenced(GOOD))]
    agent = agent_for(server.url, workplace)
    agent.check()
    reply = agent.send(turn(workplace, "Test the limit."))

    assert (reply.outcome, reply.model, reply.tokens) == (Outcome.DONE, "m", {"m": USAGE})
    system, user = (message["content"] for message in server.requests[0].body["messages"])
    assert SOURCE in system
    assert "from shop.stock import" in system
    assert user.startswith("Test the limit.")
    run = [sys.executable, "-m", "pytest", "-c", "/dev/null", "--rootdir=.", "tests"]
    subprocess.run(run, cwd=workplace.root, env={"PYTHONPATH": "src"}, check=True)


def test_another_process_resumes_the_session_and_a_question_leaves_no_trace(server, workplace):
    server.script = [Say(fenced(GOOD)), Say(fenced(OTHER)), Say(fenced(OTHER))]
    first = agent_for(server.url, workplace).send(turn(workplace, "First"))
    agent, before = agent_for(server.url, workplace), snapshot(workplace.root)
    assert OTHER in agent.ask(turn(workplace, "Question", session=first.session)).text
    assert snapshot(workplace.root) == before
    agent.send(turn(workplace, "Second", session=first.session))

    assert [prompt.split()[0] for prompt in server.requests[-1].prompts] == ["First", "Second"]
    assert len(list(workplace.root.glob("tests/*.py"))) == 2


def test_the_prompt_stays_within_the_context(server, workplace):
    (workplace.root / FOCUS.path).write_text(LARGE)
    server.script = lambda _: [Say("word " * 100)]
    agent, session = agent_for(server.url, workplace, context_tokens=1500, max_tokens=500), None
    for text in ("Go", "Go on\n" * 5000, "Go", "Go"):
        session = agent.send(turn(workplace, text, session=session)).session
        assert sum(len(each["content"]) for each in server.requests[-1].body["messages"]) <= 3000


@pytest.mark.parametrize(("extra", "context"), [({}, 4096), ({"api_key_env": "MY_KEY"}, 8192)])
def test_a_server_without_a_key_is_taken_to_have_ollamas_context(server, workplace, extra, context):
    agent_for(server.url, workplace, **extra).send(turn(workplace, "Go on\n" * 5000))
    room = 3 * (context - 2048)
    assert room / 2 < sum(len(m["content"]) for m in server.requests[-1].body["messages"]) <= room


@pytest.mark.parametrize(
    ("refusals", "sent"),
    [(0, ["max_tokens"] * 2), (1, ["max_tokens", *["max_completion_tokens"] * 2])],
)
def test_the_reply_is_limited_under_the_name_that_the_server_knows(
    server, workplace, refusals, sent
):
    said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    server.script = lambda _: [Fail(400, said) if len(server.requests) <= refusals else Say("Hi")]
    agent = agent_for(server.url, workplace)
    assert [agent.ask(turn(workplace, text)).text for text in ("One", "Two")] == ["Hi", "Hi"]
    limits = [{k: v for k, v in each.body.items() if "tokens" in k} for each in server.requests]
    assert limits == [{name: 2048} for name in sent]


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        (Fail(401), Outcome.BAD_KEY),
        (Fail(402), Outcome.USAGE_LIMIT),
        (Fail(429), Outcome.RATE_LIMIT),
        (Fail(503), Outcome.OUTAGE),
        (Fail(400, "The request exceeds the available context size"), Outcome.CONTEXT_OVERFLOW),
        (Fail(404, "No such model"), Outcome.CRASHED),
        (Say(""), Outcome.EMPTY),
        (Say("Error 429: rate limit, context length exceeded"), Outcome.DONE),
    ],
)
def test_failures_are_typed_by_status_and_never_by_what_the_model_says(
    server, workplace, step, outcome
):
    server.script = [step]
    assert agent_for(server.url, workplace).send(turn(workplace, "Go")).outcome is outcome


def test_retry_after_says_when_to_try_again(server, workplace):
    server.script, start = [Fail(429, retry_after=900)], time.time()
    reply = agent_for(server.url, workplace).send(turn(workplace, "Go"))
    assert start + 900 <= reply.retry_at <= time.time() + 900


@pytest.fixture
def streaming():
    """Starts a server that sends the given bytes, and notes each request's headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.keys.append(self.headers["Authorization"])
            self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n")
            with suppress(OSError):
                for chunk in server.chunks:
                    self.wfile.write(chunk)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.keys = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def event(text, finish_reason=None):
    choice = {"delta": {"content": text}, "finish_reason": finish_reason}
    return f"data: {json.dumps({'model': 'actual', 'choices': [choice]})}\n\n".encode()


def endless(chunk):
    while True:
        yield chunk


HALF = f"```python\n{GOOD}\ndef test_b():\n    assert"


@pytest.mark.parametrize(
    ("chunks", "outcome", "files"),
    [
        ([b": alive\n\n", event(HALF), event("", "length")], Outcome.DONE, [CLEAN]),
        ([event(HALF)], Outcome.OUTAGE, [CLEAN]),
        ([event(HALF), b'data: {"error": {"code": 429}}\n'], Outcome.RATE_LIMIT, [CLEAN]),
        ([event("```python\ndef test_b():", "length")], Outcome.CAPPED, []),
        (endless(event("x" * 50_000)), Outcome.CAPPED, []),
    ],
)
def test_a_reply_that_ends_early_keeps_its_whole_tests_and_its_cost(
    streaming, workplace, chunks, outcome, files
):
    streaming.chunks = chunks
    reply = agent_for(streaming.url, workplace).send(turn(workplace, "Go"))
    assert reply.outcome is outcome
    assert reply.tokens["actual"].output > 0
    assert [file.read_text() for file in workplace.root.glob("tests/*")] == files


@pytest.mark.parametrize("chunks", [[b"data: [1]\n"], [b"data: <p>\n"], endless(b"x" * 65_536)])
def test_a_stream_that_is_no_completion_is_explained(streaming, workplace, chunks):
    streaming.chunks = chunks
    reply = agent_for(streaming.url, workplace).send(turn(workplace, "Go"))
    assert reply.outcome is Outcome.CRASHED
    assert "Check base_url" in reply.detail


def test_a_key_is_sent_only_when_it_is_named(streaming, workplace, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "another-dummy-key")
    streaming.chunks = [event("Hello", "stop")]
    for extra in ({}, {"api_key_env": "MY_KEY"}):
        agent_for(streaming.url, workplace, **extra).ask(turn(workplace, "Go"))
    assert streaming.keys == [None, "Bearer a-dummy-key"]


def test_a_server_that_is_down_is_found_by_the_check(workplace):
    with ModelServer() as server:
        agent = agent_for(server.url, workplace)
    with pytest.raises(AgentUnavailable, match="Start the server"):
        agent.check()
    assert agent.send(turn(workplace, "Go")).outcome is Outcome.OUTAGE


@pytest.mark.parametrize(
    ("extra", "named"),
    [
        ({}, "base_url"),
        ({"base_url": "localhost:8080"}, "base_url"),
        ({"base_url": "http://localhost", "api_key_env": "SCATE_UNSET"}, "api_key_env"),
        ({"base_url": "http://localhost", "max_tokens": 8000}, "context_tokens"),
        ({"base_url": "http://localhost", "temperature": "warm"}, "temperature"),
    ],
)
def test_a_wrong_option_is_named(workplace, extra, named):
    with pytest.raises(AgentUnavailable, match=named):
        OpenAIAgent(replace(AgentOptions(), extra=extra), workplace)
