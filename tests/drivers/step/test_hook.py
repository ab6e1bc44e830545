"""The stop hook: how it is installed, and what the installed command answers."""

import json
import shlex
import subprocess
import sys

import pytest

from scate.supervisor.arms.base import Offer
from scate.supervisor.drivers.step import hook, hook_settings
from scate.supervisor.drivers.step.hook_settings import CLIS, MARK
from scate.supervisor.drivers.step.session import StepCall, load_call_settings, step
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.workspace.locks import checkout_lock, hold_lock
from support.agents import scate
from support.outside import invoke
from support.projects import repository, snapshot, write
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW, shop

OPTIONS = {"python": sys.executable, "policy": "fixed:continue"}
OURS = f"python -m {MARK}claude"
THEIRS = {"hooks": [{"type": "command", "command": "say done"}]}


@pytest.fixture
def root(tmp_path, home):
    (home / "config.yaml").write_text("mutation: {limit: 0}\n")
    return shop(tmp_path / "it's mine")


def installed(root, name="claude"):
    settings = json.loads((root / CLIS[name].file).read_text())
    return settings["hooks"][CLIS[name].event][-1]["hooks"][0]["command"]


def stop(root, event=None, seconds=600, **options):
    event = json.dumps({"cwd": str(root)} | (event or {})).encode()
    return hook.answer(StepCall(root, (CART,), OPTIONS | options), event, seconds)


@pytest.mark.parametrize("name", CLIS)
def test_installing_keeps_the_users_settings_and_uninstalling_restores_them(tmp_path, name):
    cli = CLIS[name]
    theirs = {"model": "é", "hooks": {cli.event: [THEIRS], "Other": []}}
    real = write(tmp_path, {"dotfiles/real.json": json.dumps(theirs)}) / "dotfiles/real.json"
    real.chmod(0o640)
    (tmp_path / cli.file).parent.mkdir()
    (tmp_path / cli.file).symlink_to(real)
    before = snapshot(tmp_path)

    hook_settings.install(cli, tmp_path, OURS + " --old")
    hook_settings.install(cli, tmp_path, OURS)
    ours = {"hooks": [{"type": "command", "command": OURS, "timeout": cli.timeout}]}
    hooks = {cli.event: [THEIRS, ours], "Other": []}
    assert json.loads(real.read_text()) == theirs | {"hooks": hooks}
    assert real.stat().st_mode & 0o777 == 0o640

    assert hook_settings.uninstall(cli, tmp_path) == real
    assert snapshot(tmp_path) == before
    assert hook_settings.uninstall(cli, tmp_path) is None


def test_uninstalling_removes_a_file_of_its_own_and_keeps_later_edits(tmp_path):
    cli = CLIS["claude"]
    hook_settings.install(cli, tmp_path, OURS)
    hook_settings.uninstall(cli, tmp_path)
    assert not list(tmp_path.iterdir())

    file = hook_settings.install(cli, tmp_path, OURS)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"model": "m"}))
    hook_settings.uninstall(cli, tmp_path)
    assert json.loads(file.read_text()) == {"model": "m"}


@pytest.mark.parametrize(
    "content",
    [
        *(b"{ // mine\n}", b"[]", b'{"hooks": []}', b'{"hooks": {"Stop": {}}}'),
        *(b'{"a": 1, "a": 2}', b'{"a": 1e999}', b"\xff"),
    ],
)
def test_settings_that_cannot_be_rewritten_are_left_alone(tmp_path, content):
    before = snapshot(write(tmp_path, {CLIS["claude"].file: content}))
    with pytest.raises(ScateError, match="left alone"):
        hook_settings.install(CLIS["claude"], tmp_path, OURS)
    assert snapshot(tmp_path) == before


def test_a_wrong_call_is_refused_at_installation(root, table):
    with pytest.raises(ScateError, match=r"absent\.md"):
        hook.install("claude", StepCall(root, (CART,), OPTIONS | {"spec": "absent.md"}))
    with pytest.raises(UsageError, match="Did you mean"):
        hook.install("claude", StepCall(root, ("src/shop/kart.py",), OPTIONS))
    step(StepCall(root, (CART,), OPTIONS))
    with pytest.raises(UsageError, match="under way"):
        hook.install("claude", StepCall(root, ("src",), OPTIONS))
    assert not (root / ".claude").exists()


def test_every_spec_reaches_the_session_from_any_folder(root, monkeypatch):
    monkeypatch.chdir(write(root, {"a.md": "`price` is in cents.", "b.md": "`price` is whole."}))
    invoke("hook", "install", "claude", "--python", sys.executable, "--spec=a.md", "--spec=b.md")
    words, calls = shlex.split(installed(root)), []
    monkeypatch.chdir("/")
    monkeypatch.setattr(hook, "answer", lambda call, *_: calls.append(call))
    invoke(*words[words.index("hook") : words.index("||")])
    specs = load_call_settings(calls[0]).requirements.spec
    assert specs == (str(root / "a.md"), str(root / "b.md"))


@pytest.mark.slow
def test_the_installed_command_blocks_until_the_work_is_done_and_then_stays_silent(root):
    options = "--python", sys.executable, "--goal", "tests"
    scate("hook", "install", "gemini", CART, *options, cwd=root)
    event = json.dumps({"cwd": str(root / "tests"), "model": "m"})
    command = installed(root, "gemini")
    done = subprocess.run(command, shell=True, input=event, text=True, capture_output=True, cwd="/")
    first = json.loads(done.stdout)
    assert first["decision"] == "block"
    assert CART in first["reason"]

    write(root, {NEW: IMPORTS + MEMBER + NEGATIVE + AVERAGE})
    last = stop(root)
    assert list(last) == ["systemMessage"]
    assert "3 new passing tests" in last["systemMessage"]
    assert stop(root) == {}
    assert step(StepCall(root)).report.agent == "gemini"

    hook.install("gemini", StepCall(root, (CART,), OPTIONS))
    (root / NEW).unlink()
    assert stop(root)["decision"] == "block"


class Nagging:
    """It never runs out of new things to say, as the built-in arms soon do."""

    name = "continue"

    def offer(self, context):
        return Offer("plain.j2", {"text": f"Go on: {dict(context.asked)}"}, items=("it",))


def test_an_agent_that_does_nothing_is_let_go_before_claude_overrides_the_hook(root, table, home):
    arm = f"{__name__}:Nagging"
    (home / "config.yaml").write_text(f"mutation: {{limit: 0}}\npatience: 20\narms: [{arm!r}]\n")
    blocks = ["decision" in stop(root, max_turns="20") for _ in range(8)]
    assert blocks == [True] * 6 + [False] * 2


def test_an_instruction_that_codex_would_cut_comes_whole_in_a_file(root, table, home, monkeypatch):
    monkeypatch.setattr(hook, "MOST_BYTES_FOR_CODEX", 400)
    reason = stop(root, agent="codex")["reason"]
    (file,) = home.glob("runs/*/instruction.md")
    assert str(file) in reason
    assert CART not in reason
    assert file.read_text() == step(StepCall(root)).text


def test_sessions_in_other_projects_are_left_alone(root, tmp_path, home):
    nested = repository(root / "vendored", {"a.py": ""})
    for folder in (tmp_path, nested):
        assert stop(root, {"cwd": str(folder)}) == {}
    assert not (home / "runs").exists()


def test_the_agent_may_stop_whenever_scate_fails(root):
    def is_let_go(answer, because):
        return list(answer) == ["systemMessage"] and because in answer["systemMessage"]

    assert is_let_go(stop(root, python="/no/python"), "no Python at")
    assert is_let_go(hook.answer(StepCall(root), b"not JSON", 600), "JSONDecodeError")
    with hold_lock(checkout_lock(root)):
        assert is_let_go(stop(root, seconds=1), "ran out of time")

    hook.install("claude", StepCall(root, (CART,), OPTIONS))
    outdated = installed(root).replace("--seconds", "--forgotten")
    done = subprocess.run(outdated, shell=True, input="{}", text=True, capture_output=True)
    assert (done.returncode, done.stdout) == (0, "{}\n")
