"""Runs pytest by the plan on standard input, and prints what happens as lines of JSON."""

from __future__ import annotations

import builtins
import gc
import importlib
import io
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable, Generator
from copy import copy
from functools import partial
from itertools import takewhile
from types import SimpleNamespace
from typing import Any

import pytest

from .common import run_in_fork
from .home import HomeWatch
from .identity import from_root, node_id
from .imports import find_import_problem, list_loaded_files
from .launch import look_plain, run_pytest
from .outcomes import Emit, Outcomes, PlainOutcomes
from .startup import Redirect


class Events:
    """Writes to the real standard output, which it keeps to itself, whatever a test has done."""

    def __init__(self, spill: str) -> None:
        """Events go on in the file `spill` once a test has closed their descriptor."""
        self.os: Any = SimpleNamespace(**vars(os))
        self.encode = json.JSONEncoder(ensure_ascii=False).encode
        self.spill, self.pipe, self.is_muted = spill, os.dup(1), False
        self.identity = os.fstat(self.pipe)[1:3]
        os.dup2(2, 1)

    def emit(self, event: str, **facts: object) -> None:
        if self.is_muted:
            return
        line = (self.encode({"event": event, **facts}) + "\n").encode(errors="replace")
        is_open = self._is_open()
        flags = self.os.O_WRONLY | self.os.O_APPEND | self.os.O_CREAT
        stream = self.pipe if is_open else self.os.open(self.spill, flags, 0o600)
        while line:
            line = line[self.os.write(stream, line) :]
        if not is_open:
            self.os.close(stream)

    def mute(self) -> None:
        self.is_muted = True

    def _is_open(self) -> bool:
        try:
            return bool(self.os.fstat(self.pipe)[1:3] == self.identity)
        except OSError:
            return False


class RunFacts:
    """A pytest plugin that traces coverage, and reports what is known once all tests have run."""

    def __init__(
        self, root: str, plan: dict[str, Any], emit: Emit, watch: HomeWatch | None
    ) -> None:
        self.root, self.plan, self.emit, self.watch = root, plan, emit, watch
        self.tracer, self.untraced, self.test = None, set(plan["untraced"]), ""
        if plan["cover"]:
            tracing = importlib.import_module(".tracing", __package__)
            self.tracer = tracing.Tracer(
                root, plan["cover"], plan["data_file"], plan["coverage_file"]
            )
        if plan["imports"]:
            sys.addaudithook(self._hear)
        self.redirects = [each for each in sys.meta_path if isinstance(each, Redirect)]
        self.functions = [
            (each, dict(vars(each))) for each in (builtins, io, json, os, os.path, time)
        ]

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        if session.config.getoption("capture", "no") != "fd":
            # Or a test that hangs and prints would never seem idle.
            for stream in (1, 2):
                os.dup2(nothing := os.open(os.devnull, os.O_WRONLY), stream)
                os.close(nothing)
        yield

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        """Notice a child interpreter whose options keep the probe out."""
        if event == "subprocess.Popen" and str(args[0]) == sys.executable:
            options = takewhile(lambda word: re.fullmatch(r"-[^cm]+", word), map(str, args[1][1:]))
            if any(re.fullmatch(r"-[a-zABIEOPS]*[IES][a-zABIEOPS]*", each) for each in options):
                self.emit("remark", kind="isolated", about=self.test)

    def switch(self, test: str) -> None:
        self.test = test
        if self.tracer and test in self.untraced:
            self.tracer.pause()
        elif self.tracer:
            self.tracer.switch(test)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
            return
        for module, functions in self.functions:  # which the last test may have left patched
            vars(module).update(functions)
        for redirect in self.redirects:
            for place in redirect.supplied:
                self.emit("remark", kind="supplied", about=from_root(str(place), self.root))
        loaded = list_loaded_files() if self.plan["imports"] else set()
        for event in self.tracer.finish(loaded) if self.tracer else ():
            self.emit(**event)
            if event["event"] == "reach":
                loaded.add(os.path.realpath(os.path.join(self.root, event["path"])))
        for path, module, original in self.plan["imports"]:
            expected = os.path.realpath(os.path.join(self.root, path))
            self.emit("importing")
            if self.watch and expected not in loaded:
                self.watch.stop()  # what this import changes, the project's own suite does not
            if problem := find_import_problem(module, expected, original, loaded):
                self.emit("unusable", path=path, reason=problem[:1000])
        outside = [file for file in loaded if not file.startswith(self.root + os.sep)]
        self.emit("finished", hooks=self._hooks(session.config), outside=outside)

    def _hooks(self, config: pytest.Config) -> list[tuple[str, str]]:
        """Every hook that a file of the project implements, however it was registered."""
        found = set()
        for name, caller in vars(config.hook).items():
            for implementation in getattr(caller, "get_hookimpls", list)():
                code = getattr(implementation.function, "__code__", None)
                file = getattr(implementation.plugin, "__file__", code.co_filename if code else "")
                if str(file).startswith(self.root + os.sep):
                    found.add((os.path.relpath(file, self.root), name))
                elif not os.path.isabs(str(file)):  # made by `exec`, so in no file at all
                    found.add(("", name))
        return sorted(found)


class Ordering:
    """A pytest plugin that chooses which tests run, in what order, and whether each runs alone."""

    def __init__(self, root: str, plan: dict[str, Any], run_alone: Callable[..., object]) -> None:
        self.root, self.plan, self.run_alone = root, plan, run_alone

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        ids = {item: node_id(item, self.root) for item in items}
        skipped = set(self.plan["skip"])
        chosen = [item for item in items if ids[item] not in skipped]
        if self.plan["only"] is not None:
            rank = {test: position for position, test in enumerate(self.plan["only"])}
            chosen = sorted((i for i in chosen if ids[i] in rank), key=lambda i: rank[ids[i]])
        else:
            # Suspected bugs count for no coverage, so they must not be first to fill a cache.
            chosen.sort(key=lambda item: _may_be_bug(item, ids[item], self.plan["new_files"]))
        items[:] = chosen

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self.plan["alone"]:
            return None
        if threading.active_count() > 1:
            return True  # threads do not survive a fork, so scate starts a process for each test
        gc.freeze()  # or each child's collector would copy the whole heap
        for item in session.items:
            self.run_alone(
                partial(item.config.hook.pytest_runtest_protocol, item=item, nextitem=None)
            )
        return True


def _may_be_bug(item: pytest.Item, test: str, new_files: list[str]) -> bool:
    return test.partition("::")[0] in new_files and item.get_closest_marker("xfail") is not None


def main() -> None:
    plan = json.load(sys.stdin)
    root = os.getcwd()
    events = Events(plan["spill"])
    look_plain()  # now, since a plugin of coverage.py may be the project's own
    watch = HomeWatch(plan["watch"], events.mute) if plan["watch"] else None
    facts = RunFacts(root, plan, events.emit, watch)
    ordering = Ordering(root, plan, watch.run_alone if watch else run_in_fork)
    outcomes = (PlainOutcomes if plan["plain"] else Outcomes)(root, events.emit, facts.switch)
    plugins = [facts, ordering, outcomes, *filter(None, [watch])]
    if plan["checks"] and plan["alone"]:
        checks = importlib.import_module(".checks", __package__)
        plugins.append(checks.Checks(root, plan["checks"], copy(events).emit, events.mute))
    if watch:
        watch.start()
    status = run_pytest(plan["args"], plugins, plan["watch"]["files"] if watch else ())
    if watch:
        watch.is_exiting = True  # an `atexit` handler may be the work of any file on trial
    events.emit("returned", threads=sum(not thread.daemon for thread in threading.enumerate()) - 1)
    gc.freeze()  # which spares the interpreter its last collections
    sys.exit(status)
