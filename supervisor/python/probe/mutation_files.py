"""Keeps what one trial does to files from reaching other trials, at the same time or later."""

from __future__ import annotations

import fcntl
import os
import shutil
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

WRITING = os.O_WRONLY | os.O_RDWR
# For each audit event: where its paths are among the arguments, each with its `dir_fd`.
CHANGES = {
    "os.chmod": ((0, 2),),
    "os.link": ((1, 3),),
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.rmdir": ((0, 1),),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
    "open": ((0, None),),
    "shutil.rmtree": ((0, None),),
    "sqlite3.connect": ((0, None),),
}
WATCHED = frozenset((*CHANGES, "socket.bind", "tempfile.mkdtemp", "tempfile.mkstemp"))


class SharedLock:
    """A lock that all workers share. The file's size counts the takings and the releases."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def take(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)
        os.ftruncate(self.descriptor, self.count() | 1)

    def release(self) -> None:
        os.ftruncate(self.descriptor, (self.count() | 1) + 1)
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)

    def count(self) -> int:
        return os.fstat(self.descriptor).st_size

    def was_taken_since(self, count: int, own: bool) -> bool:
        """Whether another worker has held it since. `own` says that this one holds it now."""
        return count % 2 == 1 or self.count() != count + own


class FileGuard:
    """Before a trial changes a shared file or takes a fixed port, it waits to be the only one.

    A file in the project is also saved first, so that `undo` can put it back.
    """

    def __init__(self, root: str, folder: str, lock: int, tell: Callable[..., None]) -> None:
        self._root = os.path.join(os.path.realpath(root), "")
        self._folder = folder
        self._lock: int | None = lock
        self._tell = tell
        own = ("/dev", folder, sys.pycache_prefix or folder)
        self._settled = {os.path.realpath(path) for path in own}
        self._busy = threading.local()

    def install(self) -> None:
        def hook(event: str, args: tuple[Any, ...]) -> None:
            if event in WATCHED and (event != "open" or args[2] & WRITING):
                self._hear(event, args)

        sys.addaudithook(hook)

    def _hear(self, event: str, args: tuple[Any, ...]) -> None:
        if getattr(self._busy, "now", False):
            return
        self._busy.now = True
        try:
            with suppress(OSError, ValueError, TypeError):  # the call itself will say so
                self._prepare(event, args)
        finally:
            self._busy.now = False

    def _prepare(self, event: str, args: tuple[Any, ...]) -> None:
        if event == "socket.bind":
            if isinstance(args[1], tuple) and args[1][1]:
                self._wait_for_turn()
        elif event in CHANGES:
            for path, folder in CHANGES[event]:
                if folder is None or args[folder] in (None, -1):
                    self._before_change(event, os.fsdecode(args[path]))
        elif not _absolute(os.fsdecode(args[0])).startswith(self._root):
            self._settled.add(_absolute(os.fsdecode(args[0])))

    def _before_change(self, event: str, name: str) -> None:
        if event == "sqlite3.connect" and (not name or "memory" in name):
            return
        path = os.path.realpath(name) if event == "open" else _absolute(name)
        if self._is_settled(path) or (event in ("open", "os.mkdir") and os.path.isdir(path)):
            return
        if event in ("shutil.rmtree", "os.rename") and self._root.startswith(
            os.path.join(path, "")
        ):
            raise RuntimeError("A test may not remove the whole project.")
        self._wait_for_turn()
        if path.startswith(self._root):
            self._settled.add(path)
            saved = None
            if os.path.lexists(path):
                saved = os.path.join(self._folder, f"saved-{os.urandom(8).hex()}")
                _copy(path, saved)
            self._tell("touched", path, saved)

    def _is_settled(self, path: str) -> bool:
        while path and path not in self._settled:
            path = path.rpartition("/")[0]
        return bool(path)

    def _wait_for_turn(self) -> None:
        lock, self._lock = self._lock, None
        if lock is not None:
            self._tell("waiting", True)
            SharedLock(lock).take()
            self._tell("waiting", False)


def undo(touched: list[list[Any]]) -> None:
    for path, saved in reversed(touched):
        with suppress(OSError):
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            elif os.path.lexists(path):
                os.unlink(path)
            if saved:
                shutil.move(saved, path)


def _absolute(name: str) -> str:
    folder, base = os.path.split(os.path.abspath(name))
    return os.path.join(os.path.realpath(folder), base)


def _copy(path: str, saved: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.copytree(path, saved, symlinks=True)
    else:
        shutil.copy2(path, saved, follow_symlinks=False)
