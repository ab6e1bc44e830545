"""Making a workspace ready for tests to run in: its copy, its probe and its test command."""

import json
import shutil
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from scate.supervisor.python import probe
from scate.supervisor.workspace.copy import write_whole
from scate.supervisor.workspace.workspace import CASES, CHECKS, Workspace

COPIED = "copied"
"""A file with the commit from which a second copy was made."""
SITECUSTOMIZE = """\
from scate_probe.startup import start
start()
"""


def create_workspace(workspace: Workspace, source: Path | None = None) -> None:
    """Make the copy, from the checkout or from a `source` that stands in for it."""
    project, copy, folder = workspace.project, workspace.copy, workspace.folder
    for each in (folder / "agent", copy.bytecode):
        each.mkdir(parents=True, exist_ok=True)
    workspace.clear_scratch()
    copy.fill(source or project.checkout.top, map(copy.to_top, project.files))
    install_probe(workspace)
    workspace.restore_test_command()


def install_probe(workspace: Workspace) -> None:
    """Put this version's probe beside the copy, which an earlier version may have made."""
    folder, ignore = workspace.folder / "probe", shutil.ignore_patterns("*.pyc")
    shutil.copytree(probe.__path__[0], folder / "scate_probe", ignore=ignore, dirs_exist_ok=True)
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)


def record_cases(
    workspace: Workspace, cases: Mapping[str, Sequence[str]], *, is_baseline: bool = False
) -> None:
    """Give the probe the names of each test function's cases, for when their ids have changed.

    For the baseline's own run, the names of such cases become their places.
    """
    write_whole(workspace.folder / CASES, json.dumps([cases, is_baseline]))


def make_twin(workspace: Workspace, folder: Path) -> Workspace:
    """Make a second copy of the project as it stood, whatever the checkout has become since."""
    other = _locate_twin(workspace, folder)
    other.discard()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder) as start:
        create_workspace(other, source=workspace.copy.export(Path(start)))
    for name in (CASES, CHECKS):
        if (workspace.folder / name).exists():
            shutil.copyfile(workspace.folder / name, folder / name)
    return other


def keep_twin(workspace: Workspace, folder: Path) -> Workspace:
    """Make a second copy, unless an earlier turn has left one of the same start."""
    copied, start = folder / COPIED, str(workspace.copy.git.head())
    if not copied.exists() or copied.read_text() != start:
        copied.unlink(missing_ok=True)
        make_twin(workspace, folder)
        copied.write_text(start)
    other = _locate_twin(workspace, folder)
    other.copy.unlock()
    return other


def _locate_twin(workspace: Workspace, folder: Path) -> Workspace:
    return replace(workspace, folder=folder, aliases=workspace.aliases or workspace.private_folders)
