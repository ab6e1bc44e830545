"""Several runs of pytest at once, in one copy. The sandbox keeps them apart in all else."""

import re
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.results import SuiteRun
from scate.supervisor.python.portability.conditions import Conditions
from scate.supervisor.python.portability.impose import run_under
from scate.supervisor.python.suite import PytestSelection

OUTSIDE_PROJECT = re.compile(r"""['"]([a-z]+ )?[~/]""")
"""How the key of such a change begins. There, each run finds its own files or none to write."""


def can_share_copy(context: GateContext, seen: SuiteRun) -> bool:
    """Whether runs like this one may overlap: not if they write in the project."""
    workspace, baseline = context.workspace, context.baseline
    changes = (*baseline.changes, *seen.own_changes, *(each.key for each in seen.changes))
    writes = baseline.litter or not all(map(OUTSIDE_PROJECT.match, changes))
    return workspace.cores > 1 and workspace.sandbox.isolates and not writes


def run_side_by_side(
    context: GateContext, runs: Sequence[tuple[PytestSelection, Conditions]]
) -> list[SuiteRun]:
    """Make these runs on all the cores. Each gets a copy of HOME, where changes are watched."""
    workspace, launcher, is_over = context.workspace, context.launcher, threading.Event()

    def run(planned: tuple[PytestSelection, Conditions]) -> SuiteRun:
        with tempfile.TemporaryDirectory(dir=launcher.scratch, ignore_cleanup_errors=True) as name:
            home = workspace.copy_home(Path(name))
            own = replace(launcher, python=workspace.launcher_at(launcher.root, home=home).python)
            return run_under(workspace, own, *planned, is_over.is_set)

    with ThreadPoolExecutor(workspace.cores) as threads:
        try:
            return list(threads.map(run, runs))
        finally:
            is_over.set()
