"""Forking, and telling when a fork would not behave like its parent."""

from __future__ import annotations

import fcntl
import os
import random
import stat
import threading
import warnings
from contextlib import suppress


def fork() -> int:
    """A fork reseeds `random`, which tests may have seeded at import."""
    state = random.getstate()
    pid = os.fork()
    if not pid:
        random.setstate(state)
    return pid


def shared_descriptors() -> set[tuple[int, int]]:
    """Connections, and named files whose position a fork would share. Logs only grow."""
    found = set()
    for descriptor in map(int, os.listdir("/dev/fd")):
        with suppress(OSError):
            status = os.fstat(descriptor)
            appends = fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_APPEND
            named = stat.S_ISREG(status.st_mode) and status.st_nlink and not appends
            if named or stat.S_ISSOCK(status.st_mode) or stat.S_ISFIFO(status.st_mode):
                found.add((status.st_dev, status.st_ino))
    return found


def has_threads() -> bool:
    """Native ones count too, unless their library stops them for a fork, as OpenBLAS does."""
    if threading.active_count() > 1:
        return True
    if len(os.listdir("/proc/self/task")) > 1:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            pid = os.fork()
        if not pid:
            os._exit(0)
        os.waitpid(pid, 0)
    return len(os.listdir("/proc/self/task")) > 1
