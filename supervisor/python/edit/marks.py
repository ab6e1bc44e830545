"""Putting an `xfail` mark on a test, and taking it off once the bug is fixed."""

import ast
import json
import sys
from collections.abc import Collection, Sequence
from itertools import compress

from scate.supervisor.python.edit.cut import cut_rows
from scate.supervisor.python.edit.names import (
    Import,
    alias_origin,
    argument,
    bound_names,
    last_name,
    literal,
)
from scate.supervisor.python.edit.outline import PytestOutline
from scate.supervisor.python.edit.prune import prune_orphans
from scate.supervisor.python.source import Edit, Function, Source, indent_of, parse

LINE_LENGTH = 79


def add_xfail(text: str, chosen: Collection[str], cases: Sequence[str], reason: str) -> str:
    """Mark the chosen ones among a function's `cases`, which are in pytest's order.

    The text comes back as it was if they cannot be marked without the others.
    """
    if not (source := parse(text)):
        return text
    outline = PytestOutline(source.tree)
    function = outline.find_function(cases[0])
    if not function or function not in outline.scopes(cases[0])[-1].body:
        return text
    if len(chosen) < len(cases):
        edits = _mark_cases(source, outline, function, [each in chosen for each in cases], reason)
    else:
        row = source.rows(function).start
        indent = indent_of(source.lines[row])
        mark = f"{indent}@{_write_mark(reason, indent)}\n"
        edits = [Edit(source.starts[row], source.starts[row], mark)]
    if edits and "pytest" not in bound_names(source.tree.body):
        edits.insert(0, _import_pytest(source))
    edited = source.edit(
        Edit(each.start, each.end, each.replacement.replace("\n", source.newline)) for each in edits
    )
    return edited if parse(edited) else text


def remove_xfail(text: str, name: str, reason: str) -> str:
    """Remove the marks that give this reason, from the function or from its cases."""
    if not (source := parse(text)):
        return text
    outline = PytestOutline(source.tree)
    function = outline.find_function(name)
    if not function:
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


def _mark_cases(
    source: Source, outline: PytestOutline, function: Function, chosen: Sequence[bool], reason: str
) -> list[Edit]:
    """Mark values of the function's one `parametrize`, if it lists them itself."""
    marks = [each for each in function.decorator_list if outline.list_parametrized(each)]
    if len(marks) != 1 or not isinstance(marks[0], ast.Call):
        return []
    values = argument(marks[0], "argvalues", 1)
    if not isinstance(values, ast.List | ast.Tuple) or len(values.elts) != len(chosen):
        return []
    is_single = isinstance(argument(marks[0], "argnames", 0), ast.Constant)
    is_single &= len(outline.list_parametrized(marks[0])) == 1
    is_one_line = values.lineno == values.end_lineno
    margin = indent_of(source.lines[values.elts[0].lineno - 1]) + "    " * is_one_line
    written = [
        _write_case(case, is_single, reason, margin) if is_chosen else source.segment(case)
        for case, is_chosen in zip(values.elts, chosen, strict=True)
    ]
    if not all(written):
        return []
    if is_one_line:
        listed = "".join(f"{margin}{each},\n" for each in written)
        return [Edit(source.start(values), source.end(values), f"[\n{listed}{margin[:-4]}]")]
    marked = compress(zip(values.elts, written, strict=True), chosen)
    return [Edit(source.start(case), source.end(case), text) for case, text in marked]


def _write_case(case: ast.expr, is_single: bool, reason: str, margin: str) -> str:
    """Write a value of `parametrize` with the mark. Empty if it has marks of its own."""
    parts: Sequence[ast.expr | ast.keyword] = [case]
    if isinstance(case, ast.Call) and last_name(case.func) == "param":
        if argument(case, "marks"):
            return ""
        parts = [*case.args, *case.keywords]
    elif not is_single:
        parts = case.elts if isinstance(case, ast.List | ast.Tuple) else [ast.Starred(case)]
    inner = margin + "    "
    given = [*map(ast.unparse, parts), f"marks={_write_mark(reason, inner)}"]
    return "pytest.param(\n" + "".join(f"{inner}{each},\n" for each in given) + f"{margin})"


def _write_mark(reason: str, indent: str) -> str:
    said = f"reason={json.dumps(reason, ensure_ascii=False)}"
    short = f"pytest.mark.xfail(strict=True, {said})"
    if len(f"{indent}marks={short},") <= LINE_LENGTH:
        return short
    return f"pytest.mark.xfail(\n{indent}    strict=True,\n{indent}    {said},\n{indent})"


def _import_pytest(source: Source) -> Edit:
    """Import it after the standard library, and before all else."""

    def goes_first(statement: ast.stmt) -> bool:
        if not isinstance(statement, Import):
            return statement is source.tree.body[0] and bool(ast.get_docstring(source.tree))
        package = alias_origin(statement, statement.names[0]).partition(".")[0]
        return package in sys.stdlib_module_names

    following = next(each for each in source.tree.body if not goes_first(each))
    start = source.starts[source.rows(following).start]
    return Edit(start, start, "import pytest\n\n" + "\n" * (not isinstance(following, Import)))
