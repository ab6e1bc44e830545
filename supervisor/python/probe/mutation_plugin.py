"""The pytest plugin that collects only what a trial needs and runs its tests in its order."""

from __future__ import annotations

import os
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest
from _pytest.capture import CaptureResult

from .identity import function_of, node_id
from .mutation_shared import try_in_turn

if TYPE_CHECKING:
    from .mutation_server import MutationServer
    from .mutation_trial import Trial


class TrialPlugin:
    def __init__(self, server: MutationServer) -> None:
        self._server = server
        self._root = Path(server.setup["root"])
        self._errors: list[str] = []
        self._outcomes: set[str] = set()
        self._items: dict[str, pytest.Item] = {}
        self._cases: dict[str, list[pytest.Item]] = {}
        self._files = {os.path.join(self._root, file) for file in server.setup["files"]}

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        if config.pluginmanager.has_plugin("django"):
            # pytest-django adds this variable to the name of each test database.
            worker = os.path.basename(self._server.setup["folder"])
            os.environ["TOX_PARALLEL_ENV"] = f"scate{worker}"

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Pass over the other test files, of each of which pytest would make a node."""
        is_other = collection_path.name.startswith("test_") and collection_path.suffix == ".py"
        return (is_other and str(collection_path) not in self._files) or None

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> pytest.CollectReport | None:
        collector.repr_failure = _describe_briefly
        trial = self._server.trial
        if trial and isinstance(collector, pytest.File):
            path = os.path.relpath(collector.path, self._root)
            if path not in trial.job["files"]:
                return pytest.CollectReport(collector.nodeid, "passed", None, [])
        return None

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._errors.append(f"{report.nodeid}: {report.longrepr}")
            trial = self._server.trial
            if trial and not trial.scout:
                trial.abandon("failed", self._errors[0])

    def pytest_internalerror(self, excrepr: object) -> None:
        if self._server.trial:
            # A module that exits as it is imported is an internal error to pytest.
            self._server.trial.abandon("error" if self._items else "failed", str(excrepr))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed or not hasattr(report, "context"):  # a skipped subtest skips no test
            self._outcomes.add(report.outcome)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        self._server.pause_before_import()  # for a target that only the tests' bodies import
        self._prepare(session)
        trial = self._server.trial or self._server.pause_before_tests()
        if trial.job["route"] == "shared":
            try_in_turn(self._server, trial, self._run_alone)
        trial.report_collection("\n".join(self._errors)[:2000])
        self._run(trial)
        trial.wind_down()
        with suppress(BaseException):  # shared fixtures may hold things outside this process
            session._setupstate.teardown_exact(None)
        trial.finish()

    def _prepare(self, session: pytest.Session) -> None:
        for item in session.items:
            name = node_id(item, self._root)
            self._items[name] = item
            self._cases.setdefault(function_of(name), []).append(item)
            # Drawing a traceback takes longer than most tests.
            vars(item).update(repr_failure=_describe_briefly, _repr_failure_py=_describe_briefly)
        plugins = session.config.pluginmanager
        for name in ("terminalreporter", "lfplugin", "nfplugin"):
            if plugins.has_plugin(name):
                plugins.unregister(name=name)
        if session.config.getoption("capture", None) == "fd":
            _skip_empty_output(plugins.get_plugin("capturemanager"))

    def _run(self, trial: Trial) -> None:
        steps = trial.job["steps"][1:]
        before = self._list_neighbours(steps) if trial.job["in_order"] else {}
        for index, step in enumerate(steps):
            # Found one at a time: each item that a fork touches is a page to copy.
            if (item := self._find(step)) is None:
                trial.report("missing")
                continue
            following = next(filter(None, map(self._find, islice(steps, index + 1, None))), None)
            following = (before.get(following) or [following])[0]
            case = self._cases[function_of(step["test"])].index(item) if trial.scout else None
            run = partial(self._run_after, before.get(item, []), item, following)
            if not trial.step(step, run, case=case):
                return

    def _list_neighbours(self, steps: list[dict[str, Any]]) -> dict[Any, list[Any]]:
        """For each test, those just before it that are no steps, such as one that always fails."""
        listed, others = set(map(self._find, steps)), list[pytest.Item]()
        before = {}
        for item in self._items.values():
            if item in listed:
                before[item], others = others, []
            else:
                others.append(item)
        return before

    def _run_after(
        self, neighbours: list[pytest.Item], item: pytest.Item, following: pytest.Item | None
    ) -> str:
        while neighbours:  # so a second run has none
            self._run_item(neighbours.pop(0), neighbours[0] if neighbours else item)
        return self._run_item(item, following)

    def _run_alone(self, step: dict[str, Any]) -> str:
        """Run a test and tear all down, but for its package, which is slow to set up and bare."""
        if (item := self._find(step)) is None:
            return "missing"
        used = getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values()
        is_bare = all(each[-1].scope not in ("session", "package") for each in used)
        package: Any = item.getparent(pytest.Package) if is_bare else None
        return self._run_item(item, package)

    def _find(self, step: dict[str, Any]) -> pytest.Item | None:
        """Find a step's test. If a mutant has changed a case's id, it is known by its place."""
        if step["test"] in self._items or step["case"] is None:
            return self._items.get(step["test"])
        cases = self._cases.get(function_of(step["test"]), [])
        return cases[step["case"]] if step["case"] < len(cases) else None

    def _run_item(self, item: pytest.Item, following: pytest.Item | None) -> str:
        self._outcomes.clear()
        doctest = getattr(item, "dtest", None)
        names = dict(doctest.globs) if doctest else {}
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except (KeyboardInterrupt, pytest.exit.Exception):
            os._exit(1)
        if doctest:
            doctest.globs.update(names)  # a run empties them, so that a second would fail
        return next((each for each in ("failed", "skipped") if each in self._outcomes), "passed")


def _skip_empty_output(manager: Any) -> None:
    """Stop pytest from reading back empty output, which takes a third of a quick test's time."""
    read, measure = manager.read_global_capture, os.fstat
    out, err = manager._global_capturing.out.tmpfile, manager._global_capturing.err.tmpfile
    nothing = CaptureResult("", "")

    def read_if_any() -> Any:
        return read() if measure(out.fileno()).st_size or measure(err.fileno()).st_size else nothing

    manager.read_global_capture = read_if_any


def _describe_briefly(excinfo: Any, *_: object, **__: object) -> str:
    return str(excinfo.exconly())
