"""What one kind of side question has cost."""

from scate.supervisor.store.store import Store


def spent_on(store: Store, run: str, opening: str) -> tuple[int, float]:
    """Of the run's questions that began with these words: how many were answered, and the cost."""
    query = (
        "SELECT total(json_extract(reply, '$.outcome') = 'done'), total(cost_usd) FROM replies"
        " WHERE run = ? AND side AND substr(instruction, 1, ?) = ?"
    )
    count, usd = store.db.execute(query, (run, len(opening), opening)).fetchone()
    return int(count), float(usd)
