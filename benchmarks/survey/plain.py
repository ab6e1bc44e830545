"""What plain pytest and plain coverage.py say of a release. Every answer is kept beside it."""

import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from releases import Release
from repositories import git

from survey.subjects import Subject, Unfit, prepare

SUITE_CPU_SECONDS = 4
"""A drawn release with a slower suite is replaced, since each mutant may run the whole of it."""
COLD_CPU_SECONDS = 12
WALL_SECONDS = 90
_NOT_SOURCE = re.compile(
    r"(^|/)(tests?|testing|docs?|examples?|benchmarks?|migrations)/"
    r"|(^|/)(test_[^/]*|[^/]*_tests?|tests?|conftest|setup|noxfile)\.py$"
)


@dataclass(frozen=True)
class Plain:
    subject: Subject
    release: Release

    @property
    def outcomes(self) -> dict[str, str]:
        found: dict[str, str] = self._recall("suite", self._run_suite)["outcomes"]
        return found

    @property
    def coverage(self) -> dict[str, Any]:
        """The entry of each file in coverage.py's JSON report."""
        found: dict[str, Any] = self._recall("coverage", self._run_coverage)
        return found

    @property
    def sources(self) -> list[str]:
        """The tracked files, tests aside, that the suite reaches, the most reached first."""
        tracked, files = git(self.release.root, "ls-files").splitlines(), self.coverage
        reached = {path: files[path]["summary"]["covered_lines"] for path in files.keys() & tracked}
        own = [path for path, lines in reached.items() if lines and not _NOT_SOURCE.search(path)]
        return sorted(own, key=lambda path: (-reached[path], path))

    def check(self, cpu_seconds: float) -> None:
        """Raise `Unfit` if the release cannot serve as a reference, or its suite takes longer."""
        suite = self._recall("suite", self._run_suite)
        outcomes = list(suite["outcomes"].values())
        if suite["cpu_seconds"] >= cpu_seconds:
            raise Unfit("over the time limit")
        if suite["status"] == 5:
            raise Unfit("no tests")
        if suite["status"] > 1 or outcomes.count("passed") <= outcomes.count("failed"):
            raise Unfit("plain pytest cannot run it")
        if not self.sources:
            raise Unfit("its tests reach no Python source")

    def is_caught(self, path: str, text: str) -> bool:
        """Whether cold pytest fails, or runs out of time, when a file has this text."""

        def run() -> bool:
            with self._sandbox() as box:
                file = Path(box.folder, "source", path)
                if is_mutated := file.read_text() != text:
                    file.write_text(text)
                failing = [test for test, outcome in self.outcomes.items() if outcome == "failed"]
                found = box.run_pytest("--tb=no", excused=failing)
                if not is_mutated:
                    box.keep_bytecode()
            news = {test for test, outcome in found["outcomes"].items() if outcome == "failed"}
            is_cut_short = found["status"] > 1 or not found["outcomes"]
            return is_cut_short or bool(news.difference(failing))

        return bool(self._recall(sha256(f"{path} {text}".encode()).hexdigest(), run))

    def _run_suite(self) -> dict[str, Any]:
        with self._sandbox() as box:
            first = box.run_pytest()
            box.keep_bytecode()
        if not SUITE_CPU_SECONDS < first["cpu_seconds"] < COLD_CPU_SECONDS:
            return first
        with self._sandbox() as box:  # the first run had to compile the environment
            return box.run_pytest()

    def _run_coverage(self) -> dict[str, Any]:
        """Under the project's own settings, with branches and child processes added."""
        with self._sandbox() as box:
            box.run("-c", _WRITE_SETTINGS, f"{box.folder}/coveragerc")
            settings = f"--rcfile={box.folder}/coveragerc"
            no_cov = ["--no-cov"] if any(box.venv.glob("lib/*/*/pytest_cov")) else []
            box.run_pytest(*no_cov, under=("-m", "coverage", "run", settings))
            box.run("-m", "coverage", "combine", settings)
            report = box.folder / "report.json"
            box.run("-m", "coverage", "json", settings, "--ignore-errors", "-o", str(report))
            files = json.loads(report.read_text())["files"] if report.exists() else {}
        return {path: each | {"functions": {}, "classes": {}} for path, each in files.items()}

    def _recall(self, name: str, find: Callable[[], Any]) -> Any:
        kept = self.release.root.with_name(f"plain{self.subject.django_settings}") / name
        if not kept.exists():
            kept.parent.mkdir(exist_ok=True)
            kept.write_text(json.dumps(find()))
        return json.loads(kept.read_text())

    @contextmanager
    def _sandbox(self) -> Iterator["_Sandbox"]:
        with tempfile.TemporaryDirectory(dir=self.release.root.parent) as name:
            self.release.copy_to(Path(name, "source"))
            Path(name, "plugin").mkdir()
            # Not by PYTHONPATH, which a test could see.
            (packages,) = self.release.python.parents[1].glob("lib/*/site-packages")
            shutil.copy(Path(__file__).with_name("outcomes.py"), packages / "survey_outcomes.py")
            yield _Sandbox(self.release, Path(name), self.subject.variables)


# coverage.py has no flag for measuring children, so it is asked for its settings, to add that one.
_WRITE_SETTINGS = """
import configparser, os, sys, coverage
own, parser = coverage.Coverage().config, configparser.RawConfigParser()
chosen = {
    "run:branch": True, "run:parallel": True, "run:sigterm": True, "run:relative_files": False,
    "run:patch": ["subprocess", "_exit"], "run:data_file": sys.argv[1] + ".data",
    "run:source": [os.getcwd()], "run:plugins": own.plugins, "run:omit": own.run_omit,
    "run:concurrency": own.concurrency, "report:omit": own.report_omit or [],
    "report:include": own.report_include or [], "report:exclude_lines": own.exclude_list,
    "report:partial_branches": own.partial_list, "report:include_namespace_packages": True,
}
for plugin, options in own.plugin_options.items():
    chosen |= {f"{plugin}:{name}": value for name, value in options.items()}
for key, value in chosen.items():
    section, name = key.split(":")
    parser.read_dict({section: {name: "\\n".join(value) if isinstance(value, list) else value}})
with open(sys.argv[1], "w") as file:
    parser.write(file)
"""


@dataclass(frozen=True)
class _Sandbox:
    """A fresh copy mounted in the release's place, with a network of loopback alone."""

    release: Release
    folder: Path
    variables: Mapping[str, str]

    @property
    def venv(self) -> Path:
        return self.release.python.parents[1]

    def keep_bytecode(self) -> None:
        """Spare later runs the compiling and pytest's rewriting, as a user's checkout does."""
        for cache in (copy := self.folder / "source").rglob("__pycache__"):
            shutil.copytree(cache, self.release.root / cache.relative_to(copy), dirs_exist_ok=True)

    def run_pytest(
        self, *args: str, under: tuple[str, ...] = (), excused: list[str] | None = None
    ) -> dict[str, Any]:
        """With a list of `excused` tests, it stops when any other fails."""
        plugin = self.folder / "plugin"
        (plugin / "excused.json").write_text(json.dumps(excused))
        status, output = self.run(*under, "-m", "pytest", "-p", "survey_outcomes", "-q", *args)
        was_stopped = status >= 128
        found = {"outcomes": {}, "cpu_seconds": COLD_CPU_SECONDS if was_stopped else 0}
        if (plugin / "outcomes.json").exists() and not was_stopped:
            found = json.loads((plugin / "outcomes.json").read_text())
        return {**found, "status": status, "output": output[-4000:]}

    def run(self, *args: str) -> tuple[int, str]:
        root, folder = self.release.root, self.folder
        slower = 3 if "coverage" in args else 1
        command: list[Any] = ["timeout", "-sKILL", "--foreground", str(slower * WALL_SECONDS)]
        command += ["bwrap", "--unshare-net", "--unshare-pid", "--die-with-parent"]
        command += ["--cap-drop", "ALL", "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
        command += ["--tmpfs", "/tmp", "--dir", "/tmp/home", "--tmpfs", "/run"]
        command += ["--ro-bind", *[self.release.python.resolve().parents[1]] * 2]
        command += ["--bind", self.venv, self.venv, "--bind", folder, folder]
        command += ["--bind", folder / "plugin", "/run/survey"]
        command += ["--bind", folder / "source", root, "--chdir", root]
        limits = (f"--cpu={slower * COLD_CPU_SECONDS}", f"--as={4 << 30}")
        env = {"PATH": f"{self.venv}/bin:{os.defpath}", "HOME": "/tmp/home", "LANG": "C.UTF-8"}
        env |= {"PYTHONHASHSEED": "0", **self.variables}
        done = subprocess.run(
            [*command, "prlimit", *limits, self.release.python, *args],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        return done.returncode, done.stdout.decode(errors="replace")


def open_plain(subject: Subject, cpu_seconds: float = COLD_CPU_SECONDS) -> Plain:
    plain = Plain(subject, prepare(subject))
    plain.check(cpu_seconds)
    return plain
