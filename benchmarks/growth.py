"""What ten times the lines, the modules or the tests cost, and what a second `measure` does.

    python benchmarks/growth.py [lines] [modules] [tests] [again]

The projects are generated, but for sqlparse, which is measured again. Each command starts with no
verdicts and no baseline, and runs without the sandbox, which would hide its processes' CPU time.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from footprint import adopt_orphans, count_child_cpu
from mutation_subjects import SUBJECTS
from repositories import commit_all

SCATE = """
import atexit, resource, runpy, sys
atexit.register(lambda: print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, file=sys.stderr))
runpy.run_module("scate.supervisor", run_name="__main__")
"""
FUNCTION = '''def clamp{n}(value, step={n}):
    """Return the value plus the step, or zero if the value is negative."""
    if value < 0:
        return 0
    total = value + step
    if total > 10**6:
        raise ValueError("too large")
    return total


'''
TEST = "def test_{name}():\n    assert {module}.clamp{n}({value}) == {value} + {n}\n\n\n"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu:.1f} s of CPU, {self.megabytes:.0f} MB"


def write_module(functions: int) -> str:
    return "".join(FUNCTION.format(n=n) for n in range(functions))


def write_tests(module: str, functions: range | list[int], first_value: int = 0) -> str:
    cases = enumerate(functions, first_value)
    tests = (TEST.format(name=value, module=module, n=n, value=value) for value, n in cases)
    return f"from big import {module}\n\n\n{''.join(tests)}"


def grow_lines(times: int) -> tuple[dict[str, str], list[str]]:
    """`measure` of a module of 2,000 lines, with 20 tests."""
    files = {"big/m.py": write_module(200 * times)}
    files["tests/test_m.py"] = write_tests("m", range(0, 200 * times, 10 * times))
    return files, ["measure", "big/m.py"]


def grow_modules(times: int) -> tuple[dict[str, str], list[str]]:
    """`measure` of 200 modules, one in fifty of which has tests."""
    names = [f"m{n}" for n in range(200 * times)]
    files = {f"big/{name}.py": write_module(3) for name in names}
    files |= {f"tests/test_{name}.py": write_tests(name, range(3)) for name in names[::50]}
    return files, ["measure", "big"]


def grow_tests(times: int) -> tuple[dict[str, str], list[str]]:
    """A run of one turn, beside 500 tests that all reach the target."""
    files = {"big/m.py": write_module(3)}
    for n in range(10 * times):
        files[f"tests/test_{n}.py"] = write_tests("m", [0, 1] * 25, 50 * n)
    files["turn.txt"] = write_tests("m", [2])
    agent = "--agent-cmd", "cp turn.txt tests/test_new.py"
    return files, ["run", "big/m.py", *agent, "--max-turns", "1", "--policy", "fixed:continue"]


GROWING = {"lines": grow_lines, "modules": grow_modules, "tests": grow_tests}


def run_scate(root: Path, home: Path, arguments: list[str]) -> Cost:
    (home / "settings.yaml").write_text("sandbox: {mode: 'off'}\n")
    python = SUBJECTS["sqlparse"].release().python
    options = "--python", python, "--config", home / "settings.yaml", "--json"
    env = os.environ | {"SCATE_HOME": str(home), "PYTHONDONTWRITEBYTECODE": ""}
    started, cpu = time.monotonic(), count_child_cpu()
    command = sys.executable, "-P", "-c", SCATE, *arguments, *options
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    seconds = time.monotonic() - started
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout).get("tests", True), done.stdout
    return Cost(seconds, count_child_cpu() - cpu, int(done.stderr.split()[-1]) / 1024)


def run_generated(home: Path, files: dict[str, str], arguments: list[str]) -> Cost:
    with tempfile.TemporaryDirectory() as root:
        for path, text in (files | {"big/__init__.py": ""}).items():
            Path(root, path).parent.mkdir(exist_ok=True)
            Path(root, path).write_text(text)
        return run_scate(commit_all(Path(root)), home, arguments)


def compare(name: str, first: Cost, second: Cost) -> None:
    by_clock, by_cpu = second.seconds / first.seconds, second.cpu / first.cpu
    print(f"{name}: {first}; then {second}: {by_clock:.2f} times, {by_cpu:.2f} by CPU", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*GROWING, "again"])
    names = parser.parse_args().names
    adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        (home := Path(scratch, "home")).mkdir()
        compiling = {"big/m.py": write_module(1), "tests/test_m.py": write_tests("m", [0])}
        run_generated(home, compiling, ["measure", "big"])
        for name in filter(GROWING.get, names):
            compare(name, *(run_generated(home, *GROWING[name](times)) for times in (1, 10)))
        if "again" in names:
            subject = SUBJECTS["sqlparse"]
            root = commit_all(subject.release().copy_to(Path(scratch, "sqlparse")))
            compare("again", *(run_scate(root, home, ["measure", subject.path]) for _ in range(2)))
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
