"""The parts of a file that compile alone, so that a mutant need not be compiled with the rest."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from scate.supervisor.model.mutants import Mutant, Span
from scate.supervisor.python.source import Function, Source, first_line, last_line, span_of


@dataclass(frozen=True)
class Unit:
    """The least that compiles alone: an outermost function, or a statement outside any."""

    node: ast.stmt
    classes: tuple[str, ...]

    def has_in_body(self, span: Span) -> bool:
        """Whether this is a function that runs `span` when called, rather than when defined."""
        return isinstance(self.node, Function) and span[:2] >= span_of(self.node.body[0])[:2]


class Units:
    def __init__(self, source: Source) -> None:
        self._lines = source.text.split("\n")
        self._by_line = {
            line: unit
            for unit in _units(source.tree, ())
            for line in range(first_line(unit.node), last_line(unit.node) + 1)
        }

    def at(self, line: int) -> Unit:
        return self._by_line[line]

    def fragment(self, unit: Unit, mutant: Mutant | None = None) -> str:
        """A module that holds only `unit`, on its own lines and inside its classes."""
        first = first_line(unit.node)
        lines = ["" for _ in range(first - 1)] + self._lines[first - 1 : last_line(unit.node)]
        indent = lines[first - 1].removesuffix(lines[first - 1].lstrip())
        headers = [f"class {name}:" for name in unit.classes] or ["if 1:"] * bool(indent)
        for depth, header in enumerate(headers):
            lines[depth] = indent[:depth] + header
        text = "\n".join(lines) + "\n"
        return mutant.applied_to(text) if mutant else text


def _units(
    parent: ast.AST, classes: tuple[str, ...], taken: int = 0, block: bool = False
) -> Iterator[Unit]:
    """Outer ones first, so that the innermost claims a line. `taken` is the header's last line."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            yield from _units(node, classes, taken, block=True)
        elif not isinstance(node, ast.stmt):
            taken = max(taken, getattr(node, "end_lineno", 0))
        else:
            # A statement in a block may be an `elif` or a `break`, which cannot stand alone.
            alone = not block or isinstance(node, Function | ast.ClassDef)
            if alone and node.lineno > taken:
                yield Unit(node, classes)
            taken = max(taken, node.lineno)
            if isinstance(node, ast.ClassDef):
                yield from _units(node, (*classes, node.name), taken)
            elif not isinstance(node, Function):
                yield from _units(node, classes, taken, block=True)
            taken = last_line(node)
