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
    spec: CampaignSpec
    desired: DesiredState
    progress: CampaignProgress
    spent: float
    """With an estimate for each call that is under way."""


@dataclass(frozen=True)
class FinishedTarget:
    digest: str
    run: str
    turn_limit: int | None


def list_campaigns(store: Store, only: str | None = None) -> list[Campaign]:
    """List all campaigns, the latest first, or `only` the one of that id."""
    rows = store.db.execute(
        "SELECT id, repo, started, charter, wish, progress,"
        " (SELECT total(cost_usd) FROM replies WHERE run = campaigns.id) FROM campaigns"
        " WHERE ?1 IS NULL OR id = ?1 ORDER BY started DESC",
        [only],
    )
    return [
        Campaign(
            *(run, Path(top), started, from_json(CampaignSpec, spec), DesiredState(desired)),
            *(from_json(CampaignProgress, progress), spent),
        )
        for run, top, started, spec, desired, progress, spent in rows
    ]


def read_finished(store: Store, root: Path) -> dict[str, FinishedTarget]:
    query = "SELECT label, digest, run, turn_limit FROM finished WHERE repo = ?"
    return {label: FinishedTarget(*rest) for label, *rest in store.db.execute(query, [str(root)])}


@dataclass(frozen=True)
class CampaignLedger:
    """One campaign's rows. It is also how another shell speaks to its daemon."""

    store: Store
    id: str

    def create(self, top: Path, spec: CampaignSpec) -> None:
        self._write(
            "INSERT INTO campaigns (id, repo, started, charter, wish, progress)"
            " VALUES (?1, ?2, ?3, ?4, 'run', ?5)",
            *(str(top), time.time(), to_json(spec), to_json(CampaignProgress())),
        )

    def delete(self) -> None:
        self._write("DELETE FROM campaigns WHERE id = ?1")

    @property
    def campaign(self) -> Campaign:
        return list_campaigns(self.store, self.id)[0]

    @property
    def desired(self) -> DesiredState:
        query = "SELECT wish FROM campaigns WHERE id = ?"
        return DesiredState(self.store.db.execute(query, [self.id]).fetchone()[0])

    def request(self, state: DesiredState) -> None:
        """Ask the daemon to run, pause or stop. A stop is not taken back."""
        self._write("UPDATE campaigns SET wish = ?2 WHERE id = ?1 AND wish != 'stop'", state)

    def save_spec(self, spec: CampaignSpec) -> None:
        self._write("UPDATE campaigns SET charter = ?2 WHERE id = ?1", to_json(spec))

    def publish(self, progress: CampaignProgress) -> None:
        self._write("UPDATE campaigns SET progress = ?2 WHERE id = ?1", to_json(progress))

    def read_queue(self) -> list[QueuedTarget]:
        query = "SELECT entry FROM agenda WHERE run = ? ORDER BY rowid"
        return [
            from_json(QueuedTarget, text) for (text,) in self.store.db.execute(query, [self.id])
        ]

    def save_queue(self, targets: Iterable[QueuedTarget]) -> None:
        with self.store.atomically():
            self.store.db.executemany(
                "INSERT INTO agenda VALUES (?, ?, ?)"
                " ON CONFLICT (run, label) DO UPDATE SET entry = excluded.entry",
                ((self.id, each.target.label, to_json(each)) for each in targets),
            )

    def mark_finished(self, root: Path, queued: QueuedTarget, turn_limit: int | None) -> None:
        statement = "REPLACE INTO finished VALUES (?2, ?3, ?4, ?1, ?5)"
        self._write(statement, str(root), queued.target.label, queued.digest, turn_limit)

    def read_workers(self) -> dict[int, str]:
        """Return the identity of each worker's processes."""
        query = "SELECT number, tree FROM workers WHERE run = ?"
        return dict(self.store.db.execute(query, [self.id]))

    def add_worker(self, number: int, tree: str) -> None:
        self._write("REPLACE INTO workers (run, number, tree) VALUES (?1, ?2, ?3)", number, tree)

    def remove_worker(self, number: int) -> None:
        self._write("DELETE FROM workers WHERE run = ?1 AND number = ?2", number)

    def assign(self, number: int, label: str) -> None:
        self._write("UPDATE workers SET target = ?3 WHERE run = ?1 AND number = ?2", number, label)

    def find_job(self, number: int) -> Job | None:
        """Return the job that a worker was last given."""
        query = "SELECT target FROM workers WHERE run = ? AND number = ?"
        return self.store.read_job(self.id, self.store.read(query, self.id, number))

    def _write(self, statement: str, *values: object) -> None:
        """Run a statement in which `?1` is the campaign's id."""
        self.store.write(statement, self.id, *values)
