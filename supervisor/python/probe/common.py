"""What the test runner and the mutation tester both need."""

from __future__ import annotations

import contextlib
import os
import resource

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Callable

MEGABYTE = 1 << 20
LARGEST_FILE_MB = 512


def run_in_fork(work: Callable[[], object]) -> bool:
    """Do some work in a fork, and say whether it returned something true."""
    child, status = os.fork(), 0
    if child == 0:
        try:
            status = 1 if work() else 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


def limit_memory(megabytes: int) -> None:
    """Bound the heap, and each file, since pytest captures a test's output in one."""
    _lower(resource.RLIMIT_DATA, megabytes * MEGABYTE)
    _lower(resource.RLIMIT_FSIZE, LARGEST_FILE_MB * MEGABYTE)
    _lower(resource.RLIMIT_CORE, 0)


def _lower(kind: int, limit: int) -> None:
    # Raising a limit that is already lower fails, and macOS refuses some limits outright.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(kind, (limit, limit))
