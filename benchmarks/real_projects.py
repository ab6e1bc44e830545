"""Do `scate doctor` and `scate measure` tell the truth about projects that people really have?

    python benchmarks/real_projects.py [NAME...]

For each pinned release, it compares the lines and branches of every file that scate measures with
plain coverage.py's, and tries a small sample of one module's mutants. It needs a C compiler.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

from releases import PYTEST, Release, fetch

MUTANTS = 20
PYTZ = "pytz==2024.2"
Figures = dict[str, tuple[list[int], list[int]]]
"""Each file's lines and branches, both as reached and total."""


@dataclass(frozen=True)
class Subject:
    version: str
    kind: str
    module: str
    """The one whose mutants are tried."""
    needs: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)


SUBJECTS = {
    "markupsafe": Subject("3.0.2", "compiled extension", "src/markupsafe/__init__.py"),
    "django-filter": Subject(
        "24.3",
        "Django app with models",
        "django_filters/widgets.py",
        ("django==5.1.4", "djangorestframework==3.15.2", "pytest-django==4.9.0", PYTZ),
        {"DJANGO_SETTINGS_MODULE": "tests.settings"},
    ),
    "jaraco.functools": Subject(
        "4.1.0",
        "namespace package, doctests",
        "jaraco/functools/__init__.py",
        ("jaraco.classes==3.4.0", "more-itertools==10.5.0"),
    ),
    "async-timeout": Subject(
        "5.0.1",
        "asyncio, `--cov` in its settings",
        "async_timeout/__init__.py",
        ("pytest-asyncio==0.25.0", "pytest-cov==6.0.0"),
    ),
    "six": Subject("1.17.0", "one module, tests beside it", "six.py"),
    "schedule": Subject("1.2.2", "flat, `unittest`", "schedule/__init__.py", (PYTZ,)),
    "cachetools": Subject("5.5.2", "src, `unittest` mixins", "src/cachetools/keys.py"),
    "sqlparse": Subject("0.5.3", "hatch, subprocess tests", "sqlparse/utils.py"),
    "tomlkit": Subject("0.13.3", "poetry, data files", "tomlkit/_utils.py", ("pyyaml==6.0.2",)),
    "click": Subject("8.1.8", "flit, warnings as errors", "src/click/formatting.py"),
}


def scate(release: Release, env: Mapping[str, str], mutants: int, *args: str) -> Any:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as settings:
        print(f"mutation: {{limit: {mutants}}}", file=settings, flush=True)
        project = ["--repo", release.root, "--python", release.python, "--config", settings.name]
        command = [sys.executable, "-P", "-m", "scate.supervisor", *args, *project, "--json"]
        done = subprocess.run(command, env=env, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"scate {args[0]} failed: {done.stdout}{done.stderr}")
    return json.loads(done.stdout)


def plain_coverage(release: Release, env: Mapping[str, str]) -> Figures:
    """coverage.py on pytest in the release itself, under the project's own settings for both."""
    with tempfile.TemporaryDirectory() as scratch:
        own = {"COVERAGE_FILE": f"{scratch}/data", "PYTHONDONTWRITEBYTECODE": "1"}

        def coverage(*args: str) -> None:
            command = [str(release.python), "-m", "coverage", *args]
            subprocess.run(command, cwd=release.root, env={**env, **own}, capture_output=True)

        no_cov = ["--no-cov"] if any(release.python.parents[1].rglob("pytest_cov")) else []
        pytest = ["-m", "pytest", "-o", f"cache_dir={scratch}/cache", *no_cov]
        coverage("run", "--branch", "--parallel-mode", "--source=.", "--omit=none", *pytest)
        coverage("combine")
        coverage("json", "--ignore-errors", "--omit=none", "-o", f"{scratch}/report.json")
        files = json.loads(Path(scratch, "report.json").read_text())["files"]
    summaries = {path: each["summary"] for path, each in files.items()}
    return {
        path: (
            [each["covered_lines"], each["num_statements"]],
            [each["covered_branches"], each["num_branches"]],
        )
        for path, each in summaries.items()
    }


def agrees(name: str, subject: Subject, home: str) -> bool:
    needs = (PYTEST, f"coverage=={version('coverage')}", *subject.needs)
    release = fetch(name, subject.version, needs)
    env = {**os.environ, **subject.env, "SCATE_HOME": home, "PYTHONHASHSEED": "0"}
    checks = scate(release, env, 0, "doctor", "--agent-cmd", "true")["checks"]
    suite = next(each["finding"] for each in checks if each["name"] == "Suite")
    report = scate(release, env, 0, "measure")
    ours = {each["path"]: (each["lines"], each["branches"]) for each in report["targets"]}
    plain = plain_coverage(release, env)
    wrong = [path for path in ours if ours[path] != plain.get(path)]
    (sampled,) = scate(release, env, MUTANTS, "measure", subject.module)["targets"]
    cells = [
        f"{name} {subject.version}",
        subject.kind,
        suite.partition(" in ")[0],
        f"{len(ours) - len(wrong)}/{len(ours)}",
        str(len(report["skipped"])),
        *(_total([each[kind] for each in ours.values()]) for kind in (0, 1)),
        f"{_total([sampled['mutants']])} in `{subject.module.removeprefix('src/')}`",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)
    remarks = [f"{path}: {ours[path]} here, {plain.get(path)} plain" for path in wrong]
    remarks += [f"skipped {each['path']}: {each['reason']}" for each in report["skipped"]]
    for remark in (*remarks, *report["notes"], f"mutants: {sampled['fates']}"):
        print(f"  {remark}", file=sys.stderr, flush=True)
    return not wrong


def _total(pairs: list[list[int]]) -> str:
    return f"{sum(pair[0] for pair in pairs)}/{sum(pair[1] for pair in pairs)}"


def main(names: list[str]) -> int:
    print("| Release | Kind | Suite | Files equal | Skipped | Lines | Branches | Mutants killed |")
    print("| --- " * 8 + "|", flush=True)
    with tempfile.TemporaryDirectory() as home:
        return sum(not agrees(name, SUBJECTS[name], home) for name in names)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SUBJECTS)))
