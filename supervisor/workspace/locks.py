"""Locks between processes. The system frees that of one that dies, so none is ever stale."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from portalocker import AlreadyLocked, Lock, LockFlags

from scate.supervisor.errors import ScateError
from scate.supervisor.settings.home import scate_home

PATIENCE_SECONDS = 2.0
"""For a holder that has just been killed, or for `read_holder`, which holds it for a moment."""
WIDTH = 80


@contextmanager
def hold_lock(
    file: Path, refuse: Callable[[str], str] | None = None, note: str = ""
) -> Iterator[None]:
    """Hold a lock, with `note` in it. If it is taken, wait, or `refuse` with its holder's note."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.touch(mode=0o600)
    with ExitStack() as stack:
        try:
            stream = stack.enter_context(
                Lock(file, "r+", PATIENCE_SECONDS if refuse else 1e9, 0.05)
            )
        except AlreadyLocked:
            raise ScateError(refuse and refuse(file.read_text().strip())) from None
        if note:  # in place, which needs no room on the disk and leaves no moment without one
            stream.write(note.ljust(WIDTH))
            stream.flush()
        yield


def read_holder(file: Path) -> str | None:
    """Return the note of whoever holds a lock, or None if it is free."""
    try:
        with Lock(
            file, "r", fail_when_locked=True, flags=LockFlags.SHARED | LockFlags.NON_BLOCKING
        ):
            return None
    except AlreadyLocked:
        return file.read_text().strip()
    except FileNotFoundError:
        return None


def checkout_lock(checkout: Path, prefix: str = "") -> Path:
    return scate_home() / "locks" / (prefix + hashlib.sha256(bytes(checkout)).hexdigest()[:16])
