"""Verifying and re-measuring a turn of ten tests, against one plain pytest run of the module's.

    python benchmarks/turn_cost.py [cachetools] [schedule] [sqlparse]

Each release keeps its own suite. A command stands in for the agent and adds ten tests in each of
two turns. The plain run is of the files that test the module, with the first turn's tests, and
with its bytecode compiled. Both are timed by the clock, and the medians are compared.
"""

import argparse
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mutation_subjects import SUBJECTS, Subject

from scate.supervisor import api

TURNS = 2
PLAIN_RUNS = 3
TESTS_IN_A_TURN = 10
BODIES = {
    "cachetools": (
        "c = cachetools.LRUCache({n}); c.update(dict.fromkeys(range(50))); assert len(c) == {n}",
        "c = cachetools.FIFOCache({n}); c[1] = 2; assert c.popitem() == (1, 2)",
        "c = cachetools.TTLCache(2, ttl={n}); c[1] = 2; assert (c.ttl, c.pop(1)) == ({n}, 2)",
        "c = cachetools.LFUCache(1); c[0] = c[{n}] = 2; assert list(c) == [{n}]",
        "f = cachetools.cached(dict(), info=True)(abs); f({n}); assert f.cache_info().misses == 1",
    ),
    "schedule": (
        "job = schedule.Scheduler().every({n}).hours.do(print); assert job.interval == {n}",
        "job = schedule.Scheduler().every().day.at('10:{n:02}'); assert job.at_time.minute == {n}",
        "s = schedule.Scheduler(); s.every().day.do(id).tag({n}); assert len(s.get_jobs({n})) == 1",
        "job = schedule.Scheduler().every({n}).days.do(id, 1); assert 'do id(1)' in repr(job)",
        "job = schedule.Scheduler().every().day.do(abs, -{n}); assert job.run() == {n}",
    ),
    "sqlparse": (
        "(s,) = sqlparse.parse('select a.b as c{n} from d'); assert s[2].get_alias() == 'c{n}'",
        "(s,) = sqlparse.parse('select f(a, {n})'); assert len(list(s[2].get_parameters())) == 2",
        "(s,) = sqlparse.parse('select 1 where a = {n}'); assert str(s[-1]) == 'where a = {n}'",
        "(s,) = sqlparse.parse('a < {n}'); assert s[0].right.value == '{n}'",
        "(s,) = sqlparse.parse('a{n}::int'); assert s[0].get_typecast() == 'int'",
    ),
}
MODULES_TESTS = {
    "cachetools": "tests",
    "schedule": "test_schedule.py",
    "sqlparse": "tests/test_grouping.py",
}


@dataclass
class Stopwatch:
    """From the agent's answer to the end of each turn."""

    seconds: list[float] = field(default_factory=list)
    started: float = 0.0

    def __call__(self, event: Mapping[str, Any]) -> None:
        if event.get("doing", "").startswith("Checking the new tests for"):
            self.started = time.monotonic()
        elif event["event"] == "turn":
            assert event["kept"] == TESTS_IN_A_TURN, event
            self.seconds.append(time.monotonic() - self.started)
        elif event["event"] == "stopped":
            raise KeyboardInterrupt  # delivery is not being timed


def turn_text(name: str, turn: int) -> str:
    numbers = range(turn * TESTS_IN_A_TURN + 2, (turn + 1) * TESTS_IN_A_TURN + 2)
    bodies = BODIES[name]
    tests = (f"def test_{n}():\n    {bodies[n % len(bodies)].format(n=n)}\n" for n in numbers)
    return "\n".join([f"import {name}\n", *tests])


def turn_seconds(subject: Subject, root: Path, folder: Path) -> list[float]:
    (folder / "turns").mkdir()
    for turn in range(TURNS):
        (folder / "turns" / f"test_turn{turn}.py").write_text(turn_text(subject.name, turn))
    tests, stopwatch = "tests" if (root / "tests").is_dir() else ".", Stopwatch()
    report = api.run(
        str(root / subject.path),
        repo=root,
        listener=stopwatch,
        agent_cmd=f'set -- "{folder}"/turns/*; mv "$1" {tests}',
        python=str(subject.release().python),
        policy="fixed:add_mutants",
        max_turns=TURNS,
    )
    assert len(stopwatch.seconds) == TURNS, report
    return stopwatch.seconds


def plain_seconds(subject: Subject, root: Path) -> float:
    (root / "test_turn.py").write_text(turn_text(subject.name, 0))
    paths = (MODULES_TESTS[subject.name], "test_turn.py")
    argv = (subject.release().python, "-m", "pytest", "-q", *paths)
    started = time.monotonic()
    subprocess.run(argv, cwd=root, env={"PYTHONPATH": "src"}, capture_output=True, check=True)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SUBJECTS))
    for subject in map(SUBJECTS.__getitem__, parser.parse_args().names):
        with tempfile.TemporaryDirectory() as name:
            os.environ["SCATE_HOME"] = f"{name}/home"
            root = subject.release().copy_to(Path(name, "project"))
            turns = turn_seconds(subject, root, Path(name))
            _compiling, *runs = (plain_seconds(subject, root) for _ in range(1 + PLAIN_RUNS))
        plain = statistics.median(runs)
        print(
            f"{subject.name}: turns of {', '.join(f'{each:.2f}' for each in turns)} s against "
            f"{plain:.2f} s: {statistics.median(turns) / plain:.1f} times "
            f"(load {os.getloadavg()[0]:.1f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
