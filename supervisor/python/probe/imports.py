"""Proves where each target is imported from, under the project's own pytest set-up."""

from __future__ import annotations

import ast
import importlib
import os
import signal
import sys
import warnings

IMPORT_SECONDS = 60
ACTIONS = (ast.For, ast.While, ast.With, ast.Raise)


def find_import_problem(module: str, expected: str, original: str, loaded: set[str]) -> str | None:
    """Why `module` is not the file `expected` in the copy. `original` is the user's own file.

    `loaded` holds the files that the tests ran, here or in a child process.
    """
    if original in loaded:
        return f"the tests import {original} itself, not its private copy"
    if expected in loaded or _is_script(expected):
        return None  # to import a script would be to run it, and tests start it by its path
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a deprecated module can still be tested
            origin = _find_origin(module)
    except BaseException as error:
        return f"importing {module} fails with {type(error).__name__}: {error}"
    if origin != expected:
        return f"{module} is imported from {origin}, not from the private copy"
    return None


def _is_script(path: str) -> bool:
    """Whether it is a `__main__.py`, or lies in no package and acts as soon as it is loaded."""
    folder, name = os.path.split(path)
    if name == "__main__.py" or os.path.exists(os.path.join(folder, "__init__.py")):
        return name == "__main__.py"
    try:
        with open(path, "rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return any(map(_acts, ast.parse(file.read()).body))
    except (OSError, SyntaxError, ValueError):
        return False


def _acts(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Try):
        return any(map(_acts, statement.body))
    is_call = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call)
    return is_call or isinstance(statement, ACTIONS)


def _find_origin(module: str) -> str:
    signal.signal(signal.SIGALRM, _give_up)
    signal.alarm(IMPORT_SECONDS)
    try:
        found = getattr(importlib.import_module(module), "__file__", None)
    finally:
        signal.alarm(0)
    return os.path.realpath(found) if found else "a namespace or built-in module"


def _give_up(*_: object) -> None:
    raise TimeoutError(f"it took more than {IMPORT_SECONDS} s")


def list_loaded_files() -> set[str]:
    # Through `object`, since a lazy module would load itself when asked for an attribute.
    modules = [each for each in list(sys.modules.values()) if issubclass(type(each), type(sys))]
    files = (object.__getattribute__(each, "__dict__").get("__file__") for each in modules)
    return {file for file in files if isinstance(file, str)}
