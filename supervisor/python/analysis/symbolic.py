"""Runs a method symbolically on what is known of its object, taking each way that may be open.

It never runs the project's code.
"""

import ast
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from scate.supervisor.python.analysis.classes import Methods, find_changes, read_arguments
from scate.supervisor.python.analysis.definitions import (
    Definition,
    dotted_name,
    is_text,
    short_name,
    walk_own,
)
from scate.supervisor.python.analysis.paths import Loop, Try, With
from scate.supervisor.python.analysis.settled import COMPARISONS
from scate.supervisor.python.source import DefinitionNode

Facts = frozenset[tuple[str, object]]
"""Names with their values. A name that is not among them is unknown."""

Point = tuple[ast.AST | None, bool | None]
"""A statement that runs, or one way out of a choice."""

N = TypeVar("N", bound=ast.AST)

_FUEL = 10_000
_DEEPEST_CALL = 3
_MOST_STATES = 16
_MAY_GIVE_NONE = frozenset({"get", "getattr", "getenv", "match", "next", "pop", "search"})
"""What any other call gives is taken not to be None, when it is stored in an attribute."""

UNKNOWN = object()
"""Any value at all, such as an argument that a test is free to choose."""


class OutOfFuelError(Exception):
    """The class is too big to walk through any further."""


@dataclass(frozen=True)
class SymbolicState:
    attributes: Facts = frozenset()
    names: Facts = frozenset()
    writes: frozenset[int] = frozenset()
    """The lines that have changed an attribute."""
    leaving: type[ast.stmt] | None = None
    """The kind of jump that is under way."""


@dataclass(frozen=True)
class _Footprint:
    """What a statement touches. It is run many times, and read only once."""

    calls: list[ast.AST]
    """Its uses of the object's own methods and properties."""
    changes: list[tuple[str, str]]
    used: set[str]
    stored: set[str]


@dataclass
class SymbolicRun:
    methods: Methods
    watched: Collection[str]
    """The attributes that matter. To follow the others would only multiply the states."""
    constants: Mapping[str, object]
    reached: list[Point] = field(default_factory=list)
    _stack: list[Definition] = field(default_factory=list)
    _footprints: dict[ast.stmt, _Footprint] = field(default_factory=dict)
    _fuel: int = _FUEL

    def call(
        self, method: Definition, state: SymbolicState, names: Facts = frozenset()
    ) -> list[SymbolicState]:
        """The states that a call may end in. Those in which it raised are still leaving."""
        self._stack.append(method)
        ends = self._run_block(method.node.body, [replace(state, names=names)])
        self._stack.pop()
        return _deduplicate(
            replace(end, names=state.names, leaving=ast.Raise if end.leaving is ast.Raise else None)
            for end in ends
        )

    def value(self, node: ast.expr, state: SymbolicState) -> object:
        return evaluate(node, lambda inner: self._look_up(inner, state))

    def _run_block(
        self, block: Sequence[ast.stmt], states: list[SymbolicState]
    ) -> list[SymbolicState]:
        for statement in block:
            states = _advance(states, self._run_statement, statement)
        return states

    def _run_statement(self, statement: ast.stmt, state: SymbolicState) -> list[SymbolicState]:
        self._burn_fuel()
        self.reached.append((statement, None))
        if isinstance(statement, DefinitionNode):
            return [state]
        states = [state]
        for node in self._footprint(statement).calls:
            states = _advance(states, self._run_helper, node)
        return _advance(states, self._apply, statement)

    def _footprint(self, statement: ast.stmt) -> _Footprint:
        if statement not in self._footprints:
            self._footprints[statement] = _find_footprint(self._stack[-1], statement, self.methods)
        return self._footprints[statement]

    def _apply(self, statement: ast.stmt, state: SymbolicState) -> list[SymbolicState]:
        match statement:
            case ast.If(test, body, orelse):
                ways = self._list_ways(statement, truth(self.value(test, state)))
                return [
                    end for way in ways for end in self._run_block(body if way else orelse, [state])
                ]
            case ast.Assert(test):
                return [] if truth(self.value(test, state)) is False else [state]
            case ast.Match():
                return self._run_match(statement, state)
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                return [replace(self._store(statement, state), leaving=type(statement))]
        if isinstance(statement, Loop):
            return self._run_loop(statement, state)
        if isinstance(statement, Try):
            return self._run_try(statement, state)
        if isinstance(statement, With):
            return self._run_block(statement.body, [state])
        return [self._store(statement, state)]

    def _list_ways(self, choice: ast.AST, verdict: bool | None) -> list[bool]:
        ways = [True, False] if verdict is None else [verdict]
        self.reached += [(choice, way) for way in ways]
        return ways

    def _run_loop(self, loop: Loop, state: SymbolicState) -> list[SymbolicState]:
        """Run the body once at most, with no trust in the names that it assigns."""
        head = loop.test if isinstance(loop, ast.While) else loop.iter
        ways = self._list_ways(loop, truth(self.value(head, state)))
        entering = [_forget(state, self._footprint(loop))] if True in ways else []
        ends = self._run_block(loop.body, entering)
        ends = [replace(e, leaving=None) if e.leaving is ast.Continue else e for e in ends]
        ends += [state] if False in ways else []
        if any(not end.leaving for end in ends):
            self.reached.append((loop, False))
        ends = self._run_block(loop.orelse, ends)
        return [replace(e, leaving=None) if e.leaving is ast.Break else e for e in ends]

    def _run_try(self, attempt: Try, state: SymbolicState) -> list[SymbolicState]:
        tried = self._run_block(attempt.body, [state])
        raised = [state, *(replace(w, leaving=None) for w in tried if w.leaving is ast.Raise)]
        ends = self._run_block(attempt.orelse, tried)
        for handler in attempt.handlers:
            self.reached.append((handler, None))
            ends = [*ends, *self._run_block(handler.body, raised)]
        return [
            replace(last, leaving=last.leaving or end.leaving)
            for end in ends
            for last in self._run_block(attempt.finalbody, [replace(end, leaving=None)])
        ]

    def _run_match(self, statement: ast.Match, state: SymbolicState) -> list[SymbolicState]:
        subject, ends = self.value(statement.subject, state), []
        for case in statement.cases:
            self.reached.append((case, None))
            verdict = fits(subject, case.pattern, lambda node: self.value(node, state))
            if case.guard and verdict is not False:
                allowed = truth(self.value(case.guard, state))
                verdict = verdict if allowed else allowed
            ways = self._list_ways(case, verdict)
            ends += self._run_block(case.body, [state]) if True in ways else []
            if False not in ways:
                return ends
        return [*ends, state]

    def _store(self, statement: ast.stmt, state: SymbolicState) -> SymbolicState:
        method = self._stack[-1]
        target, value = self._read_assignment(statement, state)
        state = _forget(state, self._footprint(statement))
        if isinstance(target, ast.Name):
            state = replace(state, names=_set_fact(state.names, target.id, value))
        for name, how in self._footprint(statement).changes:
            if name in self.watched:
                plain = target and method.attribute(target) == name
                new = value if plain else resize(dict(state.attributes).get(name), how)
                attributes = _set_fact(state.attributes, name, new)
                state = replace(
                    state, attributes=attributes, writes=state.writes | {statement.lineno}
                )
        return state

    def _read_assignment(
        self, statement: ast.stmt, state: SymbolicState
    ) -> tuple[ast.expr | None, object]:
        """The one thing that a statement plainly changes, and its new value."""
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                result = self.value(value, state)
                made = isinstance(value, ast.Call) and short_name(value) not in _MAY_GIVE_NONE
                kept = made and isinstance(target, ast.Attribute)
                return target, SOMETHING if kept and result is UNKNOWN else result
            case ast.AugAssign(target, sign, value):
                return target, self.value(ast.BinOp(target, sign, value), state)
        return None, UNKNOWN

    def _find_callee(self, node: ast.AST) -> Definition | None:
        """The method that `self.name(...)` calls, or the property that `self.name` reads."""
        called = isinstance(node, ast.Call)
        name = self._stack[-1].attribute(getattr(node, "func", node)) if self._stack else None
        if not name or name not in self.methods or len(self._stack) > _DEEPEST_CALL:
            return None
        method = self.methods[name][1]
        return method if method.is_property != called and method not in self._stack else None

    def _run_helper(self, node: ast.AST, state: SymbolicState) -> list[SymbolicState]:
        method = self._find_callee(node)
        return self.call(method, state, self._bind(method, node, state)) if method else [state]

    def _bind(self, method: Definition, call: ast.AST, state: SymbolicState) -> Facts:
        if not isinstance(call, ast.Call) or any(isinstance(a, ast.Starred) for a in call.args):
            return frozenset()
        names = [parameter.arg for parameter in method.parameters[bool(method.receiver) :]]
        given = dict(zip(names, call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if spread := read_arguments(method).vararg:
            given = {spread.arg: ast.Tuple(call.args)} if not names else {}
        return make_facts((name, self.value(node, state)) for name, node in given.items())

    def _look_up(self, node: ast.expr, state: SymbolicState) -> object:
        self._burn_fuel()
        if isinstance(node, ast.Name):
            return dict(state.names).get(node.id, self.constants.get(node.id, UNKNOWN))
        if method := self._find_callee(node):
            names = self._bind(method, node, state)
            return self._evaluate_call(method, replace(state, names=names))
        name = self._stack[-1].attribute(node) if self._stack else None
        return dict(state.attributes).get(name or "", UNKNOWN)

    def _evaluate_call(self, method: Definition, state: SymbolicState) -> object:
        """What a method returns, if it does nothing else."""
        match [statement for statement in method.node.body if not is_text(statement)]:
            case [ast.Return(ast.expr() as returned)]:
                self._stack.append(method)
                result = self.value(returned, state)
                self._stack.pop()
                return result
        return UNKNOWN

    def _burn_fuel(self) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise OutOfFuelError


def make_facts(pairs: Iterable[tuple[str, object]]) -> Facts:
    return frozenset((name, value) for name, value in dict(pairs).items() if value is not UNKNOWN)


def _set_fact(known: Facts, name: str, value: object) -> Facts:
    return make_facts([*known, (name, value)])


def _find_footprint(method: Definition, statement: ast.stmt, methods: Methods) -> _Footprint:
    heads = walk_own(n for n in ast.iter_child_nodes(statement) if isinstance(n, ast.expr))
    calls = [node for node in heads if method.attribute(getattr(node, "func", node)) in methods]
    if hasattr(statement, "body") and not isinstance(statement, Loop):
        return _Footprint(calls, [], set(), set())
    names = [node for node in walk_own([statement]) if isinstance(node, ast.Name)]
    stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return _Footprint(
        calls, list(find_changes(method, statement)), {name.id for name in names}, stored
    )


def _forget(state: SymbolicState, footprint: _Footprint) -> SymbolicState:
    """Drop the names that a statement assigns, and the collections that it may change."""
    stale = {
        (name, value)
        for name, value in state.names
        if name in (footprint.used if isinstance(value, tuple) else footprint.stored)
    }
    return replace(state, names=state.names - stale) if stale else state


def _advance(
    states: list[SymbolicState], step: Callable[[N, SymbolicState], list[SymbolicState]], node: N
) -> list[SymbolicState]:
    """Take a step in each state that is not jumping."""
    return _deduplicate(end for w in states for end in ([w] if w.leaving else step(node, w)))


def _deduplicate(states: Iterable[SymbolicState]) -> list[SymbolicState]:
    """Keep each state once. Of too many, those that go on are kept first."""
    every = sorted(dict.fromkeys(states), key=lambda state: state.leaving is not None)
    return every[:_MOST_STATES]


@dataclass(frozen=True)
class Member:
    """Something like `State.OPEN`: it differs from the other members of its kind."""

    kind: str
    name: str


SOMETHING = Member("", "")
"""Any value but None."""


def evaluate(node: ast.expr, look_up: Callable[[ast.expr], object]) -> object:
    """Evaluate a node to a constant, a `Member`, a tuple for any collection, or `UNKNOWN`."""

    def value(inner: ast.expr) -> object:
        return evaluate(inner, look_up)

    match node:
        case ast.Constant(constant):
            return constant
        case ast.Call(ast.Name("len"), [argument]):
            return len(sized) if isinstance(sized := value(argument), tuple | str) else UNKNOWN
        case ast.UnaryOp(ast.Not(), operand):
            return _to_value(negate(truth(value(operand))))
        case ast.BoolOp(kind, operands):
            return _first_decisive(list(map(value, operands)), isinstance(kind, ast.Or))
        case ast.Compare(left, [comparison], [right]):
            return _to_value(_compare(value(left), comparison, value(right)))
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right):
            return _sum(value(left), sign, value(right))
    found = _evaluate_collection(node, value)
    found = look_up(node) if found is UNKNOWN else found
    return _evaluate_member(node) if found is UNKNOWN else found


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


def _evaluate_collection(node: ast.expr, value: Callable[[ast.expr], object]) -> object:
    match node:
        case ast.Tuple(items) | ast.List(items) | ast.Set(items):
            starred = any(isinstance(item, ast.Starred) for item in items)
            return UNKNOWN if starred else tuple(map(value, items))
        case ast.Dict([]) | ast.Call(ast.Name("list" | "set" | "dict" | "deque"), [], []):
            return ()
        case ast.ListComp(generators=[first, *_]) if value(first.iter) == ():
            return ()
    return UNKNOWN


def _evaluate_member(node: ast.expr) -> object:
    kind, _, name = (dotted_name(node) or "").rpartition(".")
    return Member(kind, name) if name.isupper() and kind[:1].isupper() else UNKNOWN


def _to_value(verdict: bool | None) -> object:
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
        verdict = COMPARISONS[type(comparison)](left, right)
    negative = isinstance(comparison, ast.NotEq | ast.IsNot | ast.NotIn)
    return negate(verdict) if negative else verdict


def _sum(left: object, sign: ast.operator, right: object) -> object:
    if isinstance(left, int) and isinstance(right, int):
        return left + right if isinstance(sign, ast.Add) else left - right
    return UNKNOWN
