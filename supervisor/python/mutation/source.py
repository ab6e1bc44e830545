"""A file's text, addressed by its syntax tree."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from scate.supervisor.model.mutants import Mutant, Span
from scate.supervisor.python.analysis.definitions import Function, first_line

Node = ast.expr | ast.stmt


def span_of(node: Node) -> Span:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


@dataclass(frozen=True)
class Unit:
    """The least that compiles alone: an outermost function, or a statement outside any."""

    node: ast.stmt
    classes: tuple[str, ...]

    def has_in_body(self, span: Span) -> bool:
        """Whether this is a function that runs `span` when called, rather than when defined."""
        return isinstance(self.node, Function) and span[:2] >= span_of(self.node.body[0])[:2]


class Source:
    def __init__(self, text: str, tree: ast.Module) -> None:
        self.text = text
        self.tree = tree
        self.lines = text.split("\n")
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self._units = {
            line: unit
            for unit in _units(tree, ())
            for line in range(first_line(unit.node), span_of(unit.node)[2] + 1)
        }

    def start(self, node: Node) -> int:
        return self._offset(*span_of(node)[:2])

    def end(self, node: Node) -> int:
        return self._offset(*span_of(node)[2:])

    def of(self, node: Node) -> str:
        return self.text[self.start(node) : self.end(node)]

    def unit_at(self, line: int) -> Unit:
        return self._units[line]

    def fragment(self, unit: Unit, mutant: Mutant | None = None) -> str:
        """A module that holds only `unit`, on its own lines and inside its classes."""
        first = first_line(unit.node)
        lines = ["" for _ in range(first - 1)] + self.lines[first - 1 : span_of(unit.node)[2]]
        indent = lines[first - 1].removesuffix(lines[first - 1].lstrip())
        headers = [f"class {name}:" for name in unit.classes] or ["if 1:"] * bool(indent)
        for depth, header in enumerate(headers):
            lines[depth] = indent[:depth] + header
        text = "\n".join(lines) + "\n"
        return mutant.applied_to(text) if mutant else text

    def _offset(self, line: int, byte: int) -> int:
        return self._starts[line - 1] + len(self.lines[line - 1].encode()[:byte].decode())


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
            taken = span_of(node)[2]
