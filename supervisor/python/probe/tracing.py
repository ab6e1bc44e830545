"""Branch coverage by test, counted by coverage.py under the project's own settings."""

from __future__ import annotations

import atexit
import glob
import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import coverage
from coverage.python import PythonFileReporter

Arc = tuple[int, int]


class Tracer:
    def __init__(self, root: str, paths: list[str], data_file: str) -> None:
        self.root, self.paths, self.data_file = root, paths, data_file
        self.coverage = _coverage(root, paths, data_file)
        concurrency = self.coverage.get_option("run:concurrency")
        # A file, since the list of paths can outgrow an environment variable.
        with open(data_file + "-plan", "w") as plan:
            json.dump([root, paths, data_file, concurrency], plan)
        os.environ["SCATE_COVERAGE"] = data_file + "-plan"
        self.coverage.start()
        self.paused = False

    def pause(self) -> None:
        """Until the next switch to a test."""
        if not self.paused:
            self.coverage.stop()
        self.paused = True

    def switch(self, test: str) -> None:
        if self.paused and not test:
            return
        if self.paused:
            self.coverage.start()
            self.paused = False
        # Environment variables hold neither NUL nor very long values.
        os.environ["SCATE_TEST"] = test.replace("\0", "")[:50_000]
        self.coverage.switch_context(test)

    def finish(self) -> Iterator[dict[str, Any]]:
        """Stop, then give each file's lines and branches, and each test's reach in it."""
        self.pause()
        self.coverage.save()
        del os.environ["SCATE_COVERAGE"]
        arcs = _arcs_by_file_and_test(glob.glob(glob.escape(self.data_file) + ".*"))
        for path in self.paths:
            full = os.path.realpath(os.path.join(self.root, path))
            try:
                counter = _Counter(PythonFileReporter(full, self.coverage))
            except (coverage.CoverageException, SyntaxError) as error:
                yield {"event": "unusable", "path": path, "reason": str(error)}
                continue
            yield {"event": "file", "path": path, **counter.denominator()}
            for test, taken in arcs[full].items():
                yield {"event": "reach", "path": path, "test": test, "mask": counter.mask(taken)}


def trace_child() -> None:
    """Credit what this child process runs to the test that started it."""
    with open(os.environ["SCATE_COVERAGE"]) as plan:
        root, paths, data_file, concurrency = json.load(plan)
    child = _coverage(root, paths, data_file, config_file=False, concurrency=concurrency)
    child.set_option("run:context", os.environ.get("SCATE_TEST") or None)
    child.set_option("run:sigterm", True)
    child.start()
    atexit.register(child.save)


def _coverage(root: str, paths: list[str], data_file: str, **options: Any) -> coverage.Coverage:
    made = coverage.Coverage(data_file=data_file, data_suffix=True, branch=True, **options)
    libraries: Any = made.get_option("run:concurrency") or []
    overrides: dict[str, Any] = {
        "include": [_pattern(os.path.realpath(os.path.join(root, path))) for path in paths],
        "omit": [],
        "source": None,
        "source_pkgs": [],
        "source_dirs": [],
        "plugins": [],
        "relative_files": False,
        "context": None,
        "dynamic_context": None,
        # Python 3.14's default core credits a line only to the first test that runs it.
        "core": "ctrace",
        # Forked children leave by `os._exit`; started ones are traced by `trace_child`.
        "patch": ["_exit"],
        "concurrency": [name for name in libraries if name != "multiprocessing"],
        "disable_warnings": ["no-data-collected", "no-ctracer", "already-imported"],
    }
    for name, value in overrides.items():
        made.set_option("run:" + name, value)
    return made


def _pattern(path: str) -> str:
    return "".join("?" if character in "[]*" else character for character in path)


def _arcs_by_file_and_test(data_files: list[str]) -> dict[str, dict[str, set[Arc]]]:
    arcs: dict[str, dict[str, set[Arc]]] = defaultdict(lambda: defaultdict(set))
    for name in data_files:
        data = coverage.CoverageData(name)
        try:
            data.read()
            files = data.measured_files()
            for test in data.measured_contexts():
                data.set_query_context(test)
                for file in files:
                    if taken := data.arcs(file):
                        arcs[file][test].update(taken)
        except (coverage.CoverageException, sqlite3.Error):
            continue  # a child that was killed while it saved
    return arcs


class _Counter:
    """Turns raw arcs into the statements and branches of coverage.py's own reports."""

    def __init__(self, reporter: PythonFileReporter) -> None:
        self.reporter = reporter
        possible = reporter.arcs()
        exits = reporter.exit_counts()
        excluded = reporter.excluded_lines()
        self.lines = sorted(reporter.lines())
        self.branches = sorted(
            (start, end)
            for start, end in possible
            if exits.get(start, 0) > 1 and end not in excluded
        )
        self.only_exit = {start: end for start, end in possible if exits.get(start) == 1}
        self.bits = {item: 1 << n for n, item in enumerate([*self.lines, *self.branches])}
        self.known: dict[frozenset[Arc], str] = {}

    def denominator(self) -> dict[str, Any]:
        # coverage.py counts both ways out of a `no branch` line as taken, run or not.
        excused = self.reporter.no_branch_lines()
        free = sum(self.bits[branch] for branch in self.branches if branch[0] in excused)
        return {"lines": self.lines, "branches": self.branches, "excused": hex(free)}

    def mask(self, raw: set[Arc]) -> str:
        key = frozenset(raw)
        if key not in self.known:
            lines = self.reporter.translate_lines({n for arc in raw for n in arc if n > 0})
            # A list, since some versions of coverage.py go through it twice.
            joined = [
                (start, self.only_exit.get(start, end) if start == end else end)
                for start, end in self.reporter.translate_arcs(raw)
            ]
            arcs = self.reporter.translate_arcs(joined)
            self.known[key] = hex(sum(self.bits.get(item, 0) for item in {*lines, *arcs}))
        return self.known[key]
