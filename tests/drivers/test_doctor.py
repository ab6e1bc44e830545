"""`scate doctor` and `scate init`. Each test names its agent or has a PATH of its own."""

import json
import shutil
import sys

import pytest

from scate.supervisor.drivers.doctor import diagnose
from scate.supervisor.drivers.init import write_settings
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import find_project
from support.agents import scripted
from support.kinds import SIGN, environment, package
from support.outside import invoke
from support.projects import repository, snapshot, write


@pytest.fixture
def programs(tmp_path_factory, monkeypatch):
    """The whole of PATH: git, and no agent and no bubblewrap."""
    folder = tmp_path_factory.mktemp("programs")
    (folder / "git").symlink_to(shutil.which("git"))
    monkeypatch.setenv("PATH", str(folder))
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)
    return folder


def checks(repo, *targets, **settings):
    chosen = Settings.model_validate({"python": sys.executable, "agent_cmd": "true", **settings})
    diagnosis = diagnose(repo, targets, chosen)
    states = {each.name: each.state for each in diagnosis.checks}
    assert diagnosis.ok == ("failed" not in states.values())
    return states, {each.name: each.finding for each in diagnosis.checks}


def test_doctor_describes_a_sound_project_and_spends_and_leaves_nothing(tmp_path, home):
    files = package("src/shop") | {"pytest.ini": "[pytest]\npythonpath = src"}
    root, agent = repository(tmp_path / "shop", files), scripted(tmp_path / "agent")
    before = snapshot(root)
    options = ["--python", sys.executable, "--agent-cmd", agent.command]
    report = json.loads(invoke("doctor", "--json", *options, "--repo", root).stdout)
    found = {each["name"]: each["finding"] for each in report["checks"]}
    assert report["ok"]
    assert found["Interpreter"].startswith(sys.executable)
    assert "Source roots: src/, ./. New tests go in tests/" in found["Project"]
    assert found["Imports"].startswith("1 of 1 ")
    assert found["Suite"].startswith("1 passed in ")
    assert "no keys in the environment" in found["Protection"]
    assert "has your rights" in found["Agent's rights"]
    assert found["Limits"].startswith("$5.00 a run, 8 turns")
    assert (agent.prompts, snapshot(root), list(home.glob("runs/*"))) == ([], before, [])


def test_doctor_goes_on_past_failures_names_each_fix_and_exits_1(tmp_path):
    write(tmp_path, package() | {"scate.yaml": "policy: bandits"})
    options = ["--python", "[red]absent", "--agent-cmd", "no-such-agent"]
    done = invoke("doctor", *options, "--repo", tmp_path, status=1)
    for words in ("[red]absent", "with --python", "Correct --agent-cmd", "not checked", "bandits"):
        assert words in done.stdout
    assert "Interpreter, Agent, Limits" in done.stderr


def test_doctor_warns_of_what_a_run_would_leave_aside(tmp_path):
    files = {
        "shop/old.py": "print 'hello'",
        "shop/needy.py": "import no_such_dependency",
        "shop/tests.py": "def test_unseen(): pass",
        "tests/test_red.py": "def test_red(): assert 0",
    }
    states, found = checks(write(tmp_path, package() | files), sandbox={"mode": "off"})
    warned = {name for name, state in states.items() if state == "warning"}
    assert warned == {"Imports", "Suite", "Collection", "Protection", "Questions"}
    assert "answers_questions = true" in found["Questions"]
    assert "failed" not in states.values()
    assert found["Imports"].startswith("1 of 3 ")
    assert "Install the project's dependencies" in found["Imports"]
    assert found["Suite"].startswith("1 passed, 1 failed")
    assert "shop/tests.py" in found["Collection"]


@pytest.mark.parametrize(
    ("files", "target", "name", "words"),
    [
        ({"tests/conftest.py": "import absent"}, "shop", "Suite", "Install the project's"),
        ({"shop/sign.py": "def"}, "shop/sign.py", "Suite", "does not parse"),
        ({"shop/sign.py": ""}, "shop", "Imports", "No file has a statement"),
        ({}, "shop/sing.py", "Project", "Did you mean shop/sign.py?"),
    ],
)
def test_doctor_fails_where_a_run_would_and_checks_the_rest(tmp_path, files, target, name, words):
    states, found = checks(write(tmp_path, package() | files), target)
    assert (states[name], states["Agent"], states["Limits"]) == ("failed", "ok", "ok")
    assert words in found[name]


def test_doctor_runs_no_test_if_a_required_sandbox_is_missing(tmp_path, programs):
    write(tmp_path, package() | {"conftest.py": f"open({str(tmp_path / 'ran')!r}, 'w')"})
    states, found = checks(tmp_path, agent="claude", agent_cmd=None, sandbox={"mode": "required"})
    assert (states["Protection"], states["Suite"]) == ("failed", "not checked")
    assert (states["Agent"], "npm install" in found["Agent"]) == ("failed", True)
    assert not (tmp_path / "ran").exists()


def test_init_writes_what_it_finds_and_it_loads_back_from_anywhere(
    tmp_path, home, programs, monkeypatch
):
    root = repository(tmp_path / "mon café", package("src/shop", "test"))
    python = environment(root / ".venv")
    environment(tmp_path / ".venv")
    (programs / "gemini").touch(0o700)
    found = find_project(root, [], Settings(), home)
    monkeypatch.chdir(tmp_path)
    assert "Wrote" in invoke("init", "--repo", root.name).stdout
    text = (root / "config.yaml").read_text()
    assert str(tmp_path) not in text
    assert all("#" in line or line == "project:" for line in text.splitlines())
    layout = {"source_roots": found.source_roots, "test_folder": "test"}
    expected = Settings(agent="gemini", python=python, project=layout)
    assert load_settings(root, None, {}) == expected


@pytest.mark.parametrize("command", ["my 'agent': #1, [x]", "two\nlines", "no", "12"])
@pytest.mark.parametrize("more", [{}, {"pyproject.toml": ""}])
def test_init_keeps_any_command_as_it_was_given(tmp_path, programs, command, more):
    write_settings(write(tmp_path, package() | more), {"agent_cmd": command, "model": "4.10"})
    loaded = load_settings(tmp_path, None, {})
    assert (loaded.agent_cmd, loaded.model, loaded.python) == (command, "4.10", None)


@pytest.mark.parametrize(
    ("before", "file"),
    [
        (b"[project]\nname = 'shop'  # ours", "pyproject.toml"),
        (b"[tool.ruff]\r\nline-length = 90\r\n", "pyproject.toml"),
        (b"tool = { ruff = {} }\n", "scate.yaml"),  # which can take no further table
    ],
)
def test_init_adds_to_a_pyproject_and_keeps_what_it_had(tmp_path, programs, before, file):
    write(tmp_path, package("src/shop"))
    (tmp_path / "pyproject.toml").write_bytes(before)
    assert write_settings(tmp_path, {"agent": "codex"})[0].name == file
    after, loaded = (tmp_path / "pyproject.toml").read_bytes(), load_settings(tmp_path, None, {})
    assert after.startswith(before)
    assert after.count(b"\r\n") in (0, after.count(b"\n"))
    assert (loaded.agent, loaded.project.test_folder) == ("codex", "tests")
    assert not (tmp_path / "config.yaml").exists()


def test_no_line_of_a_piped_diagnosis_is_padded(tmp_path, programs):
    said = invoke("doctor", "--repo", tmp_path, "--agent", "claude", status=1).stdout.splitlines()
    assert (len(said) > 3, [line for line in said if line.endswith(" ")]) == (True, [])


def test_init_leaves_the_projects_own_config_alone_and_never_overwrites(tmp_path, programs):
    write(tmp_path, package() | {"config.yaml": "port: 80"})
    assert write_settings(tmp_path, {})[0].name == "scate.yaml"
    before = snapshot(tmp_path)
    with pytest.raises(ScateError, match="exists already"):
        write_settings(tmp_path, {"agent": "codex"})
    assert (snapshot(tmp_path), before["config.yaml"]) == (before, b"port: 80")
    assert load_settings(tmp_path, None, {}).agent is None


@pytest.mark.parametrize("files", [{"config.yaml": "scate: 1"}, {"pyproject.toml": "[tool.scate]"}])
def test_init_refuses_a_project_that_has_settings(tmp_path, programs, files):
    with pytest.raises(ScateError, match="settings already"):
        write_settings(write(tmp_path, package() | files), {})


def test_init_refuses_a_misspelt_agent(tmp_path, programs):
    with pytest.raises(UsageError, match="Did you mean 'claude'"):
        write_settings(write(tmp_path, package()), {"agent": "cluade"})


def test_init_fixes_no_layout_for_a_monorepo(tmp_path, programs):
    write_settings(write(tmp_path, {"a/pyproject.toml": "", "a/src/sign.py": SIGN}), {})
    assert load_settings(tmp_path, None, {}) == Settings()
