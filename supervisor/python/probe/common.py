"""What the test runner and the mutation tester both need."""

from __future__ import annotations

import contextlib
import json
import os
import resource
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable

    import pytest

MEGABYTE = 1 << 20
LARGEST_FILE_MB = 512
LONGEST_ID = 100
ALIASES = json.loads(os.environ.get("SCATE_ALIASES", "{}"))  # now, since a test may clear it


def node_id(item: pytest.Item, root: str | os.PathLike[str]) -> str:
    """pytest's id, with its path taken from `root` wherever pytest's own rootdir lies."""
    _, separator, name = item.nodeid.partition("::")
    return os.path.relpath(item.path, root) + separator + with_aliases(name)


def with_aliases(text: str) -> str:
    """Replace this copy's own paths, so that the text is the same in every copy of the project."""
    for path, alias in ALIASES.items():
        text = text.replace(path, alias).replace(_escape(path), _escape(alias))
    return text


def pytest_make_parametrize_id(val: object) -> str | None:
    """A hook, since pytest drops a long text from an id, and a path's length varies by copy."""
    if (
        isinstance(val, str)
        and val != (aliased := with_aliases(val))
        and len(aliased) <= LONGEST_ID
    ):
        return _escape(aliased)
    return None


def run_in_fork(work: Callable[[], object]) -> bool:
    """Do some work in a fork, and say whether it returned something true."""
    child, status = os.fork(), 0
    if child == 0:
        try:
            status = 1 if work() else 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1


def _escape(path: str) -> str:
    """Spell a path as pytest does in the id of a case."""
    return path.encode("unicode_escape").decode("ascii")


def limit_memory(megabytes: int) -> None:
    """Bound the heap, and each file, since pytest captures a test's output in one."""
    _lower(resource.RLIMIT_DATA, megabytes * MEGABYTE)
    _lower(resource.RLIMIT_FSIZE, LARGEST_FILE_MB * MEGABYTE)
    _lower(resource.RLIMIT_CORE, 0)


def _lower(kind: int, limit: int) -> None:
    # Raising a limit that is already lower fails, and macOS refuses some limits outright.
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(kind, (limit, limit))
