"""Runs as `sitecustomize` in every interpreter that the tests start, so that children count."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import spec_from_file_location

from . import environment
from .common import limit_memory

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Sequence
    from types import ModuleType


class Redirect:
    """Sends imports that would come from the user's checkout to the same file in the private copy.

    The import path is not enough: an editable install's finder may go first, or rename a folder.
    What cannot be imported at all is looked for in the `spare` folders.
    """

    def __init__(self, checkout: str, copy: str, spare: list[str]) -> None:
        self.checkout, self.copy, self.spare = os.path.join(checkout, ""), copy, spare
        self.supplied: list[str | None] = []
        """The file or folder of each module that came from a spare folder."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if self not in sys.meta_path:
            return None
        spec = None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                return None  # of the old kind, which only the import system knows how to ask
            if spec := finder.find_spec(name, path, target):
                break
        if path is None and not (spec and spec.loader):
            spare = PathFinder.find_spec(name, self.spare)
            if spare and (spare.loader or not spec):  # any folder passes for a namespace package
                self.supplied += spare.submodule_search_locations or [spare.origin]
                return spare
        return spec and self._move(spec)

    def _move(self, spec: ModuleSpec) -> ModuleSpec:
        origin = spec.origin and self.in_copy(spec.origin)
        if not origin:
            return spec
        folders = spec.submodule_search_locations
        folders = folders and [self.in_copy(each) or each for each in folders]
        return (
            spec_from_file_location(spec.name, origin, submodule_search_locations=folders) or spec
        )

    def in_copy(self, path: str) -> str | None:
        if not f"{path}/".startswith(self.checkout):
            return None
        moved = os.path.join(self.copy, path[len(self.checkout) :])
        return moved.rstrip("/") if os.access(moved, os.F_OK) else None


def start() -> None:
    environment.install()
    get, own = environment.get, os.path.dirname(os.path.dirname(__file__))
    spare = list(filter(None, get("SCATE_SPARE_ROOTS").split(os.pathsep)))
    redirect = Redirect(get("SCATE_CHECKOUT"), get("SCATE_COPY"), spare)
    sys.path[:] = [redirect.in_copy(each) or each for each in sys.path if each != own]
    # Last on the path, so that the project's own versions of pytest's dependencies win.
    sys.path.extend(filter(None, [get("SCATE_OVERLAY")]))
    sys.meta_path.insert(0, redirect)
    if get("SCATE_MEMORY_MB"):
        limit_memory(int(get("SCATE_MEMORY_MB")))
    if get("SCATE_HIDDEN"):
        _hide(*importlib.import_module("json").loads(get("SCATE_HIDDEN")))
    if get("SCATE_CONDITIONS"):
        plan = importlib.import_module("json").loads(get("SCATE_CONDITIONS"))
        importlib.import_module(".machine", __package__).disguise(plan)
        for folder in plan["packages"] if plan["absent"] else ():
            _hide(folder, plan["absent"])
    if get("SCATE_WRITES"):
        importlib.import_module(".writes", __package__).guard_child()
    if get("SCATE_COVERAGE"):
        importlib.import_module(".tracing", __package__).trace_child()
    if get("SCATE_MUTANT"):
        importlib.import_module(".mutation_import", __package__).install_from_environment()
    _run_shadowed_sitecustomize()


def _hide(folder: str, modules: list[str]) -> None:
    """Make these modules absent from one folder of the path."""
    PathFinder.find_spec("", [folder])  # which makes the folder's finder, if there is such a folder
    if not (finder := sys.path_importer_cache.get(folder)):
        return
    find = finder.find_spec
    vars(finder)["find_spec"] = lambda name, target=None: (
        None if name in modules else find(name, target)
    )


def _run_shadowed_sitecustomize() -> None:
    # A project's tests may run scate, and two probes would then run each other for ever.
    others = [entry for entry in sys.path if not os.path.isdir(os.path.join(entry, "scate_probe"))]
    spec = PathFinder.find_spec("sitecustomize", others)
    if spec and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))
