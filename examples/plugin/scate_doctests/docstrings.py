"""Finding the functions whose docstrings hold examples."""

import ast
import doctest
from collections.abc import Iterator, Set
from dataclasses import dataclass


@dataclass(frozen=True)
class Documented:
    name: str
    lines: range
    examples: list[doctest.Example]


def documented(tree: ast.Module, lines: Set[int]) -> Iterator[Documented]:
    """The module's functions that have examples, and hold one of these lines."""
    for node in tree.body:
        if isinstance(node, ast.FunctionDef):
            span = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            if not lines.isdisjoint(span) and (examples := _examples(node)):
                yield Documented(node.name, span, examples)


def _examples(function: ast.FunctionDef) -> list[doctest.Example]:
    try:
        return doctest.DocTestParser().get_examples(ast.get_docstring(function) or "")
    except ValueError:  # badly indented
        return []
