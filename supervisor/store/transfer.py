"""Carrying a run's rows from one store to another."""

import time
from collections.abc import Sequence

from scate.policies.base import Experience
from scate.supervisor.model.gain import BRANCH, Gain
from scate.supervisor.model.remote import Row, RunRows
from scate.supervisor.model.serial import to_json
from scate.supervisor.store.store import Store

SEEDED = "remembered"
"""The run under which a scratch store holds the history that it was given."""
TURNS = "SELECT id FROM turns WHERE run = :run AND target = ifnull(:label, target)"


def read_rows(store: Store, run: str, label: str | None = None) -> RunRows:
    """Read the rows of a run, or of one of its targets."""

    def read(query: str) -> tuple[Row, ...]:
        found = store.db.execute(query, {"run": run, "label": label})
        return tuple(dict(zip((c[0] for c in found.description), r, strict=True)) for r in found)

    return RunRows(
        read(
            "SELECT * FROM targets WHERE run = :run AND label = ifnull(:label, label)"
            " ORDER BY rowid"
        ),
        read(f"SELECT * FROM turns WHERE id IN ({TURNS}) ORDER BY id"),
        read(f"SELECT * FROM replies WHERE turn IN ({TURNS}) ORDER BY id"),
        read(f"SELECT * FROM verdicts WHERE turn IN ({TURNS}) ORDER BY rowid"),
        read("SELECT * FROM distrusted WHERE run = :run"),
    )


def import_rows(store: Store, run: str, rows: RunRows) -> None:
    """Put rows under a run of this store. A target that it has already is replaced whole."""
    numbers: dict[int | None, int | None] = {None: None}
    with store.atomically():
        for row in rows.distrusted:
            _insert(store, "distrusted", row | {"run": run})
        for row in rows.targets:
            for table, column in (("verdicts", "turn"), ("replies", "turn"), ("turns", "id")):
                delete = f"DELETE FROM {table} WHERE {column} IN ({TURNS})"
                store.db.execute(delete, {"run": run, "label": row["label"]})
            _insert(store, "targets", row | {"run": run})
        for row in rows.turns:
            own = {"id": None, "run": run, "part_of": numbers[row["part_of"]]}
            numbers[row["id"]] = _insert(store, "turns", row | own)
        for row in rows.replies:
            _insert(store, "replies", row | {"id": None, "run": run, "turn": numbers[row["turn"]]})
        for row in rows.verdicts:
            _insert(store, "verdicts", row | {"turn": numbers[row["turn"]]})


def seed_history(store: Store, learner: str, history: Sequence[Experience]) -> None:
    """Give a scratch store the history that its policy starts from."""
    now = time.time()
    with store.atomically():
        run = "INSERT OR IGNORE INTO runs (id, started, repo, header) VALUES (?, ?, '', '{}')"
        store.write(run, SEEDED, now)
        for each in history:
            turn = {
                "run": SEEDED,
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


def find_own_run(store: Store) -> str | None:
    """Return the one run of a scratch store, once it has begun."""
    row = store.db.execute("SELECT id FROM runs WHERE id != ?", [SEEDED]).fetchone()
    return row[0] if row else None


def count_rows(store: Store) -> tuple[int, ...]:
    """Count what only grows when a call begins or ends, or a turn is judged."""
    counts = (
        "SELECT count(*) FROM replies",
        "SELECT count(*) FROM replies WHERE cost_source != 'estimated'",
        f"SELECT count(*) FROM turns WHERE gain IS NOT NULL AND run != '{SEEDED}'",
    )
    return tuple(map(store.read, counts))


def _insert(store: Store, table: str, row: Row) -> int | None:
    # The names come from another machine, so only this table's own are used.
    known = [each[1] for each in store.db.execute(f"PRAGMA table_info({table})")]
    columns = [name for name in known if name in row]
    marks = ", ".join(f":{name}" for name in columns)
    statement = f"REPLACE INTO {table} ({', '.join(columns)}) VALUES ({marks})"
    inserted: int | None = store.db.execute(statement, row).lastrowid
    return inserted
