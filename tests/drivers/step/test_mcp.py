"""The MCP tools, alone in a checkout and attached to a run."""

import asyncio
import os
import sys
from contextlib import closing

import pytest
from mcp import ClientSession, StdioServerParameters, stdio_client

from scate.supervisor.drivers.step import tools
from scate.supervisor.drivers.step.session import StepCall, step
from scate.supervisor.drivers.step.tools import CheckoutSource, RunSource
from scate.supervisor.engine import program
from scate.supervisor.errors import ScateError, UsageError
from support.agents import scate_command
from support.outside import invoke
from support.projects import snapshot, write
from support.shop import AVERAGE, BUG, CART, IMPORTS, MEMBER, NEW, shop

WRONG = "\n\ndef test_wrong():\n    assert price(3) == 31\n"


@pytest.mark.slow
def test_a_client_analyses_and_checks_a_draft_and_nothing_is_left(tmp_path, home):
    root = shop(tmp_path)
    before = snapshot(root)
    command, *args = scate_command("mcp", "--python", sys.executable)
    server = StdioServerParameters(command=command, args=args, env=dict(os.environ), cwd=root)

    async def converse():
        async with stdio_client(server) as streams, ClientSession(*streams) as client:
            await client.initialize()
            return [
                await client.call_tool("analyze", {"target": "src/shop/kart.py"}),
                await client.call_tool("analyze", {"target": CART}),
                await client.call_tool("check_test", {"code": IMPORTS + MEMBER + WRONG + BUG}),
            ]

    answers = asyncio.run(converse())
    mistake, analysis, check = (each.content[0].text for each in answers)
    assert [each.is_error for each in answers] == [True, False, False]
    assert f"Did you mean {CART}?" in mistake
    assert "`count < 0`" in analysis
    assert "Would be kept: `test_member`." in check
    assert "suspected bugs: `test_empty`" in check
    assert "- `test_wrong`: `it fails: assert 30 == 31" in check
    assert "1 line (9) and 1 branch" in check
    assert snapshot(root) == before
    assert not list(home.glob("runs/*"))


def test_alone_it_follows_the_checkout(tmp_path):
    root = shop(tmp_path)
    with closing(CheckoutSource(root, None, sys.executable)) as benches:
        for vague in ("", "src"):
            with pytest.raises(UsageError, match="`target`"):
                benches.open(vague)
        first = benches.open(CART)
        assert "`average`" in tools.analyze(first, 10)
        assert benches.open("") is first
        write(root, {NEW: IMPORTS + AVERAGE})
        assert "`average`" not in tools.analyze(benches.open(""), 10)


@pytest.mark.parametrize("patterns", ["tests.py test_*.py", "tests/test_*.py"])
def test_a_draft_gets_a_file_of_its_own_whatever_pytest_collects(tmp_path, patterns):
    files = {
        "pytest.ini": f"[pytest]\naddopts = --disable-plugin-autoload\npython_files = {patterns}\n",
        "tests/tests.py": IMPORTS + MEMBER.replace("2, member=True) == 15", "4) == 40"),
    }
    with closing(CheckoutSource(shop(tmp_path, files), None, sys.executable)) as source:
        answer = tools.check_test(source.open(CART), IMPORTS + MEMBER)
    assert "Would be kept: `test_member`." in answer
    assert "rejected" not in answer


def test_attached_it_counts_unjudged_tests_and_leaves_the_agents_files_alone(tmp_path, home):
    root = shop(tmp_path)
    (home / "config.yaml").write_text("mutation: {limit: 0}\n")
    run = step(StepCall(root, (CART,), {"python": sys.executable})).run
    write(root, {CART: "the user has moved on"})
    copy = write(home / "runs" / run / "copy/shop", {NEW: IMPORTS + AVERAGE + WRONG, CART: "1/0"})
    before = snapshot(copy)

    with closing(RunSource(home, run)) as benches:
        analysis = tools.analyze(benches.open(""), 10)
        with pytest.raises(UsageError, match=f"This turn is about {CART}"):
            benches.open("src/shop/other.py")
    assert "`price`" in analysis
    assert "`average`" not in analysis
    assert f"- `{NEW}::test_wrong`" in analysis
    assert snapshot(copy) == before
    with pytest.raises(ScateError, match="not under way"):
        RunSource(home, "another").open("")


def test_an_old_mcp_package_gets_advice(monkeypatch):
    monkeypatch.setattr(program, "version", lambda _: "1.30.0")
    assert 'pip install ".[mcp]"' in invoke("mcp", status=1).stderr
