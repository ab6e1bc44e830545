"""Comparisons, and every attempt at each of their cells."""

import time
from dataclasses import dataclass
from enum import StrEnum

from scate.supervisor.model.comparison import Cell, CellScore, ComparisonPlan
from scate.supervisor.model.remote import RemoteProgress, RemoteResult
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.store.store import Store


class CellState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    LOST = "lost"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class CellAttempt:
    number: int
    cell: Cell
    state: CellState
    spent_usd: float
    mid_turn: bool
    failure: str | None
    score: CellScore | None


@dataclass(frozen=True)
class ComparisonLedger:
    """The record of one comparison."""

    store: Store
    plan: ComparisonPlan

    def begin(self, request: str) -> None:
        insert = "INSERT OR IGNORE INTO comparisons VALUES (?, ?, NULL, ?, ?)"
        self.store.write(insert, self.plan.id, time.time(), request, to_json(self.plan))

    def end(self) -> None:
        self.store.write("UPDATE comparisons SET ended = ? WHERE id = ?", time.time(), self.plan.id)

    def give_up_running(self) -> None:
        """For when nothing is left that could send their receipts."""
        self.store.write(
            "UPDATE attempts SET state = ?, failure = 'scate ended while it ran.'"
            " WHERE comparison = ? AND state = ?",
            *(CellState.INTERRUPTED, self.plan.id, CellState.RUNNING),
        )

    def begin_attempt(self, cell: Cell) -> int:
        insert = "INSERT INTO attempts (comparison, cell, started, state) VALUES (?, ?, ?, ?)"
        return self.store.write(insert, self.plan.id, to_json(cell), time.time(), CellState.RUNNING)

    def book(self, news: RemoteProgress | RemoteResult) -> None:
        update = "UPDATE attempts SET spent_usd = ?, mid_turn = ? WHERE id = ?"
        self.store.write(update, news.spent_usd, news.mid_turn, int(news.errand))

    def end_attempt(
        self, receipt: RemoteResult, state: CellState, failure: str | None, score: CellScore | None
    ) -> None:
        with self.store.atomically():
            self.book(receipt)
            self.store.write(
                "UPDATE attempts SET state = ?, failure = ?, score = ?, receipt = ? WHERE id = ?",
                *(state, failure, score and to_json(score), to_json(receipt), int(receipt.errand)),
            )

    def attempts(self) -> list[CellAttempt]:
        """Oldest first."""
        rows = self.store.db.execute(
            "SELECT id, cell, state, spent_usd, mid_turn, failure, score FROM attempts"
            " WHERE comparison = ? ORDER BY id",
            [self.plan.id],
        )
        return [
            CellAttempt(
                number,
                from_json(Cell, cell),
                CellState(state),
                spent,
                bool(mid_turn),
                failure,
                score and from_json(CellScore, score),
            )
            for number, cell, state, spent, mid_turn, failure, score in rows
        ]

    def done(self) -> dict[Cell, int]:
        """Each finished cell, with the attempt that finished it."""
        return {each.cell: each.number for each in self.attempts() if each.state is CellState.DONE}

    def receipt(self, attempt: int) -> RemoteResult:
        query = "SELECT receipt FROM attempts WHERE id = ?"
        return from_json(RemoteResult, self.store.db.execute(query, [attempt]).fetchone()[0])


def latest_plan(store: Store, request: str) -> tuple[ComparisonPlan, bool] | None:
    """The last comparison that was asked for in this way, and whether it came to its end."""
    query = "SELECT plan, ended FROM comparisons WHERE request = ? ORDER BY rowid DESC"
    row = store.db.execute(query, [request]).fetchone()
    return (from_json(ComparisonPlan, row[0]), row[1] is not None) if row else None
