"""Digests of all that a verdict depends on, wherever the copy lies."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from hashlib import file_digest, sha256
from pathlib import Path, PurePosixPath

from scate.supervisor.model.target import Target
from scate.supervisor.workspace.launcher import Launcher

TEST_FOLDER = re.compile(r"tests?|testing|specs?|\w+_tests?|tests?_\w+")
TEST_FILE = re.compile(r"(test_.*|.*_test|tests|conftest)\.py")
SKIPPED = (".git", ".hg", ".scate", "__pycache__", "node_modules", ".venv", ".tox")
LITTER = re.compile(r"\.(\w+_cache|hypothesis|coverage(\..*)?)")
ENGINE = Path(__file__).parent


def digest(*parts: object) -> str:
    return sha256(repr(parts).encode(errors="backslashreplace")).hexdigest()[:20]


def entries_in(root: Path) -> Iterator[str]:
    """Files, links and folders, relative to `root`."""
    for folder, folders, files in os.walk(root):
        folders[:] = [name for name in folders if name not in SKIPPED]
        prefix = folder[len(str(root)) + 1 :]
        yield from (os.path.join(prefix, name) for name in (*folders, *files))


class Files:
    """Digests of files, each read again only when it has changed."""

    def __init__(self) -> None:
        self._known: dict[str, tuple[object, str]] = {}

    def digest(self, path: str) -> str:
        """Empty for anything but a file that can be read."""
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
        names = (n for n in entries_in(root) if not any(map(LITTER.fullmatch, n.split("/"))))
        return {name: found for name in sorted(names) if (found := self.digest(f"{root}/{name}"))}


def test_side(names: Iterable[str], test_files: Collection[str], target: str) -> set[str]:
    """Tests, their helpers and their data. All else counts as source."""
    above_target = {str(folder) for folder in PurePosixPath(target).parents}

    def is_test_side(name: str) -> bool:
        *folders, base = name.split("/")
        return bool(TEST_FILE.fullmatch(base)) or any(
            TEST_FOLDER.fullmatch(folder) and "/".join(folders[: depth + 1]) not in above_target
            for depth, folder in enumerate(folders)
        )

    return {name for name in names if name != target and (name in test_files or is_test_side(name))}


def scope_of(launcher: Launcher, target: Target, sources: dict[str, str], files: Files) -> str:
    """The target, the rest of the source, the interpreter, its packages, and this engine."""

    def placeless(text: str) -> str:
        return text.replace(str(launcher.root), "").replace(str(launcher.scratch.parent), "")

    python = Path(launcher.python[-1])
    folders = [*python.parent.parent.glob("lib*/python*/*-packages")]
    neighbours = []
    for entry in map(Path, filter(None, launcher.env.get("PYTHONPATH", "").split(os.pathsep))):
        if entry.is_relative_to(launcher.root):
            continue
        if entry.is_relative_to(launcher.scratch.parent):  # the probe, or a monorepo's other parts
            neighbours.append(files.under(entry))
        else:
            folders.append(entry)
    return digest(
        (target.path, target.text, sources, neighbours),
        (os.path.realpath(python), [_listing(folder) for folder in folders]),
        sorted((name, placeless(value)) for name, value in launcher.env.items()),
        ([placeless(arg) for arg in launcher.pytest_args], launcher.memory_mb),
        files.under(ENGINE),
    )


def _listing(folder: Path) -> list[tuple[str, int]]:
    """Installing, upgrading or removing a package changes this."""
    try:
        entries = (entry for entry in os.scandir(folder) if entry.name != "__pycache__")
        return sorted((each.name, each.stat(follow_symlinks=False).st_mtime_ns) for each in entries)
    except OSError:
        return []
