"""The last report of `scate measure`, kept beside the baseline and good for as long as that is."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

from scate import supervisor
from scate.supervisor.engine.setup import NewWorkspace
from scate.supervisor.model.reports import MeasureReport
from scate.supervisor.model.serial import from_json
from scate.supervisor.python.baseline_cache import (
    fingerprint,
    load_baseline,
    locate_baseline,
    stamp_file,
)
from scate.supervisor.settings.home import scate_home
from scate.supervisor.workspace.copy import foresee_digests, write_whole


@dataclass(frozen=True)
class StoredMeasurement:
    key: str
    report: MeasureReport
    warnings: Sequence[Mapping[str, Any]]
    """The events of the log that the user must see again."""


def load_measurement(new: NewWorkspace) -> StoredMeasurement | None:
    """The stored report, if it still holds. The workspace need not have its copy."""
    project, copy = new.workspace.project, new.workspace.copy
    try:
        stored = from_json(StoredMeasurement, _locate(new).read_text("utf-8"))
    except (OSError, ValueError):
        return None
    digests = foresee_digests(project.checkout.top, map(copy.to_top, project.files))
    return stored if digests and stored.key == _make_key(new, digests) else None


def store_measurement(
    new: NewWorkspace, report: MeasureReport, warnings: Sequence[Mapping[str, Any]]
) -> None:
    if key := _make_key(new, new.workspace.copy.list_digests()):
        stored = {"key": key, "report": asdict(report), "warnings": warnings}
        write_whole(_locate(new), json.dumps(stored, default=str))


def _make_key(new: NewWorkspace, digests: Mapping[str, str]) -> str:
    """Digest all that a report depends on. Empty if the baseline no longer holds."""
    workspace, settings = new.workspace, new.workspace.settings
    if not load_baseline(workspace, digests):
        return ""
    verdicts = (folder / "requirements.db" for folder in (scate_home(), workspace.cache))
    own_code = Path(supervisor.__path__[0]).rglob("*.py")
    specs = (Path(each).absolute() for each in settings.requirements.spec)
    files = map(str, (locate_baseline(workspace), *specs, *verdicts, *own_code))
    facts = (
        fingerprint(workspace, digests),
        sorted((file, stamp_file(file)) for file in files),
        (workspace.project.checkout.repo, new.targets, settings.model_dump(mode="json")),
        new.change,
        sorted(os.environ),  # a note names the variables that are kept from the tests
    )
    return sha256(ascii(facts).encode()).hexdigest()


def _locate(new: NewWorkspace) -> Path:
    targets = sha256(ascii(new.targets).encode()).hexdigest()[:16]
    return locate_baseline(new.workspace).with_suffix(f".{targets}")
