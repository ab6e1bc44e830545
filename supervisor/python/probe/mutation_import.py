"""Puts other code in a file's place when it is imported, here and in child interpreters."""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from . import environment

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

VARIABLE = "SCATE_MUTANT"
"""Names a file that holds the target's path, and the edit to make or the sites to scout."""


def intercept(path: str, load: Callable[[SourceFileLoader], CodeType | None]) -> None:
    """Ask `load` whenever `path` is about to run. None means the file as it is.

    Patching the loader, not adding a finder, also reaches editable installs and `python -m`.
    """
    get_code = SourceFileLoader.get_code
    real, name = os.path.realpath(path), os.path.basename(path)

    def get_other_code(self: SourceFileLoader, fullname: str) -> CodeType | None:
        ours = self.path.endswith(name) and os.path.realpath(self.path) == real
        return (ours and load(self)) or get_code(self, fullname)

    SourceFileLoader.get_code = get_other_code  # type: ignore[method-assign,assignment]


def compile_in_place(edit: list[Any], loader: SourceFileLoader) -> CodeType:
    """Compile a mutant through the loader and `linecache`, for tools that rewrite code at import.

    The edit is a first line, a last line, and the text that takes their place.
    """
    import io
    import linecache
    import tokenize

    data = loader.get_data(loader.path)
    encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
    lines = io.TextIOWrapper(io.BytesIO(data), encoding).read().split("\n")
    first, last, text = edit
    source = "\n".join([*lines[: first - 1], text, *lines[last:]])
    linecache.cache[loader.path] = (len(source), None, source.splitlines(True), loader.path)
    return loader.source_to_code(source.encode(encoding), loader.path)


def publish(note: str, path: str, job: dict[str, Any]) -> None:
    """Leave what child interpreters are to do with the target where they will look."""
    with open(note, "w") as file:
        file.write(json.dumps([path, job["edit"], job["sites"]]))


def install_from_environment() -> None:
    """Give a child interpreter, as it starts, the mutant or the scout of the running trial."""
    note = environment.get(VARIABLE)
    try:
        with open(note) as file:
            path, edit, sites = json.load(file)
    except (OSError, ValueError):
        return  # its trial is over
    if sites is not None:
        from .mutation_scout import scout_child

        intercept(path, scout_child(sites, note))
    elif edit:
        intercept(path, lambda loader: compile_in_place(edit, loader))
    script = sys.argv[0]
    if os.path.isfile(script) and os.path.samefile(script, path):
        # A script is run without any loader, so start again in a way that uses one.
        code = f"from {__name__} import run_script; run_script()"
        os.execv(sys.executable, [sys.executable, "-c", code, *sys.argv])


def run_script() -> None:
    del sys.argv[0]
    path = os.path.abspath(sys.argv[0])
    sys.path[0] = os.path.dirname(os.path.realpath(path))
    main = sys.modules["__main__"] = ModuleType("__main__")
    main.__file__ = path
    SourceFileLoader("__main__", path).exec_module(main)
