"""Runs pytest by the plan on standard input, and prints what happens as lines of JSON."""

from __future__ import annotations

import gc
import hashlib
import importlib
import json
import os
import re
import sys
import threading
import traceback
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import pytest
from _pytest.skipping import xfailed_key

from .common import run_in_fork
from .home import HomeWatch
from .identity import node_id, with_aliases
from .imports import import_problem, loaded_files
from .launch import run_pytest

Emit = Callable[..., None]
LONGEST_MESSAGE = 1500
SEVERITY = ("passed", "skipped", "xfailed", "xpassed", "failed")


class RunFacts:
    """A pytest plugin that traces coverage, and reports what is known once all tests have run."""

    def __init__(
        self, root: str, plan: dict[str, Any], emit: Emit, watch: HomeWatch | None
    ) -> None:
        self.root, self.plan, self.emit, self.watch = root, plan, emit, watch
        self.tracer, self.untraced = None, set(plan["untraced"])
        if plan["cover"]:
            tracing = importlib.import_module(".tracing", __package__)
            self.tracer = tracing.Tracer(root, plan["cover"], plan["data_file"])

    def switch(self, test: str) -> None:
        if self.tracer and test in self.untraced:
            self.tracer.pause()
        elif self.tracer:
            self.tracer.switch(test)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        if exitstatus in (pytest.ExitCode.INTERNAL_ERROR, pytest.ExitCode.USAGE_ERROR):
            return
        loaded = loaded_files() if self.plan["imports"] else set()
        for event in self.tracer.finish() if self.tracer else ():
            self.emit(**event)
            if event["event"] == "reach":
                loaded.add(os.path.realpath(os.path.join(self.root, event["path"])))
        for path, module, original in self.plan["imports"]:
            expected = os.path.realpath(os.path.join(self.root, path))
            self.emit("importing")
            if self.watch and expected not in loaded:
                self.watch.stop()  # what this import changes, the project's own suite does not
            if problem := import_problem(module, expected, original, loaded):
                self.emit("unusable", path=path, reason=problem[:1000])
        self.emit("finished", hooks=self._hooks(session.config))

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


class Outcomes:
    """A pytest plugin that reports what was collected and how each test ended."""

    def __init__(self, root: str, emit: Emit, switch: Callable[[str], None]) -> None:
        self.root, self.emit, self.switch = root, emit, switch
        self.result: dict[str, Any] = {}

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self.emit("collecting", path=os.path.relpath(collector.path, self.root))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.passed:
            path = os.path.relpath(collector.path, self.root)
            event = "broken" if report.failed else "skipped_files"
            text = report.longreprtext  # its start names the line, and its end the error
            if len(text) > 2 * LONGEST_MESSAGE:
                text = f"{text[:LONGEST_MESSAGE]}\n...\n{text[-LONGEST_MESSAGE:]}"
            self.emit(event, path=path, reason=text)

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.emit("collected", id=node_id(item, self.root))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test = node_id(item, self.root)
        self.result = {"id": test, "status": "passed", "seconds": 0.0}
        self.emit("started", id=test)
        self.switch(test)
        interrupted = (yield).excinfo
        self.switch("")
        if not interrupted:
            self.emit("result", fixtures=self._fixtures(item), **self.result)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self.result["seconds"] += call.duration
        status = _status(report, raised=call.excinfo is not None)
        if SEVERITY.index(status) <= SEVERITY.index(self.result["status"]):
            return
        self.result["status"] = status
        if status == "skipped":
            self.result["reason"] = str(call.excinfo.value) if call.excinfo else ""
            return
        if call.excinfo:
            self.result["failure"] = self._failure(call.excinfo)
        if status == "xfailed":
            self.result.update(reason=report.wasxfail, strict=_is_strict(item, call))

    def _failure(self, error: pytest.ExceptionInfo[BaseException]) -> dict[str, str]:
        places = [
            f"{os.path.relpath(frame.f_code.co_filename, self.root)}:{line}"
            for frame, line in traceback.walk_tb(error.tb)
            if frame.f_code.co_filename.startswith(self.root + os.sep)
        ]
        message = error.exconly(tryshort=True).replace(self.root + os.sep, "")
        return {
            "kind": error.typename,
            "place": places[-1] if places else "",
            "message": re.sub(r" at 0x[0-9a-f]+", "", message)[:LONGEST_MESSAGE],
        }

    def _fixtures(self, item: pytest.Item) -> str:
        definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
        used = sorted((name, _file_of(each[-1].func)) for name, each in definitions.items())
        return hashlib.sha256(repr(used).encode()).hexdigest()[:12]


def _file_of(function: object) -> str:
    code = getattr(function, "__code__", None)
    return with_aliases(code.co_filename) if code else ""


def _status(report: pytest.TestReport, raised: bool) -> str:
    if hasattr(report, "wasxfail"):
        return "xfailed" if report.skipped else "xpassed"
    if report.failed and str(report.longrepr).startswith("[XPASS(strict)]"):
        return "xpassed"
    # The exception is believed before the report, which any plugin can rewrite.
    return "failed" if raised and report.passed else report.outcome


def _is_strict(item: pytest.Item, call: pytest.CallInfo[None]) -> bool:
    if call.excinfo is None or call.excinfo.errisinstance(pytest.xfail.Exception):
        return False  # `pytest.xfail()` and `run=False` never find out whether the bug is fixed
    # pytest's own reading of the marks and the settings, whose names vary with its version.
    xfail = item.stash.get(xfailed_key, None)
    return bool(xfail and xfail.strict)


def main() -> None:
    gc.freeze()  # a fifth of a short run went on looking for garbage in pytest's own modules
    plan = json.load(sys.stdin)
    root = os.getcwd()
    # Events keep the real standard output to themselves; all else goes to standard error.
    events = os.fdopen(os.dup(1), "w", buffering=1, encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    dumps = json.dumps  # a test may leave it patched

    def emit(event: str, **facts: object) -> None:
        events.write(dumps({"event": event, **facts}, ensure_ascii=False) + "\n")

    def mute() -> None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), events.fileno())

    watch = HomeWatch(plan["watch"], mute) if plan["watch"] else None
    facts = RunFacts(root, plan, emit, watch)
    ordering = Ordering(root, plan, watch.run_alone if watch else run_in_fork)
    plugins = [facts, ordering, Outcomes(root, emit, facts.switch), *filter(None, [watch])]
    if watch:
        watch.start()
    status = run_pytest(plan["args"], plugins)
    if watch:
        watch.is_exiting = True  # an `atexit` handler may be the work of any file on trial
    emit("returned", threads=sum(not thread.daemon for thread in threading.enumerate()) - 1)
    sys.exit(status)


if __name__ == "__main__":
    main()
