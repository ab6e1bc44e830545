"""Taking over the answered turns that a campaign of store format 2 kept in files."""

import json
from contextlib import suppress
from dataclasses import replace

from scate.adapters.base import Reply
from scate.policies.base import Choice
from scate.supervisor.engine.engine import Engine
from scate.supervisor.model.campaign import DRAFTS
from scate.supervisor.model.serial import from_json
from scate.supervisor.model.turn import Turn

FIND_UNJUDGED_TURN = (
    "SELECT target, arm, probability, learner FROM turns AS t WHERE id = ? AND gain IS NULL"
    " AND id = (SELECT max(id) FROM turns WHERE run = t.run AND target = t.target)"
)


def adopt_drafts(engine: Engine) -> None:
    """Make each file the answered turn of its job. Its cost was booked, and its offer is lost."""
    copy, python = engine.workspace.copy, engine.workspace.project.python
    for file in (engine.workspace.folder / DRAFTS).glob("*"):
        row = engine.store.db.execute(FIND_UNJUDGED_TURN, [file.name]).fetchone()
        with suppress(json.JSONDecodeError):  # it was cut short, so the turn is taken again
            reply, files = json.loads(file.read_text())
            if row and (job := engine.store.read_job(engine.run, row[0])):
                copy.stage({p: None if e is None else bytes.fromhex(e) for p, e in files.items()})
                turn = Turn(Choice(row[1], row[2]), row[3], environment=python.fingerprint())
                job = engine.take_draft(replace(job, pending=turn))
                engine.answer(job, from_json(Reply, reply))
        file.unlink()
