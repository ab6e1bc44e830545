"""Stores whose logs are written directly, with no run behind them."""

import json
import time

from scate.policies.base import Result
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.serial import to_json
from support.toy_agents import ARMS, situation

EVEN = dict.fromkeys(ARMS, 0.25)


def log_turn(store, branches, *, run="run", arm="continue", hours_ago=0, weights=EVEN, **columns):
    """Returns the turn's id."""
    row = {
        "run": run,
        "target": "src/secret/ledger.py::Vault",
        "started": time.time() - 3600 * hours_ago,
        "learner": "claude/haiku",
        "situation": to_json(situation(loc=120.0)),
        "weights": json.dumps(weights),
        "arm": arm,
        "probability": weights[arm],
        "gain": to_json(Gain(branches=branches)),
        "result": to_json(Result(arm, branches, 0.1, kept=1)),
        "learnable": 1,
    } | columns
    with store.atomically():
        store.db.execute(
            "INSERT OR IGNORE INTO runs (id, started, repo, header) VALUES (?, 0, '/secret', '{}')",
            [run],
        )
        insert = f"INSERT INTO turns ({', '.join(row)}) VALUES ({', '.join('?' * len(row))})"
        return store.db.execute(insert, list(row.values())).lastrowid


def gains(store, learner="claude/haiku"):
    return [turn.result.gain for turn in store.read_history(learner)]
