"""Names each test so that it is the same test in every process and in every copy of the project.

A name is pytest's id, with two exceptions. A path of this copy gives way to its alias. And where
the ids of a function's cases change from process to process, as they do with an address, a UUID or
the time in them, each case is named by its place in the collection: `test_order[#0]`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Generator
from typing import Any

import pytest

from . import environment

LONGEST_ID = 100
ALIASES = json.loads(environment.get("SCATE_ALIASES", "{}"))
PLACE = pytest.StashKey[int]()


def node_id(item: pytest.Item, root: str | os.PathLike[str]) -> str:
    """The test's name, with its path taken from `root` wherever pytest's own rootdir lies."""
    _, separator, name = item.nodeid.partition("::")
    if PLACE in item.stash:
        name = f"{name.partition('[')[0]}[#{item.stash[PLACE]}]"
    return from_root(item.path, root) + separator + with_aliases(name)


def from_root(path: str | os.PathLike[str], root: str | os.PathLike[str]) -> str:
    """Make a path relative, if possible without `os.path`, which a test may have patched."""
    path, start = str(path), f"{root}/"
    return path[len(start) :] if path.startswith(start) else os.path.relpath(path, root)


def with_aliases(text: str) -> str:
    """Replace this copy's own paths, so that the text is the same in every copy of the project."""
    for path, alias in ALIASES.items():
        text = text.replace(path, alias).replace(_escape(path), _escape(alias))
    return text


class Identity:
    """The pytest plugin that `node_id` needs."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.seen: dict[str, list[str]] = {}
        """For some functions, the ids that their cases had in another process."""
        file = os.path.join(os.path.dirname(__file__), os.pardir, "cases.json")
        if os.path.exists(file):
            with open(file) as stream:
                self.seen = json.load(stream)

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        """pytest drops a long text from an id, and a path's length varies by copy."""
        if (
            isinstance(val, str)
            and val != (aliased := with_aliases(val))
            and len(aliased) <= LONGEST_ID
        ):
            return _escape(aliased)
        return None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Generator[None, Any, None]:
        report = (yield).get_result()
        cases: dict[str, list[tuple[str, pytest.Item]]] = {}
        for item in report.result if self.seen else ():
            if isinstance(item, pytest.Item):
                path, separator, name = node_id(item, self.root).partition("::")
                function = path + separator + name.partition("[")[0]
                cases.setdefault(function, []).append((path + separator + name, item))
        for function, found in cases.items():
            if function in self.seen and {test for test, _ in found} != set(self.seen[function]):
                for place, (_, item) in enumerate(found):
                    item.stash[PLACE] = place


def _escape(path: str) -> str:
    """Spell a path as pytest does in the id of a case."""
    return path.encode("unicode_escape").decode("ascii")
