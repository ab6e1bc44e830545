"""A Python file's text with its syntax tree, and where each node lies in the text."""

import ast
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate

BOM = "\ufeff"
# What Python's parser raises besides SyntaxError, on null bytes and on very deep nesting.
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)
# The code that reads a tree recurses, a few frames to a level.
_DEEPEST = 150

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef
Located = ast.stmt | ast.expr | ast.alias


@dataclass(frozen=True, order=True)
class Edit:
    start: int
    end: int
    replacement: str = ""


class Source:
    """Offsets count characters, and rows count lines from 0."""

    def __init__(self, text: str, tree: ast.Module) -> None:
        self.text = text
        self.tree = tree
        self.lines = split_lines(text.removeprefix(BOM))
        self.starts = list(accumulate(map(len, self.lines), initial=int(text.startswith(BOM))))
        line_end = re.search(r"\r\n|\r|\n", text)
        self.newline = line_end.group() if line_end else "\n"

    def start(self, node: Located) -> int:
        return self._offset(node.lineno - 1, node.col_offset)

    def end(self, node: Located) -> int:
        return self._offset((node.end_lineno or node.lineno) - 1, node.end_col_offset or 0)

    def segment(self, node: Located) -> str:
        return self.text[self.start(node) : self.end(node)]

    def rows(self, statement: ast.stmt) -> range:
        """The lines of a statement, with its decorators."""
        first = statement.lineno - 1
        if isinstance(statement, Definition) and statement.decorator_list:
            first = statement.decorator_list[0].lineno - 1
            while not self.lines[first].lstrip().startswith("@"):
                first -= 1
        return range(first, statement.end_lineno or statement.lineno)

    def block(self, rows: range) -> str:
        return "".join(self.lines[rows.start : rows.stop])

    def stands_alone(self, statement: ast.stmt) -> bool:
        """Whether no other code shares its lines."""
        before = self.text[self.starts[statement.lineno - 1] : self.start(statement)]
        after = self.text[self.end(statement) : self.starts[self.rows(statement).stop]]
        return not before.strip() and after.strip().lstrip("; \t")[:1] in ("", "#")

    def edited(self, edits: Iterable[Edit]) -> str:
        """The text after edits that do not overlap. Insertions at one place keep their order."""
        pieces, position = [], 0
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            pieces += [self.text[position : edit.start], edit.replacement]
            position = edit.end
        return "".join([*pieces, self.text[position:]])

    def _offset(self, row: int, column: int) -> int:
        # `ast` counts columns in UTF-8 bytes.
        return self.starts[row] + len(self.lines[row].encode()[:column].decode())


def parse(text: str) -> Source | None:
    """None if the text is not Python that this interpreter can read, or is nested absurdly."""
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(text.removeprefix(BOM))
    except _UNREADABLE:
        return None
    level: list[ast.AST] = [tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return None if level else Source(text, tree)


def compiles(text: str) -> bool:
    return not syntax_error(text)


def syntax_error(text: str) -> str:
    """Stricter than parsing: `await` in a plain function, for one, is found only here."""
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text.removeprefix(BOM), "the file", "exec", dont_inherit=True)
    except _UNREADABLE as error:
        return f"{type(error).__name__}: {error}"
    return ""


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them: `str.splitlines` also splits at form feeds and the like."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def bodies(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly under a node."""
    for field in ("body", "handlers", "cases", "orelse", "finalbody"):
        children = getattr(node, field, None)
        if field in ("handlers", "cases"):
            yield from (child.body for child in children or ())
        elif children and isinstance(children, list):
            yield children


def flattened(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope, with those under `if`, `try`, `with` and loops."""
    for statement in body:
        yield statement
        if not isinstance(statement, Definition):
            for inner in bodies(statement):
                yield from flattened(inner)
