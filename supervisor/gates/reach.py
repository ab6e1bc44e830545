"""Finding the helpers, fixtures and base classes that a test relies on, across files."""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath

from scate.supervisor.python.edit.names import free_names, last_name, parameters, strings
from scate.supervisor.python.edit.outline import PytestOutline, Scope
from scate.supervisor.python.source import Definition, Function, parse


@dataclass(frozen=True)
class Code:
    function: Function
    outline: PytestOutline
    scope: Scope
    """The class through which it is reached, or its module."""


class Library:
    """The other files of the test folders. Each is parsed only once a name leads to it."""

    def __init__(self, helpers: Mapping[str, str]) -> None:
        self.helpers = helpers
        self._outlines: dict[str, PytestOutline | None] = {}
        self._paths: dict[str, list[str]] = {}
        self._modules = {
            part.removesuffix(".py") for path in helpers for part in PurePosixPath(path).parts
        }
        for path, text in helpers.items():
            for name in set(re.findall(r"(?:def |class |name=[\"']|\n(?=\w+ = ))(\w+)", text)):
                self._paths.setdefault(name, []).append(path)

    def referred_to(self, node: ast.AST, code: Code) -> list[Code]:
        """The functions that a name or an attribute in this code may stand for."""
        if isinstance(node, ast.Name):
            return [] if node.id in parameters(code.function) else self._named(node, code.outline)
        if not isinstance(node, ast.Attribute):
            return []
        if last_name(node.value) in ("self", "cls"):
            if own := code.outline.lookup(code.scope, node.attr):
                return [Code(f, code.outline, code.scope) for f in own if isinstance(f, Function)]
        elif getattr(node.value, "id", "") in code.outline.names.imports:
            return self._named(node, code.outline) or self._methods(node.attr, code.outline)
        return self._methods(node.attr, code.outline)

    def fixtures(self, code: Code) -> list[Code]:
        """The fixtures that a test or a fixture asks for."""
        wanted = parameters(code.function)
        for mark in (*code.outline.marks(code.function), *code.outline.marks(code.scope)):
            if code.outline.names.callee(mark).endswith("usefixtures"):
                wanted += strings(mark)
            wanted = [name for name in wanted if name not in code.outline.parametrized(mark)]
        return [found for name in wanted for found in self._fixture(name, code.outline)]

    def _fixture(self, name: str, home: PytestOutline) -> list[Code]:
        for outlines in ([home], self._defining(name)):
            found = [
                Code(node, outline, _owner(outline, path))
                for outline in outlines
                for path, node in outline.named
                if isinstance(node, Function) and outline.fixture_name(node) == name
            ]
            if found:
                return found
        return []

    def _named(self, node: ast.expr, home: PytestOutline) -> list[Code]:
        dotted = home.names.dotted(node)
        module, _, name = dotted.rpartition(".")
        if dotted in home.names.definitions or dotted in home.names.values:
            return list(_top_level(home, dotted))
        if not module and "*" not in home.names.imports:
            return []
        if module and not dotted.startswith(".") and module.split(".")[-1] not in self._modules:
            return []
        return [code for outline in self._defining(name) for code in _top_level(outline, name)]

    def _methods(self, name: str, home: PytestOutline) -> list[Code]:
        return [
            Code(node, outline, _owner(outline, path))
            for outline in (home, *self._defining(name))
            for path, node in outline.named
            if path.endswith(f"::{name}") and isinstance(node, Function)
        ]

    def _defining(self, name: str) -> Iterator[PytestOutline]:
        for path in self._paths.get(name, ()):
            if path not in self._outlines:
                source = parse(self.helpers[path])
                self._outlines[path] = PytestOutline(source.tree) if source else None
            if outline := self._outlines[path]:
                yield outline


def _owner(outline: PytestOutline, path: str) -> Scope:
    return (outline.scopes(path) or [outline.tree])[-1]


def _top_level(outline: PytestOutline, name: str) -> Iterator[Code]:
    """A function, a class's methods, or those behind `name = partial(helper, ...)`."""
    value = outline.names.values.get(name)
    for referred in sorted(free_names(value)) if value else [name]:
        node: Definition | None = outline.names.definitions.get(referred)
        if isinstance(node, Function):
            yield Code(node, outline, outline.tree)
        elif node is not None:
            inside = (member for scope in outline.lineage(node) for member in scope.body)
            yield from (Code(f, outline, node) for f in inside if isinstance(f, Function))
