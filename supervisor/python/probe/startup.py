"""Runs as `sitecustomize` in every interpreter that the tests start, so that children count."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys

from .common import limit_memory
from .redirect import Redirect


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
