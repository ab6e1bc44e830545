"""The folders that a project's code is imported from, in three kinds. All are from its root."""

import filecmp
import os
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePosixPath

from scate.supervisor.workspace.interpreter import Interpreter
from scate.supervisor.workspace.pytest_config import PytestConfig

IMPORT = re.compile(rb"(?m)^[ \t]*(?:from|import)[ \t]+(\w+)")


def list_plain_roots(root: Path, top: Path, python: Interpreter, config: PytestConfig) -> list[str]:
    """Those on the import path of plain `python -m pytest`, editable installs included."""
    environment = tuple(prefix for prefix in python.prefixes if Path(prefix).is_relative_to(top))
    folders = [
        *(config.file.parent / each for each in config.pythonpath if config.file),
        *(Path(each) for each in python.path if not each.startswith(environment)),
        root,
    ]
    real = [folder.resolve() for folder in folders if folder.is_dir()]
    return [os.path.relpath(folder, root) for folder in real if folder.is_relative_to(top)]


def list_other_roots(
    root: Path, plain: Collection[str], sources: Sequence[str], tests: Sequence[str]
) -> list[str]:
    """Those of code that is imported by a name which the plain roots do not give it.

    The tests' imports say what that name is. Where they are silent, it is the outermost package's,
    as pytest itself has it.
    """
    packages = {os.path.dirname(path) for path in sources if path.endswith("/__init__.py")}
    choices = {path: _list_choices(path, plain, packages) for path in sources}
    if all(len(each) < 2 for each in choices.values()):
        return []
    imported = {name for path in tests for name in _list_imports(root / path)}
    imported -= sys.stdlib_module_names
    found = set()
    for each in filter(None, choices.values()):
        # A package's parent, which is all that it takes to name the package.
        default = each[-1][0] if os.path.normpath("/".join(each[-1])) in packages else "."
        found.add(next((folder for folder, name in each if name in imported), default))
    return sorted(found - {"."})


def list_installed_roots(
    root: Path, python: Interpreter, roots: Sequence[str], sources: Sequence[str], own: Path
) -> list[str]:
    """Those whose code Python also finds outside `own`, the tree that it is installed from.

    Plain `pip install .` puts a copy in site-packages. A shared environment has another checkout.
    """
    elsewhere = (each for each in python.path if not Path(each).resolve().is_relative_to(own))
    places = {python.site_packages, *elsewhere}

    def is_installed(folder: str, path: str) -> bool:
        twins = (Path(place, path.removeprefix(f"{folder}/")) for place in places)
        return any(t.is_file() and t.stat().st_size and filecmp.cmp(t, root / path) for t in twins)

    return [
        folder
        for folder in roots
        if any(is_installed(folder, path) for path in sources if path.startswith(f"{folder}/"))
    ]


def _list_choices(
    path: str, plain: Collection[str], packages: Collection[str]
) -> list[tuple[str, str]]:
    """Each folder that a file could be imported from, and the name that its import starts with."""
    parts, choices = PurePosixPath(path).parts, []
    for depth, name in enumerate(parts):
        folder = "/".join(parts[:depth]) or "."
        if folder in packages:
            break
        if folder in plain and depth:
            return []
        choices.append((folder, name.removesuffix(".py")))
    return choices


def _list_imports(file: Path) -> Iterator[str]:
    content = file.read_bytes() if file.is_file() and os.access(file, os.R_OK) else b""
    return map(bytes.decode, IMPORT.findall(content.removeprefix(b"\xef\xbb\xbf")))
