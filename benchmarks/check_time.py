"""How long `scate measure --since` takes on a change of 30 lines, beside plain runs of the suite.

    python benchmarks/check_time.py [NAME ...] [--seed N] [--broken]

The change adds whole functions' bodies to a release, drawn at random until they hold 30 lines of
statements. Each check starts with an empty SCATE_HOME, as in CI. With `--broken`, the change also
breaks a test. The limit is three plain runs plus 10 s. Times are by the clock: use an idle machine.
"""

import argparse
import ast
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from releases import PYTEST, fetch
from repositories import commit_all

LINES = 30
SUBJECTS = {
    "schedule": ("1.2.2", "schedule", ("pytz",)),
    "sqlparse": ("0.5.3", "sqlparse", ()),
    "cachetools": ("5.5.2", "src/cachetools", ()),
    "click": ("8.1.8", "src/click", ()),
    "jinja2": ("3.1.6", "src/jinja2", ("trio",)),
    "more-itertools": ("10.5.0", "more_itertools", ()),
}


def list_bodies(package):
    """Each outermost function's file, the lines of its body, and how many statements they hold."""
    for file in sorted(package.rglob("*.py")):
        tree = ast.parse(file.read_text())
        classes = [node for node in tree.body if isinstance(node, ast.ClassDef)]
        for node in (each for scope in (tree, *classes) for each in scope.body):
            if isinstance(node, ast.FunctionDef):
                body = node.body[ast.get_docstring(node) is not None :]
                size = sum(isinstance(n, ast.stmt) for each in body for n in ast.walk(each))
                if size >= 3:
                    yield file, body[0], node.end_lineno, size


def draw_bodies(package, seed):
    bodies, drawn, left = list(list_bodies(package)), [], LINES
    random.Random(seed).shuffle(bodies)
    for body in bodies:
        if left - body[-1] == 0 or left - body[-1] >= 3:
            drawn.append(body)
            left -= body[-1]
    return drawn


def commit_old_side(root, bodies, is_broken):
    """Commit the release without these bodies, and leave it whole in the checkout."""
    originals = {file: file.read_text() for file, *_ in bodies}
    for file, first, end, _ in sorted(bodies, key=lambda body: -body[2]):
        lines = file.read_text().split("\n")
        start = min(node.lineno for node in (first, *getattr(first, "decorator_list", ())))
        lines[start - 1 : end] = [" " * first.col_offset + "raise NotImplementedError"]
        file.write_text("\n".join(lines))
    if is_broken:
        file = next(iter(root.glob("tests/test_*.py")), root / "test_.py").with_name("test_flag.py")
        file.write_text("def test_flag():\n    assert open('flag.txt').read() == 'old'\n")
        (root / "flag.txt").write_text("old")
        originals[root / "flag.txt"] = "new"
    commit_all(root, "Old")
    for file, text in originals.items():
        file.write_text(text)


def time_command(command, root, **variables):
    env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""} | variables
    started = time.perf_counter()
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    return time.perf_counter() - started, done


def measure(name, seed, is_broken):
    version, package, needs = SUBJECTS[name]
    release = fetch(name, version, (PYTEST, *needs))
    with tempfile.TemporaryDirectory() as scratch:
        root, config = release.copy_to(Path(scratch, name)), Path(scratch, "scate.json")
        commit_old_side(root, draw_bodies(root / package, seed), is_broken)
        pytest = [release.python, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
        plain = min(time_command(pytest, root)[0] for _ in range(2))
        settings = {"python": str(release.python), "project": {"installed_from": str(release.root)}}
        config.write_text(json.dumps(settings))
        check = [Path(sys.executable).with_name("scate"), "measure", "--since", "HEAD", "--json"]
        seconds, done = time_command([*check, "--config", config], root, SCATE_HOME=f"{scratch}/s")
    assert done.returncode == 0, done.stderr
    report, limit = json.loads(done.stdout), 3 * plain + 10
    lines, mutants = (
        sum(each[key][1] for each in report["targets"]) for key in ("lines", "mutants")
    )
    cells = [
        f"{name} {version}",
        len(report["targets"]),
        lines,
        mutants,
        len(report["broken_tests"]),
    ]
    cells += [f"{each:.1f} s" for each in (plain, seconds, limit)]
    print("|", " | ".join(map(str, cells)), "|", flush=True)
    return seconds <= limit


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(SUBJECTS))
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--broken", action="store_true")
    options = parser.parse_args()
    if unknown := set(options.names) - SUBJECTS.keys():
        parser.error(f"{', '.join(unknown)} is not one of {', '.join(SUBJECTS)}")
    print("| Release | Files | Lines | Mutants | Broken | Plain run | Check | Limit |")
    met = [measure(name, options.seed, options.broken) for name in options.names or SUBJECTS]
    print(f"{sum(met)} of {len(met)} are within the limit.")


if __name__ == "__main__":
    main()
