"""What scate itself costs: `--help`, the smallest run, and the peak memory of a real run.

    python benchmarks/footprint.py [--smallest VENV]

The smallest run has one function, one turn and one new test, with mutants and the sandbox. It needs
Linux and strace. `--smallest` measures it alone, with the scate that is installed in VENV.

The real run is on sqlparse's grouping module. A scripted agent hands in the release's own tests.
"""

import argparse
import ctypes
import os
import re
import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from releases import fetch
from repositories import commit_all

from scate.supervisor.api import run

SIGN = "def sign(n):\n    if n < 0:\n        return -1\n    return 1\n"
TEST = "from sign import sign\n\n\ndef test_sign():\n    assert (sign(-1), sign(0)) == (-1, 1)\n"
PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """A sandbox's first process outlives its parent, and its CPU time would go to init."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def count_child_cpu():
    """Wait for every child, and return the CPU seconds of all so far."""
    with suppress(ChildProcessError):
        while os.wait():
            pass
    return sum(os.times()[2:4])


def time_help():
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("scate"), "--help"], capture_output=True)
    return time.perf_counter() - started


def run_smallest(venv, python, home, wrapper=()):
    """Return the CPU seconds of every process in the run."""
    env = os.environ | {"SCATE_HOME": str(home), "PYTHONDONTWRITEBYTECODE": ""}
    shutil.rmtree(home / "cache/mutants", ignore_errors=True)
    with tempfile.TemporaryDirectory() as repo:
        Path(repo, "sign.py").write_text(SIGN)
        commit_all(Path(repo))
        agent = f"mkdir -p tests && printf %s {shlex.quote(TEST)} > tests/test_sign.py"
        options = ["--python", python, "--agent-cmd", agent, "--max-turns", "1"]
        before = count_child_cpu()
        command = [*wrapper, venv / "bin/scate", "run", "sign.py", *options]
        said = subprocess.check_output(command, cwd=repo, env=env, stderr=subprocess.STDOUT)
        assert b"1 new passing test" in said, said
        return count_child_cpu() - before


def measure_smallest(venv):
    adopt_orphans()
    with tempfile.TemporaryDirectory() as scratch:
        home, trace = Path(scratch, "home"), Path(scratch, "trace")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", f"{scratch}/v"], check=True)
        given = venv, f"{scratch}/v/bin/python", home
        _filling_the_cache, *seconds = (run_smallest(*given) for _ in range(4))
        run_smallest(*given, ["strace", "-f", "-z", "--seccomp-bpf", "-e", "execve", "-o", trace])
        programs = re.findall(r'execve\("([^"]+)"', trace.read_text())
    gits = sum(each.endswith("/git") for each in programs)
    cpu = statistics.median(seconds)
    print(f"The smallest run: {len(programs)} programs, {gits} of them git; {cpu:.1f} s of CPU")


def measure_memory():
    release = fetch("sqlparse", "0.5.3")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SCATE_HOME"] = f"{scratch}/home"
        repo = release.copy_to(Path(scratch, "repo"))
        shutil.rmtree(repo / "tests")
        tests = shlex.quote(str(release.root / "tests/test_grouping.py"))
        report = run(
            "sqlparse/engine/grouping.py",
            repo=repo,
            python=str(release.python),
            agent_cmd=f"mkdir -p tests && cp {tests} tests/",
            max_turns=2,
        )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / 2 ** (20 if sys.platform == "darwin" else 10)
    print(f"scate run: {megabytes:.0f} MB at most, {len(report.tests)} tests delivered")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--smallest", type=Path, metavar="VENV")
    if venv := parser.parse_args().smallest:
        measure_smallest(venv.absolute())
        return
    print(f"scate --help: {statistics.median(time_help() for _ in range(11)):.2f} s")
    measure_memory()
    measure_smallest(Path(sys.prefix))


if __name__ == "__main__":
    main()
