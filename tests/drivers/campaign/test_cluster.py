"""A campaign whose targets run on real Dask workers."""

import pytest

from support.campaign import campaign, in_background, make_tabled_shop, rows
from support.compared import has_ended, stepwise
from support.dask_cluster import dask_cluster, eventually
from support.projects import git
from support.shop import CART, NEW

pytestmark = pytest.mark.slow

SOURCES = "SELECT cost_source FROM replies ORDER BY id"


def test_the_death_of_a_worker_or_of_the_daemon_loses_only_the_call_under_way(
    tmp_path, home, monkeypatch
):
    root, agent = make_tabled_shop(tmp_path, monkeypatch), stepwise(tmp_path / "agent")

    def wait_for_call(number):
        hanging = eventually(agent.hanging)
        eventually(lambda: len(rows(home, SOURCES)) == number)
        return hanging

    agent.hang_at(2)
    with dask_cluster(tmp_path / "cluster") as cluster:
        cluster.add_worker("one")
        flags = ("--agent-cmd", agent.command, "--scheduler", cluster.address, "--foreground")
        with in_background("campaign", "start", CART, *flags, cwd=root) as daemon:
            _, first = wait_for_call(2)
            cluster.processes["one"].kill()
            eventually(lambda: has_ended(first))
            agent.hang_at(4)
            cluster.add_worker("two")
            _, second = wait_for_call(4)
            daemon.kill()
        eventually(lambda: has_ended(second))
        report = campaign(root, "resume", "--foreground")

    assert agent.turns == [(0, "one"), (1, "one"), (1, "two"), (2, "two"), (2, "two")]
    assert git(root, "show", f"{report['branch']}:{NEW}").count("def test") == 3
    assert rows(home, SOURCES) == [("time",), ("estimated",)] * 2 + [("time",)]
    assert rows(home, "SELECT learnable FROM turns") == [(1,)] * 3
    assert [(pytest.approx(report["cost_usd"]),)] == rows(home, "SELECT sum(cost_usd) FROM replies")
