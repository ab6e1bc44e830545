"""A mutant in the value of a module's constant can matter only to code that reads the constant."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Callable
from types import ModuleType
from typing import Any

PURE_CALLS = frozenset(
    {"compile", "namedtuple", "timedelta", "Decimal", "object", "range"}
    | {"dict", "frozenset", "list", "set", "tuple"}
)
PURE_NODES = (
    *(ast.Constant, ast.Name, ast.Attribute, ast.UnaryOp, ast.BinOp, ast.keyword),
    *(ast.Tuple, ast.List, ast.Set, ast.Dict, ast.expr_context, ast.operator, ast.unaryop),
)
WAYS_ROUND = frozenset({"globals", "locals", "vars", "eval", "exec", "modules", "__globals__"})
"""With these, a module can read its own variables unseen."""


def find_constants(tree: ast.Module) -> dict[str, tuple[ast.expr, list[ast.Name]]]:
    """The names that are bound once, by an expression with no effect: it, and what reads them."""
    values = {}
    for node in tree.body:
        if isinstance(node, (ast.Assign, ast.AnnAssign)) and node.value and _is_pure(node.value):
            first, *others = node.targets if isinstance(node, ast.Assign) else [node.target]
            if isinstance(first, ast.Name) and not others:
                values[first.id] = node.value
    reads: dict[str, list[ast.Name]] = {name: [] for name in values if not name.startswith("__")}
    writes: Counter[str] = Counter()
    for each in ast.walk(tree) if reads else ():
        if getattr(each, "id", None) in WAYS_ROUND or getattr(each, "attr", None) in WAYS_ROUND:
            return {}
        if isinstance(each, ast.Name) and each.id in reads:
            reads[each.id].append(each)
            writes[each.id] += not isinstance(each.ctx, ast.Load)
    return {
        name: (values[name], [each for each in found if isinstance(each.ctx, ast.Load)])
        for name, found in reads.items()
        if writes[name] == 1
    }


def _is_pure(value: ast.expr) -> bool:
    def is_pure_call(node: ast.AST) -> bool:
        called = getattr(node, "func", None)
        return getattr(called, "id", getattr(called, "attr", "")) in PURE_CALLS

    return all(isinstance(node, PURE_NODES) or is_pure_call(node) for node in ast.walk(value))


def watch_module(module: ModuleType, names: list[str], on_read: Callable[[str], None]) -> None:
    """Hear of each read of these variables from outside the module."""
    look, space, wanted = ModuleType.__getattribute__, vars(module), frozenset(names)

    def get(self: ModuleType, name: str) -> Any:
        if name in wanted:
            on_read(name)
        elif name == "__dict__":
            for each in wanted.intersection(space):
                on_read(each)
        return look(self, name)

    module.__class__ = type("module", (ModuleType,), {"__getattribute__": get, "__slots__": ()})
