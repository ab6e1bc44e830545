"""The pytest fixtures that a project has already."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.model.quoting import code
from scate.supervisor.python.analysis.classes import read_option, read_outline
from scate.supervisor.python.analysis.definitions import Definition, short_name

_MOST_FILES = 300
_MOST_FIXTURES = 4


@dataclass(frozen=True)
class Fixture:
    name: str
    path: str
    summary: str
    """The first line of its docstring."""


def find_fixtures(root: Path, test_folders: Sequence[str], about: Collection[str]) -> list[Fixture]:
    """Find those that mention a name in `about`, then others that a `conftest.py` shares."""
    found = []
    for file in _list_files(root, test_folders):
        for definition in _list_requestable(file, root):
            relevant = any(short_name(node) in about for node in definition.nodes)
            shared = file.name == "conftest.py"
            if relevant or shared:
                found.append((not relevant, not shared, _make_fixture(definition, file, root)))
    return [fixture for *_, fixture in sorted(found, key=lambda entry: entry[:2])[:_MOST_FIXTURES]]


def list_fixtures_for(root: Path, test_file: str) -> list[Fixture]:
    """List those that a test in this file can ask for, the nearest first."""
    shared = (root / folder / "conftest.py" for folder in Path(test_file).parents)
    files = (file for file in (root / test_file, *shared) if file.is_file())
    return [_make_fixture(d, file, root) for file in files for d in _list_requestable(file, root)]


def _list_requestable(file: Path, root: Path) -> Iterator[Definition]:
    outline = read_outline(file, root, mentioning="fixture")
    for each in outline.definitions if outline else ():
        if "fixture" in each.decorators and not each.parent and not _read_keyword(each, "autouse"):
            yield each


def _list_files(root: Path, test_folders: Sequence[str]) -> list[Path]:
    inside = (file for folder in test_folders for file in (root / folder).rglob("*.py"))
    files = {root / "conftest.py", *(f for f in inside if re.search("test|fixture", f.name))}
    return sorted(files, key=lambda file: (file.name != "conftest.py", file))[:_MOST_FILES]


def _make_fixture(definition: Definition, file: Path, root: Path) -> Fixture:
    name = _read_keyword(definition, "name") or definition.name
    summary = (ast.get_docstring(definition.node) or "").partition("\n")[0]
    return Fixture(str(name), file.relative_to(root).as_posix(), summary)


def _read_keyword(definition: Definition, name: str) -> object:
    marks = (each for each in definition.node.decorator_list if short_name(each) == "fixture")
    return read_option(next(marks, None), name)


def describe_fixture(fixture: Fixture) -> str:
    summary = f": {code(fixture.summary, 80)}" if fixture.summary else ""
    reach = "" if fixture.path.endswith("conftest.py") else " (for that file only)"
    return f"{code(fixture.name, 50)} in {code(fixture.path)}{reach}{summary}"
