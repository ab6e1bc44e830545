"""A full disk makes sound tests fail, so nothing is judged or learned on one."""

import errno
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from scate.supervisor.errors import ScateError

LEAST_FREE_BYTES = 16 << 20
BALLAST_BYTES = 4 << 20
SYMPTOMS = ("No space left on device", "Disk quota exceeded", "database or disk is full")


class DiskFull(ScateError):
    pass


def require_space(home: Path) -> None:
    if _is_nearly_full(home):
        raise DiskFull(f"{home} has less than {LEAST_FREE_BYTES >> 20} MB free")


def set_room_aside(folder: Path) -> None:
    """Keep some of the disk for storing an answer, in case it fills while the agent works."""
    require_space(folder)
    if not _ballast(folder).exists():
        _ballast(folder).write_bytes(bytes(BALLAST_BYTES))


def make_room(folder: Path) -> bool:
    """Free what was set aside if the disk is full, and return whether it is."""
    if is_full := _is_nearly_full(folder):
        _ballast(folder).unlink(missing_ok=True)
    return is_full


def is_disk_full(error: BaseException, home: Path) -> bool:
    """git and SQLite say so only in words, and sometimes in other words."""
    return (
        isinstance(error, DiskFull)
        or getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        or any(symptom in str(error) for symptom in SYMPTOMS)
        or _is_nearly_full(home)
    )


@contextmanager
def explain_full_disk(home: Path, resume: str) -> Iterator[None]:
    """Turn whatever a full disk raises into one message, with the command that goes on."""
    try:
        yield
    except Exception as error:
        if not is_disk_full(error, home):
            raise
        raise DiskFull(
            f"The disk is full ({error}). Every answered turn is safe. Free some space, with "
            f"`scate clean` if need be, and run `{resume}`."
        ) from None


def _ballast(folder: Path) -> Path:
    return folder / "agent" / "ballast"


def _is_nearly_full(home: Path) -> bool:
    return shutil.disk_usage(home).free < LEAST_FREE_BYTES
