"""The store's record of campaigns. It is also how another shell speaks to a daemon."""

import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from scate.adapters.base import Outcome, Reply
from scate.policies.base import Choice
from scate.supervisor.model.campaign import (
    CampaignProgress,
    CampaignSpec,
    DesiredState,
    QueuedTarget,
)
from scate.supervisor.model.job import Job
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.turn import Cost
from scate.supervisor.store.store import Store

ROUNDING_USD = 1e-9
UNANSWERED = "The turn was cut off before its cost was recorded."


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
        "SELECT id, repo, started, charter, wish, progress, spent FROM campaigns"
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
    """When each run ended, if it has."""
    return dict(store.db.execute("SELECT id, ended FROM runs"))


@dataclass(frozen=True)
class CampaignLedger:
    """One campaign's rows. Nothing that a turn calls grows with the number of turns or targets."""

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

    @property
    def spent(self) -> float:
        query = "SELECT spent FROM campaigns WHERE id = ?"
        return float(self.store.db.execute(query, [self.id]).fetchone()[0])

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

    def job(self, label: str) -> Job | None:
        query = "SELECT job FROM targets WHERE run = ? AND label = ?"
        row = self.store.db.execute(query, [self.id, label]).fetchone()
        return from_json(Job, row[0]) if row else None

    def jobs(self) -> list[Job]:
        """Each on the project as it stood, unlike those of `Store.jobs`."""
        query = "SELECT job FROM targets WHERE run = ? ORDER BY rowid"
        return [from_json(Job, text) for (text,) in self.store.db.execute(query, [self.id])]

    def open_turn(self, label: str) -> tuple[int, Choice] | None:
        """The target's last turn, unless it has been judged."""
        row = self.store.db.execute(
            "SELECT id, arm, probability FROM turns WHERE gain IS NULL"
            " AND id = (SELECT max(id) FROM turns WHERE run = ? AND target = ?)",
            [self.id, label],
        ).fetchone()
        return (row[0], Choice(*row[1:])) if row else None

    def finish(self, root: Path, entry: QueuedTarget, turn_limit: int | None) -> None:
        statement = "REPLACE INTO finished VALUES (?2, ?3, ?4, ?1, ?5)"
        self._write(statement, str(root), entry.target.label, entry.digest, turn_limit)

    def seats(self) -> dict[int, str]:
        """The identity of each worker's processes."""
        query = "SELECT number, tree FROM seats WHERE run = ?"
        return dict(self.store.db.execute(query, [self.id]))

    def seat(self, number: int, tree: str) -> None:
        self._write("REPLACE INTO seats (run, number, tree) VALUES (?1, ?2, ?3)", number, tree)

    def unseat(self, number: int) -> None:
        with self.store.atomically():
            self.settle(number)
            self._write("DELETE FROM seats WHERE run = ?1 AND number = ?2", number)

    def assign(self, number: int, label: str | None) -> None:
        update = "UPDATE seats SET target = ?3, owed = 0, booked = 0 WHERE run = ?1 AND number = ?2"
        self._write(update, number, label)

    def jobs_at(self, number: int) -> list[Job]:
        """The one that a worker is at, if any."""
        query = (
            "SELECT job FROM seats JOIN targets ON targets.run = seats.run AND label = target"
            " WHERE seats.run = ? AND number = ?"
        )
        return [from_json(Job, text) for (text,) in self.store.db.execute(query, [self.id, number])]

    def owe(self, number: int, usd: float) -> None:
        self._write("UPDATE seats SET owed = ?3 WHERE run = ?1 AND number = ?2", number, usd)

    def booked(self, number: int) -> float:
        query = "SELECT total(booked) FROM seats WHERE run = ? AND number = ?"
        return float(self.store.db.execute(query, [self.id, number]).fetchone()[0])

    def settle(self, number: int) -> None:
        """End a worker's order. What it owes and has not booked is booked now, and only once."""
        with self.store.atomically():
            query = (
                "SELECT owed - booked, (SELECT max(id) FROM turns WHERE turns.run = seats.run"
                " AND turns.target = seats.target AND gain IS NULL)"
                " FROM seats WHERE run = ? AND number = ?"
            )
            for usd, turn in self.store.db.execute(query, [self.id, number]).fetchall():
                if usd > ROUNDING_USD:
                    reply = Reply(Outcome.INTERRUPTED, detail=UNANSWERED)
                    self.store.add_reply(self.id, turn, "", reply, Cost(usd, "estimated"), "")
            self.assign(number, None)

    def _write(self, statement: str, *values: object) -> None:
        """`?1` is the campaign's id."""
        with self.store.atomically():
            self.store.db.execute(statement, (self.id, *values))
