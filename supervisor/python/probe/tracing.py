"""Branch coverage by test, counted by coverage.py under the project's own settings."""

from __future__ import annotations

import atexit
import glob
import json
import os
import sqlite3
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from typing import Any

import coverage
from coverage.files import GlobMatcher, prep_patterns
from coverage.python import PythonFileReporter

from . import environment
from .saving import Saver

Arc = tuple[int, int]


class Tracer:
    def __init__(self, root: str, paths: list[str], data_file: str, settings: str | None) -> None:
        self.root, self.paths, self.data_file = root, paths, data_file
        self.problems: list[dict[str, Any]] = []
        self.settings = self._load_settings(settings)
        self.omitted = _list_omitted(self.settings, root, paths)
        concurrency = self.settings.get_option("run:concurrency")
        self.coverage = _start(root, paths, data_file, concurrency)
        self.saver = Saver(self.coverage.save, data_file)
        # A file, since the list of paths can outgrow an environment variable.
        with open(data_file + "-plan", "w") as plan:
            json.dump([root, paths, data_file, concurrency], plan)
        environment.hide("SCATE_COVERAGE", data_file + "-plan")
        self.paused, self.test = False, ""
        self.function = sys.gettrace()

    def pause(self) -> None:
        """Stop tracing until the next switch to a test."""
        if not self.paused:
            self._repair()
            self.coverage.stop()
        self.paused = True

    def switch(self, test: str) -> None:
        if self.paused and not test:
            return
        if self.paused:
            self.coverage.start()
            self.paused, self.function = False, sys.gettrace()
        self._repair()
        self.test = test
        # Environment variables hold neither NUL nor very long values.
        environment.hide("SCATE_TEST", test.replace("\0", "")[:50_000])
        self.coverage.switch_context(test)

    def finish(self, loaded: Collection[str]) -> Iterator[dict[str, Any]]:
        """Stop, then give each file's lines and branches, and each test's reach in it."""
        self.pause()
        self.coverage.save()
        environment.hide("SCATE_COVERAGE", "")
        self.saver.ask_children()  # such as a pool's workers, which outlive the tests
        yield from self.problems
        arcs = _arcs_by_file_and_test(glob.glob(glob.escape(self.data_file) + ".*"))
        for path in self.paths:
            full = os.path.realpath(os.path.join(self.root, path))
            try:
                counter = _Counter(PythonFileReporter(full, self.settings))
            except (coverage.CoverageException, SyntaxError) as error:
                yield {"event": "unusable", "path": path, "reason": str(error)}
                continue
            yield {"event": "file", "path": path, **counter.denominator()}
            if path in self.omitted:
                yield _remark("omitted", path)
            if full in loaded and counter.lines and not arcs[full]:
                yield _remark("unseen", path)
            for test, taken in arcs[full].items():
                yield {"event": "reach", "path": path, "test": test, "mask": counter.mask(taken)}

    def _load_settings(self, file: str | None) -> coverage.Coverage:
        """The project's own coverage.py, which says what counts but traces nothing."""
        settings = None
        try:
            settings = coverage.Coverage(data_file=None, config_file=file or True)
            settings.get_exclude_list()  # loads the plugins, which may change any setting
        except Exception as error:
            cause = f"{type(error).__name__}: {error}"
            self.problems.append(_remark("bad_settings", cause))
        return settings or coverage.Coverage(data_file=None, config_file=False)

    def _repair(self) -> None:
        """Trace again after code that has left `sys.settrace` changed, or its own coverage on."""
        if sys.gettrace() is self.function:
            return
        self.problems.append(_remark("blinded", self.test))
        if (other := coverage.Coverage.current()) and other is not self.coverage:
            other.stop()  # which starts ours again
        else:
            sys.settrace(self.function)
        self.function = sys.gettrace()


def _remark(kind: str, about: str) -> dict[str, Any]:
    return {"event": "remark", "kind": kind, "about": about}


def trace_child() -> None:
    """Credit what this child process runs to the test that started it."""
    with open(environment.get("SCATE_COVERAGE")) as plan:
        root, paths, data_file, concurrency = json.load(plan)
    child = _start(root, paths, data_file, concurrency)
    child.switch_context(environment.get("SCATE_TEST"))
    saver = Saver(child.save, data_file)
    saver.listen()
    atexit.register(saver.save)


def _start(root: str, paths: list[str], data_file: str, concurrency: Any) -> coverage.Coverage:
    made = coverage.Coverage(data_file, data_suffix=True, branch=True, config_file=False)
    options = {
        "include": [_pattern(os.path.realpath(os.path.join(root, path))) for path in paths],
        # Python 3.14's default core credits a line only to the first test that runs it.
        "core": "ctrace",
        # It starts children by itself, which `trace_child` does here.
        "concurrency": [name for name in concurrency or () if name != "multiprocessing"],
        "disable_warnings": [
            "no-data-collected",
            "no-ctracer",
            "already-imported",
            "trace-changed",
        ],
    }
    for name, value in options.items():
        made.set_option("run:" + name, value)
    made.start()
    return made


def _list_omitted(settings: coverage.Coverage, root: str, paths: list[str]) -> set[str]:
    files = {os.path.realpath(os.path.join(root, path)): path for path in paths}
    omitted: set[str] = set()
    for option in ("run:omit", "report:omit", "run:include", "report:include"):
        patterns: Any = settings.get_option(option)
        if option == "run:include" and settings.get_option("run:source"):
            continue  # as coverage.py does
        if patterns:
            matches = GlobMatcher(prep_patterns(patterns), option).match
            omitted.update(p for full, p in files.items() if matches(full) == ("omit" in option))
    return omitted


def _pattern(path: str) -> str:
    return "".join("?" if character in "[]*" else character for character in path)


def _arcs_by_file_and_test(data_files: list[str]) -> dict[str, dict[str, set[Arc]]]:
    arcs: dict[str, dict[str, set[Arc]]] = defaultdict(lambda: defaultdict(set))
    for name in data_files:
        # The schema is documented. Its API would take a query for each pair of file and test.
        with closing(sqlite3.connect(name)) as data, suppress(sqlite3.Error):  # killed as it saved
            for file, test, start, end in data.execute(
                "SELECT path, context, fromno, tono FROM arc"
                " JOIN file ON file.id = file_id JOIN context ON context.id = context_id"
            ):
                arcs[file][test].add((start, end))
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
