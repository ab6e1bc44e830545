"""One test as a module of its own, and a digest by which it is known under another name."""

import ast
import builtins
import hashlib
from collections.abc import Iterator

from scate.supervisor.python.analysis.definitions import is_private, is_text
from scate.supervisor.python.edit.names import Import, Namespace, alias_name, bound_names
from scate.supervisor.python.edit.outline import PytestOutline, is_implicit
from scate.supervisor.python.source import DefinitionNode, parse, unparse

_TUPLE_METHODS = ("_asdict", "_fields", "_field_defaults", "_make", "_replace")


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
    _Quieten(outline).visit(source.tree)
    return ast.Module(_list_needed(outline, scopes[1] if scopes[1:] else test), [])


def write_excerpt(excerpt: ast.Module) -> str:
    imports = [unparse(each) for each in excerpt.body if isinstance(each, Import)]
    others = [unparse(each) for each in excerpt.body if not isinstance(each, Import)]
    return "\n\n\n".join(filter(None, ["\n".join(imports), *others]))


def digest_excerpt(excerpt: ast.Module) -> str:
    """Digest what a test calls and its values, which outlast renaming and reordering."""
    names = Namespace(excerpt)
    code = (each for each in excerpt.body if not isinstance(each, Import))
    return digest(*sorted({word for each in code for word in _list_words(each, names)}))


def digest(*words: str) -> str:
    return hashlib.sha256(ascii(words).encode()).hexdigest()[:12]


def find_private_names(excerpt: ast.Module) -> list[str]:
    """List the private attributes that a test reads and the private names that it imports."""
    own, used = bound_names(ast.walk(excerpt)), set[str]()
    for node in ast.walk(excerpt):
        if isinstance(node, ast.Attribute) and getattr(node.value, "id", "") != "self":
            used |= {node.attr} - own
        elif isinstance(node, ast.ImportFrom):
            used |= {alias.name for alias in node.names}
    return sorted(name for name in used if is_private(name) and name not in _TUPLE_METHODS)


def _list_needed(outline: PytestOutline, holder: ast.AST) -> list[ast.stmt]:
    def is_needed(statement: ast.stmt, used: set[str]) -> bool:
        given = {*bound_names([statement]), outline.fixture_name(statement)}
        is_set_up = isinstance(statement, DefinitionNode) and is_implicit(statement.name)
        return bool(given & used) or is_set_up or outline.is_autouse(statement)

    body, needed, used = outline.tree.body, [holder], outline.uses(holder)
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


def _list_words(node: ast.AST, names: Namespace) -> Iterator[str]:
    root = node
    while isinstance(root, ast.Attribute):
        root = root.value
    match node:
        case ast.Name() | ast.Attribute() if getattr(root, "id", "") in names.imports:
            yield names.dotted(node)
            return
        case ast.Name(id=name) if hasattr(builtins, name):
            yield name
        case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
            yield name
        case ast.Constant():
            yield unparse(node)
        case ast.cmpop() | ast.operator() | ast.unaryop():
            yield type(node).__name__
    for child in ast.iter_child_nodes(node):
        yield from _list_words(child, names)


class _Quieten(ast.NodeTransformer):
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
