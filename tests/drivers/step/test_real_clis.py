"""The real CLIs, on the scripted server: driven by the installed hook, and using the MCP tools."""

import json
import subprocess
import sys

import pytest

from support.agents import scate
from support.clis import MODELS, environment, loopback_only
from support.model_server import CallTool, ModelServer, Say, Write
from support.projects import git
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW, shop

HEADLESS = {
    "claude": "claude -p --permission-mode acceptEdits",
    "gemini": "env GEMINI_CLI_TRUST_WORKSPACE=true gemini --approval-mode auto_edit",
    "codex": "codex exec -s workspace-write --dangerously-bypass-hook-trust",
}
WRONG = "\n\ndef test_wrong():\n    assert price(3) == 31\n"


@pytest.mark.parametrize("name", HEADLESS)
@loopback_only
def test_the_hook_keeps_a_real_cli_at_work_until_it_is_done(tmp_path, home, name):
    root = shop(tmp_path)
    (home / "config.yaml").write_text("mutation: {limit: 0}\n")
    script = [
        Say("There is nothing to do."),
        *(Write(NEW, IMPORTS + MEMBER + WRONG), Say("That is all.")),
        *(Write("tests/test_rest.py", IMPORTS + NEGATIVE + AVERAGE), Say("Now it is.")),
    ]
    with ModelServer(script) as server:
        env = environment(name, tmp_path / "home", server)
        if name == "codex":
            with (tmp_path / "home/.codex/config.toml").open("a") as config:
                config.write(f'[projects."{root}"]\ntrust_level = "trusted"\n')
        options = ("--python", sys.executable, "--policy", "fixed:continue")
        scate("hook", "install", name, CART, *options, cwd=root)
        command = [*HEADLESS[name].split(), "--model", MODELS[name]]
        done = subprocess.run(
            command, input="Write tests.", cwd=root, env=env, text=True, capture_output=True
        )

    assert done.returncode == 0, done.stderr
    assert len(server.requests) == len(script), done.stderr
    assert "Complete the tests for" in server.requests[1].prompt
    assert "test_wrong" in server.requests[3].prompt
    report = json.loads(scate("step", "--json", cwd=root).stdout)
    assert (report["done"], report["agent"], len(report["tests"])) == (True, name, 3)
    assert "test_wrong" not in git(root, "show", f"{report['branch']}:{NEW}")
    assert "test_wrong" in (root / NEW).read_text()


@loopback_only
def test_a_real_cli_uses_the_tools_during_a_run(tmp_path, home):
    name, root = "claude", shop(tmp_path)
    (home / "config.yaml").write_text("mutation: {limit: 4}\n")
    script = [CallTool("analyze"), CallTool("check_test", {"code": IMPORTS + MEMBER}), Say("No.")]
    with ModelServer(script) as server:
        done = scate(
            *("run", CART, "--python", sys.executable, "--agent", name, "--model", MODELS[name]),
            *("--policy", "fixed:target_branch", "--max-turns", 1, "--json"),
            env=environment(name, tmp_path / "home", server) | {"SCATE_HOME": str(home)},
            cwd=root,
        )

    assert "`check_test`" in server.requests[0].prompt
    analysis, check = server.requests[-1].results
    assert "count < 0" in analysis
    assert "Would be kept: `test_member`" in check
    assert "mutant" not in analysis + check
    assert json.loads(done.stdout)["tests"] == []  # a draft is not the agent's work
    assert not list(home.glob("runs/*/agent"))
