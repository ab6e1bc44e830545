"""Carrying a run's records from one store to another."""

import time
from collections.abc import Sequence

from scate.policies.base import Experience
from scate.supervisor.model.gain import BRANCH, Gain
from scate.supervisor.model.remote import Row, RunRows
from scate.supervisor.model.serial import to_json
from scate.supervisor.store.store import Store

REMEMBERED = "remembered"
"""The run under which a scratch store holds the history that it was given."""


def records_of(store: Store, run: str) -> RunRows:
    def rows(query: str) -> tuple[Row, ...]:
        found = store.db.execute(query, [run])
        return tuple(dict(zip((c[0] for c in found.description), r, strict=True)) for r in found)

    return RunRows(
        rows("SELECT * FROM targets WHERE run = ? ORDER BY rowid"),
        rows("SELECT * FROM turns WHERE run = ? ORDER BY id"),
        rows("SELECT * FROM replies WHERE run = ? ORDER BY id"),
        rows("SELECT v.* FROM verdicts v JOIN turns t ON t.id = turn WHERE run = ? ORDER BY 1"),
    )


def adopt(store: Store, run: str, records: RunRows) -> None:
    """Put them under a run that this store has. A target that it has already is replaced."""
    numbers: dict[int | None, int | None] = {None: None}
    with store.atomically():
        for row in records.targets:
            _insert(store, "targets", row | {"run": run})
        for row in records.turns:
            own = {"id": None, "run": run, "part_of": numbers[row["part_of"]]}
            numbers[row["id"]] = _insert(store, "turns", row | own)
        for row in records.replies:
            _insert(store, "replies", row | {"id": None, "run": run, "turn": numbers[row["turn"]]})
        for row in records.verdicts:
            _insert(store, "verdicts", row | {"turn": numbers[row["turn"]]})


def remember(store: Store, learner: str, history: Sequence[Experience]) -> None:
    """Make these a new store's history."""
    now = time.time()
    with store.atomically():
        _insert(store, "runs", {"id": REMEMBERED, "started": now, "repo": "", "header": "{}"})
        for each in history:
            turn = {
                "run": REMEMBERED,
                "target": each.episode,
                "started": now - each.age_days * 86400,
                "learner": learner,
                "situation": to_json(each.situation),
                "weights": "{}",
                "arm": each.result.arm,
                "probability": each.probability,
                "gain": to_json(Gain(branches=each.result.gain / BRANCH)),
                "result": to_json(each.result),
                "learnable": 1,
            }
            _insert(store, "turns", turn)


def own_run(store: Store) -> str | None:
    """The one run of a scratch store, once it has begun."""
    row = store.db.execute("SELECT id FROM runs WHERE id != ?", [REMEMBERED]).fetchone()
    return row[0] if row else None


def spending(store: Store) -> tuple[float, bool]:
    """What a scratch store's run has spent, and whether a turn of it is under way."""
    spent, mid_turn = store.db.execute(
        "SELECT (SELECT total(cost_usd) FROM replies),"
        " EXISTS (SELECT 1 FROM turns WHERE gain IS NULL AND arm != 'stop')"
    ).fetchone()
    return spent, bool(mid_turn)


def _insert(store: Store, table: str, row: Row) -> int | None:
    # The names come from another machine, so only this table's own are used.
    known = [each[1] for each in store.db.execute(f"PRAGMA table_info({table})")]
    columns = [name for name in known if name in row]
    marks = ", ".join(f":{name}" for name in columns)
    statement = f"REPLACE INTO {table} ({', '.join(columns)}) VALUES ({marks})"
    return store.db.execute(statement, row).lastrowid
