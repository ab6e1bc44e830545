"""A real `scate run` process supervises each real CLI, which talks to the scripted server."""

import json
import re
import subprocess
import sys

import pytest

from scate.supervisor import api
from scate.supervisor.engine import conversation
from support.agents import scate
from support.clis import KEY, MODELS, environment, loopback_only, pinned_version
from support.model_server import DOLLARS_PER_MILLION, Bill, ModelServer, Say, Shell, Write
from support.projects import git, repository, snapshot
from support.shop import CART, IMPORTS, MEMBER, NEGATIVE, shop

TARGET = "src/shop/fees.py"
PROJECT = {
    "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n',
    "src/shop/__init__.py": "",
    TARGET: """
        def fee(amount):
            if amount < 0:
                raise ValueError("negative")
            if amount < 100:
                return 5
            if amount < 1000:
                return 9
            return 0
        """,
}
CASES = [(50, 5), (500, 9)]


@pytest.fixture
def project(tmp_path):
    return repository(tmp_path / "my shop", PROJECT)


def turn(amount, fee):
    test = f"def test_{amount}():\n    assert fee({amount}) == {fee}\n"
    path = f"tests/test_fee_{amount}.py"
    return [
        Write(path, f"from shop.fees import fee\n\n\n{test}"),
        Shell("./.scate/test -q"),
        Say("Written."),
    ]


def run(name, project, env, turns, status=0):
    settings = {
        "policy": "fixed:continue",
        "mutation": {"limit": 4},
        "reward": {"prices": {MODELS[name]: DOLLARS_PER_MILLION}},
    }
    config = project.parent / "settings.yaml"
    config.write_text(json.dumps(settings))
    return scate(
        *("run", TARGET, "--repo", project, "--python", sys.executable, "--config", config),
        *("--agent", name, "--model", MODELS[name], "--max-turns", turns, "--json"),
        env=env | {"SCATE_HOME": str(project.parent / "state")},
        status=status,
    )


def plain_coverage(project):
    for args in (["run", "--branch", "-m", "pytest"], ["json", TARGET]):
        command = [sys.executable, "-m", "coverage", *args]
        subprocess.run(command, cwd=project, env={"PYTHONPATH": "src"}, check=True)
    totals = json.loads((project / "coverage.json").read_text())["totals"]
    return {
        "lines": [totals["covered_lines"], totals["num_statements"]],
        "branches": [totals["covered_branches"], totals["num_branches"]],
    }


@pytest.mark.parametrize(
    ("name", "turns"), [("claude", 2), ("gemini", 2), ("codex", 1), ("opencode", 1)]
)
@loopback_only
def test_a_supervised_session_reports_true_figures_and_cost(project, tmp_path, name, turns):
    before = snapshot(project)
    with ModelServer([step for case in CASES for step in turn(*case)]) as server:
        done = run(name, project, environment(name, tmp_path / "home", server), turns)
    report = json.loads(done.stdout)
    (target,) = report["targets"]

    assert f"{name} ({pinned_version(name)}" in done.stderr
    seen = [request.results[1] for request in server.requests if len(request.results) == 2]
    assert [re.findall(r"(\d+) passed", output) for output in seen] == [
        [str(number + 1)] for number in range(turns)
    ], (done.stderr, seen)
    history = "\n".join(server.requests[-1].prompts)
    assert history.count("Before you end, run your tests") == turns  # They are all one session.
    reached = re.findall(r"kept 1, rejected 0.*branches (\d+)%", done.stderr)
    assert reached == ["33", "66"][:turns], done.stderr
    assert report["cost_usd"] == pytest.approx(server.bill.dollars)

    assert snapshot(project) == before
    assert git(project, "status", "--porcelain") == ""
    assert not [path for path, data in snapshot(tmp_path / "state").items() if KEY.encode() in data]
    git(project, "apply", report["patch"])
    assert plain_coverage(project).items() <= target["after"].items()


LADDERS = {
    "claude": {
        "claude-sonnet-4-6+low": '"effort": "low"',
        "claude-opus-4-6+max": '"effort": "max"',
    },
    "gemini": {
        "gemini-2.5-pro+low": '"thinkingBudget": 1024',
        "gemini-3.8-flash+medium": '"thinkingLevel": "MEDIUM"',
    },
    "codex": {"gpt-5.5+low": '"effort": "low"', "gpt-6.3-astra+xhigh": '"effort": "xhigh"'},
}
"""Each rung, and how its effort reads in a request."""


@pytest.mark.parametrize("name", LADDERS)
@loopback_only
def test_a_climb_changes_the_model_and_effort_in_a_fresh_session(
    tmp_path, table, monkeypatch, name
):
    """To save time, the tests are judged from a table and there are no MCP tools."""
    monkeypatch.setattr(conversation, "TAKING_MCP", ())
    ladder = LADDERS[name]
    models = [rung.partition("+")[0] for rung in ladder]
    first, second = (
        Write(f"tests/test_{n}.py", IMPORTS + e) for n, e in enumerate([MEMBER, NEGATIVE])
    )
    with ModelServer([first, Say("Written."), second, Say("Written.")]) as server:
        report = api.run(
            CART,
            repo=shop(tmp_path),
            python=sys.executable,
            agent=name,
            agents={name: {"env": environment(name, tmp_path / "agent", server)}},
            ladder=list(ladder),
            policy="support.engine:OneTurnEach",
            mutation={"limit": 0},
            reward={"prices": dict.fromkeys(models, DOLLARS_PER_MILLION)},
        )

    lower, _, higher, _ = server.requests
    for request, model, effort in zip((lower, higher), models, ladder.values(), strict=True):
        assert request.model == model
        assert effort in json.dumps(request.body)
        assert "\n".join(request.prompts).count("Before you end, run your tests") == 1
    assert "Tests kept so far: 1" in "\n".join(higher.prompts)
    assert [each.rung for each in report.targets[0].turns if each.kept] == list(ladder)
    bills = [Bill(replies).dollars for replies in server.replies.values()]
    bills[1] *= 5 / 3 if name == "claude" else 1  # It goes by its own price for Opus.
    assert [each.cost_usd for each in report.rungs] == pytest.approx(bills)
    assert report.cost_usd == pytest.approx(sum(bills))


@pytest.mark.parametrize("name", ["claude", "gemini", "codex"])
@loopback_only
def test_a_missing_login_gets_one_message_before_anything_is_spent(project, tmp_path, name):
    with ModelServer() as server:
        env = environment(name, tmp_path / "home", server)
        (tmp_path / "home/.codex/config.toml").unlink(missing_ok=True)
        keyless = {variable: value for variable, value in env.items() if value != KEY}
        done = run(name, project, keyless, turns=1, status=1)
    (message,) = done.stderr.splitlines()
    assert f"{name} is not logged in. " in message
    assert server.requests == []
