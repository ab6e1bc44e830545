"""A pytest plugin that chooses which tests run, in what order, and whether each runs alone."""

from __future__ import annotations

import gc
import threading
from collections.abc import Callable, Generator
from functools import partial
from typing import Any

import pytest

from .common import node_id


class Ordering:
    def __init__(self, root: str, plan: dict[str, Any], run_alone: Callable[..., object]) -> None:
        self.root, self.plan, self.run_alone = root, plan, run_alone

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, Any, None]:
        yield
        ids = {item: node_id(item, self.root) for item in items}
        skipped = set(self.plan["skip"])
        chosen = [item for item in items if ids[item] not in skipped]
        if self.plan["only"] is not None:
            rank = {test: position for position, test in enumerate(self.plan["only"])}
            chosen = sorted((i for i in chosen if ids[i] in rank), key=lambda i: rank[ids[i]])
        else:
            # Suspected bugs count for no coverage, so they must not be first to fill a cache.
            chosen.sort(key=lambda item: _may_be_bug(item, ids[item], self.plan["new_files"]))
        items[:] = chosen

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        if not self.plan["alone"]:
            return None
        if threading.active_count() > 1:
            return True  # threads do not survive a fork, so scate starts a process for each test
        gc.freeze()  # or each child's collector would copy the whole heap
        for item in session.items:
            self.run_alone(
                partial(item.config.hook.pytest_runtest_protocol, item=item, nextitem=None)
            )
        return True


def _may_be_bug(item: pytest.Item, test: str, new_files: list[str]) -> bool:
    return test.partition("::")[0] in new_files and item.get_closest_marker("xfail") is not None
