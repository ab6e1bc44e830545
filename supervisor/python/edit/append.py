"""Adding a small module's tests to the end of a file, and its imports to the top."""

import ast
from itertools import takewhile

from scate.supervisor.python.edit.names import Import, alias_name, bound_names, is_main_guard
from scate.supervisor.python.source import Edit, Source, parse


def append_module(text: str, module: str) -> str:
    """Add what `module` defines under names that are free. A second call adds nothing."""
    if not (source := parse(text)) or not (new := parse(module)) or not source.tree.body:
        return text
    taken, body = bound_names(source.tree.body), source.tree.body
    added = [
        new.block(new.rows(each)).rstrip()
        for each in new.tree.body
        if not isinstance(each, Import) and bound_names([each]) - taken
    ]
    if not added:
        return text
    edits = []
    for statement in (each for each in new.tree.body if isinstance(each, Import)):
        statement.names = [each for each in statement.names if alias_name(each) not in taken]
        if statement.names and getattr(statement, "module", "") != "__future__":
            start = _place_import(source, statement)
            edits.append(Edit(start, start, ast.unparse(statement) + source.newline))
    last = body[-2] if body[1:] and is_main_guard(body[-1]) else body[-1]
    end = source.starts[source.rows(last).stop]
    lead = "\n" * (not text[:end].endswith(("\r", "\n")))
    tests = lead + "".join(f"\n\n{each}\n" for each in added).replace("\r\n", "\n")
    return source.edit([*edits, Edit(end, end, tests.replace("\n", source.newline))])


def _place_import(source: Source, new: Import) -> int:
    """Find the offset after the last import from the same module, or else after the last."""
    head = list(takewhile(lambda each: isinstance(each, Import | ast.Expr), source.tree.body))
    module = getattr(new, "module", None)
    alike = [each for each in head if module and getattr(each, "module", None) == module]
    if above := alike or head:
        return source.starts[source.rows(above[-1]).stop]
    return source.starts[source.rows(source.tree.body[0]).start]
