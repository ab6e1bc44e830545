"""Which names a piece of code binds and reads, what they stand for, and what it does to them."""

import ast
import re
from collections.abc import Iterable, Iterator
from typing import Any

from scate.supervisor.python.source import DefinitionNode, Function, flatten, parse

Import = ast.Import | ast.ImportFrom
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def find_identifiers(text: str) -> set[str]:
    """Every word by which a file might refer to something in another file, fixtures included."""
    source = parse(text)
    return mentions(source.tree) if source else set(re.findall(r"[^\W\d]\w*", text))


def mentions(tree: ast.AST) -> set[str]:
    found: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(id=name) | ast.Attribute(attr=name) | ast.arg(arg=name):
                found.add(name)
            case ast.alias(name=path) | ast.ImportFrom(module=str(path)):
                found.update(path.split("."))
            case ast.Constant(value=str(text)) if re.fullmatch(r"[\w.:]+(, ?\w+)*", text):
                found.update(re.findall(r"[^\W\d]\w*", text))
    return found


def strings(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def literal(node: ast.expr | None, default: object = None) -> Any:
    """The value of a literal, or the default for anything else."""
    try:
        return default if node is None else ast.literal_eval(node)
    except (ValueError, TypeError):
        return default


def argument(call: ast.Call, name: str, position: int | None = None) -> ast.expr | None:
    if position is not None and position < len(call.args):
        return call.args[position]
    return next((keyword.value for keyword in call.keywords if keyword.arg == name), None)


def parameters(function: Function | ast.Lambda) -> list[str]:
    spec = function.args
    every = [*spec.posonlyargs, *spec.args, spec.vararg, *spec.kwonlyargs, spec.kwarg]
    return [parameter.arg for parameter in every if parameter]


def root_of(node: ast.expr) -> ast.expr:
    """The `a` of `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node


def last_name(node: ast.expr) -> str:
    """The `c` of `a.b.c`, or of `c`."""
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def alias_origin(statement: Import, alias: ast.alias) -> str:
    """The dotted path of what an import binds."""
    if isinstance(statement, ast.Import):
        return alias.name if alias.asname else alias_name(alias)
    return "." * statement.level + ".".join(filter(None, [statement.module, alias.name]))


def bindings(node: ast.AST) -> Iterator[str]:
    """The names that code binds or deletes in its own scope, once for each time."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            yield node.name
            return
        case ast.Lambda():
            return
        case ast.comprehension():
            for part in (node.iter, *node.ifs):
                yield from bindings(part)
            return
        case ast.alias():
            yield alias_name(node)
        case ast.Name(ctx=ast.Store() | ast.Del()):
            yield node.id
        case ast.ExceptHandler(name=str(name)) | ast.MatchAs(name=str(name)):
            yield name
    for child in ast.iter_child_nodes(node):
        yield from bindings(child)


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for name in bindings(node)}


def free_names(node: ast.AST) -> set[str]:
    """The names that code looks up outside its own functions."""
    if isinstance(node, ast.Name):
        return {node.id} if not isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, Function | ast.Lambda):
        body: list[ast.AST] = [*node.body] if isinstance(node.body, list) else [node.body]
        outside = [child for child in ast.iter_child_nodes(node) if child not in body]
        shared = {n for part in ast.walk(node) if isinstance(part, ast.Global) for n in part.names}
        local = bound_names(body).union(parameters(node))
        return (_free_in(body) - local) | shared | _free_in(outside)
    found = _free_in(ast.iter_child_nodes(node))
    if isinstance(node, _COMPREHENSIONS):
        targets = bound_names(generator.target for generator in node.generators)
        return (found - targets) | free_names(node.generators[0].iter)
    if isinstance(node, ast.AugAssign):
        return found | bound_names([node.target])
    return found


def _free_in(nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes for name in free_names(node)}


def assignment(statement: ast.AST) -> tuple[str, ast.expr] | None:
    """The name and the value of `name = value`."""
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)], value=value):
            return name, value
        case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as value):
            return name, value
    return None


class Namespace:
    """What the names at the top level of a module stand for."""

    def __init__(self, tree: ast.Module) -> None:
        self.imports: dict[str, str] = {}
        self.values: dict[str, ast.expr] = {}
        self.definitions: dict[str, DefinitionNode] = {}
        # Imports inside functions count too, but give way to those at the top.
        for node in reversed(list(ast.walk(tree))):
            if isinstance(node, Import):
                self.imports.update({alias_name(a): alias_origin(node, a) for a in node.names})
        for statement in flatten(tree.body):
            if isinstance(statement, DefinitionNode):
                self.definitions[statement.name] = statement
            elif assigned := assignment(statement):
                self.values[assigned[0]] = assigned[1]

    def resolve(self, node: ast.expr, seen: frozenset[str] = frozenset()) -> str:
        """`pytest.mark.skip` for `mark.skip`, through imports and aliases; "" if not a name."""
        if isinstance(node, ast.Attribute):
            owner = self.resolve(node.value, seen)
            return owner and f"{owner}.{node.attr}"
        if not isinstance(node, ast.Name):
            return ""
        if node.id in self.imports:
            return self.imports[node.id]
        if node.id in self.values and node.id not in seen:
            return self.resolve(self.values[node.id], seen | {node.id}) or node.id
        return node.id

    def callee(self, node: ast.expr) -> str:
        """The dotted name of a decorator or a call, with or without its arguments."""
        return self.resolve(node.func if isinstance(node, ast.Call) else node)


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
            function = names.definitions.get(names.resolve(callee))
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
    """Like `Namespace.resolve`, but it also sees through lookups such as `import_module("a")`."""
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
    return names.resolve(node)
