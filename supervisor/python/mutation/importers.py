"""Which test files could import a file, so that a large suite is not run for every module."""

from collections import defaultdict
from collections.abc import Mapping

from scate.supervisor.python.mutation.fingerprint import TEST_FILE, WORD, module_of

IMPORT_ANYTHING = (
    *("importlib", "__import__", "pkgutil", "runpy", "entry_points", "django"),
    *("subprocess", "Popen", "system", "pytester", "script_runner"),
)


class Importers:
    """Judges by words: a file may import any module whose name it holds, even in a string."""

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
