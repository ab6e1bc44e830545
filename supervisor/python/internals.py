"""Where a test goes round a project's public interface, and whether the project's own tests do."""

import ast
import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property
from importlib.util import resolve_name

from scate.supervisor.python.analysis.callers import Calls, find_outside_uses
from scate.supervisor.python.analysis.definitions import (
    NAMEDTUPLE_API,
    Definition,
    Outline,
    dotted_name,
    is_private,
)
from scate.supervisor.python.edit.names import (
    Import,
    Namespace,
    alias_origin,
    argument,
    assignment,
    last_name,
    literal,
)
from scate.supervisor.python.source import decode, parse
from scate.supervisor.workspace.targets import module_name
from scate.supervisor.workspace.workspace import Workspace

HABIT_SHARE, HABIT_FILES = 0.2, 3
"""What this share or number of a project's test files does is its habit, whatever they do it to."""
MOST_FILES = 300
MOST_HOPS = 6

# Their libraries document them. The underscore only keeps them apart from the user's fields.
_DOCUMENTED = {*NAMEDTUPLE_API, "_meta", "_mapping"}
_DEFINED = re.compile(r"(?m)(?:\b(?:def|class) +|\b(?:self|cls)\.|^[ \t]*)(_\w+)")
_PATCHERS = {"patch", "object", "setattr", "delattr"}
_BY_NAME = _PATCHERS | {"getattr", "hasattr", "spy"}
_MAY_INTRUDE = re.compile(r"\b_\w|patch|setattr")


class Kind(Enum):
    NAME = auto()
    """It uses a private name."""
    MODULE = auto()
    """It takes from a private module what a public one exports."""
    PATCH = auto()
    """It replaces logic of the project's."""


@dataclass(frozen=True)
class Intrusion:
    kind: Kind
    name: str
    homes: frozenset[str]
    """The source files that define it."""
    line: int = 0
    exporter: str = ""
    """The public module to take it from."""


@dataclass(frozen=True)
class Symbol:
    """A source file, and the names that lead from there to something in it."""

    path: str
    names: tuple[str, ...]


def is_hidden(name: str) -> bool:
    """Whether a name is private. `_missing_` and `_repr_html_` are protocols, as dunders are."""
    return is_private(name) and not name.endswith("_") and name not in _DOCUMENTED


class Internals:
    """A project's source and tests as the run found them. Each file is read when it is needed."""

    def __init__(self, workspace: Workspace) -> None:
        self.project, self.copy = workspace.project, workspace.copy
        self.roots = workspace.source_roots
        self.outline = cache(self._read_outline)
        self._list_own = cache(lambda path: self.list_intrusions(self.read(path)))

    def read(self, path: str) -> str:
        return decode(self.copy.original(path))

    @cached_property
    def sources(self) -> list[str]:
        return list(filter(self.project.is_source, self.project.files))

    def list_intrusions(self, text: str) -> list[Intrusion]:
        source = parse(text) if _MAY_INTRUDE.search(text) else None
        return list(_TestReader(self, source.tree).list_intrusions()) if source else []

    def is_customary(self, intrusion: Intrusion) -> bool:
        """Whether the project's tests do the like to the same module, or do it as a habit."""
        project, doing = self.project, 0
        files = [p for p in project.files if p.endswith(".py") and project.is_test_side(p)]
        stems = {os.path.basename(home).removesuffix(".py").strip("_") for home in intrusion.homes}
        files = sorted(files, key=lambda path: not any(map(path.__contains__, stems)))[:MOST_FILES]
        enough = min(HABIT_FILES, max(1, HABIT_SHARE * sum(map(project.is_test_module, files))))
        # Tests that use private names would not mind a private module.
        kinds = {intrusion.kind, *([Kind.NAME] if intrusion.kind is Kind.MODULE else [])}
        for path in files:
            alike = [each for each in self._list_own(path) if each.kind in kinds]
            doing += bool(alike)
            if doing >= enough or any(each.homes & intrusion.homes for each in alike):
                return True
        return False

    def find_homes(self, name: str) -> frozenset[str]:
        """Find the source files that define a private name, which Python may have mangled."""
        unmangled = re.sub(r"^_[A-Z]\w*?(?=__)", "", name)
        return frozenset(self._homes.get(name) or self._homes.get(unmangled) or ())

    def locate(self, name: str) -> Symbol | None:
        """Split a dotted name into the project's module and the rest. None if it is not in one."""
        parts = name.split(".")
        for size in range(len(parts), 0, -1) if all(parts) else ():
            for stem in (
                os.path.normpath(os.path.join(root, *parts[:size])) for root in self.roots
            ):
                for path in filter(self.project.holds, (f"{stem}.py", f"{stem}/__init__.py")):
                    is_source = not self.project.is_test_side(path)
                    return Symbol(path, tuple(parts[size:])) if is_source else None
        return None

    def follow(self, name: str) -> Symbol | None:
        """Find where something is defined, through imports. None if the project only borrows it."""
        symbol = self.locate(name)
        for _ in range(MOST_HOPS):
            if not symbol or not symbol.names or not (origin := self._find_origin(symbol)):
                break
            symbol = self.locate(".".join([origin, *symbol.names[1:]]))
        return symbol

    def find_exporter(self, symbol: Symbol) -> str:
        """Name the public package above a private module that exports this of it, or give ""."""
        parts = module_name(self.project, symbol.path).split(".")
        depth = next((number for number, part in enumerate(parts) if is_private(part)), 0)
        for package in (".".join(parts[:size]) for size in range(1, depth + 1)):
            if self.follow(".".join([package, *symbol.names])) == symbol:
                return package
        return ""

    def is_plain_logic(self, symbol: Symbol) -> bool:
        """Whether it is a function or class that is seen to touch no clock, file or library."""
        pending, seen = [symbol], {symbol}
        while pending:
            outline = self.outline((symbol := pending.pop()).path)
            if not (definition := outline.find(".".join(symbol.names))):
                if len(seen) == 1:
                    return False  # a setting, or something that cannot be found
                continue
            if (used := self._list_used(symbol, outline, definition)) is None:
                return False
            pending += used - seen
            seen |= used
        return True

    def _list_used(self, symbol: Symbol, outline: Outline, code: Definition) -> set[Symbol] | None:
        """List what a definition uses of the project. None if it reaches the world outside."""
        if find_outside_uses(outline, code.nodes):
            return None
        used = {Symbol(symbol.path, (*e.name.split("."),)) for e in Calls(outline).callees(code)}
        values = Namespace(outline.tree).values
        for node in code.nodes:
            # An object that the module has made, such as a client, stands for its class.
            origin = outline.origin(getattr(values.get(getattr(node, "id", "")), "func", node))
            if origin and origin.partition(".")[0] not in sys.stdlib_module_names:
                if not (found := self.follow(self._make_absolute(symbol.path, origin))):
                    return None
                used.add(found)
        return used

    def _find_origin(self, symbol: Symbol) -> str:
        """Say what a module has imported under this name, or "" if the name is its own."""
        outline, name = self.outline(symbol.path), symbol.names[0]
        if outline.find(name):
            return ""
        alias = Namespace(outline.tree).values.get(name, ast.Name(name))
        return self._make_absolute(symbol.path, outline.origin(alias) or "")

    def _make_absolute(self, path: str, name: str) -> str:
        module = module_name(self.project, path)
        package = module if path.endswith("__init__.py") else module.rpartition(".")[0]
        try:
            return resolve_name(name, package)
        except ImportError:  # it is relative to no package
            return name

    def _read_outline(self, path: str) -> Outline:
        source = parse(text := self.read(path))
        return Outline(source.tree if source else ast.Module([], []), text)

    @cached_property
    def _homes(self) -> dict[str, set[str]]:
        homes = defaultdict(set)
        for path in self.sources:
            for name in _DEFINED.findall(self.read(path)):
                homes[name].add(path)
        return homes


class _TestReader:
    def __init__(self, internals: Internals, tree: ast.Module) -> None:
        self.internals, self.names, self.nodes = internals, Namespace(tree), list(ast.walk(tree))
        self.values = dict(filter(None, map(assignment, self.nodes)))
        self.own = set(_list_own_names(self.nodes))

    def list_intrusions(self) -> Iterator[Intrusion]:
        for node in self.nodes:
            if isinstance(node, Import):
                for alias in node.names:
                    yield from self._read_path(alias_origin(node, alias), alias.lineno)
            elif isinstance(node, ast.Attribute):
                yield from self._read_access(node.value, node.attr, node.lineno)
                # On an instance, this is how a property or a callback is set.
                if isinstance(node.ctx, ast.Store) and self._is_imported(node.value):
                    yield from self._read_patch(self.names.resolve(node), node.lineno)
            elif isinstance(node, ast.Subscript) and _is_namespace(node.value):
                yield from self._read_access(node.value, str(literal(node.slice)), node.lineno)
            elif isinstance(node, ast.Call) and last_name(node.func) in _BY_NAME and node.args:
                yield from self._read_call(node)

    def _read_call(self, call: ast.Call) -> Iterator[Intrusion]:
        if isinstance(path := literal(call.args[0]), str):
            # A patch must name the module in which a thing is looked up, private or not.
            yield from (e for e in self._read_path(path, call.lineno) if e.kind is Kind.NAME)
        elif isinstance(name := literal(argument(call, "name", 1)), str):
            yield from self._read_access(call.args[0], name, call.lineno)
            path = self._resolve(ast.Attribute(call.args[0], name))
        is_spy = argument(call, "wraps")
        if isinstance(path, str) and last_name(call.func) in _PATCHERS and not is_spy:
            yield from self._read_patch(path, call.lineno)

    def _read_access(self, owner: ast.expr, name: str, line: int) -> Iterator[Intrusion]:
        if self._is_imported(owner):
            yield from self._read_path(f"{self.names.resolve(owner)}.{name}", line, only_last=True)
        elif dotted_name(getattr(owner, "func", owner)) in ("self", "cls", "super"):
            pass  # a subclass may use what it inherits
        elif is_hidden(name) and name not in self.own and self.internals.find_homes(name):
            yield Intrusion(Kind.NAME, name, self.internals.find_homes(name), line)

    def _read_path(self, path: str, line: int, *, only_last: bool = False) -> Iterator[Intrusion]:
        if "._" not in path or not (symbol := self.internals.locate(path)) or not symbol.names:
            return
        names = symbol.names[-1:] if only_last else symbol.names
        if (name := next(filter(is_hidden, names), None)) and self.internals.follow(path):
            if not _is_exported(self.internals.outline(symbol.path), name):
                yield Intrusion(Kind.NAME, name, self.internals.find_homes(name), line)
        elif len(symbol.names) == 1 and (exporter := self.internals.find_exporter(symbol)):
            yield Intrusion(Kind.MODULE, symbol.names[0], frozenset([symbol.path]), line, exporter)

    def _read_patch(self, path: str, line: int) -> Iterator[Intrusion]:
        symbol = self.internals.follow(path)
        is_public = symbol and not any(map(is_hidden, symbol.names))
        if symbol and is_public and self.internals.is_plain_logic(symbol):
            yield Intrusion(Kind.PATCH, ".".join(symbol.names), frozenset([symbol.path]), line)

    def _resolve(self, node: ast.Attribute) -> str:
        """Give the dotted name of an attribute, with an instance standing for its class."""
        owner = self.values.get(getattr(node.value, "id", ""), node.value)
        is_imported = self._is_imported(getattr(owner, "func", owner))
        return f"{self.names.callee(owner)}.{node.attr}" if is_imported else ""

    def _is_imported(self, node: ast.expr) -> bool:
        return (dotted_name(node) or "").partition(".")[0] in self.names.imports


def list_uncalled(internals: Internals, path: str, spared: Collection[str]) -> list[Definition]:
    """List a file's private functions and classes to which no other code of the project leads."""
    outline = internals.outline(path)
    private = [each for each in outline.definitions if _may_be_dead(each)]
    others = (internals.read(each) for each in internals.sources if each != path and private)
    used = {word for text in others for word in re.findall(r"(?<!def )\b_\w+", text)}
    private = [each for each in private if each.node.name not in {*spared, *used}]
    mentions = [
        (getattr(n, "lineno", 0), w) for n in ast.walk(outline.tree) if (w := _read_word(n))
    ]
    while True:
        dead = {line for each in private for line in each.span}
        words = {word for line, word in mentions if line not in dead}
        # A string such as "_visit_" or "_visit_%s" may be the start of a name that is looked up.
        starts = tuple(word for word in words if word.endswith("_") and word.strip("_"))
        left = [
            e for e in private if e.node.name not in words and not e.node.name.startswith(starts)
        ]
        if left == private:
            return private
        private = left


def _may_be_dead(definition: Definition) -> bool:
    """Whether it is private, and neither a decorator nor a base class may have it called."""
    is_registered = definition.decorators - {"staticmethod", "classmethod", "property", "dataclass"}
    is_hook = definition.parent and getattr(definition.parent.node, "bases", None)
    return is_hidden(definition.node.name) and not is_registered and not is_hook


def _read_word(node: ast.AST) -> str:
    match node:
        case ast.Name(word) | ast.Attribute(attr=word) | ast.Constant(str(word)):
            return re.split("[{%]", word)[0] if word.startswith("_") else ""
    return ""


def _is_exported(outline: Outline, name: str) -> bool:
    return name in literal(Namespace(outline.tree).values.get("__all__"), ())


def _is_namespace(node: ast.expr) -> bool:
    return last_name(getattr(node, "func", node)) in ("vars", "__dict__")


def _list_own_names(nodes: list[ast.AST]) -> Iterator[str]:
    """List what a test file's own classes and functions define."""
    for node in nodes:
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.keyword(str(name)):
                yield name
            case ast.Attribute(ast.Name("self" | "cls"), name, ast.Store()):
                yield name
            case ast.ClassDef(name):
                yield name
                yield from (pair[0] for pair in map(assignment, node.body) if pair)
