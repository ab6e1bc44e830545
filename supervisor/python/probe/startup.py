"""Runs as `sitecustomize` in every interpreter that the tests start, so that children count."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import spec_from_file_location

from .common import limit_memory

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


class Redirect:
    """Sends imports that would come from the user's checkout to the same file in the private copy.

    PYTHONPATH is not enough: an editable install's finder may go first, or rename a folder.
    """

    def __init__(self, checkout: str, copy: str) -> None:
        self.checkout, self.copy = os.path.join(checkout, ""), copy

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None  # of the old kind, which only the import system knows how to ask
            if spec := finder.find_spec(name, path, target):
                return self._move(spec)
        return None

    def _move(self, spec: ModuleSpec) -> ModuleSpec:
        origin = spec.origin and self._in_copy(spec.origin)
        if not origin:
            return spec
        folders = spec.submodule_search_locations
        folders = folders and [self._in_copy(each) or each for each in folders]
        return (
            spec_from_file_location(spec.name, origin, submodule_search_locations=folders) or spec
        )

    def _in_copy(self, path: str) -> str | None:
        if not path.startswith(self.checkout):
            return None
        moved = os.path.join(self.copy, path[len(self.checkout) :])
        return moved if os.path.exists(moved) else None


def start() -> None:
    # Last on the path, so that the project's own versions of pytest's dependencies win.
    sys.path.extend(filter(None, [os.environ.get("SCATE_OVERLAY")]))
    if "SCATE_COPY" in os.environ:
        sys.meta_path.insert(0, Redirect(os.environ["SCATE_CHECKOUT"], os.environ["SCATE_COPY"]))
    if "SCATE_MEMORY_MB" in os.environ:
        limit_memory(int(os.environ["SCATE_MEMORY_MB"]))
    if "SCATE_HIDDEN" in os.environ:
        _hide(*json.loads(os.environ["SCATE_HIDDEN"]))
    if "SCATE_WRITES" in os.environ:
        importlib.import_module(".writes", __package__).guard_child()
    if "SCATE_COVERAGE" in os.environ:
        importlib.import_module(".tracing", __package__).trace_child()
    if "SCATE_MUTANT" in os.environ:
        importlib.import_module(".mutation_import", __package__).install_from_environment()
    _run_shadowed_sitecustomize()


def _hide(folder: str, modules: list[str]) -> None:
    """Make these modules absent from one folder of the path."""
    finder = importlib.import_module("pkgutil").get_importer(folder)
    find = finder.find_spec
    finder.find_spec = lambda name, target=None: None if name in modules else find(name, target)


def _run_shadowed_sitecustomize() -> None:
    # A project's tests may run scate, and two probes would then run each other for ever.
    others = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, "scate_probe"))]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
