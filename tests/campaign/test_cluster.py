"""A campaign whose targets run on real Dask workers."""

import json

import pytest

from support.campaign import ONE_MORE, in_background, project, rows, wait_for
from support.dask_cluster import dask_cluster
from support.projects import git

pytestmark = pytest.mark.slow


def test_a_target_whose_worker_dies_is_charged_for_and_run_again_elsewhere(tmp_path, home):
    root, hung = project(tmp_path, a=1, b=2), tmp_path / "hung"
    agent = f'if mkdir {hung}; then touch "{hung}/$WORKER"; sleep 900; fi; {ONE_MORE}'
    with dask_cluster(tmp_path / "cluster") as cluster:
        cluster.add_worker("one")
        cluster.add_worker("two")
        flags = ("--agent-cmd", agent, "--max-turns", 1, "--workers", 2)
        with in_background(root, "start", *flags, "--scheduler", cluster.address) as daemon:
            (worker,) = wait_for(lambda: list(hung.glob("*")))
            wait_for(lambda: len(rows(home, "SELECT 1 FROM targets")) == 1)
            cluster.processes[worker.name].kill()
            report = json.loads(daemon.communicate()[0])
    assert (daemon.returncode, len(report["tests"])) == (0, 2)
    assert git(root, "rev-list", "--count", f"HEAD..{report['branch']}") == "2"
    assert report["cost_sources"].keys() == {"time", "estimated"}
    assert rows(home, "SELECT sum(learnable) FROM turns") == [(2,)]
