"""What a killed campaign of the last release had paid for, and what it still owed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from scate.supervisor.store.store import Store
from support.campaign import campaign, rows
from support.outside import RELEASE, read_prompts, run_git, write_files
from support.stored import RINGS, thaw

FILE = "tests/test_bell.py"
BOTH = RINGS[FILE] + '\n\ndef test_silent():\n    assert bell.ring(0) == ""\n'
SECOND_TURN = """
INSERT INTO turns (id, run, target, started, learner, situation, weights, arm, probability)
SELECT 2, run, target, started, learner, situation, weights, arm, probability FROM turns;
UPDATE seats SET target = 'bell.py';
INSERT INTO replies (run, turn, cost_usd, cost_source, instruction, reply, transcript)
SELECT run, 2, 0.25, cost_source, instruction, reply, '' FROM replies;
"""


@pytest.fixture
def killed(tmp_path, home, monkeypatch):
    """Its worker had booked $0.25 for a second turn, and owed what the test says."""
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]))
    root, earlier = thaw(RELEASE / "stored/campaign.sql", tmp_path, home)

    def owe(usd):
        with closing(sqlite3.connect(home / "scate.db")) as store:
            store.executescript(f"{SECOND_TURN} UPDATE seats SET owed = {usd};")
        return root, earlier["run"]

    return owe


def test_what_a_worker_owed_beyond_its_bookings_is_booked_once(killed, home):
    _, run = killed(0.75)
    for _ in range(2):
        with closing(Store(home)) as store:
            assert store.sum_costs(run) == {"reported": 0.26, "estimated": 0.5}
            assert store.sum_spent(run, "bell.py") == pytest.approx(0.76)


@pytest.mark.slow
def test_a_turn_that_was_answered_is_judged_and_not_paid_for_again(killed, tmp_path, home):
    root, run = killed(0.25)
    ((reply,),) = rows(home, "SELECT reply FROM replies WHERE turn = 2")
    draft = json.dumps([reply, {FILE: BOTH.encode().hex()}])
    write_files(home / "runs" / run, {"drafts/2": draft, "drafts/3": draft[:20]})

    status = campaign(root, "stop")

    assert run_git(root, "show", f"{status['branch']}:{FILE}") == BOTH
    assert (status["cost_usd"], status["turns"], read_prompts(tmp_path)) == (0.26, 2, [])
    assert rows(home, "SELECT result ->> 'cost_usd' FROM turns ORDER BY id") == [(0.01,), (0.25,)]
