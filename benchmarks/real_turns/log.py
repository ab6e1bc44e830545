"""The log of real turns, as features and outcomes: a line for each decision."""

import json
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from real_turns.subjects import Subject, list_subjects
from scate.policies.base import Experience
from scate.supervisor.model.serial import from_plain, to_json
from scate.supervisor.store.history import Logged, list_learners, read_decisions, rescore, turn_id
from scate.supervisor.store.store import Store

LOG = Path(__file__).with_name("log.jsonl")


@dataclass(frozen=True)
class RealTurn:
    model: str
    """`strong`, or `held`: the same model under a limit."""
    side: str
    subject: Subject
    turn: Experience


def write_log(out: Path) -> None:
    """Gather the decisions of every finished episode under `out`."""
    rows = (row for place in sorted(out.glob("*-*")) for row in _read_place(place))
    LOG.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows))


def read_log() -> list[RealTurn]:
    """Read the decisions, scored with today's points. Each model and side is in order of time."""
    rows, subjects = list(map(json.loads, LOG.read_text().splitlines())), list_subjects()
    turns = rescore([from_plain(Logged, row["decision"]) for row in rows])
    return [
        RealTurn(row["model"], row["side"], subjects[row["module"]], replace(turn, age_days=0))
        for row, turn in zip(rows, turns, strict=True)
    ]


def _read_place(place: Path) -> Iterator[dict[str, object]]:
    model, _, side = place.name.partition("-")
    modules = {json.loads(each.read_text())["run"]: each.stem for each in place.glob("*.json")}
    with closing(Store(place / "home")) as store:
        runs = {turn_id(run, n): run for n, run in store.db.execute("SELECT id, run FROM turns")}
        for decision in (
            each for name in list_learners(store.db) for each in read_decisions(store.db, name)
        ):
            if module := modules.get(runs[decision.id]):
                plain = json.loads(to_json(decision), parse_float=_round)
                yield {"model": model, "side": side, "module": module, "decision": plain}


def _round(text: str) -> float:
    return round(float(text), 4)
