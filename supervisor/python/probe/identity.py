"""Names each test so that it is the same test in every process and in every copy of the project.

A name is pytest's id, with two exceptions. A path of this copy gives way to its alias. And where
the ids of a function's cases change from process to process, as they do with an address, a UUID or
the time in them, each case has the name that the case in its place had in the baseline. If the
baseline itself saw them change, that name is the place: `test_order[#0]`.
"""

from __future__ import annotations

import json
import os
from collections.abc import Collection, Generator
from typing import Any

import pytest

from . import environment

LONGEST_ID = 100
ALIASES = json.loads(environment.get("SCATE_ALIASES", "{}"))
NAME = pytest.StashKey[str]()


def node_id(item: pytest.Item, root: str | os.PathLike[str]) -> str:
    """The test's name, with its path taken from `root` wherever pytest's own rootdir lies."""
    if NAME in item.stash:
        return item.stash[NAME]
    _, separator, name = item.nodeid.partition("::")
    return from_root(item.path, root) + separator + with_aliases(name)


def function_of(test: str) -> str:
    """The name without its `parametrize` case."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]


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

    def __init__(self, root: str, on_trial: Collection[str]) -> None:
        """In the files `on_trial`, a new id may be an agent's doing, and must not be hidden."""
        self.root, self.on_trial = root, on_trial
        self.seen: dict[str, list[str]] = {}
        """The names that each function's cases had in another process."""
        self.is_baseline = False
        file = os.path.normpath(f"{__file__}/../../../cases.json")  # in the workspace's folder
        if os.path.exists(file):
            with open(file) as stream:
                self.seen, self.is_baseline = json.load(stream)

    def pytest_make_parametrize_id(self, val: object) -> str | None:
        """Put a path's alias in an id early: pytest drops a long text, and lengths vary by copy."""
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
                test = node_id(item, self.root)
                cases.setdefault(function_of(test), []).append((test, item))
        for function, found in cases.items():
            for (_, item), name in zip(found, self._rename(function, [test for test, _ in found])):
                item.stash[NAME] = name

    def _rename(self, function: str, ids: list[str]) -> list[str]:
        seen = self.seen.get(function)
        if not seen or set(ids) == set(seen):
            return ids
        if self.is_baseline or seen[0] == f"{function}[#0]":
            return [f"{function}[#{place}]" for place in range(len(ids))]
        is_same = len(ids) == len(seen) and function.partition("::")[0] not in self.on_trial
        return seen if is_same else ids


def _escape(path: str) -> str:
    """Spell a path as pytest does in the id of a case."""
    return path.encode("unicode_escape").decode("ascii")
