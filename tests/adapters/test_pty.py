import shlex
import sys
from contextlib import ExitStack, closing

import pytest

from scate.adapters.base import AgentOptions, AgentUnavailable, Outcome
from scate.adapters.pty import PtyAgent
from support import aider, terminal_agent
from support.clis import loopback_only
from support.model_server import Fail, ModelServer, Say
from support.projects import snapshot
from support.turns import FOCUS, SOURCE, is_running, stock_workplace, turn

COMMAND = shlex.join([sys.executable, "-S", terminal_agent.__file__])
CHILD = (
    "import os, subprocess, time\n"
    "child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
    "with open('pids', 'w') as file: print(os.getpid(), child.pid, file=file)\n"
)


@pytest.fixture
def workplace(tmp_path):
    return stock_workplace(tmp_path)


@pytest.fixture
def start(workplace):
    def start(*args, **extra):
        extra = {"ready": r"agent> \Z", "quiet_seconds": 0.1, **extra}
        agent = PtyAgent(AgentOptions(command=COMMAND, args=args, extra=extra), workplace)
        return stack.enter_context(closing(agent))

    with ExitStack() as stack:
        yield start


def running(workplace):
    return [is_running(pid) for pid in (workplace.root / "pids").read_text().split()]


@pytest.mark.parametrize(
    "extra",
    [
        {"send": "paste"},
        {"send": "delimiters", "begin": "BEGIN", "end": "END", "quiet_seconds": 0.5},
        {"send": "file"},
    ],
)
def test_long_instructions_of_several_lines_reach_one_session(start, workplace, extra):
    agent = start(**extra)
    first = agent.send(turn(workplace, f"text = '{'é' * 20_000}'\n\nsize = len(text)"))
    second = agent.send(turn(workplace, "print('Size', size)", session=first.session))
    assert (first.outcome, second.outcome) == (Outcome.DONE, Outcome.DONE)
    assert "Size 20000" in second.text


def test_an_instruction_cannot_press_keys(start, workplace):
    reply = start().send(turn(workplace, "print('a\x1b[201~\r\x03\x04b')"))
    assert reply.outcome is Outcome.DONE
    assert reply.text.startswith("ab")


def test_an_instruction_cannot_be_taken_for_a_command(start, workplace):
    agent = start()
    first = agent.send(turn(workplace, "(5)"))
    shown = agent.send(turn(workplace, "print(__annotations__)", session=first.session))
    assert "'Task': 5" in shown.text


def test_each_file_is_shown_once_and_only_if_it_exists(start, workplace):
    agent = start(show_source="/read {path}", show_tests="/add {path}")
    session = agent.send(turn(workplace, "pass")).session
    assert (
        f"['/read {FOCUS.path}']"
        in agent.send(turn(workplace, "print(commands)", session=session)).text
    )


def test_a_confirmation_is_answered(start, workplace):
    agent = start(confirm=r"Sure\? \Z", answer="yes")
    reply = agent.send(turn(workplace, "print('Heard', input('Sure? '), input('Sure? '))"))
    assert "Heard yes yes" in reply.text


def test_a_running_total_is_booked_turn_by_turn(start, workplace):
    agent = start(cost=r"\$([\d.]+) so far")
    first = agent.send(turn(workplace, "print('$0.25 so far')"))
    second = agent.send(turn(workplace, "print('$1.00 so far')", session=first.session))
    assert (first.cost_usd, second.cost_usd) == (0.25, 0.75)


@pytest.mark.parametrize(
    ("printed", "outcome"),
    [("Too fast", Outcome.RATE_LIMIT), ("Too fast. Billed", Outcome.DONE), ("", Outcome.EMPTY)],
)
def test_failure_patterns_count_only_if_the_model_did_not_answer(
    start, workplace, printed, outcome
):
    agent = start(rate_limit="Too fast", answered="Billed")
    assert agent.send(turn(workplace, f"print({printed!r})")).outcome is outcome


@pytest.mark.parametrize(
    ("then", "limits", "outcome"),
    [
        ("time.sleep(600)", {"idle_timeout": 1}, Outcome.STALLED),
        ("while True: print('x' * 9999, end='')", {"timeout": 1}, Outcome.TIMED_OUT),
        ("raise SystemExit('Goodbye')", {}, Outcome.CRASHED),
    ],
)
def test_a_turn_that_fails_leaves_nothing_running(start, workplace, then, limits, outcome):
    agent = start()
    session = agent.send(turn(workplace, CHILD)).session
    request = turn(workplace, then, session=session, **limits)
    reply = agent.send(request)
    assert reply.outcome is outcome
    assert running(workplace) == [False, False]


def test_a_session_outlives_its_process_only_if_the_agent_resumes(start, workplace):
    first = start("{session}").send(turn(workplace, "print(argv)"))
    again = turn(workplace, "print(argv)", session=first.session)
    assert start("{session}").send(again).outcome is Outcome.LOST_SESSION
    assert first.session in start("{session}", resumes=True).send(again).text


@pytest.mark.parametrize(
    ("command", "extra", "named"),
    [
        (None, {"ready": ">"}, "command"),
        ("sh 'open", {"ready": ">"}, "cannot be read"),
        ("sh", {}, "ready"),
        ("sh", {"ready": "("}, "ready"),
        ("sh", {"ready": ">", "send": "post"}, "send"),
        ("sh", {"ready": ">", "send": "delimiters"}, "end"),
        ("sh", {"ready": ">", "cost": "dollars"}, "group"),
        ("sh", {"preset": "adier"}, "aider"),
    ],
)
def test_a_wrong_description_is_named(workplace, command, extra, named):
    with pytest.raises(AgentUnavailable, match=named):
        PtyAgent(AgentOptions(command=command, extra=extra), workplace).check()


@pytest.fixture
def real_aider(workplace, tmp_path):
    aider.install()

    def start(server):
        env = aider.environment(tmp_path / "home", server)
        extra = {"preset": "aider"}
        options = AgentOptions("openai/gpt-4o", str(aider.PROGRAM), env=env, extra=extra)
        return closing(PtyAgent(options, workplace))

    return start


def new_file(path, text):
    return Say(
        f"> Thinking\n\n{path}\n```python\n<<<<<<< SEARCH\n=======\n{text}\n>>>>>>> REPLACE\n```"
    )


@loopback_only
def test_real_aider_writes_tests_over_several_turns_and_processes(real_aider, workplace):
    before = snapshot(workplace.root)
    script = [new_file("tests/test_a.py", "A = 1"), new_file("tests/test_b.py", "B = 2")]
    with ModelServer(script) as server:
        with real_aider(server) as agent:
            assert agent.check() == f"aider {aider.VERSION}"
            first = agent.send(turn(workplace, "First line\n\n/exit\n    last line"))
            second = agent.send(turn(workplace, "!Second", session=first.session))
        assert [first.outcome, second.outcome] == [Outcome.DONE] * 2, first.detail + second.detail
        assert first.cost_usd > 0
        assert second.cost_usd > 0
        assert server.requests[0].prompt.startswith("First line\n\n/exit\n    last line")
        assert SOURCE in "".join(server.requests[0].prompts)
        written = {"tests/test_a.py": b"A = 1\n", "tests/test_b.py": b"B = 2\n"}
        assert snapshot(workplace.root) == before | written

        server.script = [Fail(401)]
        with real_aider(server) as agent:
            third = agent.send(turn(workplace, "Third", session=first.session))
        assert third.outcome is Outcome.BAD_KEY, third.text
        assert "!Second" in "".join(server.requests[-1].prompts)
