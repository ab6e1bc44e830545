"""Walks through a method with what is known of its object, taking each way that may be open."""

import ast
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from scate.supervisor.python.analysis.attributes import Methods, changed
from scate.supervisor.python.analysis.constructors import arguments
from scate.supervisor.python.analysis.definitions import (
    Definition,
    Scope,
    is_text,
    last_name,
    own_nodes,
)
from scate.supervisor.python.analysis.paths import Loop, Try, With
from scate.supervisor.python.analysis.values import (
    SOMETHING,
    UNKNOWN,
    evaluate,
    fits,
    resized,
    truth,
)

Facts = frozenset[tuple[str, object]]
"""Names with their values. A name that is not among them is unknown."""

Point = tuple[ast.AST | None, bool | None]
"""A statement that runs, or one way out of a choice."""

N = TypeVar("N", bound=ast.AST)

_FUEL = 10_000
_DEEPEST_CALL = 3
_MOST_WORLDS = 16
_MAY_GIVE_NONE = frozenset({"get", "getattr", "getenv", "match", "next", "pop", "search"})
"""What any other call gives is taken not to be None, when it is stored in an attribute."""


class OutOfFuelError(Exception):
    """The class is too big to walk through any further."""


@dataclass(frozen=True)
class World:
    attributes: Facts = frozenset()
    names: Facts = frozenset()
    writes: frozenset[int] = frozenset()
    """The lines that have changed an attribute."""
    leaving: type[ast.stmt] | None = None
    """The kind of jump that is under way."""


@dataclass(frozen=True)
class _Digest:
    """What a statement touches. It is run many times, and read only once."""

    calls: list[ast.AST]
    """Its uses of the object's own methods and properties."""
    changes: list[tuple[str, str]]
    used: set[str]
    stored: set[str]


@dataclass
class Rehearsal:
    methods: Methods
    watched: Collection[str]
    """The attributes that matter. To follow the others would only multiply the states."""
    constants: Mapping[str, object]
    reached: list[Point] = field(default_factory=list)
    _stack: list[Definition] = field(default_factory=list)
    _digests: dict[ast.stmt, _Digest] = field(default_factory=dict)
    _fuel: int = _FUEL

    def call(self, method: Definition, world: World, names: Facts = frozenset()) -> list[World]:
        """The worlds that a call may end in. Those in which it raised are still leaving."""
        self._stack.append(method)
        ends = self._block(method.node.body, [replace(world, names=names)])
        self._stack.pop()
        return _distinct(
            replace(end, names=world.names, leaving=ast.Raise if end.leaving is ast.Raise else None)
            for end in ends
        )

    def value(self, node: ast.expr, world: World) -> object:
        return evaluate(node, lambda inner: self._look_up(inner, world))

    def _block(self, block: Sequence[ast.stmt], worlds: list[World]) -> list[World]:
        for statement in block:
            worlds = _going_on(worlds, self._statement, statement)
        return worlds

    def _statement(self, statement: ast.stmt, world: World) -> list[World]:
        self._burn()
        self.reached.append((statement, None))
        if isinstance(statement, Scope):
            return [world]
        worlds = [world]
        for node in self._digest(statement).calls:
            worlds = _going_on(worlds, self._helper, node)
        return _going_on(worlds, self._effect, statement)

    def _digest(self, statement: ast.stmt) -> _Digest:
        if statement not in self._digests:
            self._digests[statement] = _digest(self._stack[-1], statement, self.methods)
        return self._digests[statement]

    def _effect(self, statement: ast.stmt, world: World) -> list[World]:
        match statement:
            case ast.If(test, body, orelse):
                ways = self._ways(statement, truth(self.value(test, world)))
                return [
                    end for way in ways for end in self._block(body if way else orelse, [world])
                ]
            case ast.Assert(test):
                return [] if truth(self.value(test, world)) is False else [world]
            case ast.Match():
                return self._match(statement, world)
            case ast.Return() | ast.Raise() | ast.Break() | ast.Continue():
                return [replace(self._store(statement, world), leaving=type(statement))]
        if isinstance(statement, Loop):
            return self._loop(statement, world)
        if isinstance(statement, Try):
            return self._try(statement, world)
        if isinstance(statement, With):
            return self._block(statement.body, [world])
        return [self._store(statement, world)]

    def _ways(self, choice: ast.AST, verdict: bool | None) -> list[bool]:
        ways = [True, False] if verdict is None else [verdict]
        self.reached += [(choice, way) for way in ways]
        return ways

    def _loop(self, loop: Loop, world: World) -> list[World]:
        """The body runs once at most, with no trust in the names that it assigns."""
        head = loop.test if isinstance(loop, ast.While) else loop.iter
        ways = self._ways(loop, truth(self.value(head, world)))
        ends = self._block(loop.body, [_forget(world, self._digest(loop))]) if True in ways else []
        ends = [replace(e, leaving=None) if e.leaving is ast.Continue else e for e in ends]
        ends += [world] if False in ways else []
        if any(not end.leaving for end in ends):
            self.reached.append((loop, False))
        ends = self._block(loop.orelse, ends)
        return [replace(e, leaving=None) if e.leaving is ast.Break else e for e in ends]

    def _try(self, attempt: Try, world: World) -> list[World]:
        tried = self._block(attempt.body, [world])
        raised = [world, *(replace(w, leaving=None) for w in tried if w.leaving is ast.Raise)]
        ends = self._block(attempt.orelse, tried)
        for handler in attempt.handlers:
            self.reached.append((handler, None))
            ends = [*ends, *self._block(handler.body, raised)]
        return [
            replace(last, leaving=last.leaving or end.leaving)
            for end in ends
            for last in self._block(attempt.finalbody, [replace(end, leaving=None)])
        ]

    def _match(self, statement: ast.Match, world: World) -> list[World]:
        subject, ends = self.value(statement.subject, world), []
        for case in statement.cases:
            self.reached.append((case, None))
            verdict = fits(subject, case.pattern, lambda node: self.value(node, world))
            if case.guard and verdict is not False:
                allowed = truth(self.value(case.guard, world))
                verdict = verdict if allowed else allowed
            ways = self._ways(case, verdict)
            ends += self._block(case.body, [world]) if True in ways else []
            if False not in ways:
                return ends
        return [*ends, world]

    def _store(self, statement: ast.stmt, world: World) -> World:
        method = self._stack[-1]
        target, value = self._assignment(statement, world)
        world = _forget(world, self._digest(statement))
        if isinstance(target, ast.Name):
            world = replace(world, names=_with(world.names, target.id, value))
        for name, how in self._digest(statement).changes:
            if name in self.watched:
                plain = target and method.attribute(target) == name
                new = value if plain else resized(dict(world.attributes).get(name), how)
                attributes = _with(world.attributes, name, new)
                world = replace(
                    world, attributes=attributes, writes=world.writes | {statement.lineno}
                )
        return world

    def _assignment(self, statement: ast.stmt, world: World) -> tuple[ast.expr | None, object]:
        """The one thing that a statement plainly changes, and its new value."""
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value):
                result = self.value(value, world)
                made = isinstance(value, ast.Call) and last_name(value) not in _MAY_GIVE_NONE
                kept = made and isinstance(target, ast.Attribute)
                return target, SOMETHING if kept and result is UNKNOWN else result
            case ast.AugAssign(target, sign, value):
                return target, self.value(ast.BinOp(target, sign, value), world)
        return None, UNKNOWN

    def _callee(self, node: ast.AST) -> Definition | None:
        """The method that `self.name(...)` calls, or the property that `self.name` reads."""
        called = isinstance(node, ast.Call)
        name = self._stack[-1].attribute(getattr(node, "func", node)) if self._stack else None
        if not name or name not in self.methods or len(self._stack) > _DEEPEST_CALL:
            return None
        method = self.methods[name][1]
        return method if method.is_property != called and method not in self._stack else None

    def _helper(self, node: ast.AST, world: World) -> list[World]:
        method = self._callee(node)
        return self.call(method, world, self._bind(method, node, world)) if method else [world]

    def _bind(self, method: Definition, call: ast.AST, world: World) -> Facts:
        if not isinstance(call, ast.Call) or any(isinstance(a, ast.Starred) for a in call.args):
            return frozenset()
        names = [parameter.arg for parameter in method.parameters[bool(method.receiver) :]]
        given = dict(zip(names, call.args, strict=False))
        given |= {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
        if spread := arguments(method).vararg:
            given = {spread.arg: ast.Tuple(call.args)} if not names else {}
        return facts((name, self.value(node, world)) for name, node in given.items())

    def _look_up(self, node: ast.expr, world: World) -> object:
        self._burn()
        if isinstance(node, ast.Name):
            return dict(world.names).get(node.id, self.constants.get(node.id, UNKNOWN))
        if method := self._callee(node):
            return self._result(method, replace(world, names=self._bind(method, node, world)))
        name = self._stack[-1].attribute(node) if self._stack else None
        return dict(world.attributes).get(name or "", UNKNOWN)

    def _result(self, method: Definition, world: World) -> object:
        """What a method returns, if it does nothing else."""
        match [statement for statement in method.node.body if not is_text(statement)]:
            case [ast.Return(ast.expr() as returned)]:
                self._stack.append(method)
                result = self.value(returned, world)
                self._stack.pop()
                return result
        return UNKNOWN

    def _burn(self) -> None:
        self._fuel -= 1
        if self._fuel < 0:
            raise OutOfFuelError


def facts(pairs: Iterable[tuple[str, object]]) -> Facts:
    return frozenset((name, value) for name, value in dict(pairs).items() if value is not UNKNOWN)


def _with(known: Facts, name: str, value: object) -> Facts:
    return facts([*known, (name, value)])


def _digest(method: Definition, statement: ast.stmt, methods: Methods) -> _Digest:
    heads = own_nodes(n for n in ast.iter_child_nodes(statement) if isinstance(n, ast.expr))
    calls = [node for node in heads if method.attribute(getattr(node, "func", node)) in methods]
    if hasattr(statement, "body") and not isinstance(statement, Loop):
        return _Digest(calls, [], set(), set())
    names = [node for node in own_nodes([statement]) if isinstance(node, ast.Name)]
    stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
    return _Digest(calls, list(changed(method, statement)), {name.id for name in names}, stored)


def _forget(world: World, digest: _Digest) -> World:
    """Drops the names that a statement assigns, and the collections that it may change."""
    stale = {
        (name, value)
        for name, value in world.names
        if name in (digest.used if isinstance(value, tuple) else digest.stored)
    }
    return replace(world, names=world.names - stale) if stale else world


def _going_on(worlds: list[World], step: Callable[[N, World], list[World]], node: N) -> list[World]:
    """Takes a step in each world that is not jumping."""
    return _distinct(end for w in worlds for end in ([w] if w.leaving else step(node, w)))


def _distinct(worlds: Iterable[World]) -> list[World]:
    """Of too many, those that go on are kept first."""
    every = sorted(dict.fromkeys(worlds), key=lambda world: world.leaving is not None)
    return every[:_MOST_WORLDS]
