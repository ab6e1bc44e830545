"""What an expression is worth when only some names are known. It never runs the project's code."""

import ast
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from scate.supervisor.python.analysis.definitions import dotted

UNKNOWN = object()
"""Any value at all, such as an argument that a test is free to choose."""

_ORDERS: dict[type, Callable[[Any, Any], bool]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@dataclass(frozen=True)
class Member:
    """Something like `State.OPEN`: it differs from the other members of its kind."""

    kind: str
    name: str


SOMETHING = Member("", "")
"""Any value but None."""


def evaluate(node: ast.expr, look_up: Callable[[ast.expr], object]) -> object:
    """A constant, a `Member`, a tuple for any collection, or `UNKNOWN`."""

    def value(inner: ast.expr) -> object:
        return evaluate(inner, look_up)

    match node:
        case ast.Constant(constant):
            return constant
        case ast.Call(ast.Name("len"), [argument]):
            return len(sized) if isinstance(sized := value(argument), tuple | str) else UNKNOWN
        case ast.UnaryOp(ast.Not(), operand):
            return _known(negate(truth(value(operand))))
        case ast.BoolOp(kind, operands):
            return _first_decisive(list(map(value, operands)), isinstance(kind, ast.Or))
        case ast.Compare(left, [comparison], [right]):
            return _known(_compare(value(left), comparison, value(right)))
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _sum(value(left), sign, value(right))
    found = _collection(node, value)
    found = look_up(node) if found is UNKNOWN else found
    return _member(node) if found is UNKNOWN else found


def truth(value: object) -> bool | None:
    return None if value is UNKNOWN or isinstance(value, Member) else bool(value)


def negate(verdict: bool | None) -> bool | None:
    return None if verdict is None else not verdict


def fits(subject: object, pattern: ast.pattern, value: Callable[[ast.expr], object]) -> bool | None:
    match pattern:
        case ast.MatchValue(expected):
            return _equal(subject, value(expected))
        case ast.MatchSingleton(constant):
            return _equal(subject, constant)
        case ast.MatchOr(patterns):
            return _any(fits(subject, option, value) for option in patterns)
        case ast.MatchAs(None):
            return True
    return None


def resize(collection: object, how: str) -> object:
    """A collection after a change, named as by `find_changes`."""
    if how == "clear":
        return ()
    if not isinstance(collection, tuple) or how in ("=", "extend", "update"):
        return UNKNOWN
    if how in ("add", "append", "appendleft", "insert", "put", "setdefault"):
        return (*collection, UNKNOWN)
    return (UNKNOWN,) * (len(collection) - (how != "inner"))


def _collection(node: ast.expr, value: Callable[[ast.expr], object]) -> object:
    match node:
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            starred = any(isinstance(item, ast.Starred) for item in items)
            return UNKNOWN if starred else tuple(map(value, items))
        case ast.Dict([]) | ast.Call(ast.Name("list" | "set" | "dict" | "deque"), [], []):
            return ()
        case ast.ListComp(generators=[first, *_]) if value(first.iter) == ():
            return ()
    return UNKNOWN


def _member(node: ast.expr) -> object:
    kind, _, name = (dotted(node) or "").rpartition(".")
    return Member(kind, name) if name.isupper() and kind[:1].isupper() else UNKNOWN


def _known(verdict: bool | None) -> object:
    return UNKNOWN if verdict is None else verdict


def _any(verdicts: Iterable[bool | None]) -> bool | None:
    seen = set(verdicts)
    return True if True in seen else None if None in seen else False


def _first_decisive(values: list[object], decisive: bool) -> object:
    """`or` stops at the first true value, and `and` at the first false one.

    After an unknown operand only the truth of the result is known, which stands in for it.
    """
    truths = list(map(truth, values))
    end = truths.index(decisive) if decisive in truths else len(values) - 1
    if None not in truths[:end]:
        return values[end]
    return decisive if truths[end] is decisive else UNKNOWN


def _equal(left: object, right: object) -> bool | None:
    if left is UNKNOWN or right is UNKNOWN:
        return None
    if left is None or right is None:
        return left is right
    if isinstance(left, Member) and isinstance(right, Member):
        return left == right if left.kind and left.kind == right.kind else None
    vague = isinstance(left, Member | tuple) or isinstance(right, Member | tuple)
    return None if vague else left == right


def _compare(left: object, comparison: ast.cmpop, right: object) -> bool | None:
    verdict = None
    if isinstance(comparison, ast.Eq | ast.Is | ast.NotEq | ast.IsNot):
        verdict = _equal(left, right)
    elif isinstance(comparison, ast.In | ast.NotIn):
        verdict = _any(_equal(left, item) for item in right) if isinstance(right, tuple) else None
    elif isinstance(left, int | float) and isinstance(right, int | float):
        verdict = _ORDERS[type(comparison)](left, right)
    negative = isinstance(comparison, ast.NotEq | ast.IsNot | ast.NotIn)
    return negate(verdict) if negative else verdict


def _sum(left: object, sign: ast.operator, right: object) -> object:
    if isinstance(left, int) and isinstance(right, int):
        return left + right if isinstance(sign, ast.Add) else left - right
    return UNKNOWN
