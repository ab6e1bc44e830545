"""A pytest plugin that writes down each test's outcome. It runs in the release's interpreter."""

from __future__ import annotations

import json
import os
from pathlib import Path

import pytest


class Recorder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.outcomes: dict[str, str] = {}
        self.excused = json.loads((folder / "excused.json").read_text())

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self.session = session

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        outcome: str = report.outcome
        if hasattr(report, "wasxfail"):
            outcome = "xfailed" if report.skipped else "xpassed"
        if outcome != "passed" or report.when == "call":
            is_failed = self.outcomes.get(report.nodeid) == "failed"  # in a subtest, say
            self.outcomes[report.nodeid] = "failed" if is_failed else outcome
        # This is `-x`, but for the tests that fail without the mutant too.
        if report.failed and self.excused is not None and report.nodeid not in self.excused:
            self.session.shouldfail = report.nodeid

    def pytest_unconfigure(self) -> None:
        found = {"outcomes": self.outcomes, "cpu_seconds": sum(os.times()[:4])}
        (self.folder / "outcomes.json").write_text(json.dumps(found))


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):
        config.pluginmanager.register(Recorder(Path("/run/survey")))
