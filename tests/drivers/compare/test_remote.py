import os
import signal
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace

import pytest

from scate.supervisor.drivers.remote import pool, snapshot
from scate.supervisor.drivers.remote.task import fit_to_worker, make_task, withhold_keys
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.job import Job
from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import import_rows
from scate.supervisor.workspace.project import find_project
from scate.supervisor.workspace.workspace import count_cores
from support.compared import stepwise
from support.dask_cluster import dask_cluster
from support.projects import repository, write
from support.projects import snapshot as contents
from support.shop import CART, FILES, shop
from support.toy_agents import gained, log

KEY = "sk-dummy-0123456789"


def settings_of(**values):
    quick = {"mutation": {"limit": 0}, "policy": "fixed:continue", "max_turns": 1}
    return Settings.model_validate({"python": sys.executable, **quick, **values})


def taken(root, targets=()):
    return snapshot.take_snapshot(find_project(root, targets, settings_of(), root / "home"))


def run_to_result(task):
    with pool.open_pool(None, 1) as workers:
        workers.submit(task)
        messages = [workers.poll(600)]
        while not isinstance(messages[-1], RemoteResult):
            messages.append(workers.poll(600))
    return messages


def test_a_snapshot_holds_uncommitted_work_modes_and_links_but_no_secrets(tmp_path):
    root = write(shop(tmp_path), {".env": KEY, "id_rsa": KEY, "run.sh": "#!/bin/sh\n"})
    (root / "run.sh").chmod(0o755)
    (root / "link.py").symlink_to(root / CART)
    top = taken(root).unpack(tmp_path / "there")
    assert contents(top).keys() == {*FILES, "run.sh", "link.py"}
    assert os.access(top / "run.sh", os.X_OK)
    assert (top / "link.py").resolve() == top / CART


def test_the_digest_follows_the_code_and_not_reports_written_beside_it(tmp_path):
    root = shop(tmp_path)
    first = taken(root)
    assert taken(write(root, {"cells.csv": "a"})).code == first.code
    assert taken(write(root, {CART: "x = 1\n"})).code != first.code


def test_workers_share_the_cores_that_a_container_allows(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 6400)
    assert pool.share_cores(settings_of(), 2).mutation.workers == max(1, count_cores() // 2)


def poll_through_signals(workers):
    """Each signal takes longer to handle than the poll has left, as on a busy machine."""
    is_over, count = threading.Event(), 0

    def dawdle(*_):
        nonlocal count
        assert (count := count + 1) < 20, "the poll has lost its timeout"
        time.sleep(0.3)

    def pester():
        while not is_over.wait(0.01 if not count else 0.5):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR2)

    handler, thread = signal.signal(signal.SIGUSR2, dawdle), threading.Thread(target=pester)
    thread.start()
    try:
        return workers.poll(0.25)
    finally:
        is_over.set()
        thread.join()
        signal.signal(signal.SIGUSR2, handler)


def test_a_poll_ends_though_a_signal_takes_it_past_its_timeout():
    with pool.open_pool(None, 1) as workers:
        assert poll_through_signals(workers) is None


@pytest.mark.slow
def test_a_poll_of_a_cluster_ends_though_a_signal_takes_it_past_its_timeout(tmp_path):
    with dask_cluster(tmp_path) as cluster:
        cluster.add_worker("one")
        with pool.open_pool(cluster.address, 1) as workers:
            assert poll_through_signals(workers) is None


def test_a_tree_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(snapshot, "MOST_BYTES", 1 << 20)
    with pytest.raises(ScateError, match="more than the 1 MB"):
        taken(shop(tmp_path, {"data.bin": bytes(2 << 20)}))


@pytest.mark.slow
def test_a_task_runs_apart_and_its_rows_can_be_imported(tmp_path, home):
    # The project lies in a monorepo, and its tests need a tracked file that looks like a secret.
    needs = {"secret.json": "{}", "tests/conftest.py": "open('secret.json').close()\n"}
    files = {f"libs/shop/{path}": text for path, text in (FILES | needs).items()}
    root, target = repository(tmp_path / "mono", files), f"libs/shop/{CART}"
    (spec := tmp_path / "ticket.md").write_text("`price` must refuse a negative count.\n")
    command = stepwise(tmp_path / "agent").command
    settings = settings_of(agent_cmd=command, requirements={"spec": [str(spec)]})
    history = log([gained(7.0), gained(2.0)], 1)
    known = {choose_agent(settings).learner: tuple(history)}
    task = make_task("e", taken(root, targets=[target]), [target], settings, known)
    spec.unlink()  # a worker shares no disk

    *progress, result = run_to_result(task)

    assert result.failure is None
    assert result.report.tests == ("libs/shop/tests/test_new.py::test_member",)
    assert result.report.targets[0].after.requirements == (0, 1)
    assert b"+++ b/libs/shop/tests/test_new.py" in result.patch
    assert [each.result for each in result.history] == [
        *(each.result for each in history),
        result.jobs[0].turns[0].result,
    ]
    first, *_, last = (each.rows for each in progress if each.rows)
    assert [each["cost_source"] for each in (*first.replies, *last.replies)] == [
        "estimated",
        "time",
    ]
    assert not list((home / "errands").iterdir())

    rows = from_json(RemoteResult, to_json(result)).rows
    with closing(Store(home)) as store:
        for run in ("one", "two"):
            with store.atomically():
                insert = "INSERT INTO runs (id, started, repo, header) VALUES (?, 0, '', '')"
                store.db.execute(insert, [run])
            import_rows(store, run, rows)
        assert store.list_jobs("two")[0].own.files == result.jobs[0].own.files
        assert store.sum_costs("two") == result.report.cost_sources
        joined = "SELECT run FROM verdicts JOIN turns ON id = turn ORDER BY id"
        assert store.db.execute(joined).fetchall() == [("one",), ("two",)]

    # The turn that was under way goes on elsewhere, where other packages are installed.
    job = from_json(Job, first.targets[0]["job"]).with_turn(environment={"elsewhere": 1})
    rows = replace(first, targets=(first.targets[0] | {"job": to_json(job)},))
    *_, second = run_to_result(replace(task, rows=rows))
    assert (second.report.tests, second.jobs[0].turns[0].installed) == (result.report.tests, ())


def test_a_task_that_cannot_start_says_why(tmp_path):
    task = make_task("e", taken(shop(tmp_path)), [CART], settings_of(agent_cmd="true"))
    (*_, result) = run_to_result(replace(task, version="0.0.0"))
    assert result.failure.endswith("Install 0.0.0.")
    assert not result.lost


@pytest.fixture
def task_with():
    empty = snapshot.Snapshot(b"", "", "", "", (), sys.executable, "")
    return lambda **values: make_task("e", empty, [CART], settings_of(**values))


def test_keys_cross_the_network_only_when_asked(task_with, monkeypatch):
    agents = {"command": {"env": {"SHOP_PASS": KEY}}, "codex": {"args": ["other-" + KEY]}}
    task = task_with(agent_cmd="true", agents=agents)
    assert to_json(withhold_keys(task, send_env=True)).count(KEY) == 1
    sent = withhold_keys(task, send_env=False)
    assert KEY not in to_json(sent)
    with pytest.raises(ScateError, match="The worker lacks SHOP_PASS"):
        fit_to_worker(sent)
    monkeypatch.setenv("SHOP_PASS", "its own")
    assert fit_to_worker(sent).settings.python == sys.executable


@pytest.mark.parametrize(
    "command", [f"API_KEY={KEY} x", f"x --api-key {KEY}", f"x --token='{KEY}'"]
)
def test_a_command_with_a_key_in_it_is_not_sent(task_with, command):
    with pytest.raises(UsageError, match="seems to hold a key"):
        withhold_keys(task_with(agent_cmd=command), send_env=False)


def test_a_command_that_takes_its_key_from_the_worker_is_sent(task_with):
    command = 'x --api-key "$SHOP_API_KEY"'
    assert withhold_keys(task_with(agent_cmd=command), False).settings.agent_cmd == command


def test_a_worker_without_the_interpreter_must_name_its_own(task_with, monkeypatch):
    task = task_with(agent_cmd="true")
    task = replace(task, snapshot=replace(task.snapshot, python="/no/python"))
    with pytest.raises(ScateError, match="Set SCATE_PYTHON"):
        fit_to_worker(task)
    monkeypatch.setenv("SCATE_PYTHON", "/its/python")
    assert fit_to_worker(task).settings.python == "/its/python"


def test_without_dask_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ScateError, match=r"\.\[dask\]"), pool.open_pool("127.0.0.1:1", 1):
        pass
