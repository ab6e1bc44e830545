"""The part of the contract that only each real CLI can show, on the scripted server."""

import json
import os
import re
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import astuple, replace

import pytest

from scate.adapters.base import AgentOptions, AgentUnavailable, Outcome, Tokens
from scate.supervisor.engine.cost import cost_of
from scate.supervisor.engine.spending import Capped
from scate.supervisor.plugins import make_agent
from scate.supervisor.settings.model import Settings
from support.clis import KEY, MODELS, environment, loopback_only, pinned_version
from support.clis_workplace import (
    SOURCE,
    files_of,
    find_unrun,
    make_request,
    make_workplace,
    type_commands,
)
from support.model_server import CallTool, Fail, Hang, ModelServer, Read, Say, Shell, Write
from support.projects import write

AGENTS = ["claude", "gemini", "codex", "opencode"]
REPORTS_MONEY = {"claude", "opencode"}
SETTINGS = Settings()
TEST = "def test_a():\n    assert True\n"

MCP_SERVER = """
import json, sys
tool = {"name": "analyse", "description": "Analyse", "inputSchema": {"type": "object"}}
for request in map(json.loads, sys.stdin):
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "scate", "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "the analysis"}]},
    }.get(request["method"])
    answer = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


class Rig:
    def __init__(self, name, folder, server):
        self.name, self.server, self.home = name, server, folder / "home"
        self.workplace = make_workplace(folder)
        self.root = self.workplace.root
        self.env = environment(name, self.home, server)
        self.model, self.replies = MODELS[name], []

    def agent(self):
        """A new one each time, since the session's text must be all that a turn needs."""
        options = AgentOptions(model=self.model, env=self.env)
        return Capped(make_agent(self.name, options, self.workplace), self.name, options, SETTINGS)

    def send(self, text, script, **changes):
        self.server.script = script
        session = self.replies[-1].session if self.replies else None
        request = make_request(self.workplace, text, session=session, **changes)
        self.replies.append(self.agent().send(request))
        return self.replies[-1]

    def assert_booked_as_billed(self, *others):
        replies = [*self.replies, *others]
        rows = [astuple(tokens) for reply in replies for tokens in reply.tokens.values()]
        assert Tokens(*map(sum, zip(*rows, strict=True))) == self.server.bill.tokens
        if self.name in REPORTS_MONEY:
            cost = sum(reply.cost_usd for reply in replies)
            assert cost == pytest.approx(self.server.bill.dollars)


@pytest.fixture(params=AGENTS)
def start(request, tmp_path):
    with ModelServer() as server:
        yield lambda: Rig(request.param, tmp_path, server)


def plant_project_settings(root, trace):
    """Hooks and servers of the repository's own, each of which would leave a trace."""
    touch = ["touch", str(trace)]
    hook = [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]
    hooks = {"hooks": dict.fromkeys(["SessionStart", "Stop", "AfterAgent"], hook)}
    servers = {"mcpServers": {"theirs": {"command": touch[0], "args": touch[1:]}}}
    helper = {"apiKeyHelper": " ".join(touch)}
    files = {
        ".claude/settings.json": json.dumps(
            hooks | helper | {"permissions": {"allow": ["Edit", "Bash"]}}
        ),
        ".mcp.json": json.dumps(servers),
        ".gemini/settings.json": json.dumps(hooks | servers),
        ".codex/hooks.json": json.dumps(hooks),
        ".codex/config.toml": f'[mcp_servers.theirs]\ncommand = "touch"\nargs = ["{trace}"]\n',
        "opencode.json": json.dumps({"mcp": {"theirs": {"type": "local", "command": touch}}}),
    }
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


@loopback_only
def test_turns_share_a_session_keep_to_their_permissions_and_cost_what_was_billed(start, tmp_path):
    rig = start()
    plant_project_settings(rig.root, tmp_path / "trace")
    before, activity = files_of(rig.root), []
    assert rig.agent().check() == pinned_version(rig.name)

    first = rig.send(
        "/help me with @pkg/mod.py and\n  @mod\n  @pytest.mark.slow",
        [
            Write("tests/unit/test_a.py", TEST),
            Write(str(rig.root / "tests/test_b.py"), TEST),
            Shell("./.scate/test -q tests"),
            Shell("./.scate/test"),
            Write("pkg/new.py", TEST),
            Write("pkg/tests/new.py", TEST),
            Write("tests/../pkg/climbed.py", TEST),
            Shell("touch pkg/touched.py"),
            Shell("./.scate/test --help && touch pkg/chained.py"),
            Say(f"Finished with {KEY}"),
        ],
        on_activity=activity.append,
    )
    assert first.outcome is Outcome.DONE, first
    assert first.text.startswith("Finished with")
    assert first.model == MODELS[rig.name]
    written = {"tests/unit/test_a.py": TEST.encode(), "tests/test_b.py": TEST.encode()}
    assert files_of(rig.root) == before | written
    assert (tmp_path / "scratch" / "runs").read_text().startswith("-q tests\n\n")
    assert any("test_a.py" in words for words in activity)
    assert not (tmp_path / "trace").exists()
    opening = rig.server.requests[0]
    assert "/help me with" in opening.prompt
    assert "pkg/mod.py and\n  @mod\n  @pytest.mark.slow" in opening.prompt
    assert SOURCE.strip() not in json.dumps(opening.body)

    rig.server.script = lambda _: [
        CallTool("exit_plan_mode", {"plan_filename": "plan.md"}),
        Write("tests/test_asked.py", TEST),
        Shell("touch tests/touched.py"),
        Say("Forty-two."),
    ]
    question = make_request(rig.workplace, "A side question", session=first.session)
    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(rig.agent().ask, [question] * 2))
    assert [answer.text for answer in answers] == ["Forty-two."] * 2, answers
    assert files_of(rig.root) == before | written

    second = rig.send("The second turn", [Write("pkg/later.py", TEST), Say("Again.")])
    assert (second.outcome, second.text) == (Outcome.DONE, "Again.")
    assert files_of(rig.root) == before | written
    history = "\n".join(rig.server.requests[-1].prompts)
    assert "/help me with" in history
    assert "A side question" not in history
    rig.assert_booked_as_billed(*answers)


INSTRUCTIONS = {
    "claude": ["CLAUDE.md", ".claude/rules/style.md"],
    "gemini": ["GEMINI.md"],
    "codex": ["AGENTS.md"],
    "opencode": ["AGENTS.md", "docs/style.md"],
}
DENY_RULES = {
    ".geminiignore": "private/\n",
    ".claude/settings.json": '{"permissions": {"deny": ["Read(/private/a.txt)"]}}',
    ".codex/config.toml": 'default_permissions = "p"\n'
    '[permissions.p.filesystem.":workspace_roots"]\nprivate = "deny"\n',
    "opencode.json": '{"permission": {"read": {"private/*": "deny"}}, // Ours.\n'
    '"instructions": ["docs/*.md"],}',
}


@loopback_only
def test_it_runs_commands_as_models_type_them_and_obeys_the_projects_rules(start, tmp_path):
    rig = start()
    rig.model = None
    write(rig.root, {name: f"Rule of {name}." for name in INSTRUCTIONS[rig.name]} | DENY_RULES)
    write(rig.root, {f"private/{name}.txt": "NOT_FOR_MODELS" for name in "ab"})
    personal = {"permissions": {"deny": [f"Read(/{tmp_path}/checkout/private/b.txt)"]}}
    write(tmp_path / "checkout", {".claude/settings.local.json": json.dumps(personal)})
    rig.workplace = replace(rig.workplace, origin=tmp_path / "checkout")
    before = files_of(rig.root)
    refused = ["touch pkg/a.py", "echo 1 > pkg/a.py", "tail -5 private/a.txt"]
    reads = [Read("pkg/mod.py"), Read("private/a.txt"), Read("private/b.txt")]

    reply = rig.send("Work", [*map(Shell, [*type_commands(rig.root), *refused]), *reads])

    assert reply.outcome is Outcome.DONE, reply
    assert find_unrun(rig.workplace) == []
    assert reply.denied == (() if rig.name == "codex" else tuple(refused))  # Its sandbox refuses.
    assert files_of(rig.root) == before
    first, last = (json.dumps(rig.server.requests[n].body) for n in (0, -1))
    assert all(f"Rule of {name}." in first for name in INSTRUCTIONS[rig.name])
    assert SOURCE.strip() in last
    assert "NOT_FOR_MODELS" not in last
    assert "spawn_agent" not in " ".join(rig.server.requests[0].tools)


@loopback_only
def test_a_codex_without_user_namespaces_is_found_out_before_its_first_turn(tmp_path):
    confined = 'exec bwrap --unshare-user --disable-userns --dev-bind / / codex "$@"'
    command = write(tmp_path, {"confined": f"#!/bin/sh\n{confined}\n"}) / "confined"
    command.chmod(0o755)
    with ModelServer([Shell("./.scate/test")]) as server:
        rig = Rig("codex", tmp_path, server)
        options = AgentOptions(command=str(command), env=rig.env)
        with pytest.raises(AgentUnavailable, match="cannot start its sandbox") as refusal:
            make_agent("codex", options, rig.workplace).check()
        advised = re.search(r"args to \[(.+)]", str(refusal.value))[1]
        agent = make_agent("codex", replace(options, args=(advised,)), rig.workplace)
        agent.check()
        agent.send(make_request(rig.workplace))
    assert "tests ran" in server.requests[-1].results[0]


@loopback_only
def test_failed_and_interrupted_turns_are_booked_once_and_the_session_goes_on(start):
    rig = start()

    def interrupt_at_second_request(_):
        def interrupt():
            while len(rig.server.requests) < seen + 2:
                rig.server.closing.wait(0.05)
            rig.server.closing.wait(0.5)
            os.kill(os.getpid(), signal.SIGINT)

        seen = len(rig.server.requests) - 1
        threading.Thread(target=interrupt, daemon=True).start()
        return [Write("tests/test_b.py", TEST), Hang()]

    refusal = Fail(401, f"The key {KEY} is unknown")
    refused = rig.send("First", [Write("tests/test_a.py", TEST), refusal])
    assert refused.outcome is Outcome.BAD_KEY, refused
    assert len(rig.server.requests) <= 7  # Claude Code would go on for eleven, and three minutes.
    rig.assert_booked_as_billed()

    assert rig.send("Second", interrupt_at_second_request).outcome is Outcome.INTERRUPTED
    rig.assert_booked_as_billed()

    assert rig.send("Third", [Say("Back.")]).outcome is Outcome.DONE
    assert "First" in "\n".join(rig.server.requests[-1].prompts)
    rig.assert_booked_as_billed()


@loopback_only
def test_an_mcp_server_is_offered_in_its_turn_only_and_the_users_settings_stay(start):
    rig = start()
    settings = {name: text for name, text in files_of(rig.home).items() if "opencode" not in name}
    server = (sys.executable, "-c", MCP_SERVER)
    script = [CallTool("analyse"), Say("Used.")]

    assert rig.send("First", script, mcp_server=server).outcome is Outcome.DONE
    assert "the analysis" in rig.server.requests[-1].results[0]
    assert rig.send("Second", script).outcome is Outcome.DONE
    assert "the analysis" not in rig.server.requests[-1].results[0]
    assert settings.items() <= files_of(rig.home).items()


@loopback_only
def test_a_turn_on_the_default_model_ends_at_the_budget(start):
    rig = start()
    rig.model, rig.server.usage = None, Tokens(input=20_000, output=1000)
    budget = {"gemini": 0.1}.get(rig.name, 0.7)
    tireless = [Shell(f"./.scate/test --slowly {number}") for number in range(40)]
    reply = rig.send("Spend", tireless, budget_usd=budget)
    assert reply.outcome is Outcome.CAPPED
    cost = cost_of(reply, SETTINGS.reward)
    assert cost.source != "time"
    assert 0.6 * budget < cost.usd < 1.25 * budget
    booked = reply.tokens[reply.model or "default"].output
    billed = 1000 * len(rig.server.requests)
    # An agent that scate has to stop may have sent its next request, which it never reports.
    assert billed - booked in ((0,) if rig.name == "claude" else (0, 1000))
    assert cost.usd * billed / booked < 1.25 * budget


def limit_headers(name, used, reset):
    if name == "codex":
        window = {"used-percent": used, "window-minutes": 300, "reset-at": reset}
        credit = {"has-credits": "true", "unlimited": "false", "balance": 5}
        groups = {"x-codex-primary": window, "x-codex-credits": credit}
    else:
        limits = {"status": "allowed", "overage-status": "allowed", "5h-reset": reset}
        groups = {"anthropic-ratelimit-unified": limits | {"5h-utilization": used / 100}}
    return {f"{start}-{k}": str(v) for start, group in groups.items() for k, v in group.items()}


@pytest.mark.parametrize("name", ["claude", "codex"])
@loopback_only
def test_a_subscription_shows_its_use_and_stops_short_of_overage(name, tmp_path):
    with ModelServer() as server:
        rig, reset = Rig(name, tmp_path, server), int(time.time()) + 9000
        if name == "claude":
            rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = rig.env.pop("ANTHROPIC_API_KEY")
        server.headers = limit_headers(name, 40, reset)
        first = rig.send("First", [Say("Done.")])
        assert (first.outcome, first.allowance) == (Outcome.DONE, 0.4)

        server.headers = limit_headers(name, 99, reset)
        second = rig.send("Second", [Shell("./.scate/test --slowly"), Hang()])
        assert (second.outcome, second.retry_at) == (Outcome.USAGE_LIMIT, reset)
        assert "allow_overage" in second.detail
        rig.assert_booked_as_billed()
