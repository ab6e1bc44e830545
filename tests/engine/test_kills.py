"""Each driver is killed at each stage of a turn, and ends as if it had not been."""

import json
import multiprocessing
import os
import random
import re
import signal
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from scate.supervisor.drivers.step.session import StepCall, step
from scate.supervisor.store.store import Store
from support.engine import read_calls, script, with_table
from support.kills import STAGES, TRAP, set_trap
from support.outside import invoke, invoke_json
from support.projects import git, write
from support.shop import AVERAGE, CART, IMPORTS, MEMBER, NEGATIVE, NEW, shop

TURNS = [IMPORTS + MEMBER, IMPORTS + MEMBER + NEGATIVE, IMPORTS + MEMBER + NEGATIVE + AVERAGE]
SECOND = 0.0001
"""The caller of `scate step` is charged its time, and this limit makes that the same each time."""


def survives(function):
    """Call it in a process of its own, which the trap may kill."""

    def child():
        os.environ[f"{TRAP}_PID"] = str(os.getpid())
        set_trap(pytest.MonkeyPatch())
        function()

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return not process.exitcode


def drive_run(root):
    survives(lambda: invoke("run", CART)) or survives(lambda: invoke("run", "--resume"))


def drive_campaign(root):
    start, resume = (("campaign", verb, "--foreground") for verb in ("start", "resume"))
    survives(lambda: invoke(*start, CART)) or survives(lambda: invoke(*resume))


def drive_step(root):
    """It does as it is told, and makes the same call again if one is cut off."""
    call, turns, seen = StepCall(root, (CART,)), iter(TURNS), root.parent / "seen.json"

    def show(output):
        seen.write_text(json.dumps([output.text, output.questions, bool(output.report)]))

    while True:
        assert any(survives(lambda call=call: step(call, None, show)) for _ in range(2))
        text, questions, is_done = json.loads(seen.read_text())
        if is_done:
            return
        write(root, {} if questions else {NEW: next(turns)})
        call = replace(call, words=f"Answer to {text}", is_reply=True)


def work_through(drive, folder, patch, trap=None, **settings):
    """Return what was delivered, said and booked."""
    folder.mkdir(exist_ok=True)
    replies = [{"files": {NEW: text}, "cost_usd": 0.25} for text in TURNS]
    own = {"arms": ["support.kills:Armed"], "policy": "fixed:asking", "turn_timeout": SECOND}
    own |= settings
    root = shop(folder, {"scate.yaml": json.dumps(script(folder, *replies, **own))})
    write(folder, {"trap": json.dumps(trap)} if trap else {})
    with_table(patch)
    patch.chdir(root)
    patch.setenv(TRAP, str(folder / "trap"))
    patch.setenv("SCATE_HOME", str(folder / "home"))
    patch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    drive(root)

    assert not (folder / "trap").exists(), "the kill never came"
    report = invoke_json("report")
    with closing(Store(folder / "home")) as store:
        said = store.db.execute("SELECT instruction FROM replies WHERE cost_source != 'estimated'")
        return {
            "file": git(root, "show", f"{report['branch']}:{NEW}"),
            "tests": report["tests"],
            "turns": report["targets"][0]["turns"],
            "costs": report["cost_sources"],
            # Not the rules, which a worker that has lost its session is given again.
            "said": [re.search(r".*turn \d\?.*", text)[0] for (text,) in said],
            "calls": [len(read_calls(folder, kind)) for kind in ("send", "ask")],
            "learned": store.read("SELECT sum(learnable) FROM turns"),
        }


@pytest.fixture(
    scope="module",
    params=[drive_run, drive_step, pytest.param(drive_campaign, marks=pytest.mark.slow)],
)
def unharmed(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        outcome = work_through(request.param, tmp_path_factory.mktemp("unharmed"), patch)
    assert (len(outcome["tests"]), len(outcome["said"]), outcome["learned"]) == (3, 9, 3)
    return request.param, outcome


@pytest.mark.parametrize("stage", STAGES)
def test_a_kill_changes_neither_the_tests_nor_the_cost(unharmed, stage, tmp_path, monkeypatch):
    drive, expected = unharmed
    if (drive, stage) == (drive_step, "working"):
        pytest.skip("scate is not running while its caller works")
    rng = random.Random(f"{drive.__name__} {stage}")
    trap = {"stage": stage, "passes": 0 if stage == "delivered" else rng.randrange(len(TURNS))}

    outcome = work_through(drive, tmp_path, monkeypatch, trap)

    if stage == "working":  # nobody knows what the call that was cut off cost
        assert 0 < outcome["costs"].pop("estimated") <= 0.27
    assert outcome == expected


def test_a_kill_just_after_a_climb_leaves_the_target_on_its_new_rung(tmp_path, monkeypatch):
    ladder = {"ladder": "a,b,c", "policy": "support.engine:OneTurnEach"}
    work_through(drive_run, tmp_path, monkeypatch, {"stage": "chosen", "passes": 1}, **ladder)
    sent = [(each["model"], each["session"]) for each in read_calls(tmp_path)]
    assert sent == [("a", None), ("b", None), ("c", None)]
