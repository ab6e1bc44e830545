"""Comparisons, and every attempt at each of their cells."""

import time
from dataclasses import dataclass
from enum import StrEnum

from scate.supervisor.compare.plan import Cell, Plan
from scate.supervisor.compare.score import Score
from scate.supervisor.remote.errand import Progress, Receipt
from scate.supervisor.store.records import from_json, to_json
from scate.supervisor.store.store import Store


class State(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    LOST = "lost"
    INTERRUPTED = "interrupted"


@dataclass(frozen=True)
class Attempt:
    number: int
    cell: Cell
    state: State
    spent_usd: float
    mid_turn: bool
    failure: str | None
    score: Score | None


@dataclass(frozen=True)
class Ledger:
    """The record of one comparison."""

    store: Store
    plan: Plan

    def begin(self, request: str) -> None:
        insert = "INSERT OR IGNORE INTO comparisons VALUES (?, ?, NULL, ?, ?)"
        self._write(insert, self.plan.id, time.time(), request, to_json(self.plan))

    def end(self) -> None:
        self._write("UPDATE comparisons SET ended = ? WHERE id = ?", time.time(), self.plan.id)

    def give_up_running(self) -> None:
        """For when nothing is left that could send their receipts."""
        self._write(
            "UPDATE attempts SET state = ?, failure = 'scate ended while it ran.'"
            " WHERE comparison = ? AND state = ?",
            *(State.INTERRUPTED, self.plan.id, State.RUNNING),
        )

    def begin_attempt(self, cell: Cell) -> int:
        insert = "INSERT INTO attempts (comparison, cell, started, state) VALUES (?, ?, ?, ?)"
        return self._write(insert, self.plan.id, to_json(cell), time.time(), State.RUNNING)

    def book(self, news: Progress | Receipt) -> None:
        update = "UPDATE attempts SET spent_usd = ?, mid_turn = ? WHERE id = ?"
        self._write(update, news.spent_usd, news.mid_turn, int(news.errand))

    def end_attempt(
        self, receipt: Receipt, state: State, failure: str | None, score: Score | None
    ) -> None:
        with self.store.atomically():
            self.book(receipt)
            self._write(
                "UPDATE attempts SET state = ?, failure = ?, score = ?, receipt = ? WHERE id = ?",
                *(state, failure, score and to_json(score), to_json(receipt), int(receipt.errand)),
            )

    def attempts(self) -> list[Attempt]:
        """Oldest first."""
        rows = self.store.db.execute(
            "SELECT id, cell, state, spent_usd, mid_turn, failure, score FROM attempts"
            " WHERE comparison = ? ORDER BY id",
            [self.plan.id],
        )
        return [
            Attempt(
                number,
                from_json(Cell, cell),
                State(state),
                spent,
                bool(mid_turn),
                failure,
                score and from_json(Score, score),
            )
            for number, cell, state, spent, mid_turn, failure, score in rows
        ]

    def done(self) -> dict[Cell, int]:
        """Each finished cell, with the attempt that finished it."""
        return {each.cell: each.number for each in self.attempts() if each.state is State.DONE}

    def receipt(self, attempt: int) -> Receipt:
        query = "SELECT receipt FROM attempts WHERE id = ?"
        return from_json(Receipt, self.store.db.execute(query, [attempt]).fetchone()[0])

    def _write(self, statement: str, *values: object) -> int:
        with self.store.atomically():
            return self.store.db.execute(statement, values).lastrowid or 0


def latest_plan(store: Store, request: str) -> tuple[Plan, bool] | None:
    """The last comparison that was asked for in this way, and whether it came to its end."""
    query = "SELECT plan, ended FROM comparisons WHERE request = ? ORDER BY rowid DESC"
    row = store.db.execute(query, [request]).fetchone()
    return (from_json(Plan, row[0]), row[1] is not None) if row else None
