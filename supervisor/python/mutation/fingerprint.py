"""Digests of all that a verdict depends on, wherever the copy lies."""

import ast
import copy
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import file_digest, sha256
from pathlib import Path, PurePosixPath

from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.python.edit.names import alias_name
from scate.supervisor.python.source import Function, read_source, unparse
from scate.supervisor.workspace.launcher import Launcher
from scate.supervisor.workspace.project import TEST_FOLDER_NAME

TEST_FILE = re.compile(r"(test_.*|.*_test|tests|conftest)\.py")
SKIPPED = (".git", ".hg", ".scate", "__pycache__", "node_modules", ".venv", ".tox")
LITTER = re.compile(r"\.(?<![^/]\.)(\w+_cache|hypothesis|coverage(\.[^/]*)?)(/|$)")
OWN_FOLDER = Path(__file__).parent

WORD = re.compile(r"\w+")
ALWAYS = re.compile(r"pytest\w*|(setup|teardown)\w*|__\w+__|collect_ignore\w*", re.IGNORECASE)
FIXTURE_NAME = re.compile(r"""\bname *= *['"](\w+)""")


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:20]


def list_entries(root: Path) -> Iterator[str]:
    """Files, links and folders, relative to `root`."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in SKIPPED]
        prefix = folder[len(str(root)) + 1 :]
        yield from (os.path.join(prefix, name) for name in (*folders, *files))


class FileDigests:
    """Digests of files, each read again only when it has changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, str]] = {}

    def digest(self, path: str) -> str:
        """Digest a file's content. Empty for anything but a file that can be read."""
        try:
            status = os.stat(path)
            stamp = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if self._known.get(path, (None,))[0] != stamp and os.path.isfile(path):
                with open(path, "rb") as file:
                    self._known[path] = stamp, file_digest(file, "sha256").hexdigest()
            return self._known[path][1]
        except (OSError, KeyError):
            return ""

    def under(self, root: Path) -> dict[str, str]:
        names = (name for name in list_entries(root) if not LITTER.search(name))
        return {name: found for name in sorted(names) if (found := self.digest(f"{root}/{name}"))}


def find_test_side(names: Iterable[str], tests: Iterable[str], target: str) -> set[str]:
    """Find tests, their helpers and their data. All else is source, whatever doctests it has."""
    test_files = {file_of(test) for test in tests if not _is_in_docstring(test)}
    above_target = {str(folder) for folder in PurePosixPath(target).parents}

    def is_test_side(name: str) -> bool:
        *folders, base = name.split("/")
        return bool(TEST_FILE.fullmatch(base)) or any(
            TEST_FOLDER_NAME.fullmatch(folder)
            and "/".join(folders[: depth + 1]) not in above_target
            for depth, folder in enumerate(folders)
        )

    return {name for name in names if name != target and (name in test_files or is_test_side(name))}


def _is_in_docstring(test: str) -> bool:
    """Whether it is a doctest, which is named after its module: `a/b.py::a.b.function`."""
    path, _, name = function_of(test).partition("::")
    return path.endswith(".py") and ("." in name or name == module_of(path))


def module_of(path: str) -> str:
    """The last part of the name that a file is imported by."""
    *folders, base = path.removesuffix(".py").split("/")
    return folders[-1] if folders and base == "__init__" else base


def digest_environment(launcher: Launcher, files: FileDigests) -> str:
    """Digest the interpreter, its packages, pytest's settings, and this code."""

    def placeless(text: str) -> str:
        return text.replace(str(launcher.root), "").replace(str(launcher.scratch.parent), "")

    python = Path(launcher.python[-1])
    folders = [*python.parent.parent.glob("lib*/python*/*-packages")]
    neighbours = []
    path = map(Path, filter(None, launcher.env.get("PYTHONPATH", "").split(os.pathsep)))
    for entry in (*path, *launcher.source_roots):
        if entry.is_relative_to(launcher.root):
            continue
        if entry.is_relative_to(launcher.scratch.parent):  # the probe, or a monorepo's other parts
            neighbours.append(files.under(entry))
        else:
            folders.append(entry)
    return digest(
        neighbours,
        (os.path.realpath(python), [_list_installed(folder) for folder in folders]),
        sorted((name, placeless(value)) for name, value in launcher.env.items()),
        ([placeless(arg) for arg in launcher.pytest_args], launcher.memory_mb),
        files.under(OWN_FOLDER),
    )


def _list_installed(folder: Path) -> list[tuple[str, int]]:
    """List a folder's entries with their times, which any install or removal changes."""
    try:
        entries = (entry for entry in os.scandir(folder) if entry.name != "__pycache__")
        return sorted((each.name, each.stat(follow_symlinks=False).st_mtime_ns) for each in entries)
    except OSError:
        return []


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
    """Gives each test a key that changes with the test, or what it uses on the test side.

    Use is judged by name: a piece of a file counts if a piece that counts mentions a name it binds,
    even in a string. That errs towards running a test again.
    """

    def __init__(
        self, root: Path, test_side: Mapping[str, str], earlier: "Dependencies | None" = None
    ) -> None:
        """`test_side` gives each file's digest. Unchanged files are not parsed after `earlier`."""
        self._root = root
        self._parsed: dict[str, Pieces] = earlier._find_unchanged(test_side) if earlier else {}
        self._keys: dict[str, str] = {}
        self._code = {name for name in test_side if name.endswith(".py")}
        self._modules: dict[str, list[str]] = defaultdict(list)
        self._data: dict[str, list[Piece]] = defaultdict(list)
        self.digests = test_side
        for name, content in test_side.items():
            path = PurePosixPath(name)
            if name in self._code:
                self._modules[module_of(name)].append(name)
            # Tests name a data file, or else the folder that they list, or else its kind.
            if name not in self._code or not path.name.startswith(("test", "conftest", "__")):
                piece = Piece(name + content, (), frozenset())
                words = [*WORD.findall(path.stem)[:1], *path.parent.parts[1:]]
                for word in words + [path.suffix[1:]] * (name not in self._code):
                    self._data[word].append(piece)

    def key_of(self, test: str) -> str:
        function = function_of(test)
        if function not in self._keys:
            path = file_of(test)
            whole = self.digests.get(path) if path not in self._code else ""
            texts = sorted(each.text for each in self._trace(function))
            self._keys[function] = digest(whole, texts)
        return digest(test, self._keys[function])

    def list_mentions(self, test: str) -> set[str] | None:
        """The words in a test and in all that it uses. None for a doctest, which is not read."""
        if file_of(test) not in self._code:
            return None
        return {word for piece in self._trace(function_of(test)) for word in piece.mentions}

    def _trace(self, function: str) -> set[Piece]:
        path, *names = function.split("::")
        return self._closure(path, {*names, *WORD.findall(" ".join(names))})

    def _find_unchanged(self, digests: Mapping[str, str]) -> dict[str, Pieces]:
        same = (name for name in self._parsed if self.digests[name] == digests.get(name))
        return {name: self._parsed[name] for name in same}

    def _closure(self, path: str, names: set[str]) -> set[Piece]:
        folders = PurePosixPath(path).parents
        around = [str(each / name) for each in folders for name in ("conftest.py", "__init__.py")]
        files = self._code & {path, *around}
        found: set[Piece] = set()
        names = {"", *names}
        while new := set(self._list_binding(files, names)) - found:
            found |= new
            for piece in new:
                names |= piece.mentions
                files.update(file for name in piece.imports for file in self._modules.get(name, ()))
        quoted = {word for piece in found for word in piece.imports}
        return found | {piece for word in quoted & self._data.keys() for piece in self._data[word]}

    def _list_binding(self, files: Iterable[str], names: set[str]) -> Iterator[Piece]:
        for file in files:
            if file not in self._parsed:
                self._parsed[file] = _parse(self._root / file)
            for name in self._parsed[file].keys() & names:
                yield from self._parsed[file][name]


def _parse(file: Path) -> Pieces:
    try:
        source = read_source(file.read_bytes())
    except SyntaxError:
        return {"": [_make_piece(file.read_text(errors="replace"), ())]}
    pieces = defaultdict(list)
    for statement in source.tree.body:
        for piece in _list_pieces(statement):
            for name in piece.binds or ("",):
                pieces[name].append(piece)
    return pieces


def _list_pieces(node: ast.stmt) -> Iterator[Piece]:
    """Split a statement into pieces. Their text is from the tree, so formatting does not count."""
    match node:
        case ast.Import() | ast.ImportFrom():
            yield from _list_imports(node)
        case ast.ClassDef():
            tests = [n for n in node.body if isinstance(n, Function) and n.name.startswith("test")]
            for test in tests:
                yield _make_piece(unparse(test), (test.name,), f"{node.name}.")
            rest = copy.copy(node)
            rest.body = [each for each in node.body if each not in tests]
            yield _make_piece(unparse(rest), (node.name,))
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            text, head = unparse(node), " ".join(map(unparse, node.decorator_list))
            always = "autouse" in head or ALWAYS.fullmatch(node.name)
            yield _make_piece(text, () if always else (node.name, *FIXTURE_NAME.findall(head)))
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            yield _make_piece(unparse(node), () if ALWAYS.fullmatch(name) else (name,))
        case ast.Expr(ast.Constant()):
            return
        case _:
            yield _make_piece(unparse(node), ())


def _list_imports(node: ast.Import | ast.ImportFrom) -> Iterator[Piece]:
    origin = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
    for alias in node.names:
        text = f"{origin} {alias.name} {alias.asname or ''}"
        words = frozenset(WORD.findall(text))
        binds = () if alias.name == "*" else (alias_name(alias),)
        yield Piece(text, binds, words, words)


def _make_piece(text: str, binds: tuple[str, ...], owner: str = "") -> Piece:
    """Make a piece, in which a string or an inner import may name a module or a data file."""
    naming = re.findall(r"""["'][^"'\n]*["']|\b(?:from|import) .*""", text)
    words = frozenset(WORD.findall(text))
    return Piece(owner + text, binds, words, frozenset(WORD.findall(" ".join(naming))))
