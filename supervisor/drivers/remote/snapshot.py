"""A project's tree as bytes: the files that a private copy would get, and so no secrets."""

import gzip
import hashlib
import io
import os
import stat
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.checkout import rebase
from scate.supervisor.workspace.project import Project

MOST_BYTES = 256 << 20
"""Before compression. Each task carries its snapshot in memory."""
WRITTEN = 946684800
"""One time for every file, so that equal trees give equal bytes."""


@dataclass(frozen=True)
class Snapshot:
    archive: bytes = field(repr=False)
    top: str
    """Where the checkout lay."""
    repo: str
    """From the top, as is `root`."""
    root: str
    source_roots: tuple[str, ...]
    python: str
    """The interpreter that ran the project's tests there."""
    code: str
    """A digest of the Python files."""

    def unpack(self, folder: Path) -> Path:
        """Write the tree out and return its top. It is no git repository, so it gets no branch."""
        top = folder / (os.path.basename(self.top) or "root")
        (top / self.root).mkdir(parents=True)
        with tarfile.open(fileobj=io.BytesIO(self.archive)) as archive:
            # The stricter filter refuses the outward links that a private copy keeps.
            archive.extraction_filter = getattr(tarfile, "tar_filter", None)  # from Python 3.11.4
            archive.extractall(top)
        return top


def take_snapshot(project: Project) -> Snapshot:
    top, buffer, code = project.checkout.top, io.BytesIO(), hashlib.sha256()
    with (
        gzip.GzipFile(fileobj=buffer, mode="wb", compresslevel=3, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as archive,
    ):
        for entry, content in _read_entries(project):
            entry.mtime, entry.size = WRITTEN, len(content)
            archive.addfile(entry, io.BytesIO(content))
            if entry.name.endswith(".py"):
                code.update(os.fsencode(entry.name) + hashlib.sha256(content).digest())
    return Snapshot(
        buffer.getvalue(),
        str(top),
        os.path.relpath(project.checkout.repo, top),
        os.path.relpath(project.root, top),
        project.source_roots,
        project.python.executable,
        code.hexdigest(),
    )


def _read_entries(project: Project) -> Iterator[tuple[tarfile.TarInfo, bytes]]:
    top, total = project.checkout.top, 0
    for path in sorted(project.files):
        entry, content = tarfile.TarInfo(rebase(path, project.root, top)), b""
        file = top / entry.name
        if file.is_symlink():
            real = Path(os.path.realpath(file))
            inside = real.is_relative_to(top)
            entry.type = tarfile.SYMTYPE
            entry.linkname = os.path.relpath(real, file.parent) if inside else str(real)
        elif os.access(file, os.R_OK):
            facts = file.stat()
            if (total := total + facts.st_size) > MOST_BYTES:
                raise ScateError(
                    f"{top} holds more than the {MOST_BYTES >> 20} MB that scate sends to a "
                    "worker. Give --repo one project, or have git ignore the data."
                )
            content, entry.mode = file.read_bytes(), stat.S_IMODE(facts.st_mode) | stat.S_IWUSR
        else:
            continue
        yield entry, content
