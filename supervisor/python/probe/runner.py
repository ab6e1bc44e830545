"""Runs pytest by the plan on standard input, and prints what happens as lines of JSON."""

from __future__ import annotations

import gc
import importlib
import json
import os
import sys
import threading
from typing import Any

import pytest

from . import common
from .home import HomeWatch
from .imports import import_problem, loaded_files
from .ordering import Ordering
from .outcomes import Emit, Outcomes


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
    ordering = Ordering(root, plan, watch.run_alone if watch else common.run_in_fork)
    plugins = [common, facts, ordering, Outcomes(root, emit, facts.switch), *filter(None, [watch])]
    sys.argv = ["pytest", *plan["args"]]
    if watch:
        watch.start()
    status = pytest.main(plan["args"], plugins=plugins)
    if watch:
        watch.is_exiting = True  # an `atexit` handler may be the work of any file on trial
    emit("returned", threads=sum(not thread.daemon for thread in threading.enumerate()) - 1)
    sys.exit(status)


if __name__ == "__main__":
    main()
