"""Unfinished work as a release leaves it: freezing it as text, and laying it out again.

To freeze a release's, run this from `tests/` with that release's interpreter:

    RELEASE/.venv/bin/python -m support.stored data/release-NAME

Each state is `stored/NAME.sql`, the store, and `stored/NAME.yaml`, which has the files and what
the release reported. `stored/probe` is the release's own, since every private copy has one beside
it. Left out are caches, locks, scratch files and the scripts that run tests for the agent.
"""

import json
import os
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir, closing
from pathlib import Path

import yaml

from support.outside import (
    FILES,
    hold_turn,
    invoke,
    invoke_json,
    make_project,
    make_repository,
    read_prompts,
    run_git,
    script_agent,
    start_scate,
    wait_until,
    write_files,
)

BELL = 'def ring(times):\n    if times:\n        return "ding"\n    return ""\n'
RINGS = {
    "tests/test_bell.py": 'import bell\n\n\ndef test_rings():\n    assert bell.ring(1) == "ding"\n'
}
SAFE = """\
class Safe:
    def __init__(self):
        self.state = "shut"

    def dial(self):
        self.state = "dialled"

    def turn(self):
        if self.state == "dialled":
            self.state = "open"

    def take(self, shelf):
        if self.state != "open":
            raise PermissionError
        if shelf == 1:
            return "gold"
        if shelf == 2:
            return "deeds"
        return None
"""
DIALS = {
    "tests/test_safe.py": "from safe import Safe\n\n\ndef test_dials():\n"
    '    safe = Safe()\n    safe.dial()\n    assert safe.state == "dialled"\n'
}
SETTINGS = {
    "max_turns": 2,
    "mutation": {"limit": 3, "workers": 1},
    "requirements": {"judge": "none"},
    "sandbox": {"mode": "off"},  # or the store would name this machine's bubblewrap
}
# Past the highest that Linux gives. scate ends a dead daemon's processes, so none may be real.
NO_PROCESS = 2**22 + 1
MEASURES = ("lines", "branches", "mutants")
TURN_KEYS = ("arm", "cost_usd", "kept")
LEFT_OUT = {"scratch", "history", "copy", "probe", "test"}


def _make_two_targets(folder, *turns):
    files = FILES | {"bell.py": BELL}
    agent = script_agent(folder, *turns)
    return make_project(folder, files, **agent, **SETTINGS, policy="fixed:continue")


def leave_step(folder):
    """A session on two targets, with one turn judged and the next instruction given."""
    root = _make_two_targets(folder)
    invoke("step", "bell.py", "door.py", "--repo", root)
    write_files(root, RINGS)
    invoke("step", "--repo", root)


def leave_plan(folder):
    """A session whose pending instruction is the second step of a plan."""
    root = make_project(folder, FILES | {"safe.py": SAFE}, **script_agent(folder), **SETTINGS)
    invoke("step", "safe.py", "--repo", root, "--policy", "fixed:covqvalue")
    write_files(root, DIALS)
    assert "Do step 2 now" in invoke("step", "--repo", root).stdout


def leave_campaign(folder):
    """A campaign that was paused after one turn on one of two targets, and then lost its daemon."""
    root = _make_two_targets(folder, RINGS)
    with chdir(root), ExitStack() as stack:
        with hold_turn(folder, 0):
            stack.enter_context(start_scate("campaign", "start", "--foreground"))
            wait_until(lambda: read_prompts(folder))
            invoke("campaign", "pause")
        wait_until(lambda: invoke_json("campaign", "status")["state"] == "paused")


def leave_run(folder):
    """A run on two targets that got SIGKILL in its second turn, after the first was accepted."""
    root = _make_two_targets(folder, RINGS)
    with hold_turn(folder, 1), start_scate("run", "bell.py", "door.py", "--repo", root):
        wait_until(lambda: len(read_prompts(folder)) == 2)


def summarise(report):
    """What must outlast an upgrade, of a report that has one target with turns so far."""
    (target,) = [each for each in report["targets"] if each["turns"]]
    return {
        **{key: report[key] for key in ("run", "cost_usd", "tests")},
        "target": target["path"],
        **{when: [target[when][each] for each in MEASURES] for when in ("before", "after")},
        "turns": [{key: turn[key] for key in TURN_KEYS} for turn in target["turns"]],
        "plans": [each["steps"] for each in target["plans"]],
    }


def _read_files(top, left_out):
    found = (file.relative_to(top) for file in sorted(top.rglob("*")) if file.is_file())
    return {str(p): (top / p).read_text() for p in found if left_out.isdisjoint(p.parts)}


def freeze(name, leave, folder, into):
    home, root = folder / "home", folder / "project"
    os.environ["SCATE_HOME"] = str(home)
    leave(folder)
    committed = {p: run_git(root, "show", f"HEAD:{p}") for p in run_git(root, "ls-files").split()}

    def read_changes(top):
        files = _read_files(top, {".git", ".scate", "__pycache__"})
        return {path: text for path, text in files.items() if committed.get(path) != text}

    owners = [each.parent for each in sorted(home.glob("runs/**/history"))]
    state = {
        "what": leave.__doc__,
        "reported": summarise(invoke_json("report")),
        "committed": committed,
        "uncommitted": read_changes(root),
        "copies": {str(e.relative_to(home)): read_changes(e / "copy/project") for e in owners},
        "runs": _read_files(home / "runs", LEFT_OUT),
    }
    with closing(sqlite3.connect(home / "scate.db")) as store:
        (version,) = store.execute("PRAGMA user_version").fetchone()
        dump = "\n".join([*store.iterdump(), f"PRAGMA user_version = {version};\n"])
    about = yaml.dump(state, Dumper=_Dumper, sort_keys=False, default_flow_style=None, width=100)
    for suffix, text in {"sql": dump, "yaml": about}.items():
        write_files(into, {f"{name}.{suffix}": _put_placeholders(text, folder)})
    write_files(into / "probe", _read_files(owners[0] / "probe", {"__pycache__"}))


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _put_placeholders(text, folder):
    for pattern, replacement in {
        r'\{"executable": .*?"packages": \{.*?\}\}': "<INTERPRETER>",
        r'(?<="environment":)\{.*?\}': "<INSTALLED>",
        r'(?<="process":\[)\d+': str(NO_PROCESS),
        r"(?<= )\d+(?=:\d{10}\.\d)": str(NO_PROCESS),
        re.escape(sys.executable): "<PYTHON>",
        re.escape(str(folder / "home")): "<HOME>",
        re.escape(str(folder)): "<FOLDER>",
        run_git(folder / "project", "rev-parse", "HEAD").strip(): "<HEAD>",
    }.items():
        text = re.sub(pattern, replacement, text)
    for place in (sys.prefix, sys.base_prefix, Path.home(), Path.cwd(), folder.name):
        assert str(place) not in text, f"{place} needs a placeholder"
    return text


def thaw(file, folder, home):
    """Lays out the state of this .sql file. Returns the project, and what the release reported."""
    probe = file.with_name("probe")
    described = subprocess.check_output([sys.executable, "-B", probe / "scate_probe/describe.py"])
    interpreter = json.loads(described)
    installed = {
        each.name: each.lstat().st_mtime_ns if each.is_file() else 0
        for each in Path(interpreter["site_packages"]).iterdir()
        if each.name != "__pycache__"
    }
    values = {"INTERPRETER": json.dumps(interpreter), "INSTALLED": json.dumps(installed)}
    values |= {"PYTHON": sys.executable, "HOME": str(home), "FOLDER": str(folder)}

    def fill(text):
        return re.sub(f"<({'|'.join(values)})>", lambda found: values[found[1]], text)

    state = yaml.safe_load(fill(file.with_suffix(".yaml").read_text()))
    root = write_files(
        make_repository(folder / "project", state["committed"]), state["uncommitted"]
    )
    values["HEAD"] = run_git(root, "rev-parse", "HEAD").strip()
    with closing(sqlite3.connect(home / "scate.db")) as store:
        store.executescript(fill(file.read_text()))
    write_files(home / "runs", state["runs"])
    (home / "cache/bytecode").mkdir(parents=True, exist_ok=True)
    for owner, changes in state["copies"].items():
        write_files(_make_copy(home / owner, state["committed"], probe), changes)
    return root, state["reported"]


def _make_copy(owner, files, probe):
    """A private copy, with its history outside it and a repository of its own for the agent."""
    top, history = write_files(owner / "copy/project", files), owner / "history"
    for name in ("scratch/home", "scratch/tmp", "agent"):
        (owner / name).mkdir(parents=True, exist_ok=True)
    shutil.copytree(probe, owner / "probe")
    run_git(top, "init", "-q", "--bare", "--template=", history)
    write_files(history, {"info/attributes": "* -text -filter -ident -working-tree-encoding\n"})
    outside = f"--git-dir={history}", f"--work-tree={top}"
    run_git(top, *outside, "add", "-A")
    run_git(top, *outside, "commit", "-qm", "The project as it stood")
    run_git(top, "init", "-q", "--template=")
    write_files(top / ".git", {"objects/info/alternates": str(history / "objects")})
    shutil.copytree(history / "info", top / ".git/info")
    shutil.copy(history / "index", top / ".git/index")
    run_git(top, "update-ref", "HEAD", run_git(top, *outside, "rev-parse", "HEAD").strip())
    return top


if __name__ == "__main__":
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    for each in (leave_step, leave_plan, leave_campaign, leave_run):
        with tempfile.TemporaryDirectory() as scratch:
            name = each.__name__.removeprefix("leave_")
            freeze(name, each, Path(scratch).resolve(), Path(sys.argv[1], "stored"))
