"""Which attributes a method's conditions read, and which methods change them."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from scate.supervisor.python.analysis.definitions import Definition, Outline, own_nodes

Methods = Mapping[str, tuple[Outline, Definition]]

_MUTATORS = frozenset(
    {"add", "append", "appendleft", "extend", "insert", "put", "setdefault", "update"}
    | {"clear", "discard", "pop", "popitem", "popleft", "remove"}
)


@dataclass(frozen=True)
class Write:
    attribute: str
    method: Definition
    outline: Outline
    statement: ast.stmt


def reads(function: Definition, roots: Iterable[ast.AST], methods: Methods) -> list[str]:
    """The attributes that these expressions read, also through properties and other methods."""
    found: dict[str, None] = {}
    pending = [(function, list(own_nodes(roots)))]
    for reader, nodes in pending:
        for name in filter(None, map(reader.attribute, nodes)):
            if name in methods and name not in found and len(pending) < 8:
                pending.append((methods[name][1], methods[name][1].nodes))
            found[name] = None
    return [name for name in found if name not in methods]


def writes(methods: Methods) -> list[Write]:
    return [
        Write(attribute, method, outline, statement)
        for outline, method in methods.values()
        for statement in method.nodes
        if isinstance(statement, ast.stmt) and not hasattr(statement, "body")
        for attribute in dict(changed(method, statement))
    ]


def changed(method: Definition, statement: ast.stmt) -> Iterator[tuple[str, str]]:
    """The attributes that a simple statement changes, each with the method most like the change.

    That is `=` for an assignment, and `inner` for a change to one of a collection's items.
    """
    for node in own_nodes([statement]):
        match node:
            case ast.Attribute(ctx=ast.Store() | ast.Del()):
                subject: ast.expr = node
                how = "="
            case ast.Subscript(subject, ast.Slice(), ast.Store()):
                how = "discard"  # nearly always a filter
            case ast.Subscript(subject, _, ast.Store() | ast.Del() as use):
                how = "add" if isinstance(use, ast.Store) else "pop"
            case ast.Call(ast.Attribute(subject, how)) if how in _MUTATORS:
                pass
            case _:
                continue
        while isinstance(subject, ast.Subscript):
            subject, how = subject.value, "inner"
        if attribute := method.attribute(subject):
            yield attribute, how
