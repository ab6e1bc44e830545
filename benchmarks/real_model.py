"""One plain prompt for a package, against scate's supervision through `scate step`.

    python benchmarks/real_model.py prepare FOLDER   # prints what to tell each fresh session
    python benchmarks/real_model.py score FOLDER [--side plain|scate]

Each package is copied twice without its tests. Both sides are scored by `scate measure`, on the
mutants that are kept for evaluation: the plain side as it was left, the other as delivered.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from releases import fetch
from repositories import commit_all

SUBJECTS = {
    ("cachetools", "5.5.2"): ("src/cachetools/__init__.py", "src/cachetools/func.py"),
    ("sqlparse", "0.5.3"): ("sqlparse/engine/grouping.py", "sqlparse/filters/reindent.py"),
    ("tomlkit", "0.13.3"): ("tomlkit/container.py", "tomlkit/parser.py"),
}
SETTINGS = {"scate": 1, "max_turns": 4, "mutation": {"limit": 150, "evaluation_share": 0.4}}
SIDES = ("plain", "scate")
SCATE = (sys.executable, "-P", "-m", "scate.supervisor")


def prepare(folder: Path) -> None:
    for (name, version), targets in SUBJECTS.items():
        release = fetch(name, version)
        for side in SIDES:
            root = release.copy_to(folder / side / name)
            shutil.rmtree(root / "tests")
            commit_all(root)
            python = install(root, folder / side / f"{name}-venv")
            config = folder / side / f"{name}.yaml"
            config.write_text(json.dumps(SETTINGS | {"python": str(python)}))
        print(
            f"In {folder}/plain/{name}, write a thorough pytest suite for this package, in tests/. "
            f"Don't change the source. Run the tests with {folder}/plain/{name}-venv/bin/pytest. "
            "If the code looks wrong, assert the right behaviour and mark the test strict xfail.\n"
            f"In {root}, run `scate step {' '.join(targets)} --config {config}` "
            "and follow what it prints."
        )


def install(root: Path, venv: Path) -> Path:
    uv, python = (sys.executable, "-m", "uv", "--quiet"), venv / "bin/python"
    run(root, *uv, "venv", "--python", sys.executable, str(venv))
    run(root, *uv, "pip", "install", "--python", str(python), "-e", ".", "pytest", "coverage")
    return python


def score(folder: Path, sides: Sequence[str]) -> None:
    for (name, _), targets in SUBJECTS.items():
        for side in sides:
            with tempfile.TemporaryDirectory() as scratch:
                root = folder / side / name
                if side == "scate":
                    branch = run(root, "git", "branch", "--list", "scate/*").split()[-1]
                    run(root, "git", "clone", "-q", "--branch", branch, ".", f"{scratch}/{name}")
                    root = Path(scratch, name)
                config = folder / side / f"{name}.yaml"
                found = measured(root, targets, config) | counted(root, config)
            print(json.dumps({"package": name, "side": side} | found), flush=True)


def measured(root: Path, targets: tuple[str, ...], config: Path) -> dict[str, object]:
    report = json.loads(run(root, *SCATE, "measure", *targets, "--config", str(config), "--json"))
    keys = ("path", "branches", "evaluation_mutants")
    return {"modules": [{key: target[key] for key in keys} for target in report["targets"]]}


def counted(root: Path, config: Path) -> dict[str, object]:
    """Each pair is test functions, and their cases."""

    def collected(*options: str) -> tuple[int, int]:
        python = json.loads(config.read_text())["python"]
        said = run(root, python, "-m", "pytest", "--collect-only", "-q", *options)
        cases = [line for line in said.splitlines() if "::" in line]
        return len({case.partition("[")[0] for case in cases}), len(cases)

    lines = sum(len(file.read_text().splitlines()) for file in root.glob("tests/**/*.py"))
    return {"tests": collected(), "suspected_bugs": collected("-m", "xfail"), "lines": lines}


def run(folder: Path, *command: str) -> str:
    return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=["prepare", "score"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--side", choices=SIDES, action="append")
    arguments = parser.parse_args()
    if arguments.task == "prepare":
        prepare(arguments.folder.absolute())
    else:
        score(arguments.folder.absolute(), arguments.side or SIDES)
