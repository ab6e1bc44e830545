"""What differs between the checkout and its merge base with a revision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class ChangedFile:
    path: str
    """From the project's root. That of a deleted file is its old one."""
    old_path: str | None
    """None if the file is new."""
    old: bytes | None
    """Its content at the merge base. None if it is new, or too large to keep."""
    diff: str
    is_deleted: bool = False
    lines: tuple[int, ...] = ()
    """The lines of Python that are new or edited, and not merely moved or reformatted."""
    touched: tuple[int, ...] = ()
    """The first line of each definition whose own code differs, if only by a deletion.

    0 stands for the module's own code.
    """

    def narrow(self, span: range) -> frozenset[int]:
        return frozenset(line for line in self.lines if line in span)

    def touches(self, span: range) -> bool:
        return any(line in span for line in (*self.lines, *self.touched))


@dataclass(frozen=True)
class Change:
    since: str
    """The revision, as the user named it."""
    base: str
    """The merge base."""
    files: tuple[ChangedFile, ...] = ()
    messages: tuple[str, ...] = ()
    """Those of the commits after the merge base, the oldest first."""
    description: str = ""
    """The pull request's text."""

    def file(self, path: str) -> ChangedFile:
        """What has changed in a file, which may be nothing."""
        return self._by_path.get(path) or ChangedFile(path, path, None, "")

    def undo(self, keep: Callable[[str], bool] = lambda _: False) -> dict[str, bytes | None]:
        """The files that make a copy the merge base again, but for those to `keep` as they are.

        None deletes a file.
        """
        known = [each for each in self.files if each.old is not None or not each.old_path]
        files: dict[str, bytes | None] = {each.path: None for each in known}
        files |= {each.old_path: each.old for each in known if each.old_path}
        return {path: content for path, content in files.items() if not keep(path)}

    @cached_property
    def _by_path(self) -> dict[str, ChangedFile]:
        return {each.path: each for each in self.files}
