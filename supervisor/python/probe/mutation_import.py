"""Puts other code in a file's place when it is imported, here and in child interpreters."""

from __future__ import annotations

import os
import sys
from importlib.machinery import SourceFileLoader
from types import CodeType, ModuleType

from . import environment

TYPE_CHECKING = False  # every child interpreter imports this module, so it spares them `typing`
if TYPE_CHECKING:
    from collections.abc import Callable

VARIABLE = "SCATE_MUTANT"
"""Names a file that holds the target's path on one line, and then the source to use for it."""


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


def compile_in_place(source: str, loader: SourceFileLoader) -> CodeType:
    """Compile through the loader and `linecache`, for tools that rewrite code at import."""
    import linecache
    import tokenize

    with open(loader.path, "rb") as file:
        encoding, _ = tokenize.detect_encoding(file.readline)
    linecache.cache[loader.path] = (len(source), None, source.splitlines(True), loader.path)
    return loader.source_to_code(source.encode(encoding), loader.path)


def publish(note: str, path: str, source: str) -> None:
    """Leave `source` where child interpreters will look."""
    with open(note, "wb") as file:
        file.write(os.fsencode(path) + b"\n" + source.encode())


def was_fetched(note: str) -> bool:
    """Whether a child interpreter has run the target since this was last asked."""
    try:
        os.unlink(note + ".fetched")
    except FileNotFoundError:
        return False
    return True


def install_from_environment() -> None:
    """Called as a child interpreter starts."""
    note = environment.get(VARIABLE)
    try:
        path, _ = _read(note)
    except OSError:
        return
    intercept(path, lambda loader: _fetch(note, loader))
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


def _read(note: str) -> tuple[str, str]:
    with open(note, "rb") as file:
        return os.fsdecode(file.readline()[:-1]), file.read().decode()


def _fetch(note: str, loader: SourceFileLoader) -> CodeType | None:
    open(note + ".fetched", "wb").close()
    _, source = _read(note)
    return compile_in_place(source, loader) if source else None
