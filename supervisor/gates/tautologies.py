"""Assertions whose outcome does not depend on the code under test."""

import ast
import operator
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from typing import Any

from scate.supervisor.python.edit.names import (
    Namespace,
    assignment,
    bindings,
    last_name,
    literal,
    parameters,
    root_of,
)
from scate.supervisor.python.source import Function

MOCKS = frozenset({"Mock", "MagicMock", "AsyncMock", "NonCallableMock"})
_PURE = frozenset(
    {
        *("abs", "all", "any", "bool", "callable", "dict", "float", "frozenset", "int", "len"),
        *("isinstance", "list", "max", "min", "object", "range", "repr", "round", "set", "str"),
        *("sorted", "sum", "tuple", "type", "pytest.approx", "types.SimpleNamespace"),
    }
)
_COMPARISONS: Mapping[type[ast.cmpop], Callable[[Any, Any], object]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Is: operator.eq,
    ast.IsNot: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_OPPOSITES = ({ast.Eq, ast.NotEq}, {ast.Is, ast.IsNot}, {ast.In, ast.NotIn})
_UNKNOWN = object()


def read_truth(node: ast.expr) -> bool | None:
    """Read the truth of a condition off its text, if that can be done."""
    match node:
        case ast.UnaryOp(op=ast.Not()):
            inner = read_truth(node.operand)
            return None if inner is None else not inner
        case ast.BoolOp():
            parts, decisive = (
                [read_truth(part) for part in node.values],
                isinstance(node.op, ast.Or),
            )
            return decisive if decisive in parts else None if None in parts else not decisive
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items) if items:
            return None if all(isinstance(item, ast.Starred) for item in items) else True
        case ast.Lambda() | ast.GeneratorExp():
            return True
        case ast.JoinedStr():
            return any(isinstance(part, ast.Constant) for part in node.values) or None
        case ast.Compare(ops=[op], comparators=[right]) if type(op) in _COMPARISONS:
            return _compare(literal(node.left, _UNKNOWN), op, literal(right, _UNKNOWN))
    value = literal(node, _UNKNOWN)
    return None if value is _UNKNOWN else bool(value)


def _compare(left: object, op: ast.cmpop, right: object) -> bool | None:
    try:
        return None if _UNKNOWN in (left, right) else bool(_COMPARISONS[type(op)](left, right))
    except TypeError:
        return None


class FixedValues:
    """Which expressions in one function are fixed by the function's own text.

    `given` are calls and names to take as fixed too, such as those that a mock answers.
    """

    def __init__(
        self, function: Function, names: Namespace, given: Collection[ast.AST | str] = ()
    ) -> None:
        self.names = names
        self.given = given
        self.nodes = list(ast.walk(function))
        self.bound = Counter(name for part in function.body for name in bindings(part))
        self.bound.update(parameters(function))
        self.bound.update(n for s in self.nodes if isinstance(s, ast.Nonlocal) for n in s.names)
        self.bound.update(n for s in self.nodes if isinstance(s, ast.Global) for n in s.names)
        self.body = list(_list_unconditional(function.body))
        assigned = filter(None, map(assignment, self.body))
        self.values = {name: value for name, value in assigned if self.bound[name] == 1}
        # Assume that every variable is fixed, and give up on each that turns out not to be.
        self.fixed = set(self.values)
        while moving := {name for name in self.fixed if not self._stays_fixed(name)}:
            self.fixed -= moving

    def always_holds(self, test: ast.expr) -> bool:
        if (known := read_truth(test)) is not None:
            return known
        if self.is_fixed(test):
            return True
        match test:
            case ast.BoolOp(op=ast.Or(), values=parts):
                covered = any(_contradict(a, b) for a in parts for b in parts)
                varying = [part for part in parts if not self.is_fixed(part)]
                return covered or any(map(self.always_holds, varying))
            case ast.BoolOp(values=parts):
                return all(map(self.always_holds, parts))
            case ast.Compare(left=left, ops=[op], comparators=[right]):
                return self._compares_nothing(left, op, right)
            case ast.Call(func=ast.Name(id="isinstance"), args=[_, ast.Name(id="object")]):
                return True
        return False

    def _compares_nothing(self, left: ast.expr, op: ast.cmpop, right: ast.expr) -> bool:
        if isinstance(left, ast.Call) and last_name(left.func) == "len":
            return (type(op), literal(right)) in ((ast.GtE, 0), (ast.Gt, -1))
        if isinstance(op, ast.Is):
            # `a.b is a.b` checks that a property is cached.
            return isinstance(left, ast.Name) and self._are_same(left, right)
        if not isinstance(op, ast.Eq | ast.LtE | ast.GtE):
            return False
        maker = getattr(self.values.get(last_name(root_of(left))), "func", left)
        is_mock = last_name(maker) in MOCKS
        configured = is_mock and last_name(left) == "return_value" and self.is_fixed(right)
        return configured or self._are_same(left, right)

    def _are_same(self, left: ast.expr, right: ast.expr) -> bool:
        first, second = self._follow_alias(left), self._follow_alias(right)
        calls = any(isinstance(part, ast.Call) for part in ast.walk(first))
        return not calls and ast.dump(first) == ast.dump(second)

    def _follow_alias(self, node: ast.expr) -> ast.expr:
        value = self.values.get(getattr(node, "id", ""))
        return value if isinstance(value, ast.Name) and self.bound[value.id] == 1 else node

    def is_fixed(self, node: ast.AST) -> bool:
        if node in self.given:
            return True
        match node:
            case ast.Name(id=name):
                return name in self.fixed or name in self.given or self._is_fixed_global(node)
            case ast.Attribute() if self._is_library(node):
                return True
            case ast.Lambda():
                return self.is_fixed(node.body)
            case ast.Yield() | ast.YieldFrom():
                return False
        return all(map(self.is_fixed, ast.iter_child_nodes(node)))

    def _is_fixed_global(self, node: ast.Name) -> bool:
        if node.id in self.bound:
            return False
        if node.id in self.names.values:
            return node.id.isupper() and _is_immutable(self.names.values[node.id])
        return node.id not in self.names.definitions and self._is_library(node)

    def _is_library(self, node: ast.expr) -> bool:
        dotted = self.names.dotted(node)
        return dotted in _PURE or (last_name(node) in MOCKS and "mock" in dotted)

    def _stays_fixed(self, name: str) -> bool:
        value = self.values[name]
        if not self.is_fixed(value):
            return False
        if _is_immutable(value) or value in self.given:
            return True
        # A list or a mock may be changed by whatever gets hold of it.
        harmless = {
            part
            for statement in self.body
            if self._is_closed(statement)
            for part in ast.walk(statement)
        }
        return all(n in harmless for n in self.nodes if isinstance(n, ast.Name) and n.id == name)

    def _is_closed(self, statement: ast.stmt) -> bool:
        """Whether a statement involves nothing but fixed values."""
        match statement:
            case ast.Expr(value=ast.Call() as call) if is_unittest_assertion(call):
                return all(map(self.is_fixed, call.args))
            case ast.Assert() | ast.Assign() | ast.AnnAssign() | ast.Expr():
                return self.is_fixed(statement)
        return False


def is_unittest_assertion(call: ast.Call) -> bool:
    return last_name(root_of(call)) == "self" and last_name(call.func).startswith("assert")


def read_condition(call: ast.Call) -> ast.expr | None:
    """Read what `assertEqual(a, b)` and its kin check, as an `assert` would say it."""
    name = last_name(call.func).replace("_", "").lower().removeprefix("assert")
    match name, call.args:
        case "true", [first, *_]:
            return first
        case "false", [first, *_]:
            return ast.UnaryOp(ast.Not(), first)
        case "isnone" | "isnotnone", [first, *_]:
            op = ast.Is() if name == "isnone" else ast.IsNot()
            return ast.Compare(first, [op], [ast.Constant(None)])
        case "isinstance", [first, second, *_]:
            return ast.Call(ast.Name("isinstance", ast.Load()), [first, second], [])
        case _, [first, second, *_] if name in _OPERATORS:
            return ast.Compare(first, [_OPERATORS[name]()], [second])
    return None


_OPERATORS: Mapping[str, type[ast.cmpop]] = {
    **dict.fromkeys(("equal", "almostequal", "listequal", "dictequal", "arrayequal"), ast.Eq),
    "notequal": ast.NotEq,
    "is": ast.Is,
    "isnot": ast.IsNot,
    "in": ast.In,
    "notin": ast.NotIn,
    "greater": ast.Gt,
    "greaterequal": ast.GtE,
    "less": ast.Lt,
    "lessequal": ast.LtE,
}


def _list_unconditional(body: list[ast.stmt]) -> list[ast.stmt]:
    """List the statements that run whatever the code under test does, unless it raises."""
    found = []
    for statement in body:
        found.append(statement)
        # Another context manager may swallow an exception, and so skip part of its block.
        if isinstance(statement, ast.With) and "patch" in ast.unparse(statement.items[0]):
            found += _list_unconditional(statement.body)
    return found


def _is_immutable(node: ast.expr) -> bool:
    allowed = (ast.Constant, ast.Tuple, ast.BinOp, ast.UnaryOp)
    return all(isinstance(n, allowed) for n in ast.walk(node) if isinstance(n, ast.expr))


def _contradict(first: ast.expr, second: ast.expr) -> bool:
    """Whether exactly one of the two must hold."""
    match first, second:
        case _, ast.UnaryOp(op=ast.Not(), operand=negated):
            return ast.dump(first) == ast.dump(negated)
        case ast.Compare(a, [one], [b]), ast.Compare(c, [other], [d]):
            same = (ast.dump(a), ast.dump(b)) == (ast.dump(c), ast.dump(d))
            return same and {type(one), type(other)} in _OPPOSITES
    return False
