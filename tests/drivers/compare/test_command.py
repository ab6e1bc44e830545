"""`scate compare`, whose cells are real processes."""

import csv
import signal
import sys
from contextlib import closing

import pytest

from scate.supervisor.model.remote import RemoteResult
from scate.supervisor.model.serial import from_json
from scate.supervisor.store.store import Store
from support.campaign import in_background, make_tabled_shop
from support.compared import has_ended, stepwise
from support.dask_cluster import dask_cluster, eventually
from support.outside import invoke, invoke_json
from support.projects import git, snapshot, write
from support.shop import CART, shop

PRICE = f"{CART}::price"
TWO_CELLS = ("--policy", "once", "--policy", "fixed:continue", "--max-turns", 2)


@pytest.fixture
def agent(tmp_path):
    return stepwise(tmp_path / "agent")


@pytest.fixture
def root(tmp_path, monkeypatch):
    return make_tabled_shop(tmp_path, monkeypatch)


def command(root, agent, *more):
    where = ("--repo", root, "--python", sys.executable)
    return "compare", *where, "--agent-cmd", agent.command, "--budget", "1.50", *more


def wait_for_call(agent, home):
    """Return the agent's process once it hangs, and its call is on record."""
    _, hanging = eventually(agent.hanging)
    calls = "SELECT json_array_length(checkpoint, '$.replies') FROM attempts WHERE mid_turn"
    eventually(lambda: column(home, f"{calls} AND state = 'running'")[-1:] == [agent.calls])
    return hanging


def states(report):
    return [[each["state"] for each in cell["attempts"]] for cell in report["cells"]]


def column(home, query):
    with closing(Store(home)) as store:
        return [row[0] for row in store.db.execute(query)]


@pytest.mark.slow
def test_cells_start_alike_are_judged_alike_and_leave_no_trace(tmp_path, agent, home):
    root, table = shop(tmp_path, {"scate.yaml": "mutation:\n  limit: 8\n"}), tmp_path / "cells.csv"
    before = snapshot(root), git(root, "for-each-ref")
    args = command(root, agent, CART, *TWO_CELLS, "--csv", table, "--html", tmp_path / "page.html")

    done = invoke(*args)

    assert done.stdout.startswith("Worst-case cost: $3.00, for 2 cells")
    assert "Too little data" in done.stdout
    assert "[2/2] cmd1:stepwise.py" in done.stderr
    assert "branches 75.0%" in done.stderr
    assert done.stderr.count("answers_questions = true") == 1
    assert "Mix of arms" in (tmp_path / "page.html").read_text()
    once, more = csv.DictReader(table.read_text().splitlines())
    assert [
        (row["turns"], row["branches_before"], row["branches_after"]) for row in (once, more)
    ] == [
        ("1", "2", "3"),
        ("2", "2", "4"),
    ]
    git(root, "apply", "--check", more["patch"])
    results = [
        from_json(RemoteResult, text) for text in column(home, "SELECT receipt FROM attempts")
    ]
    first, second = (
        {each.mutant.id for each in result.jobs[0].mutants if each.mutant.share == "evaluation"}
        for result in results
    )
    assert first == second != set()
    assert sorted(len(result.history) for result in results) == [1, 2]
    assert column(home, "SELECT count(*) FROM turns UNION ALL SELECT count(*) FROM runs") == [0, 0]
    assert (snapshot(root), git(root, "for-each-ref")) == before

    again = invoke_json(*args)
    assert (again["complete"], states(again), agent.calls) == (True, [["done"], ["done"]], 3)
    curve = again["cells"][1]["score"]["curve"]
    assert [point["figures"]["branches"] for point in curve] == [[2, 4], [3, 4], [4, 4]]


def test_a_dry_run_prices_training_and_seeds_and_spends_nothing(tmp_path, agent, home):
    root = shop(tmp_path, {"src/shop/tax.py": "RATE = 2\n"})
    policies = ("--policy", "bandit", "--policy", "rule")
    args = command(root, agent, "--train", "src/shop/tax.py", *policies, "--seeds", 3, "--dry-run")
    report = invoke_json(*args)
    assert (report["targets"], report["worst_case_usd"]) == ([CART], 9 * 1.5)
    assert (agent.calls, column(home, "SELECT id FROM comparisons")) == (0, [])


@pytest.mark.parametrize(
    ("files", "message"),
    [(("--html", CART), "is code"), (("--html", "out", "--csv", "./out"), "the same place")],
)
def test_a_report_overwrites_neither_code_nor_the_other(root, agent, monkeypatch, files, message):
    monkeypatch.chdir(root)
    assert message in invoke(*command(root, agent, *files, "--dry-run"), status=2).stderr


def test_a_target_that_is_trained_on_is_not_evaluated_on(root, agent):
    done = invoke(*command(root, agent, PRICE, "--train", CART), status=2)
    assert "is a target and is also trained on" in done.stderr


@pytest.mark.slow
def test_an_evaluation_starts_from_what_its_training_learned(root, agent, home):
    training = ("--train", f"{CART}::average", "--policy", "linucb", "--max-turns", 1)
    report = invoke_json(*command(root, agent, PRICE, *training))
    assert [cell["training"] for cell in report["cells"]] == [True, False]
    results = column(home, "SELECT receipt FROM attempts")
    assert [len(from_json(RemoteResult, each).history) for each in results] == [1, 2]


@pytest.mark.slow
def test_an_agent_that_always_fails_is_not_scored_and_its_words_are_shown(root, tmp_path):
    key, files = "sk-dummy-0123456789abcdef", (tmp_path / "cells.csv", tmp_path / "page.html")
    write(root, {"scate.yaml": f"agents: {{command: {{env: {{MY_API_KEY: {key}}}}}}}\n"})
    failing = r'printf "not logged in\a: $MY_API_KEY" >&2; exit 3'
    flags = ("--max-turns", 1, "--csv", files[0], "--html", files[1])
    done = invoke("compare", CART, "--repo", root, "--agent-cmd", failing, *flags, status=1)
    assert "No cell could be scored" in done.stderr
    for text in (done.stdout, done.stderr, *(each.read_text() for each in files)):
        assert r"exited with status 3. not logged in\x07: [MY_API_KEY]" in text
        assert key not in text
        assert "\a" not in text


def check_whole(report):
    """The cell has each of its three turns once, and its attempts add up to its calls."""
    (cell,) = report["cells"]
    curve = cell["score"]["curve"]
    assert [point["figures"]["lines"][0] for point in curve] == [7, 8, 9, 10]
    assert sorted({point["cost_usd"] for point in curve}) == [point["cost_usd"] for point in curve]
    assert all(each["spent_usd"] > 0 for each in cell["attempts"])
    sources = cell["score"]["cost_sources"]
    assert report["cost_usd"] == pytest.approx(sources["time"] + sources["estimated"])
    assert cell["score"]["cost_usd"] == pytest.approx(sources["time"])


@pytest.mark.slow
def test_an_ending_stops_the_agent_and_the_same_command_carries_on(root, agent, home):
    args = command(root, agent, CART, "--policy", "fixed:continue")
    for call, ending, status in ((2, signal.SIGINT, 130), (4, signal.SIGKILL, -signal.SIGKILL)):
        agent.hang_at(call)
        with in_background(*args) as process:
            hanging = wait_for_call(agent, home)
            process.send_signal(ending)
            assert process.wait() == status
        eventually(lambda hanging=hanging: has_ended(hanging), 300)
    write(root, {CART: "raise SystemExit\n"})

    report = invoke_json(*args)

    assert states(report) == [["interrupted", "interrupted", "done"]]
    assert [found for found, _ in agent.turns] == [0, 1, 1, 2, 2]
    check_whole(report)
    assert "Your code has changed" in report["notes"][0]
    assert not list((home / "errands").iterdir())


@pytest.mark.slow
def test_a_cell_outlives_its_dask_workers_and_no_agent_outlives_its_cell(
    root, agent, home, tmp_path
):
    args, said = command(root, agent, CART, "--policy", "fixed:continue"), tmp_path / "said"

    def kill(victim, then_hang_at):
        hanging = wait_for_call(agent, home)
        victim.kill()
        eventually(lambda: has_ended(hanging), 300)
        agent.hang_at(then_hang_at)

    agent.hang_at(2)
    with dask_cluster(tmp_path / "cluster") as cluster, said.open("w") as stderr:
        there = (*args, "--scheduler", cluster.address)
        cluster.add_worker("one")
        with in_background(*there, stderr=stderr) as process:
            kill(cluster.processes["one"], 4)
            eventually(lambda: "no workers left" in said.read_text())
            cluster.add_worker("two")
            kill(cluster.processes["two"], 5)
            eventually(lambda: said.read_text().count("no workers left") == 2)
            process.send_signal(signal.SIGINT)
            assert process.wait(900) == 130
        cluster.add_worker("three")
        with in_background(*there) as process:
            hanging = wait_for_call(agent, home)
            process.send_signal(signal.SIGINT)
            assert (process.wait(900), has_ended(hanging)) == (130, True)
        agent.hang_at(6)
        with in_background(*there) as process:
            kill(cluster.processes["scheduler"], 99)
            assert process.wait(900) == 1
    assert not (home / "errands").exists()

    report = invoke_json(*args)

    assert states(report) == [["lost", *["interrupted"] * 3, "done"]]
    assert agent.turns[:4] == [(0, "one"), (1, "one"), (1, "two"), (2, "two")]
    assert agent.turns[4:] == [(2, "three"), (2, "three"), (2, "-")]
    check_whole(report)


def test_a_scheduler_that_does_not_answer_is_named(root, agent):
    args = command(root, agent, CART, "--policy", "once", "--scheduler", "nowhere://")
    assert "No Dask scheduler answers at nowhere://" in invoke(*args, status=1).stderr


@pytest.mark.slow
def test_a_ladder_is_a_contestant_beside_a_single_model(root, tmp_path):
    noting = f'echo "$SCATE_MODEL/$SCATE_EFFORT" >> {tmp_path}/models'
    flags = ("--model", "a", "--ladder", "a,b+high", "--policy", "support.engine:OneTurnEach")
    report = invoke_json("compare", CART, "--repo", root, "--agent-cmd", noting, *flags)
    assert sorted((tmp_path / "models").read_text().split()) == ["a/", "a/", "b/high"]
    turns = {e["agent"]: [rung["turns"] for rung in e["rungs"]] for e in report["standings"]}
    assert turns == {"cmd1:echo@a": [], "cmd1:echo@a,b+high": [1, 1]}
    assert "By model: a, 1 turn" in "".join(report["notes"])
