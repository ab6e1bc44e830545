"""Removing the imports, helpers, constants and fixtures that nothing needs any more."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from scate.supervisor.python.edit.cut import cut_imports, cut_statements
from scate.supervisor.python.edit.names import Import, alias_name, bound_names, mentions, strings
from scate.supervisor.python.edit.outline import PytestOutline, is_implicit, name_of
from scate.supervisor.python.source import DefinitionNode, Function, Source, parse

# With one of these in a file, any string may be the name of a helper or a fixture.
_DYNAMIC = {"getfixturevalue", "getattr", "globals", "eval", "__name__", "__all__"}
# Plugins ask for these fixtures, so no test has to.
_PLUGIN_FIXTURES = ("anyio_backend", "event_loop", "django_db_", "celery_", "vcr_", "base_url")
# Any other decorator may register what it decorates.
_PASSIVE_DECORATORS = (
    *("pytest", "contextlib.", "functools.", "dataclasses.", "attr", "hypothesis."),
    *("staticmethod", "classmethod", "property"),
)


@dataclass(frozen=True)
class _PrunablePart:
    node: ast.AST
    key: str
    """`name`, `Class::name` or `import path as name`; "" for what must stay."""
    provides: frozenset[str]
    uses: frozenset[str]


def prune_unused(text: str, original: str, used_elsewhere: Collection[str]) -> str:
    """Remove from a conftest.py or a helper module what is new and what no file uses."""
    source = parse(text)
    if source is None:
        return text
    parts = list(_list_parts(source))
    used = {name for part in parts for name in part.uses}
    # An import that the file never read is there for its effect, or for other files.
    removable = {
        part.key for part in parts if not isinstance(part.node, ast.alias) or part.provides & used
    }
    return _sweep(source, removable, original, used_elsewhere)


def prune_orphans(before: Source, text: str, original: str, *, imports_only: bool = False) -> str:
    """Remove what was in use before an edit and no longer is."""
    source = parse(text)
    if source is None:
        return text
    parts = list(_list_parts(before))
    used = {name for part in parts for name in part.uses - part.provides}
    removable = {
        part.key
        for part in parts
        if part.provides & used and (isinstance(part.node, ast.alias) or not imports_only)
    }
    return _sweep(source, removable, original, ())


def cut_nodes(source: Source, doomed: Collection[ast.AST], original: str = "") -> str:
    """Give the text without these statements and imported names."""
    statements, edits = set(doomed), []
    for statement in source.tree.body:
        if isinstance(statement, Import) and statement not in doomed:
            going = [alias for alias in statement.names if alias in doomed]
            if going == statement.names:
                statements.add(statement)
            elif going:
                edits.append(cut_imports(source, statement, going))
    return source.edit(edits + cut_statements(source, statements, original))


def _sweep(source: Source, removable: set[str], original: str, wanted: Iterable[str]) -> str:
    users = parse(original)
    if users is None:
        return source.text
    removable = removable - {part.key for part in _list_parts(users)} - {""}
    parts = list(_list_parts(source))
    providers = defaultdict(list)
    for part in parts:
        for name in part.provides:
            providers[name].append(part)
    doomed = {part.node for part in parts if part.key in removable}
    needed = [*wanted, *(name for part in parts if part.node not in doomed for name in part.uses)]
    while needed:
        for part in providers.pop(needed.pop(), ()):
            doomed.discard(part.node)
            needed += part.uses
    return cut_nodes(source, doomed, original) if doomed else source.text


def _list_parts(source: Source) -> Iterator[_PrunablePart]:
    outline = PytestOutline(source.tree)
    dynamic = bool(_DYNAMIC & mentions(source.tree))
    for statement in source.tree.body:
        if isinstance(statement, Import):
            yield from _list_imports(statement)
            continue
        helpers = _list_helper_methods(outline, statement)
        for node in (statement, *helpers):
            name = name_of(node)
            prefix = "" if node is statement else f"{name_of(statement)}::"
            provides = {f".{name}"} if prefix else bound_names([node])
            pieces = ast.iter_child_nodes(node) if helpers and node is statement else [node]
            own = (piece for piece in pieces if piece is node or piece not in helpers)
            uses = {name for piece in own for name in _find_uses(outline, piece, dynamic)}
            yield _PrunablePart(
                node,
                prefix + name if _may_go(outline, node) else "",
                frozenset(provides | {outline.fixture_name(node)} - {""}),
                frozenset(uses),
            )


def _list_imports(statement: Import) -> Iterator[_PrunablePart]:
    module = getattr(statement, "module", "")
    for alias in statement.names:
        stays = module == "__future__" or alias.name == "*"
        key = "" if stays else f"import {module}.{alias.name} as {alias_name(alias)}"
        yield _PrunablePart(alias, key, frozenset({alias_name(alias)}), frozenset())


def _list_helper_methods(outline: PytestOutline, statement: ast.stmt) -> list[ast.stmt]:
    """List the methods of a test class that only this file can be calling."""
    if not isinstance(statement, ast.ClassDef) or not any(map(outline.is_test, statement.body)):
        return []
    closed = all(base == "unittest.TestCase" for base in outline.foreign_bases(statement))
    methods = [node for node in statement.body if isinstance(node, Function)]
    return [method for method in methods if closed and _may_go(outline, method)]


def _find_uses(outline: PytestOutline, node: ast.AST, dynamic: bool) -> set[str]:
    """Find the top-level names and fixtures, and as `.name` whatever may be a method."""
    names = outline.uses(node)
    if dynamic:
        names.update(text.rpartition(".")[2] for text in strings(node))
    attributes = {part.attr for part in ast.walk(node) if isinstance(part, ast.Attribute)}
    return names | {f".{name}" for name in names | attributes}


def _may_go(outline: PytestOutline, statement: ast.stmt) -> bool:
    name = name_of(statement)
    if not name or is_implicit(name) or name.startswith(_PLUGIN_FIXTURES):
        return False
    if not isinstance(statement, DefinitionNode):
        return not name.startswith(("test", "Test"))
    if isinstance(statement, ast.ClassDef) and _is_collected(outline, statement):
        return False
    decorators = map(outline.names.callee, statement.decorator_list)
    passive = all(decorator.startswith(_PASSIVE_DECORATORS) for decorator in decorators)
    return passive and not outline.is_test(statement) and not outline.is_autouse(statement)


def _is_collected(outline: PytestOutline, node: ast.ClassDef) -> bool:
    foreign = [base for base in outline.foreign_bases(node) if base != "unittest.TestCase"]
    if not node.name.startswith("Test") and not any(
        "test" in base.lower() for base in outline.foreign_bases(node)
    ):
        return False
    inside = (part for owner in outline.lineage(node) for part in ast.walk(owner))
    return bool(foreign) or any(map(outline.is_test, inside))
