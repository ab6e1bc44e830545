"""The store's record of campaigns."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.model.campaign import (
    CampaignProgress,
    CampaignSpec,
    DesiredState,
    QueuedTarget,
)
from scate.supervisor.model.job import Job
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.store.store import Store


@dataclass(frozen=True)
class Campaign:
    id: str
    top: Path
    started: float
    charter: CampaignSpec
    wish: DesiredState
    progress: CampaignProgress
    spent: float


@dataclass(frozen=True)
class Finished:
    digest: str
    run: str
    turn_limit: int | None


def campaigns(store: Store, only: str | None = None) -> list[Campaign]:
    """The latest first."""
    rows = store.db.execute(
        "SELECT id, repo, started, charter, wish, progress,"
        " (SELECT total(cost_usd) FROM replies WHERE run = campaigns.id) FROM campaigns"
        " WHERE ?1 IS NULL OR id = ?1 ORDER BY started DESC",
        [only],
    )
    return [
        Campaign(
            *(run, Path(top), started, from_json(CampaignSpec, charter), DesiredState(wish)),
            *(from_json(CampaignProgress, progress), spent),
        )
        for run, top, started, charter, wish, progress, spent in rows
    ]


def finished_in(store: Store, root: Path) -> dict[str, Finished]:
    query = "SELECT label, digest, run, turn_limit FROM finished WHERE repo = ?"
    return {label: Finished(*rest) for label, *rest in store.db.execute(query, [str(root)])}


def drop_transcripts(store: Store, ended_before: float, *, dry_run: bool) -> int:
    """Returns their size."""
    old = "transcript != '' AND run IN (SELECT id FROM runs WHERE ended < ?)"
    with store.atomically():
        query = f"SELECT total(length(transcript)) FROM replies WHERE {old}"
        (size,) = store.db.execute(query, [ended_before]).fetchone()
        if not dry_run:
            store.db.execute(f"UPDATE replies SET transcript = '' WHERE {old}", [ended_before])
    return int(size)


def endings(store: Store) -> dict[str, float | None]:
    """Return when each run ended, or None for one that can go on."""
    return dict(store.db.execute("SELECT id, CASE WHEN workspace IS NULL THEN ended END FROM runs"))


@dataclass(frozen=True)
class CampaignLedger:
    """One campaign's rows. It is also how another shell speaks to its daemon."""

    store: Store
    id: str

    def open(self, top: Path, charter: CampaignSpec) -> None:
        self._write(
            "INSERT INTO campaigns (id, repo, started, charter, wish, progress)"
            " VALUES (?1, ?2, ?3, ?4, ?5, ?6)",
            *(
                str(top),
                time.time(),
                to_json(charter),
                DesiredState.RUN,
                to_json(CampaignProgress()),
            ),
        )

    def forget(self) -> None:
        self._write("DELETE FROM campaigns WHERE id = ?1")

    @property
    def campaign(self) -> Campaign:
        return campaigns(self.store, self.id)[0]

    @property
    def wish(self) -> DesiredState:
        query = "SELECT wish FROM campaigns WHERE id = ?"
        return DesiredState(self.store.db.execute(query, [self.id]).fetchone()[0])

    def ask(self, wish: DesiredState) -> None:
        """A stop is not taken back."""
        self._write("UPDATE campaigns SET wish = ?2 WHERE id = ?1 AND wish != 'stop'", wish)

    def amend(self, charter: CampaignSpec) -> None:
        self._write("UPDATE campaigns SET charter = ?2 WHERE id = ?1", to_json(charter))

    def publish(self, progress: CampaignProgress) -> None:
        self._write("UPDATE campaigns SET progress = ?2 WHERE id = ?1", to_json(progress))

    def agenda(self) -> list[QueuedTarget]:
        query = "SELECT entry FROM agenda WHERE run = ? ORDER BY rowid"
        return [
            from_json(QueuedTarget, text) for (text,) in self.store.db.execute(query, [self.id])
        ]

    def save(self, entries: Iterable[QueuedTarget]) -> None:
        with self.store.atomically():
            self.store.db.executemany(
                "INSERT INTO agenda VALUES (?, ?, ?)"
                " ON CONFLICT (run, label) DO UPDATE SET entry = excluded.entry",
                ((self.id, each.target.label, to_json(each)) for each in entries),
            )

    def finish(self, root: Path, entry: QueuedTarget, turn_limit: int | None) -> None:
        statement = "REPLACE INTO finished VALUES (?2, ?3, ?4, ?1, ?5)"
        self._write(statement, str(root), entry.target.label, entry.digest, turn_limit)

    def workers(self) -> dict[int, str]:
        """Return the identity of each worker's processes."""
        query = "SELECT number, tree FROM workers WHERE run = ?"
        return dict(self.store.db.execute(query, [self.id]))

    def add_worker(self, number: int, tree: str) -> None:
        self._write("REPLACE INTO workers (run, number, tree) VALUES (?1, ?2, ?3)", number, tree)

    def remove_worker(self, number: int) -> None:
        self._write("DELETE FROM workers WHERE run = ?1 AND number = ?2", number)

    def assign(self, number: int, label: str) -> None:
        self._write("UPDATE workers SET target = ?3 WHERE run = ?1 AND number = ?2", number, label)

    def job_of(self, number: int) -> Job | None:
        """Return the job that a worker was last given."""
        query = "SELECT target FROM workers WHERE run = ? AND number = ?"
        return self.store.job(self.id, self.store.read(query, self.id, number))

    def _write(self, statement: str, *values: object) -> None:
        """`?1` is the campaign's id."""
        self.store.write(statement, self.id, *values)
