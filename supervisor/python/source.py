"""Reading Python source: decoding it, parsing it, and finding where each node lies in the text.

Outside the probe, nothing else in the supervisor hands a project's code to Python's parser.
"""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import decode_source
from itertools import accumulate
from pathlib import PurePosixPath
from types import CodeType

from scate.supervisor.model.mutants import Span

BOM = "\ufeff"
BLOCKS = ("body", "handlers", "cases", "orelse", "finalbody")
"""The fields in which a node holds statements, `except` clauses or cases."""
# The code that reads a tree recurses, a few frames to a level.
_DEEPEST = 150

Function = ast.FunctionDef | ast.AsyncFunctionDef
DefinitionNode = Function | ast.ClassDef
Located = ast.stmt | ast.expr | ast.alias


@dataclass(frozen=True, order=True)
class Edit:
    """New text for the characters between two offsets."""

    start: int
    end: int
    replacement: str = ""


class Source:
    """A file's text with its tree. Offsets count characters, and rows count lines from 0."""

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
        if isinstance(statement, DefinitionNode) and statement.decorator_list:
            first = statement.decorator_list[0].lineno - 1
            while not self.lines[first].lstrip().startswith("@"):
                first -= 1
        return range(first, last_line(statement))

    def block(self, rows: range) -> str:
        return "".join(self.lines[rows.start : rows.stop])

    def stands_alone(self, statement: ast.stmt) -> bool:
        """Whether no other code shares its lines."""
        before = self.text[self.starts[statement.lineno - 1] : self.start(statement)]
        after = self.text[self.end(statement) : self.starts[self.rows(statement).stop]]
        return not before.strip() and after.strip().lstrip("; \t")[:1] in ("", "#")

    def edit(self, edits: Iterable[Edit], start: int = 0, end: int | None = None) -> str:
        """The text, or a part of it, after edits that do not overlap.

        Insertions at one place keep their order.
        """
        pieces = []
        for edit in sorted(edits, key=lambda edit: (edit.start, edit.end)):
            pieces += [self.text[start : edit.start], edit.replacement]
            start = edit.end
        return "".join([*pieces, self.text[start:end]])

    def _offset(self, row: int, column: int) -> int:
        # `ast` counts columns in UTF-8 bytes.
        return self.starts[row] + len(self.lines[row].encode()[:column].decode())


def decode(content: bytes | None) -> str:
    """Decode a file for editing. Its line ends and its bad bytes come back whole from `encode`."""
    return (content or b"").decode(_encoding(content or b""), "surrogateescape")


def encode(text: str, like: bytes) -> bytes:
    """Encode text as another file is encoded."""
    try:
        return text.encode(_encoding(like), "surrogateescape")
    except UnicodeError:
        return text.encode(_encoding(like), "backslashreplace")


def _encoding(content: bytes) -> str:
    """Find a file's declared encoding. UTF-8 if Python could not read it in that one either."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
        content.decode(encoding, "surrogateescape")
    except (SyntaxError, LookupError, UnicodeError):
        return "utf-8"
    return encoding


def read_source(content: str | bytes) -> Source:
    """Parse a text, or a file as import reads it, with plain line ends. Raises SyntaxError."""
    with _syntax_errors_only():
        text = content if isinstance(content, str) else decode_source(content)
        return Source(text, ast.parse(text.removeprefix(BOM)))


def parse(text: str) -> Source | None:
    """Parse a text for code that recurses. None if it is not Python, or is nested absurdly."""
    try:
        source = read_source(text)
    except SyntaxError:
        return None
    level: list[ast.AST] = [source.tree]
    for _ in range(_DEEPEST):
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return None if level else source


def compile_module(text: str) -> CodeType:
    """Compile a text, which finds more than parsing does: `await` in a plain function, for one."""
    with _syntax_errors_only():
        return compile(text.removeprefix(BOM), "the file", "exec", dont_inherit=True)


def compiles(text: str) -> bool:
    return not syntax_error(text)


def syntax_error(text: str) -> str:
    """Say why a text does not compile. Empty if it does."""
    try:
        compile_module(text)
    except SyntaxError as error:
        return f"{type(error).__name__}: {error}"
    return ""


@contextmanager
def _syntax_errors_only() -> Iterator[None]:
    """Turn into SyntaxError what null bytes, a wrong encoding and very deep nesting raise."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (ValueError, LookupError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "it is nested too deeply") from None


def span_of(node: Located) -> Span:
    return node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0


def first_line(statement: ast.stmt) -> int:
    """The number of a statement's first line, or of its first decorator's."""
    return min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))


def last_line(node: ast.stmt | ast.ExceptHandler) -> int:
    return node.end_lineno or node.lineno


def split_lines(text: str) -> list[str]:
    """Lines as Python counts them: `str.splitlines` also splits at form feeds and the like."""
    return re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def bodies(node: ast.AST) -> Iterator[list[ast.stmt]]:
    """The lists of statements directly under a node."""
    for field in BLOCKS:
        children = getattr(node, field, None)
        if field in ("handlers", "cases"):
            yield from (child.body for child in children or ())
        elif children and isinstance(children, list):
            yield children


def flatten(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements of one scope, with those under `if`, `try`, `with` and loops."""
    for statement in body:
        yield statement
        if not isinstance(statement, DefinitionNode):
            for inner in bodies(statement):
                yield from flatten(inner)


def skip_docstring(definition: DefinitionNode) -> list[ast.stmt]:
    """List the statements that follow a definition's docstring, or all if it has none."""
    return definition.body[ast.get_docstring(definition) is not None :]


def list_defaults(arguments: ast.arguments) -> dict[str, ast.expr]:
    """Map each parameter that has a default value to it."""
    positional = [*arguments.posonlyargs, *arguments.args]
    pairs = (
        *zip(positional[::-1], arguments.defaults[::-1], strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    )
    return {parameter.arg: default for parameter, default in pairs if default}


def find_rows_in_strings(statement: ast.stmt) -> set[int]:
    """Find the rows that begin inside a string, and so must not be indented anew."""
    strings = (n for n in ast.walk(statement) if isinstance(n, ast.Constant | ast.JoinedStr))
    return {row for each in strings for row in range(each.lineno, each.end_lineno or 0)}


def is_imported(path: str, files: Mapping[str, bytes]) -> bool:
    """Whether another of these files may import this one."""
    name = re.escape(PurePosixPath(path).stem.encode())
    pattern = re.compile(rb"(?m)^\s*(from|import)\b.*\b" + name + rb"\b")
    return any(pattern.search(content) for other, content in files.items() if other != path)


def unparse(node: ast.AST) -> str:
    try:
        return ast.unparse(node)
    except (RecursionError, ValueError):  # a chain of a thousand operators, or a vast number
        return "…"
