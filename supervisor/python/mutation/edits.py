"""Which tests an edit to the source can affect, with or without a mutant.

A profiler finds the functions that each test calls. A mutant may lead a test into others, so an
edit also spreads by name: to all that mentions an edited function, and to all that mentions those.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass, replace

from scate.supervisor.python.mutation.fingerprint import module_of
from scate.supervisor.python.mutation.generate import NEVER_RUN
from scate.supervisor.python.source import Function, parse, unparse

PLAIN_DECORATORS = frozenset(
    {"property", "setter", "deleter", "cached_property", "staticmethod", "classmethod"}
    | {"abstractmethod", "override", "overload", "cache", "lru_cache"}
    | {"contextmanager", "asynccontextmanager"}
)
"""Any other may hand its function to code that never names it."""
REFLECTION = frozenset({"getattr", "globals", "vars", "dir", "getmembers", "eval", "__dict__"})


@dataclass(frozen=True)
class Spread:
    """How far an edit spreads."""

    functions: Set[str]
    """Those that may now act otherwise, as `path::name`. A bare path stands for a whole file."""
    names: Set[str]
    """The names by which they can be reached."""


@dataclass(frozen=True)
class SourceEdit:
    """To reach a method, a test must come to its name and also to its class's."""

    by_name: Spread
    by_class: Spread

    def affects(self, calls: Set[str] | None, mentions: Set[str] | None) -> bool:
        """Whether a test may now end otherwise, given what it calls or loads, and its words."""
        if calls is None or mentions is None:
            return bool(self.by_name.functions)
        if not REFLECTION.isdisjoint(mentions):
            mentions = {*mentions, *map(_anything_in, mentions)}
        spreads = self.by_name, self.by_class
        return not any(
            s.functions.isdisjoint(calls) and s.names.isdisjoint(mentions) for s in spreads
        )


@dataclass(frozen=True)
class _Part:
    """An outermost function, a class's header, or another statement outside any function."""

    code: str
    functions: frozenset[str]
    binds: frozenset[str]
    mentions: frozenset[str]
    is_function: bool = False
    classes: frozenset[str] = frozenset()
    """Those that a method lies in."""


def trace_edit(old: Mapping[str, str], new: Mapping[str, str]) -> SourceEdit | None:
    """Compare two states of the source, each the text by path. None if anything may be affected."""
    if old.keys() != new.keys():
        return None
    users: dict[str, list[_Part]] = defaultdict(list)
    left: list[_Part] = []
    for path, text in new.items():
        parts = _split(path, text)
        for part in parts:
            for name in part.mentions:
                users[name].append(part)
        if text != old[path]:
            before = _split(path, old[path])
            left += set(before) ^ set(parts)
            gone = _list_functions(before) - _list_functions(parts)  # no profiler can see those
            if gone or _list_frame(before) != _list_frame(parts):
                left.append(_make_whole(path, ""))
    by_name = _spread(left, users, lambda part: part.binds)
    return SourceEdit(by_name, _spread(left, users, lambda part: part.classes or part.binds))


def _spread(
    edited: list[_Part], users: Mapping[str, list[_Part]], names_of: Callable[[_Part], Set[str]]
) -> Spread:
    functions, names, left = set[str](), set[str](), [*edited]
    while left:
        part = left.pop()
        functions |= part.functions
        left += [user for name in names_of(part) - names for user in users.get(name, ())]
        names |= names_of(part)
    return Spread(functions, {name.removeprefix(".") for name in names})


def _list_frame(parts: list[_Part]) -> list[str]:
    """What importing a file does, beyond defining functions."""
    return [part.code for part in parts if not part.is_function]


def _list_functions(parts: list[_Part]) -> set[str]:
    return {name for part in parts for name in part.functions}


def _make_whole(path: str, code: str) -> _Part:
    return _Part(code, frozenset({path}), frozenset({module_of(path)}), frozenset())


def _split(path: str, text: str) -> list[_Part]:
    source = parse(text)
    return list(_split_body(path, source.tree.body, ())) if source else [_make_whole(path, text)]


def _split_body(
    path: str, body: list[ast.stmt], classes: tuple[ast.ClassDef, ...]
) -> Iterator[_Part]:
    owners = {each.name for each in classes}
    for node in body:
        if isinstance(node, ast.ClassDef):
            header = [*node.decorator_list, *node.bases, *node.keywords]
            code = f"{node.name} {[ast.dump(each) for each in header]}"
            yield _make_part(path, code, header, {node.name, *owners}, bool(node.decorator_list))
            yield from _split_body(path, node.body, (*classes, node))
        elif isinstance(node, Function):
            yield _make_function(path, node, classes)
        elif isinstance(node, ast.ImportFrom):  # one name does not lead to the others
            for alias in node.names:
                yield _make_statement(
                    path, ast.ImportFrom(node.module, [alias], node.level), owners
                )
        elif not (isinstance(node, ast.If) and NEVER_RUN.fullmatch(unparse(node.test))):
            yield _make_statement(path, node, owners)
        else:  # a child interpreter may run it
            yield _Part(ast.dump(node), frozenset(), frozenset(), frozenset())
            yield from _split_body(path, node.orelse, classes)


def _make_statement(path: str, node: ast.stmt, owners: set[str]) -> _Part:
    binds, acts = set(owners), False
    for each in ast.walk(node):
        if isinstance(each, ast.alias):
            binds.add(each.asname or each.name.partition(".")[0])
        elif isinstance(each, ast.Name) and isinstance(each.ctx, ast.Store):
            binds.add(each.id)
        elif isinstance(getattr(each, "ctx", None), ast.Store):  # into another object
            acts = True
        acts |= isinstance(each, ast.Call | Function | ast.ClassDef)
    part = _make_part(path, f"{sorted(owners)} {ast.dump(node)}", [node], binds, acts)
    methods = {f".{word}" for word in part.mentions if owners}  # in a class, they have bare names
    return replace(part, mentions=part.mentions | methods)


def _make_function(path: str, node: Function, classes: tuple[ast.ClassDef, ...]) -> _Part:
    is_special = node.name.startswith("__") and node.name.endswith("__")
    name = f".{node.name}" if classes else node.name  # a bare name is no method
    binds = {_anything_in(module_of(path))} | (set() if is_special and classes else {name})
    if is_special or any(each.bases for each in classes):  # Python or a base class may call it
        binds.update([each.name for each in classes] or [module_of(path)])
    marks = (unparse(each).partition("(")[0].rpartition(".")[2] for each in node.decorator_list)
    acts = not PLAIN_DECORATORS.issuperset(marks)
    acts |= any(isinstance(each, ast.Call) for each in ast.walk(node.args))
    # Before Python 3.11, the profiler knows a function by its own name alone.
    names = {each.name for each in ast.walk(node) if isinstance(each, Function)}
    names.add(".".join(each.name for each in (*classes, node)))
    part = _make_part(path, ast.dump(node), [node], binds, acts)
    functions = part.functions | {f"{path}::{name}" for name in names}
    owners = frozenset(
        [*(each.name for each in classes), _anything_in(module_of(path))] if classes else ()
    )
    return replace(part, functions=functions, is_function=not acts, classes=owners)


def _make_part(path: str, code: str, nodes: list[ast.AST], binds: set[str], acts: bool) -> _Part:
    """Make a part. One that `acts` at import may affect any test of a run that imports it."""
    mentions = {word for node in nodes for each in ast.walk(node) for word in _list_words(each)}
    if not REFLECTION.isdisjoint(mentions):
        mentions.update(map(_anything_in, (module_of(path), *mentions)))
    return _Part(code, frozenset([path] * acts), frozenset(binds), frozenset(mentions))


def _list_words(node: ast.AST) -> list[str]:
    match node:
        case ast.Name(name, ast.Load()):
            return [name]
        case ast.Attribute(attr=name):
            return [name, f".{name}"]
        case ast.alias(name) | ast.ImportFrom(str(name)):
            return name.split(".")
        case ast.Constant(str(text)) if " " not in text:
            return [dot + word for word in text.replace(":", ".").split(".") for dot in ("", ".")]
    return []


def _anything_in(module: str) -> str:
    """A name for any function of a module, for code that looks functions up."""
    return f"{module}.*"
