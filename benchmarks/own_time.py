"""scate's own time on python-dotenv, beside an agent's and beside an earlier commit's.

    python benchmarks/own_time.py [--think SECONDS] [--beside COMMIT]

One turn is taken on each of three modules. A command stands in for the agent: it waits for
`--think` seconds, and then hands in the tests that a strong model once wrote for that module.
Each run starts with an empty SCATE_HOME, so it also compiles the bytecode of pytest and the rest.
"""

import argparse
import io
import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import time
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import platformdirs
from releases import PYTEST, Release, fetch
from repositories import commit_all

HERE = Path(__file__).resolve().parent
MODULES = ("main", "parser", "cli")


@dataclass(frozen=True)
class Timed:
    seconds: float
    events: list[tuple[str, float]]
    """The log's events, each with the seconds since the start."""
    report: dict


def install(commit: str) -> Path:
    """Install a commit of this repository, unless that was done before. Return its program."""
    home = platformdirs.user_cache_path("scate-benchmarks") / f"scate-{commit}"
    if not (program := home / "venv/bin/scate").exists():
        archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parent)
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            tar.extractall(home / "source", filter="data")
        uv = sys.executable, "-m", "uv", "--quiet"
        subprocess.run([*uv, "venv", "--clear", "-p", sys.executable, home / "venv"], check=True)
        options = "--compile-bytecode", "-p", home / "venv"
        subprocess.run([*uv, "pip", "install", *options, home / "source"], check=True)
    return program


def prepare(release: Release, folder: Path, think: float) -> list[str]:
    """Lay out the project and the agent's answers. Return the arguments of `scate`."""
    commit_all(release.copy_to(folder / "dotenv"))
    patches = re.split(r"(?m)^(?=diff )", (HERE / "data/dotenv-tests.patch").read_text())
    (folder / "turns").mkdir()
    for number, module in enumerate(MODULES):
        (patch,) = (each for each in patches if f"+++ b/tests/test_{module}.py" in each)
        (folder / "turns" / str(number)).write_text(patch)
    agent = f'sleep {think}; set -- "{folder}"/turns/*; git apply --unidiff-zero "$1" && rm "$1"'
    return [
        *("run", *(f"src/dotenv/{module}.py" for module in MODULES), "--json", "--max-turns", "1"),
        *("--repo", f"{folder}/dotenv", "--python", str(release.python), "--agent-cmd", agent),
        *("--policy", "fixed:continue"),
    ]


def time_run(program: Path, release: Release, think: float) -> Timed:
    with tempfile.TemporaryDirectory() as name:
        arguments, home = prepare(release, Path(name), think), Path(name, "home")
        env = os.environ | {"SCATE_HOME": str(home), "PYTHONDONTWRITEBYTECODE": ""}
        started = time.time()
        done = subprocess.run([program, *arguments], env=env, capture_output=True, text=True)
        seconds = time.time() - started
        assert done.returncode == 0, done.stderr
        report = json.loads(done.stdout)
        log = map(json.loads, (home / "runs" / report["run"] / "log.jsonl").open())
        events = [
            (each["event"], datetime.fromisoformat(each["timestamp"]).timestamp() - started)
            for each in log
        ]
    assert [len(each["turns"]) for each in report["targets"]] == [1] * len(MODULES), report
    return Timed(seconds, events, report)


def show(name: str, timed: Timed) -> None:
    print(f"{name}: {timed.seconds:.1f} s")
    print("  " + ", ".join(f"{event} at {at:.1f}" for event, at in timed.events))
    for target in timed.report["targets"]:
        (turn,), before, after = target["turns"], target["before"], target["after"]
        figures = (f"{key} {before[key]} to {after[key]}" for key in ("branches", "mutants"))
        verdicts = f"kept {len(turn['kept'])}, rejected {len(turn['rejected'])}"
        print(f"  {target['path']}: {verdicts}, {', '.join(figures)}")
    print(f"  {len(timed.report['tests'])} tests delivered", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--think", type=float, default=0, metavar="SECONDS")
    parser.add_argument("--beside", metavar="COMMIT")
    given = parser.parse_args()
    release = fetch("python-dotenv", "1.2.2", (PYTEST, "click", "ipython", "ruff"))
    earlier = given.beside and install(given.beside)
    show("Today", now := time_run(Path(sys.executable).with_name("scate"), release, given.think))
    if agents := given.think * len(MODULES):
        print(f"scate adds {now.seconds / agents - 1:.0%} to the agent's {agents:g} s")
    if earlier:
        show(given.beside, then := time_run(earlier, release, given.think))
        print(f"Today's run takes {now.seconds / then.seconds:.0%} of that time")
    print(f"Load average: {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
