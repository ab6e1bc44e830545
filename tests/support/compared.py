"""An agent that keeps no state, so that many cells can share it, and cells made up for reports."""

import shlex
import sys
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from scate.supervisor.model.comparison import CellScore, ComparisonPlan, Point
from scate.supervisor.model.observation import Figures
from scate.supervisor.store.comparisons import CellAttempt, CellState
from support.shop import AVERAGE, IMPORTS, MEMBER, NEGATIVE

PROGRAM = f"""
import os, pathlib, sys, time

folder, file = pathlib.Path(__file__).parent, pathlib.Path("tests/test_new.py")
text = file.read_text() if file.exists() else {IMPORTS!r}
turn = text.count("def test_")
with (folder / "calls").open("a") as calls:
    print(turn, os.environ.get("WORKER", "-"), os.getpid(), file=calls)
hold = folder / "hold"
if hold.exists() and len((folder / "calls").read_text().splitlines()) >= int(hold.read_text()):
    hold.unlink()
    (folder / "holding").write_text(f"{{os.environ.get('WORKER', '-')}} {{os.getpid()}}")
    (folder / "holding").rename(folder / "held")
    while (folder / "held").exists():
        time.sleep(0.2)
file.write_text(text + "".join({[MEMBER, NEGATIVE, AVERAGE]!r}[turn : turn + 1]))
"""


@dataclass(frozen=True)
class StepwiseAgent:
    """It adds one test of the shop's in each turn."""

    folder: Path

    @property
    def command(self):
        return shlex.join([sys.executable, "-I", str(self.folder / "stepwise.py")])

    @property
    def calls(self):
        return len(self.turns)

    @property
    def turns(self):
        """For each call: how many of its tests it found, and the name of its Dask worker."""
        file = self.folder / "calls"
        lines = file.read_text().splitlines() if file.exists() else []
        return [(int(found), worker) for found, worker, _ in map(str.split, lines)]

    def hang_at(self, call):
        """An earlier call that still hangs goes on."""
        (self.folder / "hold").write_text(str(call))
        (self.folder / "held").unlink(missing_ok=True)

    def hanging(self):
        """Once it hangs: its worker's name, and its process."""
        if (file := self.folder / "held").exists():
            worker, pid = file.read_text().split()
            return worker, psutil.Process(int(pid))
        return None


def stepwise(folder):
    folder.mkdir(parents=True)
    (folder / "stepwise.py").write_text(PROGRAM)
    return StepwiseAgent(folder)


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def plan_of(targets=1, seeds=1, **changes):
    names = tuple(f"t{number}.py" for number in range(targets))
    plan = ComparisonPlan(
        "c", "/shop", "", ("a",), ("bandit", "once"), names, (), (*range(seeds),), 2.0, 8
    )
    return replace(plan, **changes)


def figures(reached):
    return Figures(*[(reached, 100)] * 6, requirements=(0, 5))


def score(reached, cost=1.0, curve=()):
    points = [(0.0, 0), *curve, (cost, reached)]
    line = tuple(Point(x, figures(y)) for x, y in points)
    turns = len(line) - 1
    arms = {"continue": turns}
    after = figures(reached)
    return CellScore(
        figures(0), after, 0, 3, 1, turns, cost, {"time": cost}, reached, "policy", arms, line
    )


def attempts_at(plan, outcome):
    """`outcome` gives a cell's score, the text of its failure, or None if it was never run."""
    return [
        CellAttempt(number, cell, CellState.FAILED, 0.5, False, found, None)
        if isinstance(found, str)
        else CellAttempt(number, cell, CellState.DONE, found.cost_usd, False, None, found)
        for number, cell in enumerate(plan.cells())
        if (found := outcome(cell))
    ]
