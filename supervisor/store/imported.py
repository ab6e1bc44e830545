"""Adding other people's decisions to the log, and forgetting what was learned."""

from collections.abc import Iterable

from scate.supervisor.model.serial import to_json
from scate.supervisor.store.history import LEARNED_FROM, Logged, shared_name, turn_id
from scate.supervisor.store.store import Store


def add(store: Store, learner: str, decisions: Iterable[Logged]) -> int:
    """Add decisions, and count the new ones. One's own may come back in a colleague's file."""
    with store.atomically():
        turns = store.db.execute(f"SELECT run, id FROM turns WHERE {LEARNED_FROM}")
        own = {turn_id(run, number) for run, number in turns}
        rows = [
            (each.id, shared_name(learner), each.started, to_json(each))
            for each in decisions
            if each.id not in own
        ]
        insert = "INSERT OR IGNORE INTO imported VALUES (?, ?, ?, ?)"
        return int(store.db.executemany(insert, rows).rowcount)


def count_decisions(store: Store, learner: str) -> tuple[int, int]:
    """Count the decisions that are one's own, and those that were imported."""
    own = f"SELECT count(*) FROM turns WHERE learner = ? AND {LEARNED_FROM} AND part_of IS NULL"
    others = "SELECT count(*) FROM imported WHERE learner = ?"
    row = store.db.execute(
        f"SELECT ({own}), ({others})", (learner, shared_name(learner))
    ).fetchone()
    return row[0], row[1]


def forget(store: Store, learner: str) -> None:
    with store.atomically():
        store.db.execute("UPDATE turns SET forgotten = 1 WHERE learner = ?", [learner])
        store.db.execute("DELETE FROM imported WHERE learner = ?", [shared_name(learner)])
