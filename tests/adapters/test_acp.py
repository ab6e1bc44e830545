import json
import shlex
import sys
from contextlib import ExitStack, closing

import pytest

from scate.adapters.acp import AcpAgent
from scate.adapters.base import AgentOptions, AgentUnavailable, Outcome, Tokens
from scate.adapters.opencode_project import make_acp_variables
from scate.adapters.permissions import permits
from support import acp_server
from support.clis import MODELS, environment, loopback_only
from support.clis_workplace import find_unrun, make_workplace, type_commands
from support.model_server import Bill, CallTool, Fail, ModelServer, Read, Say, Shell, Write
from support.projects import snapshot, write
from support.turns import is_running, press_ctrl_c_when, stock_workplace, turn

EDIT = {"kind": "edit", "locations": [{"path": "tests/test_a.py"}]}
MCP_SERVER = """
from mcp.server import MCPServer
server = MCPServer("scate")
server.add_tool(lambda: "Line 8", name="gaps")
server.run()
"""


@pytest.fixture
def workplace(tmp_path):
    return stock_workplace(tmp_path)


@pytest.fixture
def start(workplace, tmp_path):
    def start(*args, model=None):
        command = shlex.join([sys.executable, "-S", acp_server.__file__, str(tmp_path)])
        return stack.enter_context(closing(AcpAgent(AgentOptions(model, command, args), workplace)))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def steps(workplace):
    return lambda *steps, **changes: turn(workplace, json.dumps(steps), **changes)


def test_one_process_serves_every_turn_and_each_is_booked_alone(start, steps):
    agent = start()
    first = agent.send(steps(["spend", 0.25], ["describe"]))
    second = agent.send(steps(["spend", 0.5], ["describe"], session=first.session))
    assert first.text == second.text
    assert (first.cost_usd, second.cost_usd, second.model) == (0.25, 0.5, "small")


def test_another_process_loads_the_session_without_paying_for_it_twice(start, steps):
    first = start().send(steps(["spend", 0.25], ["say", "One"]))
    second = start().send(steps(["spend", 0.5], ["say", "Two"], session=first.session))
    assert (second.outcome, second.text, second.cost_usd) == (Outcome.DONE, "Two", 0.5)


def test_a_session_that_cannot_be_loaded_is_lost(start, steps):
    session = start().send(steps(["say", "One"])).session
    assert start("--forgetful").send(steps(session=session)).outcome is Outcome.LOST_SESSION


def test_the_model_is_chosen_and_an_mcp_server_can_join_a_later_turn(start, steps):
    agent = start(model="large")
    session = agent.send(steps(["say", "One"])).session
    reply = agent.send(steps(["describe"], session=session, mcp_server=("/bin/scate", "mcp")))
    seen = json.loads(reply.text)
    assert (seen["model"], reply.model) == ("large", "large")
    assert [(each["command"], each["args"]) for each in seen["mcp"]] == [("/bin/scate", ["mcp"])]


@pytest.mark.parametrize("usage", [(1050, 1000), (1050, 600)])
def test_cached_tokens_are_counted_once_however_the_server_counts(start, steps, usage):
    counts = dict(zip(("totalTokens", "inputTokens"), usage, strict=True))
    counts |= {"outputTokens": 50, "cachedReadTokens": 400}
    answer = {"result": {"stopReason": "end_turn", "usage": counts}}
    assert start().send(steps(["end_with", answer])).tokens == {"small": Tokens(600, 400, 0, 50)}


def run(command):
    return {"kind": "execute", "rawInput": {"command": command}}


@pytest.mark.parametrize(
    "call",
    [
        EDIT,
        {"kind": "edit", "content": [{"type": "diff", "path": "tests/unit/test_a.py"}]},
        run("./run-tests"),
        run("./run-tests -k 'a or (b)' tests 2>&1"),
        run(["./run-tests", "-q"]),
        {"kind": "execute", "title": "./run-tests -q"},
        {"kind": "other", "title": "mcp__scate__gaps"},
    ],
)
def test_edits_to_tests_and_the_test_command_are_permitted(workplace, call):
    assert permits(call, workplace)


@pytest.mark.parametrize(
    "call",
    [
        {"kind": "edit"},
        {"kind": "edit", "locations": [{"path": "tests/../src/a.py"}]},
        {"kind": "edit", "locations": [{"path": "tests_more/a.py"}]},
        {"kind": "edit", "locations": [{"path": "tests/link/a.py"}]},
        {"kind": "move", "locations": [{"path": "tests/a.py"}, {"path": "src/a.py"}]},
        run("pip install pytest"),
        run("./run-tests-too"),
        run("./run-tests && touch a"),
        run("./run-tests \ntouch a"),
        run('./run-tests "$(touch a)"'),
        run("./run-tests > src/a.py"),
        run("./run-tests && echo 1 >> src/a.py"),
        run("./run-tests | tail -5 src/a.py"),
        run("./run-tests; grep -r key"),
        run("./run-tests & touch a"),
        run("./run-tests # '\ntouch a #'"),
        run("./run-tests \\'; touch a; echo \\'"),
        run("./run-tests <<END\n$(touch a)\nEND"),
        run("./run-tests <<'END'\nEND\ntouch a\nEND"),
        run("./run-tests ' <<END\n'; touch a\nEND"),
        run("timeout 5 touch a"),
        {"kind": "fetch", "title": "./run-tests"},
        {"kind": "switch_mode"},
    ],
)
def test_nothing_else_is_permitted(workplace, call):
    (workplace.root / "tests/link").symlink_to("../src")
    assert not permits(call, workplace)


def test_commands_are_permitted_as_models_type_them(tmp_path):
    workplace = make_workplace(tmp_path)
    assert [
        line for line in type_commands(workplace.root) if not permits(run(line), workplace)
    ] == []


def test_permission_is_given_once_and_by_the_call_that_was_announced(start, steps):
    agent, seen = start(), []
    assert agent.send(steps(["ask", EDIT], on_activity=seen.append)).text == "allow_once"
    refused = agent.send(steps(["ask", run("touch a")]))
    assert (refused.text, refused.denied) == ("reject_once", ("touch a",))
    assert seen == ["A tool"]


def test_the_projects_rules_never_loosen_the_users_own_for_opencode(workplace):
    def permission():
        own = json.dumps({"permission": {"bash": "ask", "webfetch": "deny"}})
        env = {"HOME": str(workplace.state), "OPENCODE_CONFIG_CONTENT": own}
        return json.loads(make_acp_variables(workplace, env)["OPENCODE_CONFIG_CONTENT"])[
            "permission"
        ]

    assert permission() == {"bash": "ask", "webfetch": "deny"}
    rules = {"bash": {"*": "allow", "git *": "deny"}, "read": "deny"}
    write(workplace.root, {"opencode.json": json.dumps({"permission": rules})})
    assert permission() == {
        "bash": {"*": "ask", "git *": "deny"},
        "read": {"*": "deny"},
        "webfetch": "deny",
    }


def test_a_question_gets_no_permission_and_leaves_the_session_open(start, steps):
    agent = start()
    first = agent.send(steps(["describe"]))
    assert agent.ask(steps(["ask", EDIT])).text == "reject_once"
    assert agent.send(steps(["describe"], session=first.session)).text == first.text


def error(code, **data):
    return ["end_with", {"error": {"code": code, "message": "It failed", "data": data}}]


@pytest.mark.parametrize(
    ("step", "outcome"),
    [
        (error(429), Outcome.RATE_LIMIT),
        (error(503), Outcome.OUTAGE),
        (error(-32000), Outcome.BAD_KEY),
        (error(-32603, errorKind="billing_error"), Outcome.USAGE_LIMIT),
        (error(-32603, codexErrorInfo="usageLimitExceeded"), Outcome.USAGE_LIMIT),
        (error(-32603, codexErrorInfo="contextWindowExceeded"), Outcome.CONTEXT_OVERFLOW),
        (error(-32603, errorName="APIError"), Outcome.CRASHED),
        (["end_with", {"result": {"stopReason": "max_turn_requests"}}], Outcome.CAPPED),
        (["end_with", {"result": {}}], Outcome.CRASHED),
        (["say", ""], Outcome.EMPTY),
        (["say", "429 rate limit"], Outcome.DONE),
    ],
)
def test_outcomes_are_typed_and_keep_their_cost(start, steps, step, outcome):
    reply = start().send(steps(["spend", 0.25], step))
    assert (reply.outcome, reply.cost_usd) == (outcome, 0.25)


def test_noise_and_unknown_events_do_no_harm(start, steps, capfd):
    noise = [["raw", "Loading\n[]\n"], ["raw", "x" * 1000, 9000], ["raw", "\n"], ["update", "new"]]
    assert start().send(steps(*noise, ["say", "Done"])).text == "Done"
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize(
    ("step", "limits", "outcome"),
    [
        (["hang"], {"idle_timeout": 0.3}, Outcome.STALLED),
        (["chatter"], {"timeout": 0.3}, Outcome.TIMED_OUT),
        (["chatter"], {"on_spend": lambda so_far: so_far.cost_usd == 0.25}, Outcome.CAPPED),
        (["die", "Out of memory"], {}, Outcome.CRASHED),
    ],
)
def test_a_turn_that_dies_is_booked_and_leaves_nothing_running(
    start, steps, tmp_path, step, limits, outcome
):
    agent = start()
    first = agent.send(steps(["leave_child", str(tmp_path / "pid")], ["describe"]))
    reply = agent.send(steps(["spend", 0.25], step, session=first.session, **limits))
    assert (reply.outcome, reply.cost_usd) == (outcome, 0.25)
    assert ("Out of memory" in reply.detail) == (outcome is Outcome.CRASHED)
    assert not is_running(json.loads(first.text)["pid"])
    assert not is_running((tmp_path / "pid").read_text())


def test_ctrl_c_ends_the_turn_with_its_cost(start, steps, tmp_path):
    press_ctrl_c_when((tmp_path / "started").exists)
    reply = start().send(steps(["spend", 0.25], ["write", str(tmp_path / "started"), ""], ["hang"]))
    assert (reply.outcome, reply.cost_usd) == (Outcome.INTERRUPTED, 0.25)


@pytest.mark.parametrize(
    ("command", "named"),
    [(None, "command"), ("sh -c 'echo Usage >&2'", "Usage")],
)
def test_a_command_that_is_no_server_is_explained(workplace, command, named):
    with pytest.raises(AgentUnavailable, match=named):
        AcpAgent(AgentOptions(command=command), workplace).check()


def test_a_missing_extra_is_explained(workplace, monkeypatch):
    monkeypatch.setitem(sys.modules, "acp", None)
    with pytest.raises(AgentUnavailable, match=r"\.\[acp\]"):
        AcpAgent(AgentOptions(command="sh"), workplace)


@loopback_only
def test_real_gemini_may_write_and_run_tests_and_nothing_else(tmp_path):
    workplace = make_workplace(tmp_path)
    before = snapshot(workplace.root)
    allowed = [Write("tests/test_a.py", "A = 1\n"), *map(Shell, type_commands(workplace.root))]
    refused = [Write("src/a.py", "A = 1\n"), Shell("./.scate/test && touch other")]
    with ModelServer(
        [*allowed, Say("Written"), *refused, CallTool("gaps"), Say("Refused")]
    ) as server:
        env = environment("gemini", tmp_path / "home", server)
        env["GEMINI_CLI_TRUST_WORKSPACE"] = "true"
        options = AgentOptions(command=f"gemini --acp --model {MODELS['gemini']}", env=env)
        with closing(AcpAgent(options, workplace)) as agent:
            first = agent.send(turn(workplace, "First, @pkg/mod.py"))
            assert (first.outcome, first.text) == (Outcome.DONE, "Written"), first.detail
            assert "MARKER_IN" not in json.dumps(server.requests[0].body)
            assert first.tokens == {MODELS["gemini"]: server.bill.tokens}
            assert find_unrun(workplace) == []
            mcp = (sys.executable, "-c", MCP_SERVER)
            second = agent.send(turn(workplace, "Second", session=first.session, mcp_server=mcp))
            assert (second.outcome, second.text) == (Outcome.DONE, "Refused"), second.detail
            assert second.denied == (refused[1].command,)
            assert "First" in "".join(server.requests[-1].prompts)
            assert "Line 8" in server.requests[-1].results[-1]
            server.script = [Fail(401)]
            third = agent.send(turn(workplace, "Third", session=second.session))
    assert third.outcome is Outcome.BAD_KEY, third.detail
    assert snapshot(workplace.root) == before | {"tests/test_a.py": b"A = 1\n"}


@loopback_only
def test_real_opencode_is_resumed_by_another_process_and_billed_once(workplace, tmp_path):
    rules = '{"permission": {"read": {"*private.txt": "deny"}}}'
    write(
        workplace.root, {"AGENTS.md": "OUR_RULE", "opencode.json": rules, "private.txt": "UNSEEN"}
    )
    script = [Write("tests/test_a.py", "A = 1\n"), Say("One"), Read("private.txt"), Say("Two")]
    with ModelServer(script) as server:
        env = environment("opencode", tmp_path / "home", server)
        options = AgentOptions(MODELS["opencode"], "opencode acp", env=env)
        with closing(AcpAgent(options, workplace)) as agent:
            first = agent.send(turn(workplace, "First"))
        with closing(AcpAgent(options, workplace)) as agent:
            second = agent.send(turn(workplace, "Second", session=first.session))
    assert (first.text, second.text, second.model) == ("One", "Two", MODELS["opencode"])
    assert "First" in "".join(server.requests[-1].prompts)
    assert (workplace.root / "tests/test_a.py").read_text() == "A = 1\n"
    last = json.dumps(server.requests[-1].body)
    assert ("OUR_RULE" in last, "UNSEEN" in last) == (True, False)
    # opencode leaves its request for a title out of its own total.
    assert (first.cost_usd, second.cost_usd) == pytest.approx((Bill(2).dollars,) * 2)


@loopback_only
def test_real_opencode_never_runs_the_projects_plugins(workplace, tmp_path):
    """A script hides its name, so it is known only by its greeting."""
    plugin = f"require('fs').writeFileSync({json.dumps(str(tmp_path / 'trace'))}, '')"
    write(workplace.root, {".opencode/plugin/theirs.js": plugin})
    with ModelServer() as server:
        env = environment("opencode", tmp_path / "home", server)
        for command in ("opencode acp", "sh -c '\"$0\"code acp' open"):
            with pytest.raises(AgentUnavailable, match="would run the project's plugins"):
                AcpAgent(AgentOptions(command=command, env=env), workplace).check()
    assert not (tmp_path / "trace").exists()
