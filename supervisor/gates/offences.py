"""From a line that is objected to, to the tests that must go with it."""

import ast
import posixpath
import re
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cache

from scate.supervisor.gates.additions import list_additions
from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.names import Import, alias_name, bound_names
from scate.supervisor.python.edit.outline import PytestOutline, Scope, is_implicit
from scate.supervisor.python.edit.prune import cut_nodes, prune_orphans
from scate.supervisor.python.edit.remove import has_tests
from scate.supervisor.python.edit.salvage import add_dependents
from scate.supervisor.python.source import Source, decode, encode, first_line, is_imported, parse
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.project import is_within


@dataclass(frozen=True)
class Offence:
    path: str
    line: int
    """0 for the whole file."""
    reason: str


def drop_unchanged(context: GateContext, files: Files) -> Files:
    """Leave out the files that a cut has made the user's own again."""
    original = context.workspace.copy.original
    return {path: content for path, content in files.items() if content != original(path)}


class _DraftFile:
    def __init__(self, source: Source, original: str) -> None:
        self.source, self.original, self.outline = source, original, PytestOutline(source.tree)
        users = parse(original)
        self.new = set(list_additions(source.tree, users.tree)) if users else set()
        self.tests = {node: name for name, node in self.outline.tests().items() if node in self.new}

    def find_at(self, line: int, reason: str) -> frozenset[ast.AST]:
        """Find the new code at a line, or all that is new round it if the line bears on that."""
        scope: Scope = self.source.tree
        while line and scope.body:
            # A comment or an empty line belongs to what follows it.
            node = next((n for n in scope.body if line <= (n.end_lineno or 0)), scope.body[-1])
            if isinstance(node, ast.ClassDef) and line >= first_line(node.body[0]):
                scope = node
                continue
            own = self._narrow(node, reason, is_first=line == 1)
            if found := self.new.intersection(own) or self.new.intersection(ast.walk(scope)):
                return frozenset(found)
            break
        return frozenset(self.new)

    def _narrow(self, node: ast.stmt, reason: str, *, is_first: bool) -> Iterable[ast.AST]:
        """Give the parts of a statement that are meant: none, if it is there for all tests."""
        if isinstance(node, Import):
            words = re.findall(r"\w+", reason)
            named = self.new.intersection(each for each in node.names if alias_name(each) in words)
            # Tools put on the first line what they say of the whole file.
            is_for_all = is_first or getattr(node, "module", "") == "__future__"
            return named or ([] if is_for_all else ast.walk(node))
        names = bound_names([node])
        is_for_all = not names or any(map(is_implicit, names)) or self.outline.is_autouse(node)
        return [] if is_for_all else ast.walk(node)


class DraftCutter:
    """Takes new code out of a draft, with all that needs it, in whichever file."""

    def __init__(self, files: Files, read_original: Callable[[str], bytes | None]) -> None:
        self.files, self._read_original = files, read_original
        self._open, self._trace = cache(self._open_file), cache(self._find_dependents)

    def list_new_tests(self, paths: Iterable[str]) -> dict[str, int]:
        """Map the id of each new test function in these files to its line."""
        opened = ((path, file) for path in paths if (file := self._open(path)))
        return {f"{p}::{name}": n.lineno for p, file in opened for n, name in file.tests.items()}

    def list_lost(self, offence: Offence) -> list[str]:
        """List the test functions that cannot stay without the offending code."""
        lost: list[str] = []
        for path, nodes in self._find_doomed(offence).items():
            inside = {part for node in nodes for part in ast.walk(node)}
            tests = file.tests if (file := self._open(path)) else {}
            lost += (f"{path}::{name}" for test, name in tests.items() if test in inside)
        return lost

    def cut(self, offences: Collection[Offence]) -> tuple[dict[str, bytes], list[Rejection]]:
        """Return what is left, and a rejection of each test that went."""
        files, doomed, reasons = dict(self.files), dict[str, set[ast.AST]](), dict[str, str]()
        for offence in offences:
            reasons = dict.fromkeys(self.list_lost(offence), offence.reason) | reasons
            for path, nodes in self._find_doomed(offence).items():
                doomed.setdefault(path, set()).update(nodes)
        for path, nodes in doomed.items():
            file, original = self._open(path), self._read_original(path)
            text = self._cut_from(file, nodes) if file and nodes != file.new else None
            if text is not None and self._is_needed(path, text):
                files[path] = encode(text, like=files[path])
            elif original is None:
                del files[path]
            else:
                files[path] = original
        return files, [Rejection(*each) for each in sorted(reasons.items())]

    def _is_needed(self, path: str, text: str) -> bool:
        is_helper = not has_tests(decode(self.files[path])) or is_imported(path, self.files)
        return has_tests(text) or (is_helper and bool(text.strip()))

    @staticmethod
    def _cut_from(file: _DraftFile, nodes: set[ast.AST]) -> str:
        nodes = add_dependents(file.outline, nodes) & file.new  # such as a class with no test left
        return prune_orphans(
            file.source, cut_nodes(file.source, nodes, file.original), file.original
        )

    def _find_doomed(self, offence: Offence) -> dict[str, set[ast.AST]]:
        if not (file := self._open(offence.path)):
            return {offence.path: set()}
        return self._trace(offence.path, file.find_at(offence.line, offence.reason))

    def _find_dependents(self, path: str, nodes: frozenset[ast.AST]) -> dict[str, set[ast.AST]]:
        file = self._open(path)
        assert file
        if nodes and nodes <= file.tests.keys():
            return {path: set(nodes)}
        doomed = {path: add_dependents(file.outline, nodes) & file.new}
        folder, name = posixpath.split(path)
        if name not in ("conftest.py", "__init__.py") and not is_imported(path, self.files):
            return doomed
        defined = [node for node in doomed[path] if not isinstance(node, ast.alias)]
        lost = bound_names(defined) | set(map(file.outline.fixture_name, defined)) - {""}
        is_for_all = name == "__init__.py" or any(map(file.outline.is_autouse, defined))
        for other in sorted(self.files.keys() - {path}):
            if user := self._open(other):
                broken = {n for n in user.new if isinstance(n, ast.alias) and n.name in lost}
                is_below = is_for_all and is_within(other, folder or ".")
                found = add_dependents(user.outline, user.new if is_below else broken, lost)
                doomed |= {other: found & user.new} if found & user.new else {}
        return doomed

    def _open_file(self, path: str) -> _DraftFile | None:
        source = parse(decode(self.files[path])) if path.endswith(".py") else None
        return _DraftFile(source, decode(self._read_original(path))) if source else None
