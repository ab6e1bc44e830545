"""The driver that the four CLIs share, with shell scripts in their place."""

import json
import os
import shlex

import pytest

from scate.adapters import cli_agent, process
from scate.adapters.base import AgentOptions, AgentUnavailable, Outcome, Tokens
from scate.adapters.gemini_home import make_home
from scate.adapters.registry import CLIS
from scate.supervisor.plugins import make_agent
from support.clis_workplace import make_request, make_workplace
from support.projects import write

STARTED = {
    "type": "assistant",
    "session_id": "s1",
    "message": {"id": "1", "model": "m", "usage": {"input_tokens": 7}},
}
RESULT = {"type": "result", "subtype": "success", "result": "Done with sk-12345678."}


@pytest.fixture
def workplace(tmp_path, monkeypatch):
    monkeypatch.setattr(process, "LINGER_SECONDS", 0.1)
    monkeypatch.setattr(cli_agent, "_QUIET_SECONDS", 0.1)
    return make_workplace(tmp_path)


def stand_in(name, workplace, *steps, args=()):
    folder = workplace.root.parent
    lines = [s if isinstance(s, str) else f"echo {shlex.quote(json.dumps(s))}" for s in steps]
    (folder / "cli").write_text("\n".join(["#!/bin/sh", *lines, ""]))
    (folder / "cli").chmod(0o755)
    homes = dict.fromkeys(["HOME", "CODEX_HOME", "GEMINI_CLI_HOME"], str(folder))
    env = {"PATH": os.defpath, "A_KEY": "sk-12345678", **homes}
    return make_agent(name, AgentOptions(None, str(folder / "cli"), args, env), workplace)


@pytest.mark.parametrize("name", CLIS)
def test_an_absent_cli_is_named_with_its_package(name, workplace):
    agent = make_agent(name, AgentOptions(env={"PATH": str(workplace.root)}), workplace)
    with pytest.raises(AgentUnavailable, match=f"{name} was not found.*npm install -g"):
        agent.check()


@pytest.mark.parametrize(
    ("name", "stub", "script"),
    [("claude", "", "install.cjs"), ("opencode", "#!/bin/sh\n", "postinstall.mjs")],
)
def test_a_stub_that_npm_left_is_explained(name, stub, script, workplace):
    agent = stand_in(name, workplace)
    (workplace.root.parent / "cli").write_text(f"{stub}echo 'Not installed' >&2; exit 1\n")
    with pytest.raises(AgentUnavailable, match=f"npm 12.*node .*/{script}"):
        agent.check()


def test_gemini_is_not_said_to_have_a_personal_login(workplace):
    agent = stand_in("gemini", workplace, '[ "$1" = --version ] || exit 41')
    with pytest.raises(AgentUnavailable, match=r"Set GEMINI_API_KEY, or .* enterprise"):
        agent.check()


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("claude", ".claude/settings.json"),
        ("gemini", ".gemini/settings.json"),
        ("codex", ".codex/config.toml"),
        ("opencode", "opencode.json"),
    ],
)
def test_deny_rules_that_cannot_be_read_are_not_passed_over(name, file, workplace):
    write(workplace.root, {file: '{"deny": '})
    with pytest.raises(AgentUnavailable, match=f"{file} cannot be read"):
        stand_in(name, workplace, "echo 9.9.9").check()


@pytest.mark.parametrize("name", CLIS)
def test_the_users_arguments_reach_it_and_a_crash_quotes_it(name, workplace):
    script = ["echo '{not json'", 'for a; do case $a in --mine*) echo "$a $A_KEY";; esac; done >&2']
    agent = stand_in(name, workplace, *script, "exit 9", args=("--mine=1",))
    reply = agent.send(make_request(workplace))
    assert reply.outcome is Outcome.CRASHED
    assert reply.detail == f"{name} failed. It said: --mine=1 [A_KEY] (status 9)"


def test_one_that_stays_after_its_result_is_done(workplace):
    agent = stand_in("claude", workplace, STARTED, RESULT, "exec sleep 600")
    reply = agent.send(make_request(workplace))
    assert (reply.outcome, reply.text) == (Outcome.DONE, "Done with [A_KEY].")


def test_opencode_is_done_when_it_stays_quiet_after_its_last_step(workplace):
    text = {"type": "text", "part": {"text": "Done."}}
    step = {"type": "step_finish", "part": {"reason": "stop", "tokens": {"input": 1}, "cost": 0}}
    agent = stand_in("opencode", workplace, text, step, "exec sleep 600")
    reply = agent.send(make_request(workplace, timeout=600, idle_timeout=600))
    assert (reply.outcome, reply.cost_usd) == (Outcome.DONE, None)


@pytest.mark.parametrize(
    ("last", "outcome"),
    [
        ({"type": "step_finish", "part": {"reason": "stop"}}, Outcome.DONE),
        ({"type": "tool_use", "part": {"tool": "bash"}}, Outcome.CAPPED),
    ],
)
def test_at_the_budget_an_answer_may_still_end_but_work_may_not(workplace, last, outcome):
    heard = workplace.root.parent / "heard"

    def is_spent(so_far):
        if so_far.cost_usd:
            heard.touch()
        return bool(so_far.cost_usd)

    text = {"type": "text", "part": {"text": "Forty-two."}}
    step = {"type": "step_finish", "part": {"cost": 1}}
    wait = f"until [ -e {heard} ]; do sleep 0.05; done; sleep 0.2"
    agent = stand_in("opencode", workplace, text, step, wait, last, "exec sleep 600")
    reply = agent.ask(make_request(workplace, on_spend=is_spent))
    assert (reply.outcome, reply.cost_usd) == (outcome, 1)


@pytest.mark.parametrize(
    ("limit", "outcome"), [("timeout", Outcome.TIMED_OUT), ("idle_timeout", Outcome.STALLED)]
)
def test_a_hung_turn_keeps_its_tokens_and_its_session(workplace, limit, outcome):
    agent = stand_in("claude", workplace, STARTED, "exec sleep 600")
    reply = agent.send(make_request(workplace, **{limit: 2}))
    assert (reply.outcome, reply.tokens, reply.model) == (outcome, {"m": Tokens(input=7)}, "m")
    assert "s1" in reply.session


def test_geminis_home_has_the_users_login_and_settings_but_not_their_servers(tmp_path, workplace):
    theirs, ours = tmp_path / ".gemini", tmp_path / "ours" / ".gemini"
    theirs.mkdir()
    (theirs / "oauth_creds.json").write_text("login")
    text = '{"security": {"url": "a://b"}, // mine\n /* "x": 1, */ "mcpServers": {"theirs": {}}}'
    (theirs / "settings.json").write_text(text)
    make_home(ours.parent, workplace, {"HOME": str(tmp_path)})
    settings = json.loads((ours / "settings.json").read_text())
    assert (ours / "oauth_creds.json").read_text() == "login"
    assert (settings["security"]["url"], "mcpServers" in settings) == ("a://b", False)
    assert (theirs / "settings.json").read_text() == text


@pytest.mark.parametrize("name", [".opencode/plugin/p.js", "opencode.jsonc"])
def test_opencode_is_refused_where_it_would_run_the_projects_plugins(workplace, name):
    agent = stand_in("opencode", workplace, "echo 9.9.9")
    assert agent.check() == "9.9.9"
    (workplace.root / name).parent.mkdir(parents=True, exist_ok=True)
    (workplace.root / name).write_text('{"plugin": ["theirs"]}')
    with pytest.raises(AgentUnavailable, match="would run the project's plugins"):
        agent.check()
