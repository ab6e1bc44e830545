"""The private copy. The record of how it began lies outside it, out of any test's reach.

Git holds the start's contents. A manifest beside it tells what has changed since, which is asked
before and after every run of pytest, and so must not cost a process.
"""

import json
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import file_digest, sha256
from pathlib import Path

from scate.supervisor.workspace.checkout import CACHES, rebase
from scate.supervisor.workspace.git import Git, private_git

LARGEST_MIRRORED = 1 << 20
"""A larger file is linked."""

Files = Mapping[str, bytes]
"""Contents by path from the project's root."""
Entries = Mapping[str, os.stat_result]
Manifest = Mapping[str, Sequence[str]]
"""The digest and the stamp of each file of the start. Both maps are by path from the top."""


@dataclass(frozen=True)
class PrivateCopy:
    top: Path
    root: Path
    """The project, which in a monorepo lies below `top`."""
    history: Path
    bytecode: Path
    _manifests: dict[str, Manifest] = field(default_factory=dict, compare=False, repr=False)
    """The last one that was read, by its file's stamp."""

    @property
    def git(self) -> Git:
        return private_git(self.history, self.top)

    def fill(self, source: Path, paths: Iterable[str]) -> None:
        self.root.mkdir(parents=True)
        for path in paths:
            _copy_file(source, self.top, path)
        self._commit(self._list_differences(_scan(self.top), {}, [".git"]))

    def amend(self, source: Path, paths: Iterable[str]) -> None:
        """Make the versions of these paths in `source`, the user's project, part of the start.

        The copy is left as that start and nothing else. After a kill, call this again.
        """
        paths = sorted(paths)
        source_top = (source / os.path.relpath(self.top, self.root)).resolve()
        self.unlock()
        self.stage({})
        for path in paths:
            self._clear(path)
        for path in map(self.to_top, paths):
            if (source_top / path).is_symlink() or (source_top / path).is_file():
                for folder in reversed(Path(path).parents):
                    if (self.top / folder).is_symlink() or (self.top / folder).is_file():
                        remove(self.top / folder)
                _copy_file(source_top, self.top, path)
        self._forget_bytecode(paths)
        self.git.raw("read-tree", "HEAD")
        self._commit(self.list_changed())

    def adopt(self, files: Mapping[str, bytes | None]) -> None:
        """Make these files part of the start."""
        self.stage(files)
        self.git.raw("read-tree", "HEAD")
        self._commit(files)

    def unlock(self) -> None:
        """Remove the locks that a killed git has left. No other process may be using the copy."""
        for lock in (*self.history.glob("*.lock"), *self.history.glob("refs/**/*.lock")):
            lock.unlink()

    def original(self, path: str) -> bytes | None:
        """Read a file of the start. Only one that has changed since costs a process."""
        if not (entry := self._load_manifest().get(self.to_top(path))):
            return None
        with suppress(OSError):  # an agent may be at work on it
            content = self.read(path)
            if content is not None and entry[0].startswith(sha256(content).hexdigest()[:32]):
                return content
        return self.git.file("HEAD", self.to_top(path))

    def list_digests(self) -> dict[str, str]:
        """Identify the content of each file of the start."""
        return {path: digest for path, (digest, _) in self._load_manifest().items()}

    def export(self, folder: Path) -> Path:
        """Write the start into an empty folder. Returns its top."""
        git = self.git.with_env(GIT_INDEX_FILE=str(folder / "index"))
        git.raw("read-tree", "HEAD")
        git.raw("checkout-index", "--all", f"--prefix={folder}/start/")
        return folder / "start"

    def list_changed(self) -> list[str]:
        """Every path that differs from the start, but for new caches."""
        return self._list_differences(_scan(self.top), self._load_manifest(), [*CACHES, ".git"])

    def list_strays(self, files: Mapping[str, bytes | None]) -> list[str]:
        """The paths at which the copy is not the start and these files."""
        return self._list_unlike(files, self.list_changed())

    def stage(self, files: Mapping[str, bytes | None]) -> None:
        """Make the copy the start and these files, and nothing else. None deletes a file."""
        entries, start = _scan(self.top), self._load_manifest()
        # Caches and empty folders go too: they are never delivered, so no test may rely on one.
        for path, status in entries.items():
            if stat.S_ISDIR(status.st_mode) and self.top / path != self.root:
                self._clear(self.from_top(path))
        commands = [".scate/test", ".scate/python", ".scate/rm", ".scate/check"]
        strays = self._list_unlike(files, self._list_differences(entries, start, commands))
        for path in strays:
            if path not in files or self.read(path) is None:
                self._clear(path)
        if lost := [path for path in strays if path not in files and self.to_top(path) in start]:
            self.git.raw("read-tree", "HEAD")
            self.git.raw(
                "checkout-index", "--force", "-z", "--stdin", stdin=self._encode_paths(lost)
            )
        for path in strays:
            if path in files:
                self._write(path, files[path])
        self._forget_bytecode(strays)
        for path in files:
            if self.to_top(path) not in start and (content := self.read(path)) is not None:
                (self.root / path).chmod(0o755 if is_script(content) else 0o644)  # as in a patch

    def mirror(self, top: Path, without: Iterable[str] = ()) -> None:
        """Make another folder hold the copy as it stands. Only what differs is written."""
        for folder in (top.parent, top):  # a test may have swapped it for a link
            if folder.is_symlink() or not folder.is_dir():
                remove(folder)
                folder.mkdir()
        wanted, found = dict(_scan(self.top)), dict(_scan(top))
        for path in without:
            wanted.pop(self.to_top(path), None)
        for path in [path for path in found if not _is_alike(found[path], wanted.get(path))]:
            remove(top / path)
            del found[path]
            with suppress(OSError):
                os.removedirs((top / path).parent)
        for path in (missing := wanted.keys() - found.keys()):
            if wanted[path].st_size > LARGEST_MIRRORED:
                (top / path).parent.mkdir(parents=True, exist_ok=True)
                (top / path).symlink_to(self.top / path)
            elif _is_file(wanted[path]):
                _copy_file(self.top, top, path)
        self._forget_bytecode(map(self.from_top, missing), top)
        if not (bytecode := self._bytecode_of(top)).exists():
            with suppress(OSError):  # Python corrects the paths in its own, and pytest does not
                ignore = shutil.ignore_patterns("*-pytest-*")
                shutil.copytree(self._bytecode_of(self.top), bytecode, symlinks=True, ignore=ignore)
        remove(top / ".git")
        (top / ".git").symlink_to(self.top / ".git")

    def read(self, path: str) -> bytes | None:
        """A plain file's content, never through a link."""
        file = self.top / self.to_top(path)
        is_plain = os.path.realpath(file) == str(file) and os.path.isfile(file)
        return file.read_bytes() if is_plain and os.access(file, os.R_OK) else None

    def patch(self, files: Files, since: str = "HEAD") -> bytes:
        """What leads to these files from the start, or from an earlier start."""
        self.stage(files)
        git = self.git.with_env(GIT_INDEX_FILE=str(self.history / "patch-index"))
        git.raw("read-tree", "HEAD")
        return git.raw("diff-tree", "--patch", "--binary", since, self._write_tree(git, files))

    def discard(self) -> None:
        for folder in (self.top, self.history, self._bytecode_of(self.top)):
            remove(folder)

    def to_top(self, path: str) -> str:
        return rebase(path, self.root, self.top)

    def from_top(self, path: str) -> str:
        return rebase(path, self.top, self.root)

    def _list_differences(
        self, entries: Entries, start: Manifest, aside: Sequence[str]
    ) -> list[str]:
        names = "|".join(re.escape(name).replace(r"\*", "[^/]*") for name in aside)
        is_aside = re.compile(f"(^|/)({names})(/|$)").search
        new = (path for path in entries.keys() - start.keys() if _is_file(entries[path]))
        found = [path for path in new if not is_aside(path)]
        for path, (digest, stamp) in start.items():
            status = entries.get(path)
            if not status or (
                _stamp(status) != stamp and _digest(self.top / path, status) != digest
            ):
                found.append(path)
        return sorted(map(self.from_top, found))

    def _list_unlike(self, files: Mapping[str, bytes | None], changed: Iterable[str]) -> list[str]:
        paths = sorted({*changed, *files})
        return [path for path in paths if path not in files or self.read(path) != files[path]]

    def _load_manifest(self) -> Manifest:
        file = self.history / "manifest"
        if not file.exists():  # an earlier release made the copy, or `amend` was killed
            with tempfile.TemporaryDirectory(dir=self.history) as folder:
                self._write_manifest(self.export(Path(folder)))
        if (stamp := _stamp(file.stat())) not in self._manifests:
            self._manifests.clear()
            self._manifests[stamp] = json.loads(file.read_bytes())
        return self._manifests[stamp]

    def _write_manifest(self, start: Path) -> None:
        with tempfile.NamedTemporaryFile("w", dir=self.history, delete=False) as partial:
            # A file that changed within this tick of the clock could change again unstamped.
            now = os.stat(partial.name).st_ctime_ns
            entries = _scan(start)
            manifest = {
                path: (_digest(start / path, status), _stamp(status) * (status.st_ctime_ns < now))
                for path in self.git.paths("ls-tree", "-r", "--name-only", "HEAD")
                if (status := entries.get(path))
            }
            partial.write(json.dumps(manifest))
        os.replace(partial.name, self.history / "manifest")
        self._manifests.clear()

    def _commit(self, changed: Iterable[str]) -> None:
        """Make the copy, as it stands, the start."""
        git = self.git
        tree = self._write_tree(git, changed)
        commit = git.text("commit-tree", "-m", "The project as it stood", tree)
        remove(self.history / "manifest")
        git.raw("update-ref", "HEAD", commit)
        self._write_manifest(self.top)
        self._give_own_repository(commit)

    def _write_tree(self, git: Git, paths: Iterable[str]) -> str:
        options = ("--add", "--remove", "--replace", "-z", "--stdin")
        git.raw("update-index", *options, stdin=self._encode_paths(paths))
        return git.text("write-tree")

    def _encode_paths(self, paths: Iterable[str]) -> bytes:
        return b"".join(os.fsencode(self.to_top(path)) + b"\0" for path in paths)

    def _write(self, path: str, content: bytes | None) -> None:
        file = self.root / path
        if content is None:
            self._clear(path)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def _clear(self, path: str) -> None:
        file = self.top / self.to_top(path)
        # A folder that has been swapped for a link must not lead a deletion out of the copy.
        if file.parent.resolve() != file.parent:
            return
        remove(file)
        for folder in file.parents:
            if folder in (self.root, self.top) or not folder.is_dir() or any(folder.iterdir()):
                break
            folder.rmdir()

    def _forget_bytecode(self, paths: Iterable[str], top: Path | None = None) -> None:
        """Delete bytecode, which Python reuses after an edit of equal length within a second."""
        for path in paths:
            cached = self._bytecode_of((top or self.top) / self.to_top(path))
            if cached.suffix == ".py" and cached.parent.is_dir():
                for each in cached.parent.iterdir():
                    if each.name.startswith(cached.stem + "."):
                        remove(each)

    def _bytecode_of(self, path: Path) -> Path:
        return self.bytecode / path.relative_to(path.anchor)

    def _give_own_repository(self, commit: str) -> None:
        """Give the copy a repository for the agent's `git diff`. Changes to it never count."""
        clone = Git(self.top, {k: v for k, v in self.git.env.items() if "CONFIG" in k})
        remove(self.top / ".git")
        clone.raw("init", "--quiet", "--template=")
        (self.top / ".git/objects/info/alternates").write_bytes(bytes(self.history / "objects"))
        shutil.copytree(self.history / "info", self.top / ".git/info")
        (self.top / ".git/info/exclude").write_text("\n".join(CACHES) + "\n")
        shutil.copy(self.history / "index", self.top / ".git/index")
        clone.raw("update-ref", "HEAD", commit)


def is_script(content: bytes) -> bool:
    return content.startswith(b"#!")


def write_whole(file: Path, content: str | bytes) -> None:
    """Write a file so that no reader, and no kill, ever finds a part of it."""
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=file.parent, delete=False) as partial:
        partial.write(content.encode() if isinstance(content, str) else content)
    os.replace(partial.name, file)


def remove(path: Path) -> None:
    """Delete a file, link or folder, read-only ones too."""
    if path.is_symlink() or not path.is_dir():
        if os.path.lexists(path):
            path.unlink()
        return
    shutil.rmtree(path, ignore_errors=True)
    if not path.exists():
        return
    path.chmod(stat.S_IRWXU)
    for child in path.iterdir():
        remove(child)
    path.rmdir()


def _scan(top: Path) -> Entries:
    """Every file and link, and each folder in which nothing can be seen."""
    found, folders = {}, [""]
    while folders:
        folder, entries = folders.pop(), []
        with suppress(OSError):
            entries = list(os.scandir(f"{top}/{folder}"))
        if folder and not entries:
            with suppress(OSError):
                found[folder[:-1]] = os.lstat(f"{top}/{folder[:-1]}")
        for entry in entries:
            try:
                if not entry.is_dir(follow_symlinks=False):
                    found[folder + entry.name] = entry.stat(follow_symlinks=False)
                elif folder or entry.name != ".git":
                    folders.append(f"{folder}{entry.name}/")
            except OSError:
                continue  # deleted meanwhile
    return found


def _is_file(status: os.stat_result) -> bool:
    return stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)


def _is_alike(mirrored: os.stat_result, original: os.stat_result | None) -> bool:
    def describe(status: os.stat_result) -> tuple[int, ...]:
        return status.st_mode, status.st_size, status.st_mtime_ns

    return original is not None and describe(mirrored) == describe(original)


def _stamp(status: os.stat_result) -> str:
    """What any write changes. No process can set the last of these."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _digest(file: Path, status: os.stat_result) -> str:
    """Identify all that git records of a file. Empty for anything that it cannot record."""
    with suppress(OSError):
        if stat.S_ISLNK(status.st_mode):
            return f"link {os.readlink(file)}"
        if stat.S_ISREG(status.st_mode):
            with file.open("rb") as stream:
                content = file_digest(stream, "sha256").hexdigest()[:32]
            return content + "x" * bool(status.st_mode & stat.S_IXUSR)
    return ""


def _copy_file(source: Path, copy: Path, path: str) -> None:
    original, new = source / path, copy / path
    new.parent.mkdir(parents=True, exist_ok=True)
    if original.is_symlink():
        new.symlink_to(_redirect_link(source, original))
    elif os.access(original, os.R_OK):
        shutil.copy2(original, new)
        new.chmod(new.stat().st_mode | stat.S_IWUSR)


def _redirect_link(source: Path, link: Path) -> str:
    """Give a link's target in the copy. One within the checkout must lead into the copy."""
    real = Path(os.path.realpath(link))
    return os.path.relpath(real, link.parent) if real.is_relative_to(source) else str(real)


def foresee_digests(source: Path, paths: Iterable[str]) -> dict[str, str]:
    """What `list_digests` would say of a copy of these files, without making it."""
    found = {}
    for path in paths:
        with suppress(OSError):
            status = (file := source / path).lstat()
            is_link = stat.S_ISLNK(status.st_mode)
            found[path] = (
                f"link {_redirect_link(source, file)}" if is_link else _digest(file, status)
            )
    return {path: digest for path, digest in found.items() if digest}
