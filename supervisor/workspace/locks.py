"""One daemon for each checkout. The system frees the lock when it dies, so none is ever stale."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.errors import ScateError

PATIENCE_SECONDS = 2.0
"""For a daemon that has just been killed, or a `status` that is looking."""
WIDTH = 80


@dataclass(frozen=True)
class Holder:
    campaign: str
    pid: int


@contextmanager
def locked(home: Path, top: Path, campaign: str) -> Iterator[None]:
    file = _file(home, top)
    file.parent.mkdir(exist_ok=True)
    descriptor = os.open(file, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        give_up = time.monotonic() + PATIENCE_SECONDS
        while not _taken(descriptor, fcntl.LOCK_EX):
            if time.monotonic() > give_up:
                raise ScateError(
                    f"The campaign {_read(descriptor).campaign} is already running in {top}. "
                    "See `scate campaign status`, or end it with `scate campaign stop`."
                )
            time.sleep(0.05)
        # In place, which needs no room on the disk and leaves no moment in which it is empty.
        os.pwrite(descriptor, f"{campaign} {os.getpid()}".ljust(WIDTH).encode(), 0)
        yield
    finally:
        os.close(descriptor)


def holder(home: Path, top: Path) -> Holder | None:
    try:
        descriptor = os.open(_file(home, top), os.O_RDONLY)
    except FileNotFoundError:
        return None
    try:
        return None if _taken(descriptor, fcntl.LOCK_SH) else _read(descriptor)
    finally:
        os.close(descriptor)


def _file(home: Path, top: Path) -> Path:
    return home / "locks" / f"campaign-{hashlib.sha256(bytes(top)).hexdigest()[:16]}"


def _taken(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _read(descriptor: int) -> Holder:
    campaign, _, pid = os.pread(descriptor, WIDTH, 0).decode(errors="replace").partition(" ")
    return Holder(campaign, int(pid) if pid.strip().isdecimal() else 0)
