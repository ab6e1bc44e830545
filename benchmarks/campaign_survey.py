"""What a campaign's survey costs beyond running the suite, and how that grows with the modules.

    python benchmarks/campaign_survey.py

It times all of `--dry-run`, the private copy and its removal included, in CPU seconds of scate and
its children. The sandbox is off, since it would hide theirs.
"""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from campaign_subject import Bench
from releases import PYTEST, fetch
from repositories import git

from scate.supervisor.drivers.campaign.preview import preview
from scate.supervisor.drivers.campaign.spec import make_spec
from scate.supervisor.model.results import SuiteRun
from scate.supervisor.python import baseline
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.launcher import Launcher

RELEASE = ("networkx", "3.4.2")
SOME_TESTS = "networkx/classes/tests/test_graph.py"


@contextmanager
def timed(totals: dict[str, float], sign: int) -> Iterator[None]:
    cpu, clock = sum(os.times()[:4]), time.monotonic()
    yield
    totals["cpu"] += sign * (sum(os.times()[:4]) - cpu)
    totals["clock"] += sign * (time.monotonic() - clock)


def survey(root: Path, *targets: str, **flags: object) -> float:
    """Prints what it found, and returns the CPU seconds beyond the runs of the suite."""
    beyond, suite = {"cpu": 0.0, "clock": 0.0}, {"cpu": 0.0, "clock": 0.0}

    def run_suite(launcher: Launcher, plan: PytestSelection) -> SuiteRun:
        with timed(beyond, -1), timed(suite, 1):
            return run_tests(launcher, plan)

    os.environ["SCATE_HOME"] = str(root.parent / "home")
    flags |= {"agent_cmd": "true", "sandbox": {"mode": "off"}}
    with patch.object(baseline, "run_tests", run_suite), timed(beyond, 1):
        plan = preview(*make_spec(targets, str(root), None, False, flags), None)
    files = {each.path for each in plan.targets}
    lines = sum((root / path).read_bytes().count(b"\n") for path in files)
    print(
        f"{root.name}: {len(plan.targets)} targets in {len(files)} modules of {lines:,} lines. "
        f"{beyond['cpu']:.1f} CPU s ({beyond['clock']:.0f} s at load {os.getloadavg()[0]:.1f}) "
        f"beyond runs of the suite of {suite['cpu']:.1f} CPU s.",
        flush=True,
    )
    return beyond["cpu"]


def main() -> None:
    release = fetch(*RELEASE, (PYTEST,))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        root = release.copy_to(folder / "-".join(RELEASE))
        (root / "pytest.ini").write_text(f"[pytest]\ntestpaths = {SOME_TESTS}\n")
        git(root, "init", "-q")
        survey(root, RELEASE[0], python=str(release.python))
        few, many = (survey(Bench(folder / str(n)).make(n, 50).root) for n in (100, 1000))
    print(f"Ten times the modules cost {many / few:.1f} times as much.")


if __name__ == "__main__":
    main()
