import os
import sys
from contextlib import closing
from dataclasses import replace

import pytest

from scate.supervisor.drivers.remote import pool, snapshot
from scate.supervisor.drivers.remote.keys import for_the_network, for_this_worker
from scate.supervisor.drivers.remote.task import errand_for
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import adopt
from scate.supervisor.workspace.project import find_project
from support.compared import stepwise
from support.projects import repository, write
from support.projects import snapshot as contents
from support.shop import CART, FILES, shop
from support.toy_agents import gained, log

KEY = "sk-dummy-0123456789"


def settings_of(**values):
    quick = {"mutation": {"limit": 0}, "policy": "fixed:continue", "max_turns": 1}
    return Settings.model_validate({"python": sys.executable, **quick, **values})


def taken(root, overlay=None, targets=()):
    return snapshot.take(find_project(root, targets, settings_of(), root / "home"), overlay)


def news_of(errand):
    with pool.open_pool(None, 1) as workers:
        workers.submit(errand)
        news = [workers.news(600)]
        while not isinstance(news[-1], RemoteResult):
            news.append(workers.news(600))
    return news


def test_a_snapshot_holds_uncommitted_work_modes_and_links_but_no_secrets(tmp_path):
    root = write(shop(tmp_path), {".env": KEY, "id_rsa": KEY, "run.sh": "#!/bin/sh\n"})
    (root / "run.sh").chmod(0o755)
    (root / "link.py").symlink_to(root / CART)
    top = taken(root, {"tests/test_extra.py": b"x = 1\n"}).unpack(tmp_path / "there")
    assert contents(top).keys() == {*FILES, "run.sh", "link.py", "tests/test_extra.py"}
    assert os.access(top / "run.sh", os.X_OK)
    assert (top / "link.py").resolve() == top / CART


def test_the_digest_follows_the_code_and_not_reports_written_beside_it(tmp_path):
    root = shop(tmp_path)
    first = taken(root)
    assert taken(write(root, {"cells.csv": "a"})).code == first.code
    assert taken(write(root, {CART: "x = 1\n"})).code != first.code


def test_a_tree_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_BYTES", 1 << 20)
    with pytest.raises(ScateError, match="more than the 1 MB"):
        taken(shop(tmp_path, {"data.bin": bytes(2 << 20)}))


def test_an_errand_runs_apart_and_its_records_can_be_adopted(tmp_path, home):
    # The project lies in a monorepo, and its tests need a tracked file that looks like a secret.
    needs = {"secret.json": "{}", "tests/conftest.py": "open('secret.json').close()\n"}
    files = {f"libs/shop/{path}": text for path, text in (FILES | needs).items()}
    root, target = repository(tmp_path / "mono", files), f"libs/shop/{CART}"
    (spec := tmp_path / "ticket.md").write_text("`price` must refuse a negative count.\n")
    command = stepwise(tmp_path / "agent").command
    settings = settings_of(agent_cmd=command, requirements={"spec": [str(spec)]})
    history = log([gained(7.0), gained(2.0)], 1)
    errand = errand_for("e", taken(root, targets=[target]), [target], settings, history)
    spec.unlink()  # a worker shares no disk

    *progress, receipt = news_of(errand)

    assert receipt.failure is None
    assert receipt.report.tests == ("libs/shop/tests/test_new.py::test_member",)
    assert receipt.report.targets[0].after.requirements == (0, 1)
    assert b"+++ b/libs/shop/tests/test_new.py" in receipt.patch
    assert [each.result for each in receipt.history] == [
        *(each.result for each in history),
        receipt.jobs[0].turns[0].result,
    ]
    assert (0, True) in [(each.spent_usd, each.mid_turn) for each in progress]
    assert progress[-1].spent_usd == receipt.spent_usd == receipt.report.cost_usd > 0
    assert not list((home / "errands").iterdir())

    records = from_json(RemoteResult, to_json(receipt)).records
    with closing(Store(home)) as store:
        for run in ("one", "two"):
            with store.atomically():
                insert = "INSERT INTO runs (id, started, repo, header) VALUES (?, 0, '', '')"
                store.db.execute(insert, [run])
            adopt(store, run, records)
        assert store.jobs("two")[0].own.files == receipt.jobs[0].own.files
        assert store.costs("two") == receipt.report.cost_sources
        joined = "SELECT run FROM verdicts JOIN turns ON id = turn ORDER BY id"
        assert store.db.execute(joined).fetchall() == [("one",), ("two",)]


def test_an_errand_that_cannot_start_says_why(tmp_path):
    errand = errand_for("e", taken(shop(tmp_path)), [CART], settings_of(agent_cmd="true"))
    (*_, receipt) = news_of(replace(errand, version="0.0.0"))
    assert receipt.failure.endswith("Install 0.0.0.")
    assert not receipt.lost


@pytest.fixture
def errand_with(tmp_path):
    return lambda **values: errand_for("e", taken(shop(tmp_path)), [CART], settings_of(**values))


def test_keys_cross_the_network_only_when_asked(errand_with, monkeypatch):
    agents = {"command": {"env": {"SHOP_PASS": KEY}}, "codex": {"args": ["other-" + KEY]}}
    errand = errand_with(agent_cmd="true", agents=agents)
    assert to_json(for_the_network(errand, send_env=True)).count(KEY) == 1
    sent = for_the_network(errand, send_env=False)
    assert KEY not in to_json(sent)
    with pytest.raises(ScateError, match="The worker lacks SHOP_PASS"):
        for_this_worker(sent)
    monkeypatch.setenv("SHOP_PASS", "its own")
    assert for_this_worker(sent).settings.python == sys.executable


@pytest.mark.parametrize(
    "command", [f"API_KEY={KEY} x", f"x --api-key {KEY}", f"x --token='{KEY}'"]
)
def test_a_command_with_a_key_in_it_is_not_sent(errand_with, command):
    with pytest.raises(UsageError, match="seems to hold a key"):
        for_the_network(errand_with(agent_cmd=command), send_env=False)


def test_a_command_that_takes_its_key_from_the_worker_is_sent(errand_with):
    command = 'x --api-key "$SHOP_API_KEY"'
    assert for_the_network(errand_with(agent_cmd=command), False).settings.agent_cmd == command


def test_a_worker_without_the_interpreter_must_name_its_own(errand_with, monkeypatch):
    errand = errand_with(agent_cmd="true")
    errand = replace(errand, snapshot=replace(errand.snapshot, python="/no/python"))
    with pytest.raises(ScateError, match="Set SCATE_PYTHON"):
        for_this_worker(errand)
    monkeypatch.setenv("SCATE_PYTHON", "/its/python")
    assert for_this_worker(errand).settings.python == "/its/python"


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ScateError, match=r"\.\[dask\]"), pool.open_pool("127.0.0.1:1", 1):
        pass
