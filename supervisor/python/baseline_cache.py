"""One stored baseline for each project, which every command shares while nothing has changed."""

import hashlib
import json
import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path

from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.survey import Baseline
from scate.supervisor.python import probe
from scate.supervisor.workspace.copy import write_whole
from scate.supervisor.workspace.workspace import Workspace

LIFE_SECONDS = 24 * 3600
"""Tests also depend on the date, and on programs and services that scate cannot watch."""


@dataclass(frozen=True)
class _Entry:
    fingerprint: str
    baseline: Baseline
    outside: dict[str, str]
    """The stamp of each module's file that the tests loaded from elsewhere than the copy."""


def fingerprint(workspace: Workspace, digests: Mapping[str, str] | None = None) -> str:
    """Digest what a run of the suite depends on: files, packages, variables, settings and scate.

    The files' `digests` are for a workspace that has no copy yet.
    """
    project, launcher = workspace.project, workspace.plain_launcher
    limits = workspace.settings.tests
    started = json.dumps(
        [launcher.python, launcher.env, launcher.pytest_args], ensure_ascii=False, sort_keys=True
    )
    folder = json.dumps(str(workspace.folder), ensure_ascii=False)[1:-1]
    settings_file = launcher.env.get("COVERAGE_RCFILE") or launcher.coverage_file or ""
    # In a checkout of scate, the probe can change while the version does not.
    probe_files = sorted(Path(probe.__path__[0]).glob("*.py"))
    facts = (
        (version("scate"), [each.read_bytes() for each in probe_files]),
        sorted((digests or workspace.copy.list_digests()).items()),
        (project.python, sorted(project.python.fingerprint().items())),
        (started.replace(folder, ""), launcher.test_paths, launcher.coverage_file),
        stamp_file(settings_file) if os.path.isabs(settings_file) else "",
        (float(limits.timeout), float(limits.suite_timeout)),
    )
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def load_baseline(
    workspace: Workspace, digests: Mapping[str, str] | None = None
) -> Baseline | None:
    """The stored baseline, if it still holds."""
    file = locate_baseline(workspace)
    try:
        if _is_old(file):
            return None
        entry = from_json(_Entry, file.read_text("utf-8"))
    except (OSError, ValueError):
        return None
    is_same = all(stamp_file(path) == stamp for path, stamp in entry.outside.items())
    is_same = is_same and entry.fingerprint == fingerprint(workspace, digests)
    return entry.baseline if is_same else None


def store_baseline(workspace: Workspace, baseline: Baseline, outside: Iterable[str]) -> None:
    file = locate_baseline(workspace)
    for other in file.parent.glob("*"):
        with suppress(OSError):  # another command may be doing the same
            if _is_old(other):
                other.unlink()
    loaded = (path for path in outside if not path.startswith(f"{workspace.folder}/"))
    entry = _Entry(fingerprint(workspace), baseline, {path: stamp_file(path) for path in loaded})
    write_whole(file, to_json(entry))


def forget_baseline(workspace: Workspace) -> None:
    locate_baseline(workspace).unlink(missing_ok=True)


def narrow(baseline: Baseline, paths: Collection[str]) -> Baseline:
    """Leave out what a baseline knows of other source files than these."""
    wanted = set(paths)
    remarks = (
        r for r in baseline.remarks if r.kind not in ("omitted", "unseen") or r.about in wanted
    )
    return replace(
        baseline,
        coverage={path: baseline.coverage[path] for path in paths if path in baseline.coverage},
        unusable={path: baseline.unusable[path] for path in paths if path in baseline.unusable},
        remarks=tuple(remarks),
    )


def locate_baseline(workspace: Workspace) -> Path:
    project = ascii((workspace.project.root, workspace.project.python.executable))
    return workspace.cache / "baselines" / hashlib.sha256(project.encode()).hexdigest()[:32]


def _is_old(file: Path) -> bool:
    return time.time() - file.stat().st_mtime > LIFE_SECONDS


def stamp_file(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
