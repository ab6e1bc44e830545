"""Projects for campaigns and comparisons, and ways to run those in few processes."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import chdir, closing, contextmanager
from pathlib import Path

import pytest

from scate.supervisor.drivers.campaign.worker import CampaignWorker
from support.agents import scate_command
from support.engine import Scripted, with_table
from support.outside import invoke
from support.projects import repository
from support.shop import FILES, shop

QUICK = {"policy": "fixed:continue", "mutation": {"limit": 0}, "sandbox": {"mode": "off"}}
SPARE = f"{__name__}:Spare"
Spare = Scripted
TESTS_PID = "PID_OF_THE_TESTS"


class WithTable:
    """An arm with nothing to say. Loading it makes a process of scate judge from the table."""

    name = "with_table"

    def __init__(self):
        if os.getpid() != int(os.environ[TESTS_PID]):
            with_table(pytest.MonkeyPatch())

    def offer(self, context):
        return None


def make_tabled_shop(folder, patch, **settings):
    """The shop, for which neither this process nor any that it starts runs pytest."""
    with_table(patch)
    patch.setenv(TESTS_PID, str(os.getpid()))
    patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    arms = [f"{__name__}:WithTable", *settings.pop("arms", ["continue"])]
    own = {"python": sys.executable, **QUICK, "arms": arms, **settings}
    return shop(folder, {"scate.yaml": json.dumps(own)})


def module(branches):
    cases = "".join(f"    if n == {n}:\n        return {n * 10}\n" for n in range(branches))
    return f"def grade(n):\n{cases}    return n * 10\n"


def project(folder, extra=None, **branches):
    """A module for each keyword, with so many `if`s."""
    modules = {f"src/shop/{name}.py": module(count) for name, count in branches.items()}
    own = json.dumps({"python": sys.executable, **QUICK})
    files = {"pyproject.toml": FILES["pyproject.toml"], "src/shop/__init__.py": ""}
    files |= {"tests/test_old.py": "def test_old():\n    assert sorted([2, 1]) == [1, 2]\n"}
    return repository(folder / "shop", files | modules | {"scate.yaml": own} | (extra or {}))


class InlineWorkers:
    """Real workers, each with its copy, that take their turns one by one in this process."""

    def __init__(self, ledger, settings):
        self.size, self.tasks = settings.campaign.workers, []
        self.workers = {
            number: CampaignWorker(ledger.id, number, settings, lambda event: None)
            for number in range(1, self.size + 1)
        }

    def submit(self, number, task):
        self.tasks.append((number, task))

    def poll(self, timeout):
        number, task = self.tasks.pop(0)
        return [(number, self.workers[number].perform(task))]

    def interrupt(self):
        pass

    def close(self):
        for worker in self.workers.values():
            worker.close()


def use_inline_workers(patch):
    patch.setattr("scate.supervisor.drivers.campaign.daemon.LocalWorkers", InlineWorkers)


def campaign(root, *args, status=0):
    """Run `scate campaign` in this process. Return its JSON, or what it said if there is none."""
    with chdir(root):
        done = invoke("campaign", *args, "--json", status=status)
    return json.loads(done.stdout) if done.stdout else done.stderr


@contextmanager
def in_background(*args, **options):
    """Run `scate` with --json as a process, which SIGKILL ends with the block at the latest."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(scate_command(*args, "--json"), **pipes, **options) as process:
        try:
            yield process
        finally:
            process.kill()


def rows(home, query):
    with closing(sqlite3.connect(home / "scate.db", timeout=60)) as database:
        return database.execute(query).fetchall()
