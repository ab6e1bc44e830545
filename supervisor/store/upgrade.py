"""The steps between store formats that SQL cannot take. They read JSON as it was released."""

import json
import sqlite3
from typing import Any

Json = dict[str, Any]
PLANNER = "covqvalue"


def move_turns_into_jobs(database: sqlite3.Connection) -> None:
    """To format 3: a job holds its arms' states, and the turn that a session had pending."""
    for (row,) in database.execute("SELECT rowid FROM targets").fetchall():
        (text,) = database.execute("SELECT job FROM targets WHERE rowid = ?", [row]).fetchone()
        job = _upgrade_job(json.loads(text))
        database.execute("UPDATE targets SET job = ? WHERE rowid = ?", (json.dumps(job), row))
    waiting = database.execute(
        "SELECT json_extract(session, '$.pending'), run, target, learner FROM sessions"
        " JOIN turns ON id = json_extract(session, '$.pending.number')"
    )
    for text, run, label, learner in waiting.fetchall():
        turn = json.loads(text) | {"learner": learner, "stage": "instructed"}
        turn["instruction"] = turn["full_instruction"] = turn.pop("text")
        database.execute(
            "UPDATE targets SET job = json_set(job, '$.pending', json(?))"
            " WHERE run = ? AND label = ?",
            (json.dumps(turn), run, label),
        )


def _upgrade_job(job: Json) -> Json:
    job["asked"] = {key.replace("target_branch", "paths"): n for key, n in job["asked"].items()}
    if plans := job.pop("plans", None):
        job["arms"] = {PLANNER: {"data": plans, "plans": list(map(_report_plan, plans))}}
        job["continuing"] = PLANNER if plans[-1]["progress"] and not plans[-1]["ending"] else None
    return job


def _report_plan(plan: Json) -> Json:
    score, steps = plan["score"], plan["progress"]
    with_lines = score["unit"] == "lines and branches"
    return {
        **{name: score[name] for name in ("scorer", "unit", "immediate", "future", "q")},
        **{name: plan[name] for name in ("planning_usd", "fallback")},
        "steps": plan["plan"]["steps"],
        "steps_taken": len(steps),
        "ending": plan["ending"] or "cut_short",
        "realised": sum(step["branches"] + with_lines * step["lines"] for step in steps),
    }
