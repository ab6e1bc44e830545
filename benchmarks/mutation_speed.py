"""Mutants a second beside mutmut and fermut, peak memory, and the cost of judging again.

    python benchmarks/mutation_speed.py [--workers N] [--alone] [cachetools] [schedule] [sqlparse]

scate and mutmut start from nothing and are timed by the clock to their last verdict. For scate that
includes making the mutants and the coverage run, and for mutmut its own equivalents. fermut starts
a pytest for each mutant, so it gets a random sample, and its coverage run is not timed.
"""

import argparse
import ast
import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import psutil
from mutation_subjects import SUBJECTS, Bench, Subject, bench_for

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.python.mutation.tester import MutationTester

MUTMUT_NO_TESTS = 33
FERMUT = ("fermut==0.6.1", "pytest-cov")
FERMUT_SAMPLE = 0.05
EDITS = {
    "cachetools": ("key = self.__choice(list(self))", "key = self.__choice([*self])"),
    "schedule": ("self.tags.update(tags)", "self.tags |= set(tags)"),
    "sqlparse": ("ttypes = T.Name, T.String.Symbol\n", "ttypes = T.String.Symbol, T.Name\n"),
}
"""A small edit to one function of the target, which keeps what it does."""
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


def run_scate(subject: Subject, bench: Bench, workers: int) -> tuple[int, Spent, dict[str, float]]:
    """Also the seconds that judging alone took: at first, and after each of some changes."""
    seconds = {}

    def judge(label: str, bench: Bench) -> tuple[Judgement, ...]:
        mutants, facts = bench.mutants(), bench.measure()
        started = time.monotonic()
        tester = MutationTester(bench.launcher, bench.folder, workers)
        judgements = tester.judge(bench.target, mutants, *facts)
        seconds[label] = time.monotonic() - started
        return judgements

    with measured() as whole:
        tried = sum(each.fate != "uncovered" for each in judge("at first", bench))
    judge("unchanged", bench)
    folder = bench.launcher.root / subject.tests
    new = (folder if folder.is_dir() else folder.parent) / "test_new.py"
    new.write_text(NEW_TESTS[subject.name])
    judge("after a new test", bench)
    text = bench.target.text.replace(*EDITS[subject.name], 1)
    assert text != bench.target.text
    (bench.launcher.root / subject.path).write_text(text)
    target = replace(bench.target, text=text, tree=ast.parse(text))
    judge("after an edit", replace(bench, target=target))
    return tried, whole, seconds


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


def run_fermut(subject: Subject, bench: Bench, workers: int) -> tuple[int, Spent]:
    release = subject.release(FERMUT)
    root = release.copy_to(bench.folder / "fermut")
    package = "src" if subject.path.startswith("src/") else subject.name
    env = {"PATH": f"{release.python.parent}:/usr/bin:/bin", "HOME": str(bench.folder)}
    env["PYTHONPATH"] = "src" if package == "src" else "."  # or the editable install would win

    def run(*args: str) -> None:
        argv = (str(release.python.with_name("fermut")), *args, "--tests", subject.tests)
        ended = process.run(Command(argv, env, root), timeout=3600)
        assert ended.status == 0, ended.stdout[-2000:] + ended.stderr[-2000:]

    run("coverage", "--source", package)
    options = ("--no-ty-filter", "--no-verify-baseline", "--no-fail", "--json=result.json")
    with measured() as spent:
        run("run", subject.path, f"--jobs={workers}", f"--sample={FERMUT_SAMPLE}", *options)
    summary = json.loads((root / "result.json").read_text())["summary"]
    assert summary["killed"], summary
    return sum(summary[fate] for fate in ("killed", "survived", "timed_out", "equivalent")), spent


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
    parser.add_argument("--alone", action="store_true", help="time scate only")
    parser.add_argument("names", nargs="*", default=list(SUBJECTS))
    options = parser.parse_args()
    for subject in map(SUBJECTS.__getitem__, options.names):
        print(f"{subject.name}, {options.workers} workers", flush=True)
        with bench_for(subject) as bench:
            bench.measure()  # compiles pytest, which mutmut's environment has had done too
            mutants, spent, seconds = run_scate(subject, bench, options.workers)
            ours = report("scate", mutants, spent)
            print("  judging:", ", ".join(f"{s:.2f} s {when}" for when, s in seconds.items()))
            for tool, run in (
                () if options.alone else (("mutmut", run_mutmut), ("fermut", run_fermut))
            ):
                theirs = report(tool, *run(subject, bench, options.workers))
                print(f"  scate is {ours / theirs:.1f} times as fast", flush=True)


if __name__ == "__main__":
    main()
