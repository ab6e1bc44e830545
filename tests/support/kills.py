"""SIGKILL at a chosen stage of a turn, in whichever process reaches it.

A campaign's worker loads the arm `Armed`, which sets the trap there too.
"""

import json
import os
import signal
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name

import pytest

from support.engine import Asking, with_table

ENGINE = "scate.supervisor.engine.engine.Engine"
STAGES = {
    "chosen": [("scate.supervisor.engine.decide.Decider.record", "after")],
    "asked": [
        ("scate.supervisor.engine.conversation.Conversation.ask", "after"),
        ("scate.supervisor.drivers.step.turns.take_answer", "after"),
    ],
    "instructed": [(f"{ENGINE}._instruct", "after")],
    "working": [("support.engine.Scripted.send", "before")],
    "answered": [(f"{ENGINE}.verify", "before")],
    "verified": [(f"{ENGINE}.verify", "after")],
    "learned": [(f"{ENGINE}.learn", "after")],
    "delivered": [("scate.supervisor.store.store.Store.end_run", "before")],
}
TRAP = "TRAP_OF_THE_TEST"


def set_trap(patch):
    """The file that `TRAP` names says where, and after how many passes. It goes when it fires."""
    file = Path(os.environ[TRAP])

    def pass_by(stage):
        if file.exists() and (trap := json.loads(file.read_text()))["stage"] == stage:
            file.write_text(json.dumps(trap | {"passes": trap["passes"] - 1}))
            if not trap["passes"]:
                file.unlink()
                for pid in (int(os.environ[f"{TRAP}_PID"]), os.getpid()):
                    os.kill(pid, signal.SIGKILL)

    def trapped(function, stage, when):
        @wraps(function)
        def call(*args, **keywords):
            when == "before" and pass_by(stage)
            result = function(*args, **keywords)
            when == "after" and pass_by(stage)
            return result

        return call

    for stage, places in STAGES.items():
        for name, when in places:
            patch.setattr(name, trapped(resolve_name(name), stage, when))


class Armed(Asking):
    def __init__(self):
        if os.getpid() != int(os.environ[f"{TRAP}_PID"]):
            with_table(patch := pytest.MonkeyPatch())
            set_trap(patch)
