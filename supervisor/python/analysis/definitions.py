"""The shape of a module: its definitions, and where each statement stands.

Nothing here recurses, because a long `elif` chain is as deep as it is long.
"""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from scate.supervisor.python.edit.names import Import, alias_name, alias_origin
from scate.supervisor.python.source import BLOCKS, DefinitionNode, first_line, last_line, unparse

Clause = ast.stmt | ast.ExceptHandler | ast.match_case

NAMEDTUPLE_API = frozenset({"_asdict", "_field_defaults", "_fields", "_make", "_replace"})
"""Public, although the names look private."""


@dataclass(frozen=True, eq=False)
class Definition:
    """A function or a class."""

    name: str
    """Dotted, from the module down."""
    node: DefinitionNode
    parent: "Definition | None"
    children: list["Definition"] = field(default_factory=list, repr=False)

    @property
    def is_class(self) -> bool:
        return isinstance(self.node, ast.ClassDef)

    @property
    def span(self) -> range:
        return range(first_line(self.node), last_line(self.node) + 1)

    @property
    def body_span(self) -> range:
        """The lines that run when a function is called."""
        return range(self.node.body[0].lineno, self.span.stop)

    @property
    def owner(self) -> "Definition | None":
        """The nearest class round it."""
        return next((outer for outer in self.outwards() if outer.is_class), None)

    @property
    def is_method(self) -> bool:
        return not self.is_class and self.parent is not None and self.parent.is_class

    @property
    def is_public(self) -> bool:
        """Whether a test can name it without reaching for private names."""
        named = not any(is_private(part) for part in self.name.split("."))
        return named and all(outer.is_class for outer in self.outwards())

    @cached_property
    def decorators(self) -> frozenset[str]:
        """The last part of each decorator's name."""
        return frozenset(map(short_name, self.node.decorator_list))

    @property
    def is_property(self) -> bool:
        return bool(self.decorators & {"property", "cached_property"})

    @cached_property
    def parameters(self) -> list[ast.arg]:
        if isinstance(self.node, ast.ClassDef):
            return []
        return [*self.node.args.posonlyargs, *self.node.args.args, *self.node.args.kwonlyargs]

    @cached_property
    def receiver(self) -> str | None:
        """What it calls `self`. A closure shares that of its method."""
        if not self.is_method:
            return self.parent.receiver if self.parent and not self.is_class else None
        bound = self.parameters and "staticmethod" not in self.decorators
        return self.parameters[0].arg if bound else None

    @cached_property
    def nodes(self) -> list[ast.AST]:
        return list(walk_own(self.node.body))

    def attribute(self, node: ast.AST) -> str | None:
        """`x`, if the node is `self.x`."""
        if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name):
            return node.attr if node.value.id == self.receiver else None
        return None

    def outwards(self) -> Iterator["Definition"]:
        outer = self.parent
        while outer:
            yield outer
            outer = outer.parent


@dataclass(frozen=True)
class Place:
    parent: ast.AST
    part: str
    """The parent's field that holds it, such as `body` or `orelse`."""
    index: int

    @property
    def block(self) -> list[Clause]:
        block: list[Clause] = getattr(self.parent, self.part)
        return block


class Outline:
    """A module's definitions and statements, by name and by line."""

    def __init__(self, tree: ast.Module, text: str) -> None:
        self.tree = tree
        self.lines = text.split("\n")
        self.places: dict[ast.AST, Place] = {}
        self.definitions: list[Definition] = []
        """In the order of the source."""
        self._clauses: dict[int, Clause] = {}
        self._functions: dict[int, Definition] = {}
        pending: list[tuple[Clause, Definition | None]] = [(c, None) for c in self._place(tree)]
        while pending:
            clause, scope = pending.pop()
            self._clauses.setdefault(self.line_of(clause), clause)
            if isinstance(clause, DefinitionNode):
                scope = self._define(clause, scope)
            pending += [(child, scope) for child in self._place(clause)]

    def clause_at(self, line: int) -> Clause | None:
        """The outermost statement, `except` or `case` that starts on this line."""
        return self._clauses.get(line)

    def function_at(self, line: int) -> Definition | None:
        """The innermost function whose body holds this line."""
        return self._functions.get(line)

    def line_of(self, clause: Clause) -> int:
        if not isinstance(clause, ast.match_case):
            return clause.lineno
        # A `case` has no position, and its pattern may start further down, inside brackets.
        above = range(clause.pattern.lineno, 0, -1)
        return next((n for n in above if self.lines[n - 1].lstrip().startswith("case")), above[0])

    def find(self, name: str) -> Definition | None:
        return self._names.get(name)

    @cached_property
    def spans(self) -> dict[str, range]:
        """The lines of each definition, by dotted name. Of two of one name, the later counts."""
        return {name: definition.span for name, definition in self._names.items()}

    @cached_property
    def _names(self) -> dict[str, Definition]:
        return {definition.name: definition for definition in self.definitions}

    @cached_property
    def imports(self) -> dict[str, str]:
        """The dotted origin of each imported name. A relative one keeps its leading dots."""
        imports = (node for node in self.places if isinstance(node, Import))
        return {alias_name(a): alias_origin(node, a) for node in imports for a in node.names}

    def origin(self, node: ast.AST) -> str | None:
        """`os.path.join` for `join`, after `from os.path import join`."""
        head, dot, rest = (dotted_name(node) or "").partition(".")
        return self.imports[head] + dot + rest if head in self.imports else None

    def _place(self, parent: ast.AST) -> list[Clause]:
        """Record the parent's clauses, and return them last first."""
        children = []
        for part in BLOCKS:
            for index, child in enumerate(getattr(parent, part, ())):
                self.places[child] = Place(parent, part, index)
                children.append(child)
        return children[::-1]

    def _define(self, node: DefinitionNode, parent: Definition | None) -> Definition:
        definition = Definition(f"{parent.name}.{node.name}" if parent else node.name, node, parent)
        self.definitions.append(definition)
        if parent:
            parent.children.append(definition)
        for decorator in node.decorator_list:
            self._clauses.setdefault(decorator.lineno, node)
        if not definition.is_class:
            body = range(first_line(node.body[0]), last_line(node) + 1)
            self._functions.update(dict.fromkeys(body, definition))
        return definition


def walk_own(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node in source order, without the bodies of nested functions and classes."""
    pending = list(roots)[::-1]
    while pending:
        node = pending.pop()
        yield node
        children = list(ast.iter_child_nodes(node))
        if isinstance(node, DefinitionNode):
            children = [child for child in children if not isinstance(child, ast.stmt)]
        pending += children[::-1]


def dotted_name(node: ast.AST) -> str | None:
    """`a.b.c`, if the node is no more than that."""
    parts = []
    while isinstance(node, ast.Attribute):
        parts.append(node.attr)
        node = node.value
    return ".".join([node.id, *parts[::-1]]) if isinstance(node, ast.Name) else None


def short_name(node: ast.AST) -> str:
    """`c` for `a.b.c`, `a.b.c(...)` and `a.b.c[...]`."""
    while isinstance(node, ast.Call | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return getattr(node, "attr", None) or getattr(node, "id", "")


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def is_text(node: ast.AST) -> bool:
    """Whether it is a docstring, or another string that stands alone."""
    match node:
        case ast.Expr(ast.Constant(str())):
            return True
    return False


def heading(clause: Clause) -> str:
    """A simple statement, or the first line of a compound one."""
    match clause:
        case ast.If(test) | ast.While(test):
            return f"{type(clause).__name__.lower()} {unparse(test)}:"
        case ast.FunctionDef(name) | ast.AsyncFunctionDef(name):
            return f"def {name}(…):"
        case ast.ClassDef(name):
            return f"class {name}:"
    return unparse(clause).strip().partition("\n")[0]
