"""Real `dask scheduler` and `dask worker` processes on loopback, each with folders of its own."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def eventually(condition, seconds=900):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never came about"
        time.sleep(0.1)
    return found


@dataclass
class Cluster:
    folder: Path
    address: str = ""
    processes: dict = field(default_factory=dict)

    def start(self, name, *args, **env):
        own = self.folder / name
        (own / "tmp").mkdir(parents=True)
        places = {"TMPDIR": str(own / "tmp"), "SCATE_HOME": str(own / "home"), "WORKER": name}
        with (own / "log").open("w") as log:
            self.processes[name] = subprocess.Popen(
                [sys.executable, "-m", "dask", *args, *LOOPBACK],
                cwd=own,
                env=os.environ | places | env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def add_worker(self, name, **env):
        """With no nanny, so that one that is killed stays dead. Agents see its name in $WORKER."""
        self.start(name, "worker", self.address, "--nthreads", "1", "--no-nanny", **env)
        eventually(lambda: "Registered to" in (self.folder / name / "log").read_text())


@contextmanager
def dask_cluster(folder):
    cluster, file = Cluster(folder), folder / "scheduler.json"
    try:
        cluster.start("scheduler", "scheduler", "--port", "0", "--scheduler-file", str(file))
        eventually(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        cluster.address = json.loads(file.read_text())["address"]
        yield cluster
    finally:
        for process in cluster.processes.values():
            process.kill()
            process.wait()
