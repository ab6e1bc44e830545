"""Proves where each target is imported from, under the project's own pytest set-up."""

from __future__ import annotations

import importlib
import importlib.util
import os
import signal
import sys

IMPORT_SECONDS = 60


def import_problem(module: str, expected: str, original: str) -> str | None:
    """Why `module` is not the file `expected` in the copy. `original` is the user's own file."""
    try:
        origin = _origin(module)
    except BaseException as error:
        loaded = _loaded_files()
        if expected in loaded and original not in loaded:
            return None  # the tests reach it by another name
        return f"importing {module} fails with {type(error).__name__}: {error}"
    if origin != expected:
        return f"{module} is imported from {origin}, not from the private copy"
    if original in _loaded_files():
        return f"the tests import {original} itself, not its private copy"
    return None


def _origin(module: str) -> str:
    if module.rpartition(".")[2] == "__main__":  # to import it would be to run it
        spec = importlib.util.find_spec(module)
        return os.path.realpath(spec.origin) if spec and spec.origin else "nowhere"
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(IMPORT_SECONDS)
    try:
        found = getattr(importlib.import_module(module), "__file__", None)
    finally:
        signal.alarm(0)
    return os.path.realpath(found) if found else "a namespace or built-in module"


def _give_up(*_: object) -> None:
    raise TimeoutError(f"it took more than {IMPORT_SECONDS} s")


def _loaded_files() -> set[str]:
    # Through `object`, since a lazy module would load itself when asked for an attribute.
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]
    files = (object.__getattribute__(each, "__dict__").get("__file__") for each in modules)
    return {file for file in files if isinstance(file, str)}
