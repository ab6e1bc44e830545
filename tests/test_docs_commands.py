"""Every command in the manual's `sh` blocks is run as written, unless it is in `EXCEPTIONS`.

Each page begins in ~/shop, with a change under way, on the morning after a run that found a bug.
Only that run's agent writes tests, since checking them takes most of the time.
"""

import argparse
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from itertools import takewhile
from pathlib import Path
from unittest import mock

import click
import pytest
from click.testing import CliRunner

from support.agents import scate
from support.manual import PAGES, ROOT, read_commands
from support.outside import click_group, invoke
from support.projects import git, write
from support.reviewing import AVERAGE_FIX, hunt, opinion
from support.shop import AVERAGE, BUG, CART, IMPORTS, MEMBER, NEGATIVE, SOURCE, shop

pytestmark = pytest.mark.slow

PROGRAMS = r"(\w+=\S* )*(scate|git|cd|cp|mkdir) "
REACHING_OUT = r"://|--agent-cmd"
DETACHING = r"scate campaign (start|resume)(?!.*--(dry-run|foreground))"
SETTINGS = {"python": sys.executable, "max_turns": 1, "mutation": {"limit": 4, "workers": 1}}
FILES = {
    "ticket.md": "`price` must refuse a negative count.\n",
    "docs/pricing.md": "`price` takes 5 off for a member.\n",
    "labelled.jsonl": "",
}


def check_make_target(words):
    subprocess.run([*words, "--dry-run"], cwd=ROOT, check=True)


def check_requirement(words):
    folder, _, extras = words[-1].partition("[")
    project = tomllib.loads((ROOT / folder / "pyproject.toml").read_text())["project"]
    assert set(re.findall(r"\w+", extras)) <= set(project.get("optional-dependencies", ()))


def check_scate_arguments(words):
    with mock.patch.object(click.Context, "invoke"):
        invoke(*words[1:])


def check_dask_arguments(words):
    from distributed.cli import dask_scheduler, dask_worker

    name, *args = words[words.index("dask") + 1 :]
    {"scheduler": dask_scheduler, "worker": dask_worker}[name].main.make_context(name, args)


def check_units(words):
    units = {word for word in words if word.endswith((".timer", ".service"))}
    assert units <= set(os.listdir(ROOT / "examples/campaign"))


def check_benchmark_arguments(words):
    """The script is run as far as its parser. One that takes no arguments is only imported."""
    _, name, *args = takewhile(lambda word: word != ">", words)
    script, parser = ROOT / name, argparse.ArgumentParser
    has_parser = re.search(r"\.parse_(intermixed_)?args\(\)|import click", script.read_text())
    assert has_parser or not args, "Give the script a parser."

    def then_exit(parse):
        return lambda self: parse(self) and sys.exit(0)

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(script.parent)
        patch.setattr(sys, "argv", [name, *args])
        for method in ("parse_args", "parse_intermixed_args"):
            patch.setattr(parser, method, then_exit(getattr(parser, method)))
        patch.setattr(click.Context, "invoke", mock.Mock())
        with pytest.raises(SystemExit, match=r"^0$") if has_parser else nullcontext():
            runpy.run_path(str(script), run_name="__main__" if has_parser else None)


EXCEPTIONS = {
    # Something else runs these.
    r"make (setup|test|test-slow|lint)$": check_make_target,  # .ci/run
    r"make demo$": check_make_target,  # test_demo.py
    r"make docs$": check_make_target,  # settings/test_settings.py
    r"pip install \S+$": check_requirement,  # test_install.py, test_plugin.py
    r"scate run .*examples/plugin": check_scate_arguments,  # test_plugin.py
    r"scate calibrate ": check_scate_arguments,  # python/requirements/test_spotlight_model.py
    # These need other machines. drivers/compare/ and drivers/campaign/ have a cluster on this one.
    r"scate .*--scheduler ": check_scate_arguments,
    r"(\w+=\S* )*dask ": check_dask_arguments,
    # CI has no systemd.
    r"systemctl |loginctl enable-linger$": check_units,
    # At this size they need a real model, or minutes. benchmarks/test_smallest.py runs many.
    r"python benchmarks/": check_benchmark_arguments,
}


@pytest.fixture(scope="module")
def night(tmp_path_factory, shared_cache):
    """Return a user's home, a copy of it as the run left it, and the run's report."""
    home, saved = tmp_path_factory.mktemp("user"), tmp_path_factory.mktemp("saved")
    root = shop(home, FILES)
    git(root, "branch", "--move", "main")
    git(root, "remote", "add", "origin", ".")
    git(root, "fetch", "--quiet")
    write(root, {CART: SOURCE + "\n\ndef is_empty(prices):\n    return not prices\n"})
    write(home, {".gitconfig": "[user]\nname = tester\nemail = tester@localhost\n"})
    (home / "scate").mkdir()
    (home / "scate/cache").symlink_to(shared_cache)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SCATE_HOME", str(home / "scate"))
        written = {"tests/test_cart.py": IMPORTS + MEMBER + NEGATIVE + AVERAGE + BUG}
        report, _ = hunt(root, written, opinions={"average": opinion(fix=AVERAGE_FIX)}, **SETTINGS)
    shutil.copytree(home, saved, symlinks=True, dirs_exist_ok=True)
    return home, saved, report


@pytest.fixture
def morning(night, monkeypatch):
    """The store knows the project by its path, so each page gets the same one, restored."""
    home, saved, report = night
    shutil.rmtree(home)
    shutil.copytree(saved, home, symlinks=True)
    write(home, {"scate/config.yaml": str(SETTINGS | {"agent": "support.idle_agents:Idler"})})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("SCATE_HOME", str(home / "scate"))
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.chdir(home / "shop")
    yield report
    CliRunner().invoke(click_group(), ["campaign", "stop"])  # if the page has left one running


def make_real(command, report):
    """Put stand-ins in place of the agents, and what exists in place of the example's names."""
    agents = {
        "claude": "Waiter" if re.match(DETACHING, command) else "Idler",
        "gemini": "OtherIdler",
    }
    for pattern, real in {
        r"(--agent|--fallback)[ =](\w+)": lambda m: f"{m[1]} support.idle_agents:{agents[m[2]]}",
        r"\b[0-9a-f]{7}\b": report.bugs[0][0].id,
        r"\b\d{8}-\d{6}-\w{4}\b": report.run,
        r" examples/": f" {ROOT}/examples/",
        r" ~/": f" {Path.home()}/",
    }.items():
        command = re.sub(pattern, real, command)
    return command


def run(command, status):
    assert re.match(PROGRAMS, command), "Add its program to PROGRAMS, or it to EXCEPTIONS."
    assert not re.search(REACHING_OUT, command), "Add the command to EXCEPTIONS."
    program, *args = shlex.split(command)
    if program == "cd":
        os.chdir(*args)
    elif program != "scate" or re.search(r"[<>|$]", command):
        assert subprocess.run(["bash", "-eo", "pipefail", "-c", command]).returncode == status
    else:
        done = (scate if re.match(DETACHING, command) else invoke)(*args, status=status)
        assert done.stdout or done.stderr


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(read_commands(page))], ids=lambda page: page.name
)
def test_the_commands_of_a_page_work_in_order(page, morning):
    for command, status in read_commands(page):
        print("$", command)
        if checks := [check for start, check in EXCEPTIONS.items() if re.match(start, command)]:
            checks[0](shlex.split(command))
        else:
            run(make_real(command, morning), status)
