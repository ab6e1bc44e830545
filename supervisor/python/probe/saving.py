"""Has each child process save its coverage, however it ends.

coverage.py can save on `os._exit` and on SIGTERM, but loses the data when a pool's worker meets
both at once, and knows nothing of a child that is killed or that outlives the tests.
"""

from __future__ import annotations

import fcntl
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from .environment import wrap_in_os

ASK = signal.SIGURG
"""Any other process ignores it."""
PATIENCE_SECONDS = 5
POLL_SECONDS = 0.005


class Saver:
    """A child that has yet to save holds the lock of a file that is named after its pid."""

    def __init__(self, save: Callable[[], object], data_file: str) -> None:
        self._save, self._folder = save, data_file + "-children"
        self._os: Any = SimpleNamespace(**vars(os), sleep=time.sleep)  # tests patch these
        self._is_saving = self._is_terminated = False
        with suppress(OSError):
            os.mkdir(self._folder)
        wrap_in_os("_exit", self._exit)
        wrap_in_os("kill", self._kill)
        wrap_in_os("killpg", self._killpg)
        os.register_at_fork(after_in_child=self.listen)

    def listen(self) -> None:
        """Make a child, as it begins, ready to save when it is asked to or terminated."""
        with suppress(OSError, ValueError):  # it may have outlived its run
            if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
                signal.signal(signal.SIGTERM, self._hear)
            signal.signal(ASK, self._hear)
            fcntl.lockf(self._os.open(self._own_file(), os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)

    def save(self) -> None:
        self._is_saving, tracer = True, sys.gettrace()
        sys.settrace(None)  # a signal may have come while the tracer held its lock
        with suppress(Exception):  # a test may have left anything patched
            self._save()
        with suppress(OSError):
            self._os.unlink(self._own_file())
        self._is_saving = False
        if self._is_terminated:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTERM)
        sys.settrace(tracer)

    def ask_children(self, is_meant: Callable[[int], bool] = lambda pid: True) -> None:
        """Have children save now, and wait until they have."""
        pids = []
        with suppress(OSError):
            pids = list(map(int, self._os.listdir(self._folder)))
        for pid in pids:
            with suppress(OSError):  # it has ended, or has saved
                if is_meant(pid):
                    self._ask(pid)

    def _ask(self, pid: int) -> None:
        if pid == self._os.getpid():
            self.save()
        elif self._is_unsaved(pid):
            self._os.kill(pid, ASK)
            for _ in range(int(PATIENCE_SECONDS / POLL_SECONDS)):
                if self._is_unsaved(pid):
                    self._os.sleep(POLL_SECONDS)

    def _is_unsaved(self, pid: int) -> bool:
        file = self._os.open(f"{self._folder}/{pid}", os.O_RDWR)
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return True
        finally:
            self._os.close(file)
        return False

    def _own_file(self) -> str:
        return f"{self._folder}/{self._os.getpid()}"

    def _hear(self, number: int, _: object) -> None:
        self._is_terminated |= number == signal.SIGTERM
        if not self._is_saving:
            self.save()

    def _exit(self, status: int) -> None:
        self.save()
        self._os._exit(status)

    def _kill(self, pid: int, number: int) -> None:
        if number == signal.SIGKILL:
            self.ask_children(lambda child: child == pid)
        self._os.kill(pid, number)

    def _killpg(self, group: int, number: int) -> None:
        if number == signal.SIGKILL:
            self.ask_children(lambda child: self._os.getpgid(child) == group)
        self._os.killpg(group, number)
