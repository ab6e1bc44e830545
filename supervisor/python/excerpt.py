"""One test as a module of its own, and a digest by which it is known under another name."""

import ast
import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence

from scate.supervisor.python.analysis.definitions import NAMEDTUPLE_API, is_private, is_text
from scate.supervisor.python.edit.names import (
    Import,
    Namespace,
    alias_name,
    assignment,
    bound_names,
)
from scate.supervisor.python.edit.outline import PytestOutline, is_implicit, name_of
from scate.supervisor.python.source import DefinitionNode, parse, unparse


def excerpt_test(text: str, name: str) -> ast.Module | None:
    """Cut a file down to one test and what it uses, with no `xfail` and none of its prose."""
    if not (source := parse(text)):
        return None
    outline = PytestOutline(source.tree)
    if not (definitions := outline.definitions(name)):
        return None
    test, scopes = definitions[-1], outline.scopes(name)
    for scope in outline.classes:
        scope.body = [s for s in scope.body if s is test or not outline.is_test(s)] or [ast.Pass()]
    _ProseStripper(outline).visit(source.tree)
    return ast.Module(_list_needed(outline, scopes[1] if scopes[1:] else test), [])


def write_excerpt(excerpt: ast.Module) -> str:
    imports = [unparse(each) for each in excerpt.body if isinstance(each, Import)]
    others = [unparse(each) for each in excerpt.body if not isinstance(each, Import)]
    return "\n\n\n".join(filter(None, ["\n".join(imports), *others]))


def digest_excerpt(excerpt: ast.Module) -> str:
    """Digest what a test does, whatever it and its variables, helpers and imports are called."""
    return _Digester(excerpt).digest_body(excerpt.body)


def digest(*words: str) -> str:
    return hashlib.sha256(ascii(words).encode()).hexdigest()[:12]


def find_private_names(excerpt: ast.Module) -> list[str]:
    """List the private attributes that a test reads and the private names that it imports.

    A fixture's do not count: it reaches inside to keep tests apart, as by emptying a cache.
    """
    own, used = bound_names(ast.walk(excerpt)), set[str]()
    is_fixture = PytestOutline(excerpt).fixture_name
    for node in (n for each in excerpt.body if not is_fixture(each) for n in ast.walk(each)):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self":
            used |= {node.attr} - own
        elif isinstance(node, ast.ImportFrom):
            used |= {alias.name for alias in node.names}
    return sorted(name for name in used if is_private(name) and name not in NAMEDTUPLE_API)


def _list_needed(outline: PytestOutline, holder: ast.AST) -> list[ast.stmt]:
    def is_needed(statement: ast.stmt, used: set[str]) -> bool:
        given = {*bound_names([statement]), outline.fixture_name(statement)}
        is_set_up = isinstance(statement, DefinitionNode) and is_implicit(statement.name)
        return bool(given & used) or is_set_up or outline.is_autouse(statement)

    body, needed, used = outline.tree.body, [holder], {"*", "annotations", *outline.uses(holder)}
    while more := [each for each in body if each not in needed and is_needed(each, used)]:
        needed += more
        used = used.union(*map(outline.uses, more))
    for statement in needed:
        if isinstance(statement, Import):
            statement.names = [alias for alias in statement.names if alias_name(alias) in used]
    # A test inside an `if` or a `try` is no statement of the module.
    return [each for each in body if each in needed] + [
        each for each in needed if isinstance(each, ast.stmt) and each not in body
    ]


class _Digester:
    """Puts what a name stands for in its place, if it is bound once and used."""

    def __init__(self, excerpt: ast.Module) -> None:
        self._names, nodes = Namespace(excerpt), list(ast.walk(excerpt))
        names = [each for each in nodes if isinstance(each, ast.Name)]
        self._bound = Counter(each.id for each in names if isinstance(each.ctx, ast.Store))
        self._bound.update(each.name for each in nodes if isinstance(each, DefinitionNode))
        used = {each.id for each in names if isinstance(each.ctx, ast.Load)}
        self._meanings = {
            name: each
            for each in nodes
            if isinstance(each, ast.stmt) and (name := name_of(each)) in used
            if self._bound[name] == 1
        }
        self._digests: dict[str, str] = {}

    def digest_body(self, body: Sequence[ast.stmt]) -> str:
        return digest(*self._list_digests(body))

    def _list_digests(self, body: Sequence[ast.stmt]) -> Iterator[str]:
        for each in body:
            if isinstance(each, Import) or self._meanings.get(name_of(each)) is each:
                continue
            if isinstance(each, ast.ClassDef):  # a test is the same in a class and outside it
                yield from self._list_digests(each.body)
            else:
                yield self._digest(each)

    def _digest(self, node: object) -> str:
        match node:
            case ast.Name() | ast.Attribute() if self._is_imported(node):
                return self._names.resolve(node)
            case ast.Name(id=name) if name in self._meanings:
                return self._digest_meaning(name)
            case ast.Name(id=name):
                return "_" if name in self._bound else name
            case ast.Constant():
                return unparse(ast.Constant(node.value))
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                return digest(self._digest(node.decorator_list), self.digest_body(node.body))
            case ast.AST():
                parts = (self._digest(value) for _, value in ast.iter_fields(node))
                return digest(type(node).__name__, *parts)
            case [ast.stmt(), *_]:
                return self.digest_body([each for each in node if isinstance(each, ast.stmt)])
            case list():
                return digest(*map(self._digest, node))
        return str(node)

    def _digest_meaning(self, name: str) -> str:
        if name not in self._digests:
            self._digests[name], statement = "_", self._meanings[name]  # it may use itself
            assigned = assignment(statement)
            self._digests[name] = self._digest(assigned[1] if assigned else statement)
        return self._digests[name]

    def _is_imported(self, node: ast.expr) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        return getattr(node, "id", "") in self._names.imports


class _ProseStripper(ast.NodeTransformer):
    """Takes out what argues for a claim: its mark, docstrings and the messages of assertions."""

    def __init__(self, outline: PytestOutline) -> None:
        self._outline = outline

    def generic_visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, DefinitionNode):
            node.decorator_list = [d for d in node.decorator_list if not self._outline.is_xfail(d)]
            node.body = [each for each in node.body if not is_text(each)] or [ast.Pass()]
        elif isinstance(node, ast.Assert):
            node.msg = None
        elif isinstance(node, ast.Call):
            node.keywords = [k for k in node.keywords if not self._outline.is_xfail(k.value)]
        return super().generic_visit(node)
