"""scate as a user meets it: the command, a tiny project, and an agent, an arm and a policy.

It uses only public names, so the interpreter of any release can run it.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import chdir, contextmanager, nullcontext
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from unittest import mock

import click
from click.testing import CliRunner

from scate.adapters.base import Outcome, Reply
from scate.policies.base import STOP
from scate.supervisor.arms.base import Offer
from support.agents import scate_command

DATA = Path(__file__).parents[1] / "data"
RELEASE = DATA / "release-cbb595c"
DOOR = '''\
class Door:
    def __init__(self):
        self.locked = False

    def lock(self):
        self.locked = True

    def push(self, force):
        """Return 0 if the door is locked."""
        if self.locked:
            return 0
        return force * 2
'''
FILES = {
    "pyproject.toml": "[tool.pytest.ini_options]\naddopts = '--disable-plugin-autoload'\n",
    "door.py": DOOR,
    "tests/test_old.py": "from door import Door\n\n\ndef test_old():\n    assert Door().push(1)\n",
}
PUSH = "from door import Door\n\n\ndef test_push():\n    assert Door().push(3) == 6\n"
WRONG = "\n\ndef test_wrong():\n    assert Door().push(3) == 7\n"
AGENT = f"{__name__}:Scripted"
ANSWER = {"steps": ["Lock it.", "Push it."], "runs": ["Door.push"], "opens": []}


@cache
def click_group():
    """What the installed `scate` hands to click, wherever that is defined."""
    (script,) = entry_points(group="console_scripts", name="scate")
    with mock.patch.object(click.Command, "main", autospec=True) as main:
        script.load()()
    return main.call_args.args[0]


def invoke(*args, status=0):
    """Runs `scate` in this process."""
    # In scate's own checkout, these would mean the runs of that project.
    is_misplaced = Path.cwd() == Path(__file__).parents[2] and {"report", "campaign"} & {*args[:1]}
    with chdir(os.environ["SCATE_HOME"]) if is_misplaced else nullcontext():
        done = CliRunner().invoke(click_group(), list(map(str, args)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def invoke_json(*args):
    return json.loads(invoke(*args, "--json").stdout)


@contextmanager
def start_scate(*args):
    """Runs `scate` as a process, which SIGKILL ends with the block at the latest."""
    with subprocess.Popen(scate_command(*args), stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition):
    give_up = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.1)


def write_files(root, files):
    for path, text in files.items():
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    return root


def run_git(root, *args):
    command = ["git", "-c", "user.name=tester", "-c", "user.email=tester@localhost", *args]
    return subprocess.check_output(command, cwd=root, text=True)


def make_project(folder, files=FILES, **settings):
    """A repository. Its settings name the agent, so that none is looked for."""
    chosen = {"agent": AGENT, "python": sys.executable, "mutation": {"limit": 0}, **settings}
    return make_repository(folder / "project", files | {"scate.yaml": json.dumps(chosen) + "\n"})


def make_repository(root, files):
    write_files(root, files)
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
        run_git(root, *command)
    return root


def script_agent(folder, *turns):
    """The settings for a `Scripted` that takes these turns, each a mapping of paths to text."""
    write_files(folder / "agent", {"turns.json": json.dumps(turns)})
    return {"agent": AGENT, "agents": {AGENT: {"options": {"folder": str(folder / "agent")}}}}


@contextmanager
def hold_turn(folder, number):
    """Within the block, the agent of `script_agent` does not end this turn, counted from 0."""
    file = folder / "agent" / f"hold-{number}"
    file.touch()
    try:
        yield
    finally:
        file.unlink()


def read_prompts(folder):
    """Every instruction and question that the agent of `script_agent` was sent."""
    return [file.read_text() for file in sorted((folder / "agent").glob("*.txt"))]


class Scripted:
    """A turn costs a cent, and a question a tenth of that. Its first plan is no JSON."""

    can_ask = True

    def __init__(self, options, workplace):
        self.root, self.folder = workplace.root, Path(options.extra["folder"])

    def check(self):
        return "1"

    def send(self, request):
        number = len(list(self.folder.glob("turn-*")))
        (self.folder / f"turn-{number:02}.txt").write_text(request.text)
        wait_until(lambda: not (self.folder / f"hold-{number}").exists())
        for files in json.loads((self.folder / "turns.json").read_text())[number : number + 1]:
            write_files(self.root, files)
        return Reply(Outcome.DONE, "Done.", session="one", cost_usd=0.01)

    def ask(self, request):
        is_first = not any(self.folder.glob("question-*"))
        (self.folder / f"question-{hash(request.text)}.txt").write_text(request.text)
        return Reply(Outcome.DONE, "Hm." if is_first else json.dumps(ANSWER), cost_usd=0.001)

    def close(self):
        pass


class EachArm:
    """A policy that gives each arm one turn, in the order in which they are offered."""

    def weigh(self, situation, history):
        used = {result.arm for result in situation.earlier}
        return {next((o.arm for o in situation.options if o.arm not in used), STOP): 1.0}


class Once:
    """An arm that words its own request, and has nothing to say after it."""

    name = "once"

    def offer(self, context):
        if not context.asked:
            return Offer("plain.j2", {"text": "Test the door."}, items=("door",))
        return None
