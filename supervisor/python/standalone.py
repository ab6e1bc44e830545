"""A new test as a module that runs beside the project's own tests, without the other new files."""

import ast
import posixpath
from collections.abc import Iterator, Mapping

from scate.supervisor.python.edit.names import Import
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.excerpt import excerpt_test, write_excerpt
from scate.supervisor.python.source import DefinitionNode, decode, parse, unparse


def write_standalone(test: str, files: Mapping[str, bytes]) -> str:
    """Write a test without its `xfail`, and with the helpers and fixtures that `files` give it."""
    path, _, name = test.partition("::")
    conftests = [
        each
        for each in sorted(files, key=len)
        if f"/{each}".endswith("/conftest.py") and path.startswith(each.removesuffix("conftest.py"))
    ]
    seen = set[str]()
    module = ast.Module([s for each in (*conftests, path) for s in _inline(each, files, seen)], [])
    outline = PytestOutline(module)
    for definition in outline.definitions(name):
        if isinstance(definition, DefinitionNode):  # an excerpt has no `pytestmark`
            definition.decorator_list += outline.marks(module)
    if not (excerpt := excerpt_test(unparse(module), name)):
        return ""
    imports = {unparse(each): each for each in excerpt.body if isinstance(each, Import)}
    ordered = sorted(imports, key=lambda text: not text.startswith("from __future__"))
    others = [each for each in excerpt.body if not isinstance(each, Import)]
    return write_excerpt(ast.Module([*(imports[text] for text in ordered), *others], []))


def _inline(path: str, files: Mapping[str, bytes], seen: set[str]) -> Iterator[ast.stmt]:
    """Yield a file's statements, with those of the new modules that it imports in their place."""
    if path in seen or not (source := parse(decode(files.get(path)))):
        return
    seen.add(path)
    modules = set[str]()
    for statement in source.tree.body:
        if not isinstance(statement, Import):
            yield _PrefixStripper(modules).visit(statement)
            continue
        origin, level = getattr(statement, "module", None) or "", getattr(statement, "level", 0)
        others = []
        for alias in statement.names:
            if found := _find_module(f"{origin}.{alias.name}", level, path, files):
                yield from _inline(found, files, seen)
                modules.add(alias.asname or alias.name)
            elif origin and (found := _find_module(origin, level, path, files)):
                yield from _inline(found, files, seen)
                yield from ast.parse(f"{alias.asname} = {alias.name}").body if alias.asname else ()
            else:
                others.append(alias)
        statement.names = others
        yield from [statement] if others else ()


def _find_module(dotted: str, level: int, importer: str, files: Mapping[str, bytes]) -> str | None:
    file = dotted.strip(".").replace(".", "/") + ".py"
    if level:
        file = posixpath.normpath(posixpath.join(importer, *[".."] * level, file))
    return next((each for each in files if f"/{each}".endswith(f"/{file}")), None)


class _PrefixStripper(ast.NodeTransformer):
    """Turns `helpers.build` into `build`, for modules that have been inlined."""

    def __init__(self, modules: set[str]) -> None:
        self._modules = modules

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if self._modules and unparse(node.value) in self._modules:
            return ast.copy_location(ast.Name(node.attr, node.ctx), node)
        return self.generic_visit(node)
