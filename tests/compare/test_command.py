"""`scate compare` as a real process."""

import csv
import json
import signal
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest

from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.serial import from_json
from scate.supervisor.store.store import Store
from support.agents import scate, scate_command
from support.compared import has_ended, stepwise
from support.dask_cluster import dask_cluster, eventually
from support.projects import git, snapshot, write
from support.shop import CART, shop

PRICE = f"{CART}::price"
UNMUTATED = {"scate.yaml": "mutation:\n  limit: 0\n"}
TWO_CELLS = ("--policy", "once", "--policy", "fixed:continue", "--max-turns", 2)


@pytest.fixture
def agent(tmp_path):
    return stepwise(tmp_path / "agent")


def command(root, agent, *more):
    where = ("--repo", root, "--python", sys.executable)
    return "compare", *where, "--agent-cmd", agent.command, "--budget", "1.50", *more


def reported(*args, **options):
    return json.loads(scate(*args, "--json", stdin=subprocess.DEVNULL, **options).stdout)


@contextmanager
def in_the_background(*args, **options):
    line = scate_command(*args, "--json")
    with subprocess.Popen(
        line, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def states(report):
    return [[each["state"] for each in cell["attempts"]] for cell in report["cells"]]


def column(home, query):
    with closing(Store(home)) as store:
        return [row[0] for row in store.db.execute(query)]


@pytest.mark.slow
def test_cells_start_alike_are_judged_alike_and_leave_no_trace(tmp_path, agent, home):
    root, table = shop(tmp_path), tmp_path / "cells.csv"
    before = snapshot(root), git(root, "for-each-ref")
    args = command(root, agent, CART, *TWO_CELLS, "--csv", table, "--html", tmp_path / "page.html")

    done = scate(*args, stdin=subprocess.DEVNULL)

    assert done.stdout.startswith("Worst-case cost: $3.00, for 2 cells")
    assert "Too little data" in done.stdout
    assert "[2/2] cmd1:stepwise.py" in done.stderr
    assert "Mix of arms" in (tmp_path / "page.html").read_text()
    once, more = csv.DictReader(table.read_text().splitlines())
    assert [
        (row["turns"], row["branches_before"], row["branches_after"]) for row in (once, more)
    ] == [
        ("1", "2", "3"),
        ("2", "2", "4"),
    ]
    git(root, "apply", "--check", more["patch"])
    receipts = [
        from_json(RemoteResult, text) for text in column(home, "SELECT receipt FROM attempts")
    ]
    first, second = (
        {each.mutant.id for each in receipt.jobs[0].mutants if each.mutant.share == "evaluation"}
        for receipt in receipts
    )
    assert first == second != set()
    assert sorted(len(receipt.history) for receipt in receipts) == [1, 2]
    assert column(home, "SELECT count(*) FROM turns UNION ALL SELECT count(*) FROM runs") == [0, 0]
    assert (snapshot(root), git(root, "for-each-ref")) == before

    again = reported(*args)
    assert (again["complete"], states(again), agent.calls) == (True, [["done"], ["done"]], 3)
    curve = again["cells"][1]["score"]["curve"]
    assert [point["figures"]["branches"] for point in curve] == [[2, 4], [3, 4], [4, 4]]


def test_a_dry_run_prices_training_and_seeds_and_spends_nothing(tmp_path, agent, home):
    root = shop(tmp_path, {"src/shop/tax.py": "RATE = 2\n"})
    policies = ("--policy", "bandit", "--policy", "rule")
    args = command(root, agent, "--train", "src/shop/tax.py", *policies, "--seeds", 3, "--dry-run")
    report = reported(*args)
    assert (report["targets"], report["worst_case_usd"]) == ([CART], 9 * 1.5)
    assert (agent.calls, column(home, "SELECT id FROM comparisons")) == (0, [])


def test_a_target_that_is_trained_on_is_not_evaluated_on(tmp_path, agent):
    done = scate(*command(shop(tmp_path), agent, PRICE, "--train", CART), status=2)
    assert "is a target and is also trained on" in done.stderr


@pytest.mark.slow
def test_an_evaluation_starts_from_what_its_training_learned(tmp_path, agent, home):
    root = shop(tmp_path, UNMUTATED)
    training = ("--train", f"{CART}::average", "--policy", "linucb", "--max-turns", 1)
    report = reported(*command(root, agent, PRICE, *training))
    assert [cell["training"] for cell in report["cells"]] == [True, False]
    receipts = column(home, "SELECT receipt FROM attempts")
    assert [len(from_json(RemoteResult, each).history) for each in receipts] == [1, 2]


@pytest.mark.slow
def test_an_agent_that_always_fails_is_not_scored(tmp_path):
    args = ("--repo", shop(tmp_path, UNMUTATED), "--python", sys.executable, "--policy", "once")
    report = reported("compare", CART, *args, "--agent-cmd", "exit 3", status=1)
    assert "exited with status 3" in report["cells"][0]["failure"]
    assert report["standings"][0]["branches"] is None


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_an_ending_stops_the_agent_and_the_same_command_carries_on(tmp_path, agent, home, ending):
    root = shop(tmp_path, UNMUTATED)
    args = command(root, agent, CART, *TWO_CELLS, "--workers", 1)
    agent.hang_at(3)  # the second turn of the second cell
    with in_the_background(*args) as process:
        _, hanging = eventually(agent.hanging)
        eventually(lambda: column(home, "SELECT id FROM attempts WHERE mid_turn AND spent_usd"))
        process.send_signal(ending)
        assert process.wait() == (130 if ending == signal.SIGINT else -ending)
    eventually(lambda: has_ended(hanging), 300)
    write(root, {CART: "raise SystemExit\n"})

    report = reported(*args)

    assert (states(report), agent.calls) == ([["done"], ["interrupted", "done"]], 5)
    assert report["cells"][1]["attempts"][0]["spent_usd"] > 0
    assert report["cells"][1]["score"]["after"]["branches"] == [4, 4]
    assert "Your code has changed" in report["notes"][0]
    assert not list((home / "errands").iterdir())


@pytest.mark.slow
def test_a_cell_whose_worker_is_killed_is_paid_for_twice_only_on_record(tmp_path, agent, home):
    agent.hang_at(2)
    with dask_cluster(tmp_path / "cluster") as cluster:
        cluster.add_worker("one")
        cluster.add_worker("two")
        cell = ("--policy", "fixed:continue", "--max-turns", 2, "--scheduler", cluster.address)
        with in_the_background(*command(shop(tmp_path, UNMUTATED), agent, CART, *cell)) as process:
            worker, hanging = eventually(agent.hanging)
            eventually(lambda: column(home, "SELECT id FROM attempts WHERE mid_turn AND spent_usd"))
            cluster.processes[worker].kill()
            report = json.loads(process.communicate(timeout=900)[0])
    assert (states(report), agent.calls) == ([["lost", "done"]], 4)
    lost, done = report["cells"][0]["attempts"]
    assert (lost["mid_turn"], lost["spent_usd"] > 0) == (True, True)
    assert report["cost_usd"] == pytest.approx(lost["spent_usd"] + done["spent_usd"])
    assert has_ended(hanging)
    assert not (home / "errands").exists()


@pytest.mark.slow
def test_no_agent_on_a_cluster_outlives_the_command_or_the_scheduler(tmp_path, agent):
    root = shop(tmp_path, UNMUTATED)
    with dask_cluster(tmp_path / "cluster") as cluster:
        cluster.add_worker("one")
        args = command(root, agent, CART, "--policy", "once", "--scheduler", cluster.address)
        for call, status in enumerate([130, -signal.SIGKILL, 1], 1):
            agent.hang_at(call)
            with in_the_background(*args) as process:
                _, hanging = eventually(agent.hanging)
                victim = cluster.processes["scheduler"] if status == 1 else process
                victim.send_signal(signal.SIGINT if status == 130 else signal.SIGKILL)
                assert process.wait(900) == status
            eventually(lambda hanging=hanging: has_ended(hanging), 300)
    assert "No Dask scheduler answers" in scate(*args, status=1).stderr
    assert agent.calls == 3


@pytest.mark.slow
def test_with_no_worker_left_scate_says_so_and_still_answers_ctrl_c(tmp_path, agent):
    agent.hang_at(1)
    with dask_cluster(tmp_path / "cluster") as cluster, (tmp_path / "said").open("w") as said:
        cluster.add_worker("one")
        args = command(shop(tmp_path, UNMUTATED), agent, CART, "--policy", "once")
        with in_the_background(*args, "--scheduler", cluster.address, stderr=said) as process:
            eventually(agent.hanging)
            cluster.processes["one"].kill()
            eventually(lambda: "no workers left" in (tmp_path / "said").read_text())
            process.send_signal(signal.SIGINT)
            report = json.loads(process.communicate(timeout=900)[0])
    assert (process.returncode, states(report)) == (130, [["interrupted"]])
