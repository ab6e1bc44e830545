"""Comparisons, and every attempt at each of their cells."""

import time
from dataclasses import dataclass
from enum import StrEnum

from scate.supervisor.model.comparison import Cell, CellScore, ComparisonPlan
from scate.supervisor.model.remote import RemoteResult, RunRows
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.store.store import Store


class CellState(StrEnum):
    RUNNING = "running"
    DONE = "done"
    FAILED = "failed"
    LOST = "lost"
    """Its process or worker died. What it had spent still counts."""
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
        """Mark the open attempts as interrupted, once nothing could send their results."""
        self.store.write(
            "UPDATE attempts SET state = ?, failure = 'scate ended while it ran.'"
            " WHERE comparison = ? AND state = ?",
            *(CellState.INTERRUPTED, self.plan.id, CellState.RUNNING),
        )

    def begin_attempt(self, cell: Cell) -> int:
        insert = "INSERT INTO attempts (comparison, cell, started, state) VALUES (?, ?, ?, ?)"
        return self.store.write(insert, self.plan.id, to_json(cell), time.time(), CellState.RUNNING)

    def book(self, attempt: int, rows: RunRows, earlier_calls: int) -> None:
        """Keep an attempt's rows, and charge it for the calls after those that it was given."""
        calls = rows.replies[earlier_calls:]
        is_open = bool(calls) and calls[-1]["cost_source"] == "estimated"
        self.store.write(
            "UPDATE attempts SET spent_usd = ?, mid_turn = ?, checkpoint = ? WHERE id = ?",
            *(sum(each["cost_usd"] for each in calls), is_open, to_json(rows), attempt),
        )

    def end_attempt(
        self, result: RemoteResult, state: CellState, failure: str | None, score: CellScore | None
    ) -> None:
        """Record how an attempt ended. Work that ran to its end, or failed, is not taken up."""
        with self.store.atomically():
            self.store.write(
                "UPDATE attempts SET state = ?, failure = ?, score = ?, receipt = ? WHERE id = ?",
                *(state, failure, score and to_json(score), to_json(result), int(result.task)),
            )
            if result.rows and state in (CellState.DONE, CellState.FAILED):
                self.store.write(
                    "UPDATE attempts SET checkpoint = NULL WHERE comparison = ?"
                    " AND cell = (SELECT cell FROM attempts WHERE id = ?)",
                    *(self.plan.id, int(result.task)),
                )

    def read_checkpoint(self, cell: Cell) -> RunRows:
        """Return the rows that the cell's last attempts left when they were cut off."""
        text = self.store.read(
            "SELECT checkpoint FROM attempts WHERE comparison = ? AND cell = ?"
            " AND checkpoint IS NOT NULL ORDER BY id DESC",
            *(self.plan.id, to_json(cell)),
        )
        return from_json(RunRows, text or "{}")

    def list_attempts(self, only: int | None = None) -> list[CellAttempt]:
        """List the attempts at all cells, oldest first, or `only` the one of that number."""
        rows = self.store.db.execute(
            "SELECT id, cell, state, spent_usd, mid_turn, failure, score FROM attempts"
            " WHERE comparison = ? AND id = ifnull(?, id) ORDER BY id",
            [self.plan.id, only],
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

    def find_done(self) -> dict[Cell, int]:
        """Map each finished cell to the attempt that finished it."""
        return {
            each.cell: each.number for each in self.list_attempts() if each.state is CellState.DONE
        }

    def read_result(self, attempt: int) -> RemoteResult:
        query = "SELECT receipt FROM attempts WHERE id = ?"
        return from_json(RemoteResult, self.store.db.execute(query, [attempt]).fetchone()[0])


def find_latest_plan(store: Store, request: str) -> tuple[ComparisonPlan, bool] | None:
    """Return the last comparison that was asked for in this way, and whether it ended."""
    query = "SELECT plan, ended FROM comparisons WHERE request = ? ORDER BY rowid DESC"
    row = store.db.execute(query, [request]).fetchone()
    return (from_json(ComparisonPlan, row[0]), row[1] is not None) if row else None
