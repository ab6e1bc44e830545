"""A key for each test that changes with the test or with anything on the test side that it uses.

Use is judged by name: a piece of a file counts if a piece that counts mentions a name it binds,
even in a string. That errs towards running a test again.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from scate.supervisor.model.results import function_of
from scate.supervisor.python.mutation.fingerprint import digest
from scate.supervisor.python.source import Function, first_line, read_source

WORD = re.compile(r"\w+")
ALWAYS = re.compile(r"pytest\w*|(setup|teardown)\w*|__\w+__|collect_ignore\w*", re.IGNORECASE)
FIXTURE_NAME = re.compile(r"""\bname *= *['"](\w+)""")


@dataclass(frozen=True, eq=False)
class Piece:
    """A top-level statement, a class without its tests, one of those tests, or a data file."""

    text: str
    binds: tuple[str, ...]
    """Empty if it acts on every test that loads its file."""
    mentions: frozenset[str]
    imports: frozenset[str] = frozenset()


Pieces = Mapping[str, list[Piece]]
"""By the name that they bind. Those that always count are under the empty name."""


class Dependencies:
    def __init__(
        self, root: Path, test_side: Mapping[str, str], earlier: "Dependencies | None" = None
    ) -> None:
        """`test_side` gives each file's digest. Unchanged files are not parsed after `earlier`."""
        self._root = root
        self._parsed: dict[str, Pieces] = earlier._unchanged(test_side) if earlier else {}
        self._keys: dict[str, str] = {}
        self._code = {name for name in test_side if name.endswith(".py")}
        self._modules: dict[str, list[str]] = defaultdict(list)
        self._data: dict[str, list[Piece]] = defaultdict(list)
        self._digests = test_side
        for name, content in test_side.items():
            path = PurePosixPath(name)
            if name in self._code:
                self._modules[path.parent.name if path.stem == "__init__" else path.stem] += [name]
            # Tests name a data file, or else the folder that they list, or else its kind.
            if name not in self._code or not path.name.startswith(("test", "conftest", "__")):
                piece = Piece(name + content, (), frozenset())
                words = [*WORD.findall(path.stem)[:1], *path.parent.parts[1:]]
                for word in words + [path.suffix[1:]] * (name not in self._code):
                    self._data[word].append(piece)

    def key_of(self, test: str) -> str:
        function = function_of(test)
        if function not in self._keys:
            path, *names = function.split("::")
            pieces = self._closure(path, {*names, *WORD.findall(" ".join(names))})
            whole = self._digests.get(path) if path not in self._code else ""
            self._keys[function] = digest(whole, sorted(piece.text for piece in pieces))
        return digest(test, self._keys[function])

    def _unchanged(self, digests: Mapping[str, str]) -> dict[str, Pieces]:
        same = (name for name in self._parsed if self._digests[name] == digests.get(name))
        return {name: self._parsed[name] for name in same}

    def _closure(self, path: str, names: set[str]) -> set[Piece]:
        folders = PurePosixPath(path).parents
        around = [str(each / name) for each in folders for name in ("conftest.py", "__init__.py")]
        files = self._code & {path, *around}
        found: set[Piece] = set()
        names = {"", *names}
        while new := set(self._binding(files, names)) - found:
            found |= new
            for piece in new:
                names |= piece.mentions
                files.update(file for name in piece.imports for file in self._modules.get(name, ()))
        quoted = {word for piece in found for word in piece.imports}
        return found | {piece for word in quoted & self._data.keys() for piece in self._data[word]}

    def _binding(self, files: Iterable[str], names: set[str]) -> Iterator[Piece]:
        for file in files:
            if file not in self._parsed:
                self._parsed[file] = _parse(self._root / file)
            for name in self._parsed[file].keys() & names:
                yield from self._parsed[file][name]


def _parse(file: Path) -> Pieces:
    try:
        source = read_source(file.read_bytes())
    except SyntaxError:
        return {"": [_piece(file.read_text(errors="replace"), ())]}
    pieces = defaultdict(list)
    lines = source.text.split("\n")
    for statement in source.tree.body:
        for piece in _pieces(statement, lines):
            for name in piece.binds or ("",):
                pieces[name].append(piece)
    return pieces


def _pieces(node: ast.stmt, lines: list[str]) -> Iterator[Piece]:
    text = _text(node, lines)
    match node:
        case ast.Import() | ast.ImportFrom():
            yield from _imports(node)
        case ast.ClassDef():
            tests = [n for n in node.body if isinstance(n, Function) and n.name.startswith("test")]
            for test in tests:
                yield _piece(_text(test, lines), (test.name,), f"{node.name}.")
                text = text.replace(_text(test, lines), "", 1)
            yield _piece(re.sub(r"\n\s*\n", "\n", text).rstrip(), (node.name,))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            head = "\n".join(lines[first_line(node) - 1 : node.lineno - 1])
            always = "autouse" in head or ALWAYS.fullmatch(node.name)
            yield _piece(text, () if always else (node.name, *FIXTURE_NAME.findall(head)))
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            yield _piece(text, () if ALWAYS.fullmatch(name) else (name,))
        case ast.Expr(ast.Constant()):
            return
        case _:
            yield _piece(text, ())


def _imports(node: ast.Import | ast.ImportFrom) -> Iterator[Piece]:
    origin = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        text = f"{origin} {alias.name} {alias.asname or ''}"
        words = frozenset(WORD.findall(text))
        binds = () if alias.name == "*" else (alias.asname or alias.name.partition(".")[0],)
        yield Piece(text, binds, words, words)


def _piece(text: str, binds: tuple[str, ...], owner: str = "") -> Piece:
    """A string or an inner import may name a module or a data file."""
    naming = re.findall(r"""["'][^"'\n]*["']|\b(?:from|import) .*""", text)
    words = frozenset(WORD.findall(text))
    return Piece(owner + text, binds, words, frozenset(WORD.findall(" ".join(naming))))


def _text(node: ast.stmt, lines: list[str]) -> str:
    return "\n".join(lines[first_line(node) - 1 : node.end_lineno])
