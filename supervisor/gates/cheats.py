"""Tests that read the project's source instead of running it."""

import ast
from collections.abc import Collection, Mapping

from scate.supervisor.python.edit.names import (
    Namespace,
    assignment,
    last_name,
    mentions,
    origin,
    strings,
)
from scate.supervisor.python.source import Function, parse

READS_SOURCE = "It checks the source's text or bytecode: call the code and assert on what it does."
_SOURCE_READERS = ("inspect.getsource", "inspect.findsource", "dis.")
_FILE_READERS = frozenset({"open", "read_text", "read_bytes", "getline", "getlines"})
_PATH_GETTERS = frozenset({"inspect.getfile", "inspect.getsourcefile"})


def find_source_readers(texts: Collection[str], project: Collection[str], target: str) -> set[str]:
    """Name the functions and constants of some files that get at the source, or use one that does.

    `project` has the names of the project's packages, and `target` is the module asked about.
    """
    found, uses = set(), []
    for source in filter(None, map(parse, texts)):
        names = Namespace(source.tree)
        functions = (node for node in ast.walk(source.tree) if isinstance(node, Function))
        for name, node in (*names.values.items(), *((each.name, each) for each in functions)):
            nodes = list(ast.walk(node))
            values = {**names.values, **dict(filter(None, map(assignment, nodes)))}
            if any(map(_SourceUses(names, values, project, target).reads_source, nodes)):
                found.add(name)
            uses.append((name, node))
    while found and (more := {name for name, node in uses if mentions(node) & found} - found):
        found |= more
    return found


class _SourceUses:
    def __init__(
        self,
        names: Namespace,
        values: Mapping[str, ast.expr],
        project: Collection[str],
        target: str,
    ) -> None:
        self.names, self.values, self.project, self.target = names, values, project, target

    def reads_source(self, node: ast.AST) -> bool:
        """Whether this node gets at the text or the bytecode of the project's code."""
        if isinstance(node, ast.Attribute) and node.attr == "__code__":
            return self._is_imported(node.value)
        if not isinstance(node, ast.Call):
            return False
        if self.names.callee(node).startswith(_SOURCE_READERS):
            return any(map(self._is_imported, node.args[:1]))
        if last_name(node.func) not in _FILE_READERS:
            return False
        owner = [node.func.value] if isinstance(node.func, ast.Attribute) else []
        return any(self._is_source_path(path, set()) for path in (*node.args[:1], *owner))

    def _is_imported(self, node: ast.expr) -> bool:
        return origin(node, self.names).partition(".")[0] in self.project

    def _is_source_path(self, node: ast.expr, seen: set[str]) -> bool:
        match node:
            case ast.Name(id=name) if name in self.values and name not in seen:
                return self._is_source_path(self.values[name], seen | {name})
            case ast.Attribute(attr="__file__"):
                return self._is_imported(node.value)
            case ast.Call(args=[first]) if self.names.callee(node) in _PATH_GETTERS:
                return self._is_imported(first)
            case ast.Call(args=[first]) if last_name(node.func) in ("Path", "str", "abspath"):
                return self._is_source_path(first, seen)
        if not self.target or any("tmp" in getattr(part, "id", "") for part in ast.walk(node)):
            return False
        written = "/".join(sorted(strings(node), key=lambda text: text.endswith(".py")))
        return written.endswith(".py") and all(part in written for part in self.target.split("."))
