"""What a statement does to the rest of the process when its file is imported."""

import ast
from collections.abc import Iterator

from scate.supervisor.python.edit.names import Namespace, last_name
from scate.supervisor.python.source import Function

EXITS = frozenset({"sys.exit", "os._exit", "os.abort", "pytest.exit", "exit", "quit"})

_MUTATORS = frozenset(
    {
        *("append", "extend", "insert", "pop", "popitem", "clear", "setdefault"),
        *("__setitem__", "__delitem__", "__setattr__"),
    }
)
# Projects have pure functions of these names, so they count only if the result is dropped.
_LIKELY_MUTATORS = _MUTATORS | {"add", "discard", "remove", "reverse", "sort", "update"}
_SETTERS = frozenset({"setattr", "delattr", "setitem", "delitem", "reload"})
_IMPORTERS = frozenset({"import_module", "__import__", "importorskip"})


def walk_at_import(node: ast.AST, names: Namespace) -> Iterator[ast.AST]:
    """Walk the nodes that run when a top-level statement does, also in this file's functions."""
    pending, entered = [node], set()
    while pending:
        current = pending.pop()
        yield current
        called: list[ast.expr] = list(getattr(current, "decorator_list", ()))
        if isinstance(current, Function):
            pending += [*current.decorator_list, current.args]
        elif isinstance(current, ast.If) and is_main_guard(current):
            pending += current.orelse
        elif not isinstance(current, ast.Lambda):
            pending += ast.iter_child_nodes(current)
        if isinstance(current, ast.Call):
            called = [current.func]
        for callee in called:
            function = names.definitions.get(names.dotted(callee))
            if isinstance(callee, ast.Lambda):
                pending.append(callee.body)
            elif isinstance(function, Function) and function not in entered:
                entered.add(function)
                pending += function.body


def is_main_guard(statement: ast.AST) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def find_changed(node: ast.AST, names: Namespace) -> str:
    """Find the dotted name of the object that this one node changes in place, or ""."""
    match node:
        case ast.Attribute(ctx=ast.Store() | ast.Del()):
            return f"{origin(node.value, names) or '?'}.{node.attr}"
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            return origin(node.value, names)
        case ast.Call(func=callee, args=[first, *_]) if last_name(callee) in _SETTERS:
            return origin(first, names)
        case ast.Call(func=ast.Attribute(value=owner, attr=method)) if method in _MUTATORS:
            return origin(owner, names)
        case ast.Expr(ast.Call(func=ast.Attribute(owner, method))) if method in _LIKELY_MUTATORS:
            return origin(owner, names)
        case ast.Call(func=ast.Attribute(value=owner, attr="start" | "__enter__")):
            return _find_patched(names.values.get(getattr(owner, "id", ""), owner), names)
    return ""


def _find_patched(patcher: ast.expr, names: Namespace) -> str:
    if isinstance(patcher, ast.Call) and "patch" in names.callee(patcher).split("."):
        return origin(patcher.args[0], names) if patcher.args else "?"
    return ""


def origin(node: ast.expr, names: Namespace, seen: frozenset[str] = frozenset()) -> str:
    """Like `Namespace.dotted`, but it also sees through lookups such as `import_module("a")`."""
    match node:
        case ast.Constant(value=str(path)):
            return path
        case ast.Attribute():
            owner = origin(node.value, names, seen)
            return owner and f"{owner}.{node.attr}"
        case ast.Subscript():
            return origin(node.value, names, seen)
        case ast.Call(func=ast.Name(id="globals" | "locals" | "vars"), args=[]):
            return "globals()"
        case ast.Call(args=[first, *_]) if last_name(node.func) in {*_IMPORTERS, "getattr", "vars"}:
            return origin(first, names, seen)
        case ast.Name(id=name) if name in names.values and name not in seen:
            value = names.values[name]
            return (
                name
                if isinstance(value, ast.Constant)
                else origin(value, names, seen | {name}) or name
            )
    return names.dotted(node)
