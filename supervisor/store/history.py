"""The log, as the policies learn from it: one's own decisions, and those that were imported."""

import hashlib
import heapq
import json
import sqlite3
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from scate.policies.base import Experience, Option, Result, Situation
from scate.supervisor.model.gain import Gain, Headroom
from scate.supervisor.model.job import add_step
from scate.supervisor.model.serial import from_json

HISTORY = 600
"""Older turns have faded to nothing, and a bound keeps the time of a decision flat."""
LEARNED_FROM = "learnable = 1 AND NOT forgotten"


@dataclass(frozen=True)
class LoggedTurn:
    result: Result
    gain: Gain


@dataclass(frozen=True)
class Logged:
    """One decision and what came of it. It names no run, project or target."""

    id: str
    episode: str
    started: float
    situation: Situation
    weights: Mapping[str, float]
    probability: float
    steps: tuple[LoggedTurn, ...]
    """One turn, or each turn of a plan."""
    headroom: Headroom = field(default_factory=dict)
    """The raw parts of each option's headroom. Imported and older decisions have only points."""


def rescore(log: Sequence[Logged], worth_usd: float | None = None) -> list[Experience]:
    """Score decisions with today's points and, if it is given, today's worth of a point."""
    now, turns, rescored = time.time(), [], dict[tuple[str, Result], Result]()
    for each in log:
        then, steps = each.situation, each.steps
        old = reduce(add_step, (step.result for step in steps))
        new = reduce(add_step, (replace(step.result, gain=step.gain.points) for step in steps))
        rescored[each.episode, old] = new
        # Without its parts, headroom moves with the gain, so that the arm's yield stays the same.
        scale = new.gain / old.gain if old.gain > 0 and new.gain > 0 else 1.0
        points = {option.arm: option.headroom * scale for option in then.options}
        points |= {arm: gain.points for arm, gain in each.headroom.items()}
        situation = Situation(
            then.features,
            tuple(Option(*option) for option in points.items()),
            tuple(rescored.get((each.episode, result), result) for result in then.earlier),
            then.worth_usd if worth_usd is None else worth_usd,
            then.rung,
        )
        # In whole days, or the same seed would decide by how long the run has taken.
        age = max(0.0, now - each.started) // 86400
        turns.append(Experience(each.episode, situation, each.probability, new, age))
    return turns


def read_decisions(database: sqlite3.Connection, learner: str, most: int = HISTORY) -> list[Logged]:
    """Read a learner's latest decisions, its own and the imported, oldest first."""
    both = (_read_own(database, learner, most), _read_imported(database, learner, most))
    return list(heapq.merge(*both, key=lambda each: each.started))[-most:]


def list_learners(database: sqlite3.Connection) -> list[str]:
    """List each agent and model of which something has been learned."""
    own = [
        n for (n,) in database.execute(f"SELECT DISTINCT learner FROM turns WHERE {LEARNED_FROM}")
    ]
    others = {name for (name,) in database.execute("SELECT DISTINCT learner FROM imported")}
    return sorted([*own, *others - set(map(shared_name, own))])


def shared_name(learner: str) -> str:
    agent, slash, model = learner.partition("/")
    return agent + slash + shared_model(model)


def shared_model(model: str) -> str:
    """Name a model for others to see. One with a slash may be a path, so it becomes a digest."""
    return _digest(model) if "/" in model or "\\" in model else model


def turn_id(run: str, number: int) -> str:
    """Give a turn an id that is unique, and the same in any store that it is taken to."""
    return _digest(f"{run} {number}")


def _read_own(database: sqlite3.Connection, learner: str, most: int) -> list[Logged]:
    # An episode goes by its first turn: a digest of the target's name could be guessed at.
    rows = database.execute(
        "SELECT id, part_of, run,"
        " (SELECT min(id) FROM turns WHERE run = t.run AND target = t.target),"
        " started, situation, weights, probability, result, gain, headroom"
        f" FROM turns AS t WHERE learner = ? AND {LEARNED_FROM} ORDER BY id DESC LIMIT ?",
        (learner, most),
    ).fetchall()
    found: dict[int, Logged] = {}
    for number, part_of, run, first, started, *columns in reversed(rows):
        seen, weights, chance, result, gain, headroom = columns
        step = LoggedTurn(from_json(Result, result), from_json(Gain, gain))
        if part_of is None:
            found[number] = Logged(
                id=turn_id(run, number),
                episode=turn_id(run, first),
                started=started,
                situation=from_json(Situation, seen),
                weights=json.loads(weights),
                probability=chance,
                steps=(step,),
                headroom=from_json(dict[str, Gain], headroom or "{}"),
            )
        elif plan := found.get(part_of):
            found[part_of] = replace(plan, steps=(*plan.steps, step))
    return list(found.values())


def _read_imported(database: sqlite3.Connection, learner: str, most: int) -> list[Logged]:
    query = (
        "SELECT decision FROM imported WHERE learner = ? ORDER BY started DESC, rowid DESC LIMIT ?"
    )
    rows = database.execute(query, (shared_name(learner), most)).fetchall()
    return [from_json(Logged, text) for (text,) in reversed(rows)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
