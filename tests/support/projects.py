"""Tiny projects written inline, and private copies of them."""

import subprocess
import sys
import textwrap
from dataclasses import replace

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.survey import NO_BASELINE
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python import placement
from scate.supervisor.python.observer import read_target
from scate.supervisor.python.provision import create_workspace
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.workspace import locate_workspace


def write(root, files):
    """Text is dedented; bytes are written as they are."""
    for path, content in files.items():
        file = root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        text = isinstance(content, str)
        file.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if text else content)
    return root


def git(root, *args):
    identity = ["-c", "user.name=tester", "-c", "user.email=tester@localhost"]
    done = subprocess.run(["git", *identity, *args], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def repository(root, files):
    write(root, files)
    git(root, "init", "-q")
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start")
    return root


def snapshot(root):
    """Every file outside `.git`, to show that nothing changed."""
    files = (each for each in root.rglob("*") if each.is_file() and ".git" not in each.parts)
    return {str(file.relative_to(root)): file.read_bytes() for file in files}


def workspace_of(root, **settings):
    """A private copy of the project at `root`. Settings are given as in config.yaml."""
    chosen = Settings.model_validate({"python": sys.executable, **settings})
    home = scate_home()
    project = find_project(root, [], chosen, home)
    folder = home / "runs" / str(len(list(home.glob("runs/*"))))
    workspace = locate_workspace(project, [], chosen, folder, home / "cache")
    create_workspace(workspace)
    return workspace


def target_in(workspace, path, name=None):
    return read_target(workspace, TargetSpec(path, name))


def suggest_test_file(workspace, path, reach=(), **known):
    """`reach` says how many lines each test file runs. `known` are fields of the baseline."""
    masks = {f"{file}::test_it": 2**lines - 1 for file, lines in dict(reach).items()}
    coverage = {path: FileCoverage(tuple(range(1, 10)), (), masks)}
    baseline = replace(NO_BASELINE, coverage=coverage, **known)
    return placement.suggest_test_file(workspace, target_in(workspace, path), baseline, ())


def whole_suite(workspace, *cover, **plan):
    launcher = workspace.launcher
    return run_tests(launcher, PytestSelection(launcher.test_paths, cover=cover, **plan))
