"""Taking the `xfail` mark off a test whose bug is fixed."""

import ast

from scate.supervisor.python.edit.cut import cut_rows
from scate.supervisor.python.edit.names import argument, literal
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.edit.prune import prune_orphans
from scate.supervisor.python.source import Edit, Function, parse


def remove_xfail(text: str, name: str, reason: str) -> str:
    """Remove the marks that give this reason, from the function or from its cases."""
    if not (source := parse(text)):
        return text
    outline = PytestOutline(source.tree)
    function = next(reversed(outline.definitions(name)), None)
    if not isinstance(function, Function):
        return text

    def is_it(mark: ast.expr) -> bool:
        call = outline.expand_mark(mark)
        given = literal(argument(call, "reason"), reason) if isinstance(call, ast.Call) else reason
        return outline.is_xfail(mark) and given == reason

    edits = []
    for mark in filter(is_it, function.decorator_list):
        rows = range(mark.lineno - 1, mark.end_lineno or mark.lineno)
        edits += cut_rows(source.lines, source.starts, rows)
    for case in (
        n for d in function.decorator_list for n in ast.walk(d) if isinstance(n, ast.Call)
    ):
        parts = sorted([*case.args, *(each.value for each in case.keywords)], key=source.start)
        marks = argument(case, "marks")
        if marks and is_it(marks) and (place := parts.index(marks)):
            edits.append(Edit(source.end(parts[place - 1]), source.end(marks)))
    edited = prune_orphans(source, source.edit(edits), "")
    return edited if parse(edited) else text
