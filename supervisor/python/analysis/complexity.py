"""Cyclomatic complexity and Halstead volume: radon's rules, on our own walk of the tree.

radon's walk loses classes inside functions, and overflows the stack on a long `elif` chain.
So its visitors are shown one node at a time.
"""

import ast
from collections.abc import Iterable, Mapping

from radon.metrics import halstead_visitor_report
from radon.visitors import ComplexityVisitor, HalsteadVisitor

from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import Definition, Outline

_DECIDING = (
    *(ast.If, ast.IfExp, ast.BoolOp, ast.Match, ast.Try),
    *(ast.For, ast.AsyncFor, ast.While, ast.comprehension),
)
_OPERATING = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.AugAssign, ast.Compare)


class _Decisions(ComplexityVisitor):  # type: ignore[misc]
    def visit(self, node: ast.AST) -> None:
        """Does not descend."""


class _Operations(HalsteadVisitor):  # type: ignore[misc]
    def visit(self, node: ast.AST) -> None:
        """Does not descend."""


def count_decisions(nodes: Iterable[ast.AST]) -> int:
    visitor = _Decisions(off=False)
    for node in nodes:
        if isinstance(node, _DECIDING):
            visitor.generic_visit(node)
        elif isinstance(node, ast.Assert):
            visitor.visit_Assert(node)
        # radon knows neither `except*` nor the guard of a `case`.
        elif isinstance(node, ast.TryStar):
            visitor.complexity += len(node.handlers) + bool(node.orelse)
        elif isinstance(node, ast.match_case) and node.guard:
            visitor.complexity += 1
    return int(visitor.complexity)


def complexity(function: Definition) -> int:
    """A function's cyclomatic complexity, without the definitions in it, which have their own."""
    return 1 + count_decisions(function.nodes)


def complexity_by_line(target: Target) -> Mapping[int, int]:
    """For each line of the file, the complexity of the innermost function whose body holds it.

    It is 1 elsewhere. That includes `def` lines, which an import alone runs.
    """
    outline = Outline(target.tree, target.text)
    scores: dict[Definition | None, int] = {
        function: complexity(function) for function in outline.definitions if not function.is_class
    }
    lines = range(1, len(outline.lines) + 1)
    return {line: scores.get(outline.function_at(line), 1) for line in lines}


def measure_volume(scopes: Iterable[Iterable[ast.AST]]) -> float:
    """Halstead's volume. The same name in two scopes is two operands."""
    visitor = _Operations()
    for scope, nodes in enumerate(scopes):
        visitor.context = scope
        for node in nodes:
            if isinstance(node, _OPERATING):
                getattr(visitor, f"visit_{type(node).__name__}")(node)
    return float(halstead_visitor_report(visitor).volume)
