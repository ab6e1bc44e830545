"""A pytest plugin that finds the tests that would not notice a change in the project.

Each test function runs once more, until an assertion that could be failed by something
that the project gives. The project's own code is never changed, so it does nothing new.
"""

from __future__ import annotations

import builtins
import marshal
import mmap
import os
import signal
import sys
import threading
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Sequence
from functools import partial
from itertools import chain, zip_longest
from typing import Any

import pytest

from . import environment
from .checks_origins import is_rewritten
from .checks_rewrite import HOOK, Rewriter
from .checks_watch import Watch
from .common import MEGABYTE, run_in_fork
from .identity import node_id
from .outcomes import Emit
from .writes import HEARD, SPAWNS

MOST_TURNS = 30
UNJUDGED = "unjudged"
OUTWARD = {*HEARD, "os.fork", "os.kill", "os.killpg", "socket.connect", "socket.sendto"}


class Checks:
    """Remarks on each test that has a flaw, or that could not be followed."""

    def __init__(self, root: str, plan: dict[str, Any], emit: Emit, mute: Callable[[], None]):
        """`mute` silences the other plugins, but not `emit`."""
        self.root, self.emit, self.mute = root, emit, mute
        self.limits: dict[str, int] = plan["limits"]
        self.rewriter = Rewriter({os.path.join(root, path) for path in plan["test_files"]})
        self.functions: dict[str, list[pytest.Function]] = defaultdict(list)
        self.watcher = _CaseRunner(self.rewriter, environment.get("SCATE_COPY", root))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        if isinstance(item, pytest.Function) and node_id(item, self.root) in self.limits:
            self.functions[item.nodeid.removesuffix(item.name) + item.originalname].append(item)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, Any, None]:
        yield  # first the plain runs, which must see nothing of this
        if self.functions and not run_in_fork(partial(self._judge_all, session)):
            self._remark(UNJUDGED, chain(*self.functions.values()))

    def _remark(self, kind: str, cases: Iterable[pytest.Function]) -> None:
        for case in cases:
            self.emit("remark", kind=kind, about=node_id(case, self.root))

    def _judge_all(self, session: pytest.Session) -> bool:
        self.mute()
        firsts = [cases[0] for cases in self.functions.values()]
        self.rewriter.rewrite_live_functions({case.originalname for case in firsts})
        session.config.pluginmanager.register(self.watcher)
        sys.addaudithook(self.watcher.hear)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        with mmap.mmap(-1, len(firsts)) as proved:
            run_in_fork(partial(self._prove, firsts, proved))
            for cases, is_proved in zip(self.functions.values(), proved[:]):
                if not is_proved and (flaw := self._judge(cases)):
                    self._remark(flaw, cases)
        return True

    def _prove(self, cases: Sequence[pytest.Function], proved: mmap.mmap) -> None:
        """Mark the plainly sound tests in one process, since a fork for each takes far longer."""
        for number, (case, after) in enumerate(zip_longest(cases, cases[1:])):
            watch = self._watch(case, after)
            proved[number] = watch.is_forced and self.watcher.has_failed

    def _judge(self, cases: Sequence[pytest.Function]) -> str:
        """Find a function's flaw. It has none if any of its cases notices anything."""
        flaws, turns = [], {}
        for case in cases:
            flaw, ways, checked = self._run(case)
            if flaw in ("", UNJUDGED):
                return flaw
            flaws.append(flaw)
            turns.update(dict.fromkeys(ways, (case, checked)))
        if len(turns) > MOST_TURNS:
            return UNJUDGED
        for turn, (case, checked) in turns.items():
            if (flaw := self._run(case, turn, checked)[0]) in ("", UNJUDGED):
                return flaw
        return max(flaws, key=lambda flaw: flaw != "unreached")

    def _run(self, case: pytest.Function, *way: Any) -> tuple[str, list[Any], list[int]]:
        """Watch a case in a fork, for its flaw, its other ways and the assertions that ran."""

        def report() -> bool:
            watch = self._watch(case, None, *way)
            names = {getattr(site.node, "name", "") for site in watch.entered}
            if self.watcher.has_failed:
                flaw = "" if watch.is_forced or watch.has_turned else UNJUDGED
            elif watch.is_lost or not (case.originalname in names or is_rewritten(case.function)):
                flaw = UNJUDGED
            else:
                flaw = watch.find_flaw()
            answer.write(marshal.dumps((flaw, [*watch.turns], [*watch.checked])))
            return True

        with mmap.mmap(-1, MEGABYTE) as answer:
            return marshal.loads(answer) if run_in_fork(report) else (UNJUDGED, [], [])

    def _watch(self, case: pytest.Function, after: pytest.Item | None, *way: Any) -> Watch:
        self.emit("checking")  # a sign of life
        signal.alarm(self.limits[node_id(case, self.root)])
        return self.watcher.run(case, after, *way)


class _CaseRunner:
    """A pytest plugin that runs a case under a `Watch`, and sees whether it fails."""

    def __init__(self, rewriter: Rewriter, top: str) -> None:
        self.make_watch = partial(Watch, rewriter, os.path.realpath(top))
        self.watch, self.has_failed, self.is_in_test = self.make_watch(), False, False

    def run(self, case: pytest.Function, after: pytest.Item | None, *way: Any) -> Watch:
        earlier, self.watch, self.has_failed = self.watch, self.make_watch(*way), False
        self.watch.serial, self.watch.results = earlier.serial, earlier.results
        marks = case.iter_markers("filterwarnings")
        self.watch.has_trap = any(str(mark.args[:1]).startswith("('error") for mark in marks)
        setattr(builtins, HOOK, self.watch)
        # Describing a failure would take longer than all the rest.
        vars(case).update(dict.fromkeys(("repr_failure", "_repr_failure_py"), lambda *_, **__: ""))
        threading.settrace(trace := self.watch.trace)
        sys.settrace(trace)
        case.config.hook.pytest_runtest_protocol(item=case, nextitem=after)
        self.watch.is_lost |= sys.gettrace() is not trace
        sys.settrace(None)
        return self.watch

    def hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event in OUTWARD and (event != "open" or args[2] & (os.O_WRONLY | os.O_RDWR)):
            if self.watch.has_turned and self.is_in_test:
                raise PermissionError("Off its usual way, a test may change nothing")
            self.watch.calls += event in SPAWNS or event == "os.fork"

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
        self.is_in_test = call.when == "setup"
        report, watch = (yield).get_result(), self.watch
        error = call.excinfo and call.excinfo.value
        is_verdict = isinstance(error, (AssertionError, pytest.fail.Exception))
        is_own = error is watch.thrown or type(error) is watch.thrown
        if report.failed and (not watch.turn or (watch.objects and (is_verdict or is_own))):
            self.has_failed = True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.has_failed |= report.failed and not self.watch.turn  # a subtest's, say
