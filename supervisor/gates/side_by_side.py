"""Several runs of pytest at once, in one copy. The sandbox keeps them apart in all else."""

import re
import shutil
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.results import SuiteRun
from scate.supervisor.python.suite import PytestSelection, run_tests

OUTSIDE_PROJECT = re.compile(r"""['"]([a-z]+ )?[~/]""")
"""How the key of such a change begins. There, each run finds its own files or none to write."""


def can_share_copy(context: GateContext, seen: SuiteRun) -> bool:
    """Whether runs like this one may overlap: not if they write in the project."""
    workspace, baseline = context.workspace, context.baseline
    changes = (*baseline.changes, *seen.own_changes, *(each.key for each in seen.changes))
    writes = baseline.litter or not all(map(OUTSIDE_PROJECT.match, changes))
    return workspace.cores > 1 and workspace.sandbox.isolates and not writes


def run_side_by_side(context: GateContext, selections: Sequence[PytestSelection]) -> list[SuiteRun]:
    """Make these runs on all the cores. Each gets a copy of HOME, where changes are watched."""
    workspace, launcher, is_over = context.workspace, context.launcher, threading.Event()

    def run(selection: PytestSelection) -> SuiteRun:
        with tempfile.TemporaryDirectory(dir=launcher.scratch, ignore_cleanup_errors=True) as name:
            with suppress(shutil.Error):  # it copies all but sockets and the like
                shutil.copytree(launcher.scratch / "home", name, symlinks=True, dirs_exist_ok=True)
            contained = workspace.launcher_at(launcher.root, home=Path(name)).python
            return run_tests(replace(launcher, python=contained), selection, is_over.is_set)

    with ThreadPoolExecutor(workspace.cores) as threads:
        try:
            return list(threads.map(run, selections))
        finally:
            is_over.set()
