"""What the test runner and the mutation tester both need."""

from __future__ import annotations

import contextlib
import os
import resource
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pytest

MEGABYTE = 1 << 20
LARGEST_FILE_MB = 512


def node_id(item: pytest.Item, root: str | os.PathLike[str]) -> str:
    """pytest's id, with its path taken from `root` wherever pytest's own rootdir lies."""
    _, separator, name = item.nodeid.partition("::")
    return os.path.relpath(item.path, root) + separator + name


def limit_memory(megabytes: int) -> None:
    """Bound the heap, and each file, since pytest captures a test's output in one."""
    _lower(resource.RLIMIT_DATA, megabytes * MEGABYTE)
    _lower(resource.RLIMIT_FSIZE, LARGEST_FILE_MB * MEGABYTE)
    _lower(resource.RLIMIT_CORE, 0)


def _lower(kind: int, limit: int) -> None:
    # Raising a limit that is already lower fails, and macOS refuses some limits outright.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(kind, (limit, limit))
