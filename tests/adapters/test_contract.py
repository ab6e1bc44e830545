"""What every adapter must do, shown with a stand-in for its agent.

To add an adapter, add its name here and teach `StandIn` its options. What needs the real program is
in `test_real_clis.py` and in each adapter's own file.
"""

import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from scate.adapters import transcript
from scate.adapters.base import AgentUnavailable, Outcome
from scate.adapters.registry import CLIS
from support.model_server import Fail, Hang, ModelServer, Say
from support.projects import snapshot
from support.stand_ins import KEY, StandIn
from support.turns import is_running, press_ctrl_c_when

WITH_SESSIONS = [*CLIS, "acp", "pty", "openai"]
WITH_COMMANDS = [*CLIS, "acp", "pty", "command"]
WITH_PROCESSES = [*WITH_COMMANDS, "pynguin"]
ALL = [*WITH_PROCESSES, "openai"]

# The child has a session of its own, so ending the agent's process group would miss it.
DETACH = "import subprocess as s; print(s.Popen(['sleep', '600'], start_new_session=True).pid)"
PYTHON = shlex.join([sys.executable, "-I", "-S", "-c", DETACH])
LEAVE_CHILD = f"{PYTHON} > child; echo $$ $(cat child) > draft; mv draft pids"
HANG = f"{LEAVE_CHILD}; exec sleep 600"


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def start(name, tmp_path, server):
    """Gives an agent whose turn is this script, or for `openai` this step of the model's."""

    def start(script="true", step=None):
        server.script = lambda _: [step]
        stand_in = StandIn(name, tmp_path, script, server.url)
        return stand_in, stack.enter_context(closing(stand_in.agent()))

    with ExitStack() as stack:
        yield start


def survivors(root):
    pids = (root / "pids").read_text().split()
    assert len(pids) == 2
    return [pid for pid in pids if is_running(pid)]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


@pytest.mark.parametrize("name", ALL)
def test_an_unknown_option_is_refused(start):
    stand_in, _ = start()
    with pytest.raises(AgentUnavailable, match="has no option 'colour'"):
        stand_in.agent(extra={**stand_in.options.extra, "colour": "red"})


@pytest.mark.parametrize("name", WITH_COMMANDS)
def test_a_missing_program_fails_the_check(start):
    stand_in, _ = start()
    with pytest.raises(AgentUnavailable, match="no-such-agent"):
        stand_in.agent(command="no-such-agent").check()


@pytest.mark.parametrize("name", [*WITH_COMMANDS, "openai"])
def test_the_check_says_what_it_found_and_never_an_argument(start, name, server):
    stand_in, _ = start("echo Version 1.2.3")
    own = {"acp": "tiny 1.2", "pty": Path(sys.executable).name, "command": "agent"}
    expected = (own | {"openai": server.url.removeprefix("http://")}).get(name, "1.2.3")
    env = {**stand_in.options.env, "GEMINI_API_KEY": KEY}
    assert stand_in.agent(args=("--key", KEY), env=env).check() == expected


@pytest.mark.parametrize("name", WITH_SESSIONS)
@pytest.mark.parametrize("session", ["0" * 32, '{"id": "--dangerous"}'])
def test_a_session_that_it_does_not_know_is_lost(start, session, server):
    stand_in, agent = start("touch started")
    reply = agent.send(stand_in.request(session=session))
    assert (reply.outcome, reply.session) == (Outcome.LOST_SESSION, None)
    assert not (stand_in.root / "started").exists()
    assert not server.requests


@pytest.mark.parametrize("name", ALL)
def test_keys_stay_out_of_the_reply_and_the_transcript(start):
    stand_in, agent = start("echo Refused $A_KEY >&2; exit 1", Fail(401, f"Refused {KEY}"))
    request = stand_in.request()
    record = repr(agent.send(request)) + request.transcript.read_text()
    assert "Refused [" in record
    assert KEY not in record


@pytest.mark.parametrize("name", ["acp", "command", "openai"])
def test_questions_asked_at_once_leave_the_files_alone(start):
    """The named CLIs are held to this by their permissions, which only the real ones enforce."""
    code = "def test_a():\n    assert True"
    stand_in, agent = start(f"rm src/shop/stock.py && echo '{code}' | tee tests/a.py", Say(code))
    before = snapshot(stand_in.root)
    assert agent.can_ask
    with ThreadPoolExecutor() as pool:
        replies = list(pool.map(agent.ask, [stand_in.request(), stand_in.request()]))
    assert [reply.text for reply in replies] == [code] * 2
    assert snapshot(stand_in.root) == before
    assert not snapshot(stand_in.workplace.state)


@pytest.mark.parametrize("name", WITH_SESSIONS)
def test_silence_is_a_stall(start):
    stand_in, agent = start("exec sleep 600", Hang())
    assert agent.send(stand_in.request(idle_timeout=0.3)).outcome is Outcome.STALLED


@pytest.mark.parametrize("name", ALL)
def test_a_turn_that_floods_or_hangs_ends_at_the_deadline(start, monkeypatch):
    monkeypatch.setattr(transcript, "MAX_TRANSCRIPT_BYTES", 10_000)
    stand_in, agent = start("exec yes $(printf %0999d 0)", Hang())
    request = stand_in.request(timeout=1)
    reply = agent.send(request)
    assert reply.outcome is Outcome.TIMED_OUT
    assert "--turn-timeout" in reply.detail
    assert len(reply.text) <= 2**20
    assert request.transcript.stat().st_size < 10_100


@pytest.mark.parametrize("name", ALL)
def test_ctrl_c_ends_the_turn_and_the_tree(start, name, server):
    stand_in, agent = start(HANG, Hang())
    press_ctrl_c_when(lambda: server.requests or (stand_in.root / "pids").exists())
    assert agent.send(stand_in.request()).outcome is Outcome.INTERRUPTED
    assert name == "openai" or survivors(stand_in.root) == []


@pytest.mark.parametrize("name", WITH_PROCESSES)
def test_children_that_a_turn_leaves_are_gone_once_it_is_closed(start):
    stand_in, agent = start(LEAVE_CHILD)
    agent.send(stand_in.request())
    agent.close()
    assert survivors(stand_in.root) == []


@pytest.mark.parametrize("name", ["claude", "acp", "pty", "command", "pynguin"])
def test_nothing_outlives_a_supervisor_that_is_killed(name, tmp_path):
    root, tests = tmp_path / "project", Path(__file__).parents[1]
    command = [sys.executable, "-m", "support.stand_ins", name, tmp_path, HANG]
    with subprocess.Popen(command, cwd=tests) as supervisor:
        try:
            assert eventually((root / "pids").exists)
            assert len(survivors(root)) == 2
        finally:
            supervisor.kill()
    assert eventually(lambda: survivors(root) == [])
