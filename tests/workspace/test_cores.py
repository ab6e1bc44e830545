from pathlib import Path

import pytest

from scate.supervisor.workspace import workspace
from scate.supervisor.workspace.workspace import list_cpu_quotas
from support.projects import write


@pytest.mark.parametrize(
    ("files", "quotas"),
    [
        ({"cpu.max": "max 100000", "a/cpu.max": "150000 100000", "a/b/cpu.max": "9 3"}, [3, 2]),
        ({"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000"}, [1]),
        ({"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, []),
    ],
)
def test_a_containers_quota_counts_as_cores(tmp_path, files, quotas):
    assert list(list_cpu_quotas(write(tmp_path, files), Path("a/b"))) == quotas


def test_cores_are_counted_without_control_groups(monkeypatch, tmp_path):
    monkeypatch.setattr(workspace, "Path", lambda path: tmp_path / path.lstrip("/"))
    monkeypatch.setattr(workspace.sys, "platform", "linux")
    monkeypatch.setattr(workspace.os, "sched_getaffinity", lambda _: {0, 1, 2}, raising=False)
    assert workspace.count_cores() == 3
