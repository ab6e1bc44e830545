"""pytest plugins that report what was collected and how each test ended."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator
from hashlib import sha256
from traceback import walk_tb
from typing import Any

import pytest
from _pytest.skipping import xfailed_key

from .identity import from_root, node_id, with_aliases

Emit = Callable[..., None]
LONGEST_MESSAGE = 1500
SEVERITY = ("passed", "skipped", "xfailed", "xpassed", "failed")


class PlainOutcomes:
    """Takes each result from pytest's own reports, as its summary does."""

    def __init__(self, root: str, emit: Emit, switch: Callable[[str], None]) -> None:
        self.root, self.emit, self.switch = root, emit, switch
        self.result: dict[str, Any] = {}
        self.is_heard = False
        """Whether the running test's result is known from a better source than its reports."""

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        self.emit("collecting", path=from_root(collector.path, self.root))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.passed:
            path = from_root(collector.path, self.root)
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
        self.is_heard = False
        self.emit("started", id=test)
        self.switch(test)
        interrupted = (yield).excinfo
        self.switch("")
        if not interrupted:
            self.emit("result", fixtures=_fixtures(item), **self.result)

    def _forget_subtest(self, report: pytest.TestReport) -> None:
        """Undo a subtest's skip. Each is reported as a call, before its test's own."""
        if report.when == "call" and self.result["status"] in ("skipped", "xfailed"):
            self.result["status"] = "passed"
            for key in ("failure", "reason", "strict"):
                self.result.pop(key, None)

    def _is_worse(self, status: str) -> bool:
        return SEVERITY.index(status) > SEVERITY.index(self.result["status"])

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.outcome not in SEVERITY:  # pytest-rerunfailures is going to try again
            self.emit("remark", kind="retried", about=self.result["id"])
        elif not self.is_heard:
            self.result["seconds"] += report.duration
            self._forget_subtest(report)
            if self._is_worse(status := _status(report, raised=False)):
                self.result["status"] = status
                if status == "failed":
                    crash = getattr(report.longrepr, "reprcrash", None)
                    message = crash.message if crash else report.longreprtext
                    failure = {"kind": "Failed", "place": "", "message": message[:LONGEST_MESSAGE]}
                    self.result["failure"] = failure


class Outcomes(PlainOutcomes):
    """Takes each result from what the test raised, unless a plugin ran the test in a fork."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, Any, None]:
        report = (yield).get_result()
        self.is_heard = True
        self.result["seconds"] += call.duration
        self._forget_subtest(report)
        status = _status(report, raised=call.excinfo is not None)
        if not self._is_worse(status):
            return
        self.result["status"] = status
        if status == "skipped":
            self.result["reason"] = str(call.excinfo.value) if call.excinfo else ""
            return
        if call.excinfo:
            self.result["failure"] = self._failure(call.excinfo)
        if status == "xfailed":
            self.result.update(reason=report.wasxfail, strict=_is_strict(item, call))
        elif status == "xpassed":
            said = str(report.longrepr).removeprefix("[XPASS(strict)] ")
            self.result.update(reason=getattr(report, "wasxfail", said), strict=report.failed)

    def _failure(self, error: pytest.ExceptionInfo[BaseException]) -> dict[str, str]:
        places = [
            f"{from_root(frame.f_code.co_filename, self.root)}:{line}"
            for frame, line in walk_tb(error.tb)
            if frame.f_code.co_filename.startswith(self.root + os.sep)
        ]
        message = error.exconly(tryshort=True).replace(self.root + os.sep, "")
        return {
            "kind": error.typename,
            "place": places[-1] if places else "",
            "message": re.sub(r" at 0x[0-9a-f]+", "", message)[:LONGEST_MESSAGE],
        }


def _fixtures(item: pytest.Item) -> str:
    definitions = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {})
    used = sorted((name, _file_of(each[-1].func)) for name, each in definitions.items())
    return sha256(repr(used).encode()).hexdigest()[:12]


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
