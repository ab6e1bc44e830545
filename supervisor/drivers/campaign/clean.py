"""`scate clean`: old copies and transcripts go. What was learned, delivered and reported stays."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.drivers.compare.prepare import SNAPSHOT
from scate.supervisor.drivers.remote.perform import abandoned_errands
from scate.supervisor.drivers.run import LOCK
from scate.supervisor.model.campaign import DRAFTS, WORKERS
from scate.supervisor.report.state import find_daemon
from scate.supervisor.settings.home import cache_folder, scate_home
from scate.supervisor.store.campaigns import campaigns, drop_transcripts, endings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.locks import read_holder

DAY = 86400
COPIES = ("copy", "history", "scratch", "probe", "agent", DRAFTS, WORKERS)


@dataclass(frozen=True)
class Cleaned:
    copies: int
    """How many runs had left one."""
    copy_bytes: int
    transcript_bytes: int
    resumable: tuple[str, ...]
    """Campaigns that keep the one copy that `resume` needs."""


def clean(days: float, *, dry_run: bool = False) -> Cleaned:
    """Copies go first, which needs no room, so that it works on a full disk."""
    home, now = scate_home(), time.time()
    with closing(Store(home)) as store:
        ended, nights = endings(store), {each.id: each for each in campaigns(store)}
        doomed, resumable = [], []
        for folder in sorted(home.glob("runs/*/")):
            night, is_over = nights.get(folder.name), ended.get(folder.name) is not None
            if find_daemon(night) if night else read_holder(folder / LOCK) is not None:
                continue
            if night and not is_over:
                resumable.append(night.id)
                doomed.append(_copies(folder / WORKERS))
            # A run that has not ended may be under way, or a session of `scate step` at rest.
            elif is_over or _touched(folder) < now - max(days, 1) * DAY:
                doomed.append(_copies(folder))
        doomed += ([folder] for folder in abandoned_errands())
        snapshots = home.glob(f"comparisons/*/{SNAPSHOT}")
        doomed += ([f] for f in snapshots if _touched(f.parent) < now - max(days, 1) * DAY)
        paths = [path for each in doomed for path in each]
        size = sum(map(_size, paths))
        for path in () if dry_run else paths:
            remove(path)
        transcripts = drop_transcripts(store, now - days * DAY, dry_run=dry_run)
        if transcripts and not dry_run:
            with suppress(sqlite3.OperationalError):  # busy or full: the pages are reused anyway
                store.db.execute("VACUUM")
    return Cleaned(sum(map(bool, doomed)), size, transcripts, tuple(resumable))


def remove_copies(folder: Path) -> None:
    """Those of a run's folder, or of its workers' folder, with their bytecode."""
    for path in _copies(folder):
        remove(path)


def _copies(folder: Path) -> list[Path]:
    own = [folder] if folder.name == WORKERS else [folder / name for name in COPIES]
    bytecode = cache_folder() / "bytecode" / folder.relative_to(folder.anchor)
    return [path for path in (*own, *folder.glob("transcript*"), bytecode) if path.exists()]


def _touched(folder: Path) -> float:
    return max(each.lstat().st_mtime for each in (folder, *folder.iterdir()))


def _size(path: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sum(file.lstat().st_size for file in (path, *files))
