"""Mutants a second beside mutmut, peak memory, and the cost of re-measuring after one new test.

    python benchmarks/mutation_speed.py [--workers N] [cachetools] [schedule] [sqlparse]

Both tools start from nothing and are timed by the clock to their last verdict. For scate that
includes making the mutants and the coverage run, and for mutmut its own equivalents.
"""

import argparse
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil
from mutation_subjects import SUBJECTS, Bench, Subject, bench_for

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.python.mutation.tester import MutationTester

MUTMUT_NO_TESTS = 33
NEW_TESTS = {
    "cachetools": """
import cachetools
def test_new():
    cache = cachetools.LRUCache(maxsize=2)
    cache.update(a=1, b=2, c=3)
    assert sorted(cache) == ["b", "c"]
""",
    "schedule": """
import schedule
def test_new():
    job = schedule.Scheduler().every(2).hours.do(print)
    assert (job.interval, job.unit) == (2, "hours")
""",
    "sqlparse": """
import sqlparse
def test_new():
    (statement,) = sqlparse.parse("select a.b as c from d where e = 1")
    assert statement.tokens[2].get_alias() == "c"
""",
}


@dataclass
class Spent:
    seconds: float = 0.0
    megabytes: float = 0.0
    """The largest resident size that any one child process was seen at."""


@contextmanager
def measured() -> Iterator[Spent]:
    spent, over = Spent(), threading.Event()

    def watch() -> None:
        while not over.wait(0.5):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    spent.megabytes = max(spent.megabytes, child.memory_info().rss / 2**20)

    threading.Thread(target=watch, daemon=True).start()
    started = time.monotonic()
    try:
        yield spent
    finally:
        spent.seconds = time.monotonic() - started
        over.set()


def run_scate(subject: Subject, bench: Bench, workers: int) -> tuple[int, Spent, float, float]:
    """Also the seconds that judging alone took: at first, and after one new test."""
    tester = MutationTester(bench.launcher, bench.folder, workers)
    with measured() as whole:
        mutants, facts = bench.mutants(), bench.measure()
        started = time.monotonic()
        judgements = tester.judge(bench.target, mutants, *facts)
        cold = time.monotonic() - started
    folder = bench.launcher.root / subject.tests
    new = (folder if folder.is_dir() else folder.parent) / "test_new.py"
    new.write_text(NEW_TESTS[subject.name])
    coverage, tests = bench.measure()
    assert len(tests) == len(facts[1]) + 1
    started = time.monotonic()
    tester.judge(bench.target, mutants, coverage, tests)
    tried = sum(each.fate != "uncovered" for each in judgements)
    return tried, whole, cold, time.monotonic() - started


def run_mutmut(subject: Subject, bench: Bench, workers: int) -> tuple[int, Spent]:
    release = subject.release()
    root = release.copy_to(bench.folder / "mutmut")
    package = "src" if subject.path.startswith("src/") else subject.name
    with (root / "setup.cfg").open("a") as settings:
        settings.write(f"\n[mutmut]\nsource_paths={package}\nonly_mutate={subject.path}\n")
        settings.write(f"pytest_add_cli_args_test_selection={subject.tests}\n")
    argv = (str(release.python.with_name("mutmut")), "run", f"--max-children={workers}")
    env = {"PATH": f"{release.python.parent}:/usr/bin:/bin", "HOME": str(bench.folder)}
    with measured() as spent:
        ended = process.run(Command(argv, env, root), timeout=3600)
    assert ended.status == 0, ended.stdout[-2000:] + ended.stderr[-2000:]
    meta = json.loads((root / "mutants" / f"{subject.path}.meta").read_text())
    codes = meta["exit_code_by_key"].values()
    return sum(code not in (None, MUTMUT_NO_TESTS) for code in codes), spent


def report(tool: str, mutants: int, spent: Spent) -> float:
    rate = mutants / spent.seconds
    print(
        f"  {tool:6} {mutants} covered mutants in {spent.seconds:.1f} s: {rate:.1f} a second, "
        f"{spent.megabytes:.0f} MB at most (load {os.getloadavg()[0]:.1f})",
        flush=True,
    )
    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("names", nargs="*", default=list(SUBJECTS))
    options = parser.parse_args()
    for subject in map(SUBJECTS.__getitem__, options.names):
        print(f"{subject.name}, {options.workers} workers", flush=True)
        with bench_for(subject) as bench:
            bench.measure()  # compiles pytest, which mutmut's environment has had done too
            mutants, spent, cold, again = run_scate(subject, bench, options.workers)
            ours = report("scate", mutants, spent)
            print(
                f"  judging: {cold:.1f} s, then {again:.2f} s for a new test ({again / cold:.0%})"
            )
            theirs = report("mutmut", *run_mutmut(subject, bench, options.workers))
            print(f"  scate is {ours / theirs:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
