"""Cutting statements and list items out of a file so that the rest reads as it did."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from scate.supervisor.python.source import (
    DefinitionNode,
    Edit,
    Located,
    Source,
    bodies,
    indent_of,
    is_comment,
    split_lines,
)

_GAP = "\0"  # marks where an item was; Python source cannot hold this character
_PUNCTUATION = re.compile(r"#[^\r\n]*|[(),]")


def cut_statements(source: Source, doomed: Collection[ast.AST], original: str = "") -> list[Edit]:
    """Remove statements and their comments, except comments that `original` has."""
    spared = {line.strip() for line in split_lines(original)}
    edits: list[Edit] = []
    rows: set[int] = set()
    for body in _list_surviving_bodies(source.tree, doomed):
        gone = [statement for statement in body if statement in doomed]
        if len(gone) == len(body) and body is not source.tree.body:
            edits.append(_replace_with_pass(source, gone.pop(0)))
        alone = {statement for statement in gone if source.stands_alone(statement)}
        edits += [_replace_with_pass(source, shared) for shared in gone if shared not in alone]
        if alone:
            rows.update(row for statement in alone for row in source.rows(statement))
            orphans = _find_orphaned_comments(source, body, alone)
            rows.update(row for row in orphans if source.lines[row].strip() not in spared)
    return edits + cut_rows(source.lines, source.starts, rows)


def cut_rows(lines: Sequence[str], starts: Sequence[int], rows: Collection[int]) -> list[Edit]:
    """Remove lines, and leave one fitting run of blank lines in their place."""
    edits = []
    for vacant, group in groupby(range(len(lines)), lambda r: r in rows or not lines[r].strip()):
        run = list(group)
        if vacant and any(row in rows for row in run):
            gap = "".join(lines[row] for row in _fit_gap(lines, run, rows))
            edits.append(Edit(starts[run[0]], starts[run[-1] + 1], gap))
    return edits


def _fit_gap(lines: Sequence[str], run: list[int], rows: Collection[int]) -> list[int]:
    if run[0] == 0 or run[-1] == len(lines) - 1:
        return []
    cut = [row for row in run if row in rows]
    before, after = [r for r in run if r < cut[0]], [r for r in run if r > cut[-1]]
    depth = len(indent_of(lines[cut[0]]))
    if len(indent_of(lines[run[-1] + 1])) < depth:
        return after
    if len(indent_of(lines[run[0] - 1])) < depth:
        return before
    if lines[run[-1] + 1].startswith(("import ", "from ")):
        between = [row for row in run if row not in rows]
        return before or after or between[:1]
    return max(before, after, key=len)


def _list_surviving_bodies(node: ast.AST, doomed: Collection[ast.AST]) -> Iterator[list[ast.stmt]]:
    for body in bodies(node):
        yield body
        for statement in body:
            if statement not in doomed:
                yield from _list_surviving_bodies(statement, doomed)


def _replace_with_pass(source: Source, statement: ast.stmt) -> Edit:
    start = source.start(statement)
    if isinstance(statement, DefinitionNode):
        row = source.rows(statement).start
        start = source.starts[row] + len(indent_of(source.lines[row]))
    return Edit(start, source.end(statement), "pass")


def _find_orphaned_comments(
    source: Source, body: list[ast.stmt], gone: set[ast.stmt]
) -> Iterator[int]:
    """Find the comments all of whose subjects go.

    A comment that touches a statement speaks of that paragraph. One that stands apart is a
    heading for everything up to the next heading.
    """
    section_goes = paragraph_goes = True
    for statement in reversed(body):
        paragraph_goes = statement in gone and (
            paragraph_goes or isinstance(statement, DefinitionNode)
        )
        section_goes = section_goes and statement in gone
        first = source.rows(statement).start
        above = _find_rows_above(source, statement, body)
        blank = max((row for row in above if not source.lines[row].strip()), default=-1)
        comments = [row for row in above if is_comment(source.lines[row])]
        if statement is not source.tree.body[0]:  # those may be a licence or an encoding
            yield from (r for r in comments if (paragraph_goes if r > blank else section_goes))
        section_goes = section_goes or any(row < blank for row in comments)
        paragraph_goes = paragraph_goes or above.start < first
        if statement in gone:
            yield from _find_comments_below(source, statement)


def _find_rows_above(source: Source, statement: ast.stmt, body: list[ast.stmt]) -> range:
    """Find the blank lines and the comments at its own depth that lead up to a statement."""
    first = row = source.rows(statement).start
    index = body.index(statement)
    floor = source.rows(body[index - 1]).stop if index else 0
    depth = indent_of(source.lines[first])
    while row > floor and (
        not source.lines[row - 1].strip() or source.lines[row - 1].startswith(depth + "#")
    ):
        row -= 1
    return range(row, first)


def _find_comments_below(source: Source, statement: ast.stmt) -> Iterator[int]:
    rows = source.rows(statement)
    depth = len(indent_of(source.lines[rows.start]))
    for row in range(rows.stop, len(source.lines)):
        line = source.lines[row]
        if is_comment(line) and len(indent_of(line)) > depth:
            yield row
        elif line.strip():
            return


def cut_items(source: Source, display: ast.List | ast.Tuple, doomed: Collection[int]) -> Edit:
    """Remove some items, by position, from a list or a tuple in brackets."""
    start, end = source.start(display), source.end(display)
    needs_comma = isinstance(display, ast.Tuple) and len(display.elts) - len(doomed) == 1
    return _cut_between(source, display.elts, doomed, range(start + 1, end - 1), needs_comma)


def cut_imports(
    source: Source, statement: ast.Import | ast.ImportFrom, doomed: Collection[ast.AST]
) -> Edit:
    """Remove some, but not all, of the names that a statement imports."""
    start, end = source.start(statement.names[0]), source.end(statement)
    if source.text[end - 1] == ")":
        start, end = source.text.index("(", source.start(statement)) + 1, end - 1
    elif "\\" in source.segment(statement):
        kept = (source.segment(alias) for alias in statement.names if alias not in doomed)
        return Edit(start, end, ", ".join(kept))
    positions = [index for index, alias in enumerate(statement.names) if alias in doomed]
    return _cut_between(source, statement.names, positions, range(start, end), needs_comma=False)


def _cut_between(
    source: Source,
    items: Sequence[Located],
    doomed: Collection[int],
    inside: range,
    needs_comma: bool,
) -> Edit:
    leads, texts, commas = _split_items(source, items, inside)
    last_kept = max(index for index in range(len(items)) if index not in doomed)
    if not commas[-1] and "#" not in "".join(leads[last_kept + 1 : -1]):
        commas[last_kept] = ""
        leads[last_kept + 1 : -1] = [""] * (len(items) - last_kept - 1)
    if needs_comma:
        commas[last_kept] = ","
    pieces = [leads[-1]]
    group_goes = True
    for index in reversed(range(len(items))):
        group_goes = group_goes and index in doomed
        lead, headings = re.subn(r"(?<=[\r\n])([ \t]*)#", rf"\1{_GAP}#", leads[index])
        pieces.append(_GAP if index in doomed else texts[index] + commas[index])
        pieces.append(lead if group_goes else leads[index])
        group_goes = group_goes or headings > 0
    return Edit(inside.start, inside.stop, _close_gaps("".join(reversed(pieces))))


def _split_items(
    source: Source, items: Sequence[Located], inside: range
) -> tuple[list[str], list[str], list[str]]:
    """Split into what leads up to each item (or follows the last), the items, and their commas."""
    leads, texts, commas = [], [], []
    position = inside.start
    for index, item in enumerate(items):
        start, end = source.start(item), source.end(item)
        marks = _PUNCTUATION.finditer(source.text, position, start)
        start = next((mark.start() for mark in marks if mark.group() == "("), start)
        limit = source.start(items[index + 1]) if index + 1 < len(items) else inside.stop
        comma = ""
        for mark in _PUNCTUATION.finditer(source.text, end, limit):
            if mark.group() == ",":
                end, comma = mark.start(), ","
                break
            if mark.group() == ")":
                end = mark.end()
        leads.append(source.text[position:start])
        texts.append(source.text[start:end])
        commas.append(comma)
        position = end + len(comma)
    return [*leads, source.text[position : inside.stop]], texts, commas


def _close_gaps(text: str) -> str:
    text = re.sub(rf"(?<=[\r\n])[ \t]*(?:{_GAP}[ \t]*)+(?:#[^\r\n]*)?(?:\r\n|\r|\n)", "", text)
    text = re.sub(rf"\A(?:{_GAP}[ \t]*)+(?:#[^\r\n]*)?[\r\n]+[ \t]*(?=[^\s#{_GAP}])", "", text)
    text = re.sub(rf"(?<=[^ \t\r\n])(?:[ \t]*{_GAP})+(?=[ \t]*[\r\n#])", "", text)
    return re.sub(rf"{_GAP}[ \t]*", "", text)
