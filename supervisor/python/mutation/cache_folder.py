"""Finds the cached verdicts that hold for the copy as it stands, and the tests that they are of."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.results import file_of
from scate.supervisor.python.mutation.cache import MutantCache, load, prune, save
from scate.supervisor.python.mutation.edits import SourceEdit, trace_edit
from scate.supervisor.python.mutation.fingerprint import (
    TEST_FILE,
    WORD,
    Dependencies,
    FileDigests,
    digest,
    digest_environment,
    find_test_side,
    module_of,
)
from scate.supervisor.python.mutation.reach import CallSets
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.launcher import Launcher

IMPORT_ANYTHING = (
    *("importlib", "__import__", "pkgutil", "runpy", "entry_points", "django"),
    *("subprocess", "Popen", "system", "pytester", "script_runner"),
)
FEW_TEST_FILES = 10
"""With no more than these, every test is scouted for every target."""


class CacheFolder:
    """Holds a file for each target in each state of the source, and the text of each state."""

    def __init__(self, launcher: Launcher, folder: Path) -> None:
        self._launcher, self._folder = launcher, folder
        self._files = FileDigests()
        self._tree: _Tree | None = None
        self._dependencies: Dependencies | None = None
        self._edits: dict[tuple[str, str], SourceEdit | None] = {}
        prune(folder)

    def open(
        self,
        target: str,
        coverage: FileCoverage,
        tests: Collection[str],
        find_calls: Callable[[list[str]], CallSets],
    ) -> tuple[MutantCache, list[str]]:
        """Open a target's cache, for those of the tests that could meet the target.

        After an edit to the source, `find_calls` is asked to run tests.
        """
        root = self._launcher.root
        files = self._files.under(root)
        if not self._tree or self._tree.files != files:
            self._tree = _Tree(root, files)
        side = find_test_side(files, tests, target)
        digests = {name: files[name] for name in side}
        if not self._dependencies or self._dependencies.digests != digests:
            self._dependencies = Dependencies(root, digests, self._dependencies)
        code = {name: files[name] for name in files if name not in side and name.endswith(".py")}
        data = {name: files[name] for name in files if name not in side and name not in code}
        scope = digest(target, data, digest_environment(self._launcher, self._files))
        state, chosen = digest(code), self._tree.narrow(target, coverage, tests)
        file = self._folder / f"{scope}-{state}"
        cache = MutantCache(file, {test: self._dependencies.key_of(test) for test in chosen})
        if not file.exists():
            texts = {name: self._tree.texts[name] for name in code}
            earlier, edit = self._find_earlier(scope, state, texts)
            if earlier and edit:
                needed = chosen if edit.by_name.functions else []
                calls, words = self._tree.list_calls(needed, find_calls), self._dependencies
                kept = [t for t in chosen if not edit.affects(calls.get(t), words.list_mentions(t))]
                if kept:
                    cache.inherit(earlier, kept)
            if not (self._folder / state).exists():
                save(self._folder / state, texts)
        return cache, chosen

    def _find_earlier(
        self, scope: str, state: str, texts: Mapping[str, str]
    ) -> tuple[Path | None, SourceEdit | None]:
        """The target's file that was last used, and the edit that leads from its source to this."""
        with suppress(OSError, ValueError):  # there is none, or it has just been dropped
            file = max(self._folder.glob(f"{scope}-*"), key=lambda each: each.stat().st_mtime)
            before = file.name.partition("-")[2]
            if (before, state) not in self._edits:
                old = load(self._folder / before)
                self._edits[before, state] = old and trace_edit(old, texts)
            return file, self._edits[before, state]
        return None, None


class Importers:
    """Finds the test files that could import a file, so that a large suite need not all be run.

    It judges by words: a file may import any module whose name it holds, even in a string.
    """

    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` holds every Python file of the project."""
        wanted = {*map(module_of, texts), *IMPORT_ANYTHING, "pytest"}
        self._files: dict[str, list[str]] = defaultdict(list)
        for path, text in texts.items():
            # A file also loads the packages and the conftest.py files above it.
            for word in wanted.intersection([*WORD.findall(text), *path.split("/"), "conftest"]):
                self._files[word].append(path)

    def find(self, target: str) -> set[str] | None:
        """The files that may import the target, or None if a plugin may do so for every test."""
        found = {target}
        words = {module_of(target), *IMPORT_ANYTHING}
        while new := {path for word in words for path in self._files.get(word, ())} - found:
            found |= new
            words = set(map(module_of, new))
        plugins = found.intersection(self._files.get("pytest", ()))
        is_test = (TEST_FILE.fullmatch(path.rpartition("/")[2]) for path in plugins)
        return found if all(is_test) else None


class _Tree:
    """The copy in one state. What is worked out from it serves every target."""

    def __init__(self, root: Path, files: Mapping[str, str]) -> None:
        self._root, self.files = root, files
        self._calls: dict[str, set[str] | None] = {}

    @cached_property
    def texts(self) -> dict[str, str]:
        code = (name for name in self.files if name.endswith(".py"))
        return {name: decode((self._root / name).read_bytes()) for name in code}

    @cached_property
    def _importers(self) -> Importers:
        return Importers(self.texts)

    def list_calls(self, tests: list[str], find_calls: Callable[[list[str]], CallSets]) -> CallSets:
        if new := [test for test in tests if test not in self._calls]:
            self._calls |= find_calls(new)
        return self._calls

    def narrow(self, target: str, coverage: FileCoverage, tests: Collection[str]) -> list[str]:
        """Leave out the tests that cannot import the target, unless one of them does run it."""
        files = set(map(file_of, tests))
        found = self._importers.find(target) if len(files) > FEW_TEST_FILES else None
        apart = set() if found is None else (files & self.texts.keys()) - found
        if apart == files or not apart.isdisjoint(map(file_of, coverage.reach)):
            return list(tests)
        return [test for test in tests if file_of(test) not in apart]
