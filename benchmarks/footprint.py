"""The time of `scate --help`, and the peak memory of scate's own process in a real run.

The run is on sqlparse's grouping module. A scripted agent hands in the release's own tests.
"""

import resource
import shlex
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from os import environ
from pathlib import Path

from releases import fetch

from scate.supervisor.api import run


def help_seconds():
    started = time.perf_counter()
    subprocess.run([Path(sys.executable).with_name("scate"), "--help"], capture_output=True)
    return time.perf_counter() - started


def main():
    print(f"scate --help: {statistics.median(help_seconds() for _ in range(11)):.2f} s")
    release = fetch("sqlparse", "0.5.3")
    with tempfile.TemporaryDirectory() as scratch:
        environ["SCATE_HOME"] = f"{scratch}/home"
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


if __name__ == "__main__":
    main()
