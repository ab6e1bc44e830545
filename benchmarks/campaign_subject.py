"""What the campaign benchmarks share: a tiny project, a scripted agent and a daemon to watch."""

import json
import os
import random
import sqlite3
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

import psutil
from repositories import commit_all

from scate.adapters.base import AgentOptions, Reply, Request, Workplace
from scate.adapters.command import CommandAgent

AGENT = "campaign_subject:Scripted"
ADD_A_TEST = """\
echo >> "$BENCH/calls"; if [ -e "$BENCH/hang" ]; then touch "$BENCH/hanging"; sleep 3600; fi
m=$(basename "$SCATE_TARGET" .py); f=$SCATE_TEST_FILE
[ -f "$f" ] || echo "from shop.$m import grade" > "$f"
n=$(grep -c '^def test' "$f")
printf '\\n\\ndef test_%s():\\n    assert grade(%s) == %s\\n' $n $n $((n * 10)) >> "$f"
"""
EDIT_THE_SOURCE = 'echo "# improved" >> "$SCATE_TARGET"'


class Scripted:
    """Each `every`th turn adds a sound test. The others edit the source, which is rejected."""

    can_ask = False

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self.options, self.turns = options.extra, count()
        self.good, self.bad = (
            CommandAgent(AgentOptions(command=each), workplace)
            for each in (ADD_A_TEST, EDIT_THE_SOURCE)
        )

    def check(self) -> str:
        return "scripted"

    def send(self, request: Request) -> Reply:
        every, turn = int(self.options["every"]), next(self.turns)
        reply = (self.good if every and turn % every == 0 else self.bad).send(request)
        rng = random.Random(f"{request.focus} {turn}")
        price = rng.uniform(float(self.options["cheapest"]), float(self.options["dearest"]))
        cap = request.budget_usd if self.options.get("takes_a_cap") else price
        return replace(reply, cost_usd=min(price, cap))

    def close(self) -> None:
        self.good.close()
        self.bad.close()


@dataclass(frozen=True)
class Bench:
    folder: Path

    @property
    def root(self) -> Path:
        return self.folder / "shop"

    def make(self, modules: int, branches: int, **settings: object) -> "Bench":
        """Mutation is off. So is the sandbox, which would hide the tests' CPU time."""
        cases = "".join(f"    if n == {n}:\n        return {n * 10}\n" for n in range(branches))
        quick = {"mutation": {"limit": 0}, "sandbox": {"mode": "off"}}
        python = os.environ.get("SCATE_PYTHON", sys.executable)
        files = {
            "pytest.ini": "[pytest]\naddopts = --disable-plugin-autoload\n",
            "scate.yaml": json.dumps({"python": python, **quick, **settings}),
            "src/shop/__init__.py": "",
            "tests/test_old.py": "def test_old():\n    assert sorted([2, 1]) == [1, 2]\n",
        }
        files |= {f"src/shop/m{n}.py": f"def grade(n):\n{cases}" for n in range(modules)}
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        commit_all(self.root)
        return self

    def campaign(self, *args: str, output: str = "out") -> "psutil.Popen":
        env = {"SCATE_HOME": self.folder / "home", "BENCH": self.folder}
        env["PYTHONPATH"] = Path(__file__).parent
        with (self.folder / output).open("w") as out, (self.folder / "err").open("a") as err:
            return psutil.Popen(
                [sys.executable, "-P", "-m", "scate.supervisor", "campaign", *args, "--json"],
                cwd=self.root,
                env={**os.environ, **{name: str(path) for name, path in env.items()}},
                stdout=out,
                stderr=err,
            )

    def report(self, daemon: "psutil.Popen") -> dict[str, Any]:
        assert daemon.wait() == 0, (self.folder / "err").read_text()[-2000:]
        return dict(json.loads((self.folder / "out").read_text()))

    def rows(self, query: str) -> list[Any]:
        """Empty before the store has been made."""
        with suppress(sqlite3.OperationalError):
            address = (self.folder / "home/scate.db").as_uri() + "?mode=rw"
            with closing(sqlite3.connect(address, uri=True, timeout=60)) as store:
                return store.execute(query).fetchall()
        return []


def scripted(every: int, cheapest: float, dearest: float, **more: bool) -> dict[str, object]:
    options = {"every": every, "cheapest": cheapest, "dearest": dearest, **more}
    return {"agent": AGENT, "agents": {AGENT: {"options": options}}}


def family(daemon: psutil.Process) -> Iterator[tuple[psutil.Process, str]]:
    """Its descendants, each with its command line."""
    with suppress(psutil.Error):
        for each in daemon.children(recursive=True):
            with suppress(psutil.Error):
                yield each, " ".join(each.cmdline())


def workers_of(daemon: psutil.Process) -> list[psutil.Process]:
    return [each for each, line in family(daemon) if "campaign.worker" in line]


def cpu_seconds(*processes: psutil.Process) -> float:
    """Theirs, and that of the children that they have waited for."""
    total = 0.0
    for each in processes:
        with suppress(psutil.Error):
            total += sum(each.cpu_times()[:4])
    return total
