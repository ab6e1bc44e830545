"""scate as a user installs it: outside the checkout, on the oldest and the newest Python."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

from support.agents import scripted
from support.projects import git, repository
from support.shop import CART, IMPORTS, MEMBER, NEW, shop

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow


def uv(*args):
    done = subprocess.run([find_uv_bin(), *map(str, args)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("python", "source"), [("3.11", "wheel"), ("3.14", "git")])
def test_an_installed_scate_runs_its_main_job(tmp_path, python, source):
    search = [find_uv_bin(), "python", "find", "--no-project", "--no-python-downloads", python]
    found = subprocess.run(search, capture_output=True, text=True).stdout.strip()
    if not found and not os.environ.get("CI"):
        pytest.skip(f"Python {python} is not on PATH")
    names = git(ROOT, "ls-files", "--", ":!tests").splitlines()
    clone = repository(tmp_path / "clone", {name: (ROOT / name).read_bytes() for name in names})
    requirement = f"git+{clone.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", clone)
        (requirement,) = clone.glob("dist/*.whl")
    uv("venv", "--python", found, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", requirement)
    shutil.rmtree(clone)

    agent = scripted(tmp_path / "agent", {NEW: IMPORTS + MEMBER})
    command = [tmp_path / "env/bin/scate", "run", CART, "--python", tmp_path / "env", "--json"]
    command += ["--agent-cmd", agent.command, "--max-turns", "2"]
    done = subprocess.run(command, cwd=shop(tmp_path), capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["tests"] == [f"{NEW}::test_member"]
    (packages,) = (tmp_path / "env").glob("lib/*/site-packages")
    assert not {"supervisor", "adapters", "policies"} & set(os.listdir(packages))
