"""Giving another name to something that a target added, wherever its additions use it."""

import ast
import re
from collections.abc import Iterator

from scate.supervisor.python.edit.names import Import, alias_name, last_name, parameters
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.source import DefinitionNode, Edit, Function, Source, parse

TAKING_NAMES = ("fixture", "usefixtures", "getfixturevalue")


def rename_addition(text: str, original: str, old: str, new: str) -> str:
    """Rename a top-level name, a fixture or `Class::member`, but not in the original's code."""
    source, before = parse(text), parse(original)
    if source is None or before is None:
        return text
    owner, _, old = old.rpartition("::")
    added = list(_find_additions(source.tree.body, before.tree.body, ""))
    if owner:
        members = [statement for scope, statement in added if scope == owner]
        edits = [edit for each in members for edit in _edit_member(source, each, old, new)]
    else:
        outline = PytestOutline(source.tree)
        edits = [edit for _, each in added for edit in _edit_code(source, outline, each, old, new)]
        edits += _edit_headings(source, [each for scope, each in added if not scope], old, new)
    return source.edit(set(edits))


def repoint_imports(text: str, module: str, old: str, new: str) -> str:
    """Keep a file working that uses a name which has been changed in `module`."""
    if (source := parse(text)) is None:
        return text
    edits = []
    for node in ast.walk(source.tree):
        if isinstance(node, ast.ImportFrom) and (node.module or "").split(".")[-1] == module:
            edits += [
                Edit(source.start(alias), source.end(alias), f"{new} as {alias.asname or old}")
                for alias in node.names
                if alias.name == old
            ]
        elif (
            isinstance(node, ast.Attribute) and node.attr == old and last_name(node.value) == module
        ):
            edits.append(_edit_ending(source, node, old, new))
    return source.edit(edits)


def _find_additions(
    body: list[ast.stmt], original: list[ast.stmt], scope: str
) -> Iterator[tuple[str, ast.stmt]]:
    """Yield each new statement, with the existing class that it is in."""
    known = set(map(ast.dump, original))
    classes = {each.name: each for each in original if isinstance(each, ast.ClassDef)}
    for statement in (each for each in body if ast.dump(each) not in known):
        if isinstance(statement, ast.ClassDef) and statement.name in classes:
            inner = f"{scope}::{statement.name}".removeprefix("::")
            yield from _find_additions(statement.body, classes[statement.name].body, inner)
        else:
            yield scope, statement


def _edit_code(
    source: Source, outline: PytestOutline, node: ast.AST, old: str, new: str
) -> Iterator[Edit]:
    if isinstance(node, Function) and _has_its_own(outline, node, old):
        return
    match node:
        case ast.Name(id=name) if name == old:
            yield _edit_ending(source, node, old, new)
        case ast.arg(arg=name) if name == old:
            start = source.start(ast.Name(old, lineno=node.lineno, col_offset=node.col_offset))
            yield Edit(start, start + len(old), new)
        case ast.Import() | ast.ImportFrom():
            yield from _edit_import(source, node, old, new)
        case ast.Call() if last_name(node.func) in TAKING_NAMES:
            for given in (*node.args, *(keyword.value for keyword in node.keywords)):
                if isinstance(given, ast.Constant) and given.value == old:
                    text = source.segment(given).replace(old, new)
                    yield Edit(source.start(given), source.end(given), text)
    for child in ast.iter_child_nodes(node):
        yield from _edit_code(source, outline, child, old, new)


def _has_its_own(outline: PytestOutline, function: Function, name: str) -> bool:
    """Whether it has a parameter of that name which is not the fixture."""
    is_given = any(name in outline.list_parametrized(mark) for mark in function.decorator_list)
    takes_fixtures = outline.is_test(function) or outline.fixture(function)
    return name in parameters(function) and (is_given or not takes_fixtures)


def _edit_import(source: Source, statement: Import, old: str, new: str) -> Iterator[Edit]:
    for alias in statement.names:
        if alias_name(alias) == old:
            text = f"{alias.name} as {new}"
            if "." in alias.name and not alias.asname:  # it binds the package, and loads the rest
                text = f"{alias.name} as _{alias.name.replace('.', '_')}, {old} as {new}"
            yield Edit(source.start(alias), source.end(alias), text)


def _edit_member(source: Source, member: ast.stmt, old: str, new: str) -> Iterator[Edit]:
    yield from _edit_headings(source, [member], old, new)
    for node in ast.walk(member):
        is_used = isinstance(node, ast.Attribute) and last_name(node.value) in ("self", "cls")
        is_bound = isinstance(node, ast.Name) and not isinstance(member, DefinitionNode)
        if isinstance(node, ast.expr) and (is_used or is_bound) and last_name(node) == old:
            yield _edit_ending(source, node, old, new)


def _edit_headings(
    source: Source, statements: list[ast.stmt], old: str, new: str
) -> Iterator[Edit]:
    heading = re.compile(r"(?:def|class)[\s\\]+(\w+)")
    for each in statements:
        if isinstance(each, DefinitionNode) and each.name == old:
            found = heading.search(source.text, source.start(each))
            assert found
            yield Edit(*found.span(1), new)


def _edit_ending(source: Source, node: ast.expr, old: str, new: str) -> Edit:
    return Edit(source.end(node) - len(old), source.end(node), new)
