"""A project of several small modules, an agent that adds one test a turn, and campaigns on them."""

import json
import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from scate.adapters.base import AgentOptions, Outcome, Reply
from scate.adapters.command import CommandAgent
from support.agents import scate, scate_command
from support.projects import repository
from support.shop import FILES

ONE_MORE = """\
m=$(basename "$SCATE_TARGET" .py); f=$SCATE_TEST_FILE
[ -f "$f" ] || echo "from shop.$m import grade" > "$f"
n=$(grep -c '^def test' "$f")
printf '\\n\\ndef test_%s():\\n    assert grade(%s) == %s\\n' $n $n $((n * 10)) >> "$f"
"""
PAID = "support.campaign:Paid"
QUICK = {"policy": "fixed:continue", "mutation": {"limit": 0}, "sandbox": {"mode": "off"}}


class Paid:
    """`ONE_MORE` at a price. It first gives the failures that the file `replies` lists."""

    can_ask = False

    def __init__(self, options, workplace):
        self.price, self.replies = float(options.extra["price"]), options.extra.get("replies")
        self.inner = CommandAgent(AgentOptions(command=options.command or ONE_MORE), workplace)
        self.check, self.close = self.inner.check, self.inner.close

    def send(self, request):
        if self.replies and (waiting := json.loads(Path(self.replies).read_text())):
            Path(self.replies).write_text(json.dumps(waiting[1:]))
            reset = waiting[0].get("resets_in")
            return Reply(Outcome(waiting[0]["outcome"]), retry_at=reset and time.time() + reset)
        return replace(self.inner.send(request), cost_usd=self.price)


Spare = Paid


def module(branches):
    cases = "".join(f"    if n == {n}:\n        return {n * 10}\n" for n in range(branches))
    return f"def grade(n):\n{cases}    return n * 10\n"


def project(folder, extra=None, settings=None, **branches):
    """A module for each keyword, with so many `if`s."""
    modules = {f"src/shop/{name}.py": module(count) for name, count in branches.items()}
    own = json.dumps({"python": sys.executable, **QUICK, **(settings or {})})
    files = {"pyproject.toml": FILES["pyproject.toml"], "src/shop/__init__.py": ""}
    files |= {"tests/test_old.py": "def test_old():\n    assert sorted([2, 1]) == [1, 2]\n"}
    return repository(folder / "shop", files | modules | {"scate.yaml": own} | (extra or {}))


def paid(price, **options):
    return {"agent": PAID, "agents": {PAID: {"options": {"price": price, **options}}}}


def environment():
    return {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}


def campaign(root, *args, status=0):
    """Returns its JSON, or what it said if it failed."""
    done = scate("campaign", *args, "--json", cwd=root, env=environment(), status=status)
    return json.loads(done.stdout) if done.stdout else done.stderr


def night(root, *args, status=0):
    return campaign(root, "start", "--foreground", *args, status=status)


@contextmanager
def in_background(root, *args):
    command = scate_command("campaign", *args, "--foreground", "--json")
    with subprocess.Popen(
        command, cwd=root, env=environment(), stdout=subprocess.PIPE, text=True
    ) as daemon:
        try:
            yield daemon
        finally:
            daemon.kill()


def rows(home, query):
    with closing(sqlite3.connect(home / "scate.db", timeout=60)) as database:
        return database.execute(query).fetchall()


def wait_for(condition):
    give_up = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < give_up
        time.sleep(0.05)
    return found
