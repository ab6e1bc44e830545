"""A pytest plugin that says which test or file changes the user's files, and keeps HOME clean."""

from __future__ import annotations

import json
import os
import pathlib
import re
import shutil
import signal
import stat
import sys
import threading
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import pytest

from . import environment
from .common import run_in_fork
from .identity import function_of, node_id
from .writes import CREATES, PLAN_VARIABLE, WRITES, WriteGuard, is_within

DECOY = "some-file"
MOST_DECOYS = 40


class HomeWatch:
    """It finds in HOME, after each test, what other programs and C code have written there."""

    def __init__(self, plan: dict[str, Any], mute: Callable[[], None]) -> None:
        """`mute` keeps the process that calls it from reporting any result."""
        self.plan, self.root, self.mute = plan, plan["root"], mute
        self.files = {os.path.join(self.root, path): path for path in plan["files"]}
        self.existing = set(plan["existing"])
        self.test = self.spared = ""
        """The new test that is running, and the file of the existing one."""
        self.is_exiting = False
        self.guard = WriteGuard(plan, self.find_author)
        self.guard.on_spawn = self.publish_author
        self.plan_file = plan["log"] + "-plan"
        environment.hide(PLAN_VARIABLE, self.plan_file)
        self.published: object = ""
        self.known: set[str] = set()

    def start(self) -> None:
        # A test may write only what it does not find, so it finds only what the suite leaves.
        for path, verb in self.list_home():
            if self.guard.key(verb, self.guard.show(path)) not in self.guard.excused:
                _remove(self.guard, path)
        self.known = set(dict(self.list_home()))
        self._write(self.plan_file, self.plan)
        self.publish_author()
        self.guard.install()

    def pytest_configure(self, config: pytest.Config) -> None:
        if config.option.basetemp:
            self.plan["temporary"].append(os.path.realpath(config.option.basetemp))
            self._write(self.plan_file, self.plan)

    @pytest.hookimpl(tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> None:
        is_on_trial = isinstance(collector, pytest.Module) and str(collector.path) in self.files
        if is_on_trial and self.plan["alone"] and threading.active_count() == 1:
            self.run_with_decoys(collector.collect)

    def pytest_collection_finish(self) -> None:
        self.sweep({} if self.files else None)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, Any, None]:
        test = node_id(item, self.root)
        if test.partition("::")[0] in self.plan["files"] and function_of(test) not in self.existing:
            self.sweep(None)
            self.test = test
        else:
            self.spared = str(item.path)
        self.publish_author()
        yield
        if self.test:
            for added in self.sweep({"test": test}):
                _remove(self.guard, added)
                self.known.discard(added)
        self.test = self.spared = ""

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self) -> Generator[None, Any, None]:
        yield
        self.sweep(None)

    def stop(self) -> None:
        self.guard.is_on = False
        environment.hide(PLAN_VARIABLE, "")

    def find_author(self) -> dict[str, Any] | None:
        """The new test or the line of a file on trial that is running. Empty if it is unknown."""
        if self.test:
            return {"test": self.test}
        places = [
            (frame.f_code.co_name != "<module>", self.files[file], line)
            for frame, line in traceback.walk_stack(sys._getframe())
            if (file := frame.f_code.co_filename) in self.files and file != self.spared
        ]
        if not places:
            return {} if self.is_exiting and self.files else None
        _, path, line = min(places, key=lambda place: place[0])
        return {"file": path, "line": line}

    def publish_author(self) -> None:
        if (author := self.find_author()) != self.published:
            self._write(self.plan_file + "-author", author)
            self.published = author

    def sweep(self, author: dict[str, Any] | None) -> list[str]:
        """Log what is new in HOME, and return the offences."""
        new = [(path, verb) for path, verb in self.list_home() if path not in self.known]
        self.known.update(dict(new))
        return [path for path, verb in new if self.guard.log(verb, path, author)]

    def list_home(self, folder: str = "") -> Iterator[tuple[str, str]]:
        """Each path with what it takes to make it, but for the contents of the suite's caches."""
        guard, folder = self.guard, folder or self.guard.home
        names: list[str] = []
        with suppress(OSError), guard.busy():  # or the decoys would take it for the test's looking
            names = guard.os.listdir(folder) if stat.S_ISDIR(guard.mode_of(folder)) else []
        for path in (f"{folder}/{name}" for name in names):
            yield path, CREATES if stat.S_ISDIR(guard.mode_of(path)) else WRITES
            if not self.is_excused_cache(path):
                yield from self.list_home(path)

    def is_excused_cache(self, path: str) -> bool:
        return self.guard.key("", self.guard.show(path)) in self.guard.excused

    def run_alone(self, run: Callable[[], object]) -> None:
        """Run a test in a fork, and again with decoys if it looks for anything in HOME in vain."""
        if run_in_fork(partial(_Decoys(self, None).run, run)):
            self.run_with_decoys(run)

    def run_with_decoys(self, run: Callable[[], object]) -> None:
        """Run code in forks in which it finds what it looks for in HOME, as it may for the user.

        In an empty HOME, `if path.exists(): path.unlink()` would seem harmless.
        """
        before = set(dict(self.list_home()))
        for prefers_folders in (False, True):
            has_looked = run_in_fork(partial(_Decoys(self, prefers_folders).run, run))
            for path in set(dict(self.list_home())) - before:
                _remove(self.guard, path)
            if not has_looked:
                return

    def _write(self, file: str, content: object) -> None:
        """Write a file whole or not at all, since a child may be reading it."""
        system = self.guard.os
        stream = system.open(f"{file}.new", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
        system.write(stream, json.JSONEncoder().encode(content).encode())
        system.close(stream)
        system.replace(f"{file}.new", file)


class _Decoys:
    """Makes each file that a test looks for in HOME. With no preference, it only takes note."""

    def __init__(self, watch: HomeWatch, prefers_folders: bool | None) -> None:
        self.watch, self.guard, self.prefers_folders = watch, watch.guard, prefers_folders
        self.missed = 0

    def run(self, run: Callable[[], object]) -> bool:
        """Say whether the test looked for something that was not there."""
        if self.prefers_folders is not None:  # its result means nothing, and it may never end
            self.watch.mute()
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(max(1, int(self.watch.plan["seconds"] / 3)))
        for name in ("stat", "lstat", "access"):
            self._wrap(name)
        sys.addaudithook(self._hear)
        with suppress(BaseException):
            run()
        return self.missed > 0

    def _wrap(self, name: str) -> None:
        """Hear of the calls of a function of `os` for which Python has no audit event."""
        real = getattr(os, name)

        def look(*args: Any, **options: Any) -> Any:
            self._look(args[0] if args else None)
            return real(*args, **options)

        setattr(os, name, look)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            able.update([look] if real in able else [])
        if hasattr(pathlib, "_NormalAccessor"):  # before Python 3.11
            setattr(pathlib._NormalAccessor, name, staticmethod(look))

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
            self._look(args[0])
        elif event in ("os.listdir", "os.scandir"):
            self._look(args[0], DECOY)
        elif event == "glob.glob":
            self._look(args[0])
        elif event in ("pathlib.Path.glob", "pathlib.Path.rglob"):
            self._look(args[0], str(args[1]))

    def _look(self, name: object, inside: str = "") -> None:
        guard = self.guard
        if guard.is_busy or not isinstance(name, (str, pathlib.PurePath)):
            return
        path = guard.path.normpath(f"{name}/{inside}")
        if not is_within(path, guard.home) or self.missed > MOST_DECOYS:
            return
        path = guard.home + re.sub(r"\*+", DECOY, path[len(guard.home) :])
        if guard.mode_of(path) or self.watch.is_excused_cache(path):
            return
        self.missed += 1
        if self.prefers_folders is not None:
            is_folder = self.prefers_folders and not inside and not guard.path.splitext(path)[1]
            with guard.busy(), suppress(OSError):
                self._plant(path, is_folder)

    def _plant(self, path: str, is_folder: bool) -> None:
        system, parent = self.guard.os, self.guard.path.dirname(path)
        if not stat.S_ISDIR(self.guard.mode_of(parent)):
            if self.guard.mode_of(parent):
                system.unlink(parent)
            self._plant(parent, True)
        if is_folder:
            system.mkdir(path)
        else:
            system.close(system.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        self.watch.known.add(path)


def _remove(guard: WriteGuard, path: str) -> None:
    with guard.busy(), suppress(OSError):
        shutil.rmtree(path, ignore_errors=True)
        os.unlink(path)
