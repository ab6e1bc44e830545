"""Tells whether a mutated expression would take another value, without running any of its code.

Both forms are worked out on the side, from the frame's variables. Only steps that can have no
effect are taken. At a call, a property or an overloaded operator, the mutant counts as different.
"""

from __future__ import annotations

import ast
import mmap
import operator
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from types import FrameType, MemberDescriptorType, ModuleType
from typing import Any, NamedTuple

MOST_CHECKS = 12
"""For one site in one test. After that the site counts as reached, which costs less."""
MOST_ITEMS = 64
SCALARS = frozenset((type(None), bool, int, float, str, bytes))
SIZED = frozenset((str, bytes, tuple, list, set, frozenset, dict))
OF_TEXT = ("lower", "upper", "strip", "startswith", "endswith", "isdigit", "isspace")
PLAIN_LOOKUPS = tuple(kind.__getattribute__ for kind in (object, ModuleType, *SIZED, int))
OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda item, items: item in items,
    ast.NotIn: lambda item, items: item not in items,
}
_frame, _MISSING, _CLASS = sys._getframe, object(), vars(object)["__class__"]

Lookup = Callable[[str], Any]
Value = Callable[[Lookup], Any]


class _Unknown(Exception):
    """The value cannot be had without running the project's code."""


class _Pair(NamedTuple):
    original: Value
    mutated: Value
    is_condition: bool
    """Whether only its truth is used."""


class Infection:
    def __init__(self, marks: mmap.mmap) -> None:
        self._marks = marks
        self._pairs: dict[int, _Pair] = {}
        self._checks: Counter[int] = Counter()

    def watch(
        self, number: int, node: ast.AST, change: tuple[ast.AST, str], above: Sequence[ast.AST]
    ) -> bool:
        """Prepare to check a node, a part of which gives way to a text. False if it is no use."""
        owner = next((each.name for each in reversed(above) if isinstance(each, ast.ClassDef)), "")
        if not isinstance(node, ast.expr) or isinstance(node, ast.Constant):
            return False
        try:
            original = _Compiler(owner, {}).visit(node)
            part = ast.parse(f"({change[1]}\n)", mode="eval").body
            mutated = _Compiler(owner, {change[0]: part}).visit(node)
        except (SyntaxError, _Unknown):
            return False
        self._pairs[number] = _Pair(original, mutated, _is_condition(node, above))
        return True

    def start_afresh(self) -> None:
        self._checks.clear()

    def check(self, number: int) -> None:
        """Mark the site, unless both forms are sure to give the same in the caller's frame."""
        self._checks[number] += 1
        try:
            original, mutated, is_condition = self._pairs[number]
            look = _make_lookup(_frame(1))
            one, other = original(look), mutated(look)
            is_same = _truth(one) == _truth(other) if is_condition else one is other
        except Exception:
            is_same = False
        if not is_same or self._checks[number] > MOST_CHECKS:
            self._marks[number] = 1


def _is_condition(node: ast.AST, above: Sequence[ast.AST]) -> bool:
    parent = above[-1]
    if isinstance(parent, ast.BoolOp):
        return _is_condition(parent, above[:-1])
    if isinstance(parent, (ast.If, ast.IfExp, ast.While)):
        return parent.test is node
    return isinstance(getattr(parent, "op", None), ast.Not) or node in getattr(parent, "ifs", ())


def _make_lookup(frame: FrameType) -> Lookup:
    def look(name: str) -> Any:
        code = frame.f_code
        if name in code.co_varnames or name in code.co_cellvars or name in code.co_freevars:
            return frame.f_locals[name]
        if not code.co_flags & 1:  # a class's body, whose names are in no list
            raise _Unknown
        return (frame.f_globals if name in frame.f_globals else frame.f_builtins)[name]

    return look


class _Compiler(ast.NodeVisitor):
    """Makes a function that works an expression out."""

    def __init__(self, owner: str, changes: dict[ast.AST, ast.expr]) -> None:
        """`owner` is the class that the expression lies in."""
        self._owner, self._changes = owner.lstrip("_"), changes

    def visit(self, node: ast.AST) -> Any:
        return super().visit(self._changes.get(node, node))

    def generic_visit(self, node: ast.AST) -> Value:
        raise _Unknown

    def visit_Constant(self, node: ast.Constant) -> Value:
        return lambda _: node.value

    def visit_Name(self, node: ast.Name) -> Value:
        name = self._mangle(node.id)
        return lambda look: look(name)

    def visit_Attribute(self, node: ast.Attribute) -> Value:
        holder, name = self.visit(node.value), self._mangle(node.attr)
        return lambda look: _attribute(holder(look), name)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Value:
        if not isinstance(node.op, ast.Not):
            raise _Unknown
        operand = self.visit(node.operand)
        return lambda look: not _truth(operand(look))

    def visit_BoolOp(self, node: ast.BoolOp) -> Value:
        values = [self.visit(node.values[0]), *map(self._visit_if_needed, node.values[1:])]
        stops_at = isinstance(node.op, ast.Or)
        return lambda look: _choose(values, stops_at, look)

    def visit_Compare(self, node: ast.Compare) -> Value:
        sides = [self.visit(each) for each in (node.left, *node.comparators)]
        pairs = list(zip(map(type, node.ops), sides, sides[1:]))
        return lambda look: all(_compare(kind, one(look), two(look)) for kind, one, two in pairs)

    def visit_Tuple(self, node: ast.Tuple) -> Value:
        items = [self.visit(each) for each in node.elts]
        return lambda look: tuple(item(look) for item in items)

    def visit_List(self, node: ast.List) -> Value:
        items = [self.visit(each) for each in node.elts]
        return lambda look: [item(look) for item in items]

    def visit_Call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute) and node.func.attr in OF_TEXT and not node.keywords:
            method = getattr(str, node.func.attr)
            values = [self.visit(each) for each in (node.func.value, *node.args)]
            return lambda look: method(*(_check_plain(each(look)) for each in values))
        if node.keywords or getattr(node.func, "id", "") not in ("len", "isinstance"):
            raise _Unknown
        parts = [self.visit(each) for each in (node.func, *node.args)]
        return lambda look: _call(*(each(look) for each in parts))

    def _visit_if_needed(self, node: ast.expr) -> Any:
        """Compile an operand. One that cannot be worked out gives up only if it is asked for."""
        try:
            return self.visit(node)
        except _Unknown:
            return _give_up

    def _mangle(self, name: str) -> str:
        is_private = self._owner and name.startswith("__") and not name.endswith("__")
        return f"_{self._owner}{name}" if is_private else name


def _give_up(_: Lookup) -> Any:
    raise _Unknown


def _choose(values: list[Value], stops_at: bool, look: Lookup) -> Any:
    for value in values[:-1]:
        if _truth(found := value(look)) is stops_at:
            return found
    return values[-1](look)


def _find_in_class(kind: type, name: str) -> Any:
    for each in kind.__mro__:
        if name in (space := each.__dict__):
            return space[name]
    return _MISSING


def _attribute(holder: Any, name: str) -> Any:
    kind = type(holder)
    found = _find_in_class(kind, name)
    runs_code = hasattr(type(found), "__get__") and type(found) is not MemberDescriptorType
    if runs_code or _find_in_class(kind, "__getattribute__") not in PLAIN_LOOKUPS:
        raise _Unknown
    return object.__getattribute__(holder, name)  # which never falls back on `__getattr__`


def _truth(value: Any) -> bool:
    kind = type(value)
    if kind in SCALARS or kind in SIZED:
        return bool(value)
    if _find_in_class(kind, "__bool__") is _find_in_class(kind, "__len__") is _MISSING:
        return True
    raise _Unknown


def _check_plain(value: Any) -> Any:
    kind = type(value)
    if kind in SCALARS:
        return value
    is_small = kind in SIZED and kind is not dict and len(value) <= MOST_ITEMS
    if is_small and SCALARS.issuperset(map(type, value)):
        return value
    raise _Unknown


def _compare(kind: type, left: Any, right: Any) -> Any:
    if kind in (ast.Is, ast.IsNot):
        return (left is right) == (kind is ast.Is)
    is_lookup = kind in (ast.In, ast.NotIn) and type(right) in (dict, set, frozenset)
    return OPERATORS[kind](_check_plain(left), right if is_lookup else _check_plain(right))


def _call(function: Any, value: Any, *others: Any) -> Any:
    if function is len and type(value) in SIZED:
        return len(value, *others)
    if function is isinstance and _find_in_class(type(value), "__class__") is _CLASS:
        (wanted,) = others
        if all(type(each) is type for each in (wanted if type(wanted) is tuple else (wanted,))):
            return issubclass(type(value), wanted)
    raise _Unknown
