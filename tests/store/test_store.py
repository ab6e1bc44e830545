import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from scate.supervisor.errors import ScateError
from scate.supervisor.model import gain
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.report.details import load_details
from scate.supervisor.store.campaigns import CampaignLedger, list_campaigns
from scate.supervisor.store.comparisons import ComparisonLedger, find_latest_plan
from scate.supervisor.store.database import MIGRATIONS
from scate.supervisor.store.reading import list_run_ids
from scate.supervisor.store.store import Store
from support.shop import NEW

DATA = Path(__file__).parents[1] / "data"


def store_from(home, script):
    with closing(sqlite3.connect(home / "scate.db")) as database:
        database.executescript(script)
    return closing(Store(home))


def learner_of(store):
    return store.db.execute("SELECT learner FROM turns WHERE learnable ORDER BY id").fetchone()[0]


@pytest.mark.parametrize("version", [1, 2])
def test_a_store_of_each_format_opens_whole(home, version):
    with store_from(home, (DATA / f"store-format-{version}.sql").read_text()) as store:
        (finished,), (under_way,), *_ = store.db.execute("SELECT id FROM runs ORDER BY started")
        (job,) = store.list_jobs(finished)
        (turn,) = store.read_history(learner_of(store))
        report, session = store.read_report(finished), store.read_session(Path("/shop"))
        (_, header, survey), (waiting,) = store.read_open_run(under_way), store.list_jobs(under_way)

    assert b"def test_member" in job.own.files[NEW]
    assert job.turns[0].rejected[0].what == f"{NEW}::test_wrong"
    assert (turn.result.kept, turn.result.gain > 0) == (2, True)
    assert report.targets[0].suspected_bugs[0].test == f"{NEW}::test_empty"
    assert (session.run, waiting.turn.choice.arm in header.settings["arms"]) == (under_way, True)
    assert (header.agent, survey.targets[0]) == ("someone", job.target)


def test_what_format_2_added_opens_whole(home):
    with store_from(home, (DATA / "store-format-2.sql").read_text()) as store:
        planned, (night,) = load_details(store, list_run_ids(store)[-1]), list_campaigns(store)
        ((request,),) = store.db.execute("SELECT request FROM comparisons")
        ledger = ComparisonLedger(store, find_latest_plan(store, request)[0])
        (attempt,) = ledger.find_done().values()

        assert planned.report.targets[0].plans[0].fallback
        assert planned.targets[0].job.requirements[0].requirement.function == "average"
        assert CampaignLedger(store, night.id).read_queue()[0].begun
        assert load_details(store, night.id).final.work.tests
        assert len(ledger.list_attempts()) == 1
        assert ledger.read_result(attempt).report.cost_usd == 0.01
        assert len(store.read_history("colleague/default")) == 1


def test_the_log_is_scored_afresh_when_the_reward_changes(home, monkeypatch):
    with store_from(home, (DATA / "store-format-1.sql").read_text()) as store:
        (before,) = store.read_history(learner_of(store))
        monkeypatch.setattr(gain, "BRANCH", 2 * gain.BRANCH)
        monkeypatch.setattr(gain, "LINE", 2 * gain.LINE)
        (after,) = store.read_history(learner_of(store))
    assert after.result.gain == pytest.approx(2 * before.result.gain) != 0


def test_a_store_from_a_newer_scate_is_refused(home):
    with pytest.raises(ScateError, match="newer scate"):
        store_from(home, f"PRAGMA user_version = {len(MIGRATIONS) + 1}")


def test_the_coverage_of_a_huge_file_survives_the_store():
    coverage = FileCoverage(tuple(range(30_000)), (), {"test": 2**30_000 - 1})
    assert from_json(FileCoverage, to_json(coverage)) == coverage
