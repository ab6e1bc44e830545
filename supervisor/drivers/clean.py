"""`scate clean`: old copies and transcripts go. What was learned, delivered and reported stays."""

import os
import sqlite3
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from rich.console import Console
from rich.filesize import decimal

from scate.supervisor.drivers.compare.prepare import SNAPSHOT
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.drivers.remote.runner import find_abandoned_tasks
from scate.supervisor.drivers.run import LOCK
from scate.supervisor.model.campaign import DRAFTS, WORKERS
from scate.supervisor.model.quoting import count
from scate.supervisor.report.state import find_daemon
from scate.supervisor.report.terminal import say
from scate.supervisor.settings.home import cache_folder, scate_home
from scate.supervisor.store.campaigns import list_campaigns
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.locks import read_holder
from scate.supervisor.workspace.workspace import list_copy_paths

DAY = 86400


@dataclass(frozen=True)
class CleanReport:
    copies: int
    """How many runs had left one."""
    copy_bytes: int
    transcript_bytes: int
    resumable: tuple[str, ...]
    """Campaigns that keep the one copy that `resume` needs."""


def clean(days: float, *, dry_run: bool = False) -> CleanReport:
    """Remove what nothing will need. Copies go first, which works even on a full disk."""
    home, now = scate_home(), time.time()
    stale = now - max(days, 1) * DAY
    with open_store() as store:
        ended, campaigns = store.read_end_times(), {each.id: each for each in list_campaigns(store)}
        doomed, resumable = [], []
        for folder in sorted(home.glob("runs/*/")):
            campaign, is_over = campaigns.get(folder.name), ended.get(folder.name) is not None
            if find_daemon(campaign) if campaign else read_holder(folder / LOCK) is not None:
                continue
            if campaign and not is_over:
                resumable.append(campaign.id)
                doomed.append(_list_copies(folder / WORKERS))
            # A run that has not ended may be under way, or a session of `scate step` at rest.
            elif is_over or _read_last_change(folder) < stale:
                doomed.append(_list_copies(folder))
        doomed += ([folder] for folder in find_abandoned_tasks())
        snapshots = home.glob(f"comparisons/*/{SNAPSHOT}")
        doomed += ([f] for f in snapshots if _read_last_change(f.parent) < stale)
        paths = [path for each in doomed for path in each]
        size = sum(map(_measure_size, paths))
        for path in () if dry_run else paths:
            remove(path)
        transcripts = store.drop_transcripts(now - days * DAY, dry_run=dry_run)
        if transcripts and not dry_run:
            with suppress(sqlite3.OperationalError):  # busy or full: the pages are reused anyway
                store.db.execute("VACUUM")
    return CleanReport(sum(map(bool, doomed)), size, transcripts, tuple(resumable))


def remove_copies(folder: Path) -> None:
    """Remove the copies in a run's folder, or in its workers' folder."""
    for path in _list_copies(folder):
        remove(path)


def _list_copies(folder: Path) -> list[Path]:
    own = [folder] if folder.name == WORKERS else [folder / DRAFTS, folder / WORKERS]
    return [*list_copy_paths(folder, cache_folder()), *filter(Path.exists, own)]


def _read_last_change(folder: Path) -> float:
    return max(each.lstat().st_mtime for each in (folder, *folder.iterdir()))


def _measure_size(path: Path) -> int:
    files = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return sum(file.lstat().st_size for file in (path, *files))


def show_cleaned(out: Console, cleaned: CleanReport, days: float, dry_run: bool) -> None:
    say(
        out,
        f"{'Would remove' if dry_run else 'Removed'} the copies of {count(cleaned.copies, 'run')} "
        f"({decimal(cleaned.copy_bytes)}) and {decimal(cleaned.transcript_bytes)} of transcripts. "
        f"Transcripts of the last {days:g} days stay (--days).",
    )
    for run in cleaned.resumable:
        say(out, f"{run} keeps a copy until it is resumed, or ended: scate campaign stop {run}")
