"""The log, as the policies learn from it."""

import sqlite3
import time
from dataclasses import replace

from scate.policies.base import Experience, Result, Situation
from scate.supervisor.job import with_step
from scate.supervisor.reward import Gain
from scate.supervisor.store.records import from_json

HISTORY = 600
"""Older turns have faded to nothing, and a bound keeps the time of a decision flat."""


def experiences(database: sqlite3.Connection, learner: str) -> list[Experience]:
    """Oldest first, with each gain worked out afresh from its raw parts."""
    rows = database.execute(
        "SELECT id, part_of, run || ' ' || target, situation, probability, result, gain, started"
        " FROM turns WHERE learner = ? AND learnable = 1 ORDER BY id DESC LIMIT ?",
        (learner, HISTORY),
    ).fetchall()
    now, found = time.time(), dict[int, Experience]()
    for number, part_of, episode, situation, probability, raw, gain, started in reversed(rows):
        result = replace(from_json(Result, raw), gain=from_json(Gain, gain).points)
        if part_of is None:
            age = max(0.0, now - started) / 86400
            found[number] = Experience(
                episode, from_json(Situation, situation), probability, result, age
            )
        elif plan := found.get(part_of):
            found[part_of] = replace(plan, result=with_step(plan.result, result))
    return list(found.values())
