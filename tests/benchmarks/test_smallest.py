"""Benchmarks reach into scate's private modules, so each is run to its end, at its smallest.

Those that are left out need a model or a data set, or take half a minute even then.
"""

import os
import re
import shlex
import subprocess
import sys

import pytest

from support.manual import ROOT

pytestmark = pytest.mark.slow

SMALLEST = {
    "agent_spending.py budget codex": r"billed \$(0\.\d+) .* booked \$\1",
    "audit_findings.py schedule": r"in 81 tests",
    "campaign_budget.py --seeds 1": r"keeps to its cap: \$[45]\.\d\d",
    "campaign_kills.py --kills 1 --seed 2": r"1 kills lost nothing",
    "campaign_soak.py --turns 5": r"5 turns on 1 of 1 targets",
    "changes.py agree schedule-1.2.2": r"scate (\d+/\d+), diff-cover \1;",
    "changes.py write out schedule-1.2.2 --agent-cmd true": r"'branches': \[12, 12, 24\]",
    "check_time.py schedule": r"\| schedule 1.2.2 \| 1 \| 31 \| 57 \| 0 \|",
    "file_changes.py blinker==1.9.0 --needs pytest-asyncio": r"0 of 25 cases refused",
    "learn.py score": r"\| strong \| bandit \| 10 \|",
    "repoexplore.py count flask.ctx": r"\| flask.ctx \| 36 \| 36 \| 38 \|",
    "report_size.py --targets 2": r"A search with a match in every target",
    "set_orders.py": r"400 in a draft: \d+ of 1200 missed",
    "turn_cost.py schedule": r"schedule: turns of .* times",
    "wrong_refusals.py blinker==1.9.0 --most 5": r"All: 0 of 5 test functions refused",
}
"""Each with something that it must print. No time is among those."""


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture
def run(downloads, plugins, tmp_path):
    def run(command):
        script, *args = shlex.split(command)
        argv = sys.executable, ROOT / "benchmarks" / script, *args
        env = os.environ | {"XDG_CACHE_HOME": str(downloads)}
        return subprocess.check_output(argv, cwd=tmp_path, env=env, text=True)

    return run


@pytest.mark.parametrize("command", SMALLEST)
def test_a_benchmark_runs_to_its_end(run, command):
    assert re.search(SMALLEST[command], run(command))


def test_repoexplore_compares_the_results_that_it_stored(run):
    said = run("repoexplore.py run flask.ctx --out results --agent-cmd true --max-turns 1")
    assert "| flask.ctx | 36 | 0 |" in said
    assert "| results | 1 | 0% |" in run("repoexplore.py equal results --at 0.2")
