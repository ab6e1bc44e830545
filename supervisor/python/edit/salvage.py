"""Cutting the broken part out of a file, so that one bad test does not cost the good ones."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import accumulate

from scate.supervisor.python.edit.cut import cut_rows
from scate.supervisor.python.edit.names import Import, alias_name, bound_names
from scate.supervisor.python.edit.outline import PytestOutline, name_of
from scate.supervisor.python.edit.prune import cut_nodes, prune_orphans
from scate.supervisor.python.source import (
    BOM,
    Function,
    Source,
    compiles,
    indent_of,
    parse,
    split_lines,
)

# Each broken part costs a pass over the rest of the file.
MOST_BROKEN_PARTS = 20

_HEADER = re.compile(r"[ \t]*(?:async +)?(def|class) +(\w+)")
_OPENING = re.compile(r"(?!(?:else|elif|except|finally)\b)[^\s#)\]}]")


def salvage(
    text: str, line: int | None = None, *, error: str = "", original: str = ""
) -> tuple[str, tuple[str, ...]] | None:
    """Cut out what is broken and what depends on that. Return the rest, and the names that went.

    What is broken is whatever does not compile, or else the statement at `line`. If `error` says
    which name an import lacks, its other names stay. Imports left unused go, unless `original`
    has them. None if nothing is found to cut, or nothing would be left.
    """
    went: list[str] = []
    lost: set[str] = set()
    if not compiles(text):
        text, went, lost = _cut_syntax_errors(text)
        line = None
    if (source := parse(text)) is None:
        return None
    outline = PytestOutline(source.tree)
    broken = _find_at_line(source, line, error) if line else set()
    if not broken and not went:
        return None
    doomed = add_dependents(outline, broken, lost)
    in_order = (node for node, _ in _list_parts(source.tree.body, top=True) if node in doomed)
    went += [label for node in in_order for label in _label(outline, node)]
    text = prune_orphans(source, cut_nodes(source, doomed, original), original, imports_only=True)
    if not text.removeprefix(BOM).strip() or not compiles(text):
        return None
    return text, tuple(dict.fromkeys(went))


def add_dependents(
    outline: PytestOutline, broken: Collection[ast.AST], lost: Collection[str] = ()
) -> set[ast.AST]:
    """Add to the broken nodes whatever cannot work without them, or without the lost names.

    A lost method is given as `.name`.
    """
    doomed = set(broken)
    parts = list(_list_parts(outline.tree.body, top=True))
    needs = {node: _find_needed(outline, node) for node, _ in parts}
    gives = {node: _find_given(outline, node, top) for node, top in parts}
    while True:
        missing = set(lost).union(*(gives.get(node, ()) for node in doomed))
        missing.difference_update(*(names for node, names in gives.items() if node not in doomed))
        more = {node for node, names in needs.items() if names & missing}
        more.update(node for node in outline.classes if _is_emptied(outline, node, doomed))
        if more <= doomed:
            return doomed
        doomed |= more


def _list_parts(body: Sequence[ast.stmt], top: bool) -> Iterator[tuple[ast.AST, bool]]:
    for statement in body:
        yield statement, top
        if isinstance(statement, Import):
            yield from ((alias, top) for alias in statement.names)
        elif isinstance(statement, ast.ClassDef):
            yield from _list_parts(statement.body, top=False)


def _find_needed(outline: PytestOutline, node: ast.AST) -> set[str]:
    if isinstance(node, ast.ClassDef):
        # One test can go alone, but the class is no use without its set-up.
        shared = [
            part
            for part in ast.iter_child_nodes(node)
            if not isinstance(part, Function) or part.name.lower().startswith(("setup", "__"))
        ]
        return {name for part in shared for name in _find_needed(outline, part)}
    methods = {
        f".{part.attr}"
        for part in ast.walk(node)
        if isinstance(part, ast.Attribute) and getattr(part.value, "id", "") in ("self", "cls")
    }
    return outline.uses(node) | methods


def _find_given(outline: PytestOutline, node: ast.AST, top: bool) -> set[str]:
    if isinstance(node, Import):
        return set()
    names = bound_names([node]) if top else {f".{name}" for name in bound_names([node])}
    return names | {outline.fixture_name(node)} - {""}


def _is_emptied(outline: PytestOutline, node: ast.ClassDef, doomed: set[ast.AST]) -> bool:
    tests = [member for member in node.body if outline.is_test(member)]
    inherits = len(outline.lineage(node)) > 1
    is_base = any(node in outline.lineage(other)[1:] for other in outline.classes)
    return bool(tests) and doomed.issuperset(tests) and not inherits and not is_base


def _find_at_line(source: Source, line: int, error: str) -> set[ast.AST]:
    found = [node for node in source.tree.body if line - 1 in source.rows(node)]
    while found and isinstance(found[0], ast.ClassDef):
        inner = [node for node in found[0].body if line - 1 in source.rows(node)]
        if not inner:
            break
        found = inner
    aliases = [alias for node in found if isinstance(node, Import) for alias in node.names]
    named = {alias for alias in aliases if f"cannot import name '{alias.name}'" in error}
    return {*named} or {*aliases, *(node for node in found if not isinstance(node, Import))}


def _label(outline: PytestOutline, node: ast.AST) -> list[str]:
    if isinstance(node, ast.alias):
        return [alias_name(node)]
    if isinstance(node, ast.stmt) and not name_of(node):
        return [ast.unparse(node).partition("\n")[0]]
    inside = set(ast.walk(node))
    tests = [name for name, test in outline.tests().items() if test in inside]
    return tests or [name for name, named in outline.named if named is node]


def _cut_syntax_errors(text: str) -> tuple[str, list[str], set[str]]:
    lines = split_lines(text.removeprefix(BOM))
    rows: set[int] = set()
    went: list[str] = []
    lost: set[str] = set()
    for count, (prefix, part) in enumerate(_find_broken_parts(lines, range(len(lines)), "", "")):
        if count == MOST_BROKEN_PARTS:
            return text, [], set()
        rows.update(part)
        names = _find_defined(lines[part.start : part.stop])
        went += [prefix + name for name in names] or [lines[part.start].strip()]
        lost.update(f".{name}" if prefix else name for name in names)
    starts = list(accumulate(map(len, lines), initial=int(text.startswith(BOM))))
    for edit in reversed(cut_rows(lines, starts, rows)):
        text = text[: edit.start] + edit.replacement + text[edit.end :]
    return text, went, lost


def _find_defined(lines: list[str]) -> list[str]:
    first = lines[0].strip()
    if first.startswith(("import ", "from ")):
        return re.findall(r"(\w+)\s*(?:,|\)|$)", "".join(lines).partition("import ")[2])
    if assigned := re.match(r"(\w+)\s*(:[^=]*)?=", first):
        return [assigned[1]]
    return [header[2] for header in map(_HEADER.match, lines) if header][:1]


def _find_broken_parts(
    lines: list[str], rows: range, indent: str, prefix: str
) -> Iterator[tuple[str, range]]:
    """Walk a block statement by statement: each is the shortest run of lines that compiles."""
    starts = [
        row
        for row in rows
        if lines[row].startswith(indent) and _OPENING.match(lines[row], len(indent))
    ]

    def is_whole(start: int, stop: int) -> bool:
        return compiles(("class _:\n" if indent else "") + "".join(lines[start:stop]))

    position = rows.start
    for start in sorted({rows.start, *starts}):
        if start < position:
            continue
        stops = [*(row for row in starts if row > start), rows.stop]
        position = next((stop for stop in stops if is_whole(start, stop)), start)
        if position == start:
            header = _find_header_row(lines, [start, *stops[:-1]])
            later = [stop for stop in stops if stop > (start if header is None else header)]
            limit = next((r for r in later[:-1] if _opens_definition(lines[r])), rows.stop)
            # Lines of a string or a bracket can look like statements, but do not compile as such.
            position = next(r for r in later if r == limit or is_whole(r, limit))
            if header is None:
                position = later[0]
            yield from _narrow(lines, range(start, position), header, prefix)


def _opens_definition(line: str) -> bool:
    return line.lstrip().startswith("@") or _HEADER.match(line) is not None


def _find_header_row(lines: list[str], starts: list[int]) -> int | None:
    """Find the row of `def` or `class`, if the first of these rows begins a definition."""
    if not _opens_definition(lines[starts[0]]):
        return None
    return next((row for row in starts if _HEADER.match(lines[row])), None)


def _narrow(
    lines: list[str], rows: range, header: int | None, prefix: str
) -> Iterator[tuple[str, range]]:
    """Narrow a broken class to its broken members, if others are sound."""
    while len(rows) > 1 and lines[rows[-1]].strip()[:1] in ("", "#"):
        rows = rows[:-1]
    match = None if header is None else _HEADER.match(lines[header])
    if header is not None and match and match[1] == "class":
        code = [row for row in range(header + 1, rows.stop) if lines[row].strip()[:1] not in "#"]
        opening = "if 1:\n" * bool(prefix) + "".join(lines[rows.start : header + 1])
        if code and compiles(f"{opening}{indent_of(lines[code[0]])}pass"):
            body, indent = range(code[0], rows.stop), indent_of(lines[code[0]])
            parts = list(_find_broken_parts(lines, body, indent, f"{prefix}{match[2]}::"))
            if parts and set(code).difference(*(part for _, part in parts)):
                yield from parts
                return
    yield prefix, rows
