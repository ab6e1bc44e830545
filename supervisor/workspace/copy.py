"""The private copy. The record of how it began lies outside it, out of any test's reach."""

import os
import shutil
import stat
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.workspace.checkout import CACHES, rebase
from scate.supervisor.workspace.git import Git, private_git

Files = Mapping[str, bytes]
"""Contents by path from the project's root."""


@dataclass(frozen=True)
class PrivateCopy:
    top: Path
    root: Path
    """The project, which in a monorepo lies below `top`."""
    history: Path
    bytecode: Path

    @property
    def git(self) -> Git:
        return private_git(self.history, self.top)

    def fill(self, source: Path, paths: Iterable[str]) -> None:
        self.root.mkdir(parents=True)
        for path in paths:
            _copy_file(source, self.top, path)
        git = self.git
        tree = self._tree(git, self.changed())
        git.raw(
            "update-ref", "HEAD", git.text("commit-tree", "-m", "The project as it stood", tree)
        )
        self._give_own_repository()

    def original(self, path: str) -> bytes | None:
        return self.git.file("HEAD", self.to_top(path))

    def export(self, folder: Path) -> Path:
        """Write the start into an empty folder. Returns its top."""
        git = self.git.using(GIT_INDEX_FILE=str(folder / "index"))
        git.raw("read-tree", "HEAD")
        git.raw("checkout-index", "--all", f"--prefix={folder}/start/")
        return folder / "start"

    def changed(self, aside: Sequence[str] = CACHES) -> list[str]:
        """Every path that differs from the start, but for new ones of these names."""
        excluded = [f"--exclude={name}" for name in aside]
        found = self.git.paths("ls-files", "--modified", "--others", *excluded)
        # git lists a repository within the tree as one folder, and will not look inside.
        nested = [self.top / path / ".git" for path in found if path.endswith("/")]
        if any(os.path.lexists(each) for each in nested):
            for each in nested:
                remove(each)
            return self.changed(aside)
        return sorted({self.from_top(path) for path in found})

    def strays(self, files: Mapping[str, bytes | None], aside: Sequence[str] = CACHES) -> list[str]:
        """The paths at which the copy is not the start and these files."""
        paths = sorted({*self.changed(aside), *files})
        return [path for path in paths if path not in files or self.read(path) != files[path]]

    def stage(self, files: Mapping[str, bytes | None]) -> None:
        """Make the copy the start and these files, and nothing else. None deletes a file."""
        # Caches go too: they are never delivered, so no test may come to rely on one.
        strays = self.strays(files, aside=["**/.scate/test"])
        for path in strays:
            if path not in files or self.read(path) is None:
                self._clear(path)
        if any(path not in files for path in strays):
            self.git.raw("checkout-index", "--all", "--force", "--index")
            strays += self.strays(files)
        for path in strays:
            if path in files:
                self._write(path, files[path])
        self._forget_bytecode(strays)
        self._make_as_delivered(files)

    def read(self, path: str) -> bytes | None:
        """A plain file's content, never through a link."""
        file = self.top / self.to_top(path)
        is_plain = os.path.realpath(file) == str(file) and os.path.isfile(file)
        return file.read_bytes() if is_plain and os.access(file, os.R_OK) else None

    def patch(self, files: Files) -> bytes:
        self.stage(files)
        git = self.git.using(GIT_INDEX_FILE=str(self.history / "patch-index"))
        git.raw("read-tree", "HEAD")
        return git.raw("diff-tree", "--patch", "--binary", "HEAD", self._tree(git, files))

    def discard(self) -> None:
        for folder in (self.top, self.history, self._bytecode_of(self.top)):
            remove(folder)

    def to_top(self, path: str) -> str:
        return rebase(path, self.root, self.top)

    def from_top(self, path: str) -> str:
        return rebase(path, self.top, self.root)

    def _tree(self, git: Git, paths: Iterable[str]) -> str:
        listed = b"".join(os.fsencode(self.to_top(path)) + b"\0" for path in paths)
        git.raw("update-index", "--add", "--replace", "-z", "--stdin", stdin=listed)
        return git.text("write-tree")

    def _write(self, path: str, content: bytes | None) -> None:
        file = self.root / path
        if content is None:
            self._clear(path)
        else:
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

    def _make_as_delivered(self, files: Collection[str]) -> None:
        """A patch holds no empty folder, and a new file is executable only if it is a script."""
        new = {self.top / each for each in self.git.paths("ls-files", "--others", "--directory")}
        for folder in (each for each in new if not each.is_symlink() and each != self.root):
            for inner, _, _ in os.walk(folder, topdown=False):
                if not os.listdir(inner):
                    os.rmdir(inner)
        for path in files:
            file, content = self.top / self.to_top(path), self.read(path)
            if content is not None and not new.isdisjoint([file, *file.parents]):
                file.chmod(0o755 if is_script(content) else 0o644)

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

    def _forget_bytecode(self, paths: Iterable[str]) -> None:
        """Python reuses bytecode after an edit of the same length within the same second."""
        for path in paths:
            cached = self._bytecode_of(self.top / self.to_top(path))
            if cached.suffix == ".py" and cached.parent.is_dir():
                for each in cached.parent.iterdir():
                    if each.name.startswith(cached.stem + "."):
                        remove(each)

    def _bytecode_of(self, path: Path) -> Path:
        return self.bytecode / path.relative_to(path.anchor)

    def _give_own_repository(self) -> None:
        """Agents expect `git diff` to work. What they do to this repository does not count."""
        clone = Git(self.top, {k: v for k, v in self.git.env.items() if "CONFIG" in k})
        clone.raw("init", "--quiet", "--template=")
        (self.top / ".git/objects/info/alternates").write_bytes(bytes(self.history / "objects"))
        shutil.copytree(self.history / "info", self.top / ".git/info")
        (self.top / ".git/info/exclude").write_text("\n".join(CACHES) + "\n")
        shutil.copy(self.history / "index", self.top / ".git/index")
        clone.raw("update-ref", "HEAD", self.git.text("rev-parse", "HEAD"))


def is_script(content: bytes) -> bool:
    return content.startswith(b"#!")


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


def _copy_file(source: Path, copy: Path, path: str) -> None:
    original, new = source / path, copy / path
    new.parent.mkdir(parents=True, exist_ok=True)
    if original.is_symlink():
        # A link within the checkout must lead into the copy, however it was written.
        real = Path(os.path.realpath(original))
        inside = real.is_relative_to(source)
        new.symlink_to(os.path.relpath(real, original.parent) if inside else real)
    elif os.access(original, os.R_OK):
        shutil.copy2(original, new)
        new.chmod(new.stat().st_mode | stat.S_IWUSR)
