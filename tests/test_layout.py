"""The rules of the repository's own structure."""

import ast
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def imports(folder):
    for file in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_the_probe_needs_only_what_a_project_has():
    needed = {name.partition(".")[0] for name in imports("supervisor/python/probe")}
    assert needed - sys.stdlib_module_names <= {"pytest", "_pytest", "coverage"}


def test_every_package_is_installed():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    parts = ("supervisor", "adapters", "policies")
    found = (
        file.parent.relative_to(ROOT) for p in parts for file in (ROOT / p).rglob("__init__.py")
    )
    assert sorted(listed) == sorted(".".join(("scate", *each.parts)) for each in found)
