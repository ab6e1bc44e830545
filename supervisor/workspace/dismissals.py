"""The bugs and tests that a team does not want, in a file that it can commit."""

import re
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from scate.supervisor.errors import UsageError
from scate.supervisor.workspace.checkout import folders_up_to
from scate.supervisor.workspace.project import Project

FILE = ".scate-dismissed.yaml"
HEADING = "# Written by `scate dismiss`. Delete an entry to let scate deliver it again.\n"
LARGEST = 1 << 20


@dataclass(frozen=True)
class Dismissal:
    bug: Annotated[str, Field(pattern="^[0-9a-f]*$")] = ""
    """Its id. An entry for a passing test has none."""
    test: str = ""
    what: str = ""
    module: str = ""
    why: str = ""
    keys: tuple[str, ...] = ()
    """Digests by which it is known under another name."""


def read_dismissals(project: Project) -> list[Dismissal]:
    return read_above(project.checkout.top, project.root, project.checkout.repo)


def read_above(top: Path, *folders: Path) -> list[Dismissal]:
    """Read the files in these folders, and in those above them as far as `top`."""
    every = dict.fromkeys(each for folder in folders for each in folders_up_to(folder, top))
    return [entry for folder in every for entry in _read_file(folder / FILE)]


def _read_file(file: Path) -> list[Dismissal]:
    if not file.is_file():
        return []
    if file.stat().st_size > LARGEST:
        raise UsageError(f"{file} is larger than {LARGEST >> 20} MB. Delete some of its entries.")
    try:
        # Every value stays text, as an id of digits alone must.
        entries = yaml.load(file.read_bytes(), yaml.BaseLoader)
        return TypeAdapter(list[Dismissal]).validate_python(entries or [])
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"line {mark.line + 1} is not YAML" if mark else "it is not YAML"
    except ValidationError as error:
        place = error.errors()[0]["loc"]
        problem = f"entry {int(place[0]) + 1} is malformed" if place else "it is not a list"
    raise UsageError(
        f"Cannot read {file}: {problem}. Correct it, or delete it and use `scate dismiss` again."
    )


def add_dismissal(file: Path, dismissal: Dismissal) -> None:
    """Add an entry at the end, so that comments stay as they are."""
    old = file.read_text("utf-8-sig") if file.is_file() else ""
    if not _read_file(file):  # an empty list may be spelt `[]`, which no entry can follow
        old = "".join(re.findall(r"(?m)^#.*\n?", old)) or HEADING
    entry = {name: value for name, value in asdict(dismissal).items() if value}
    text = yaml.safe_dump([entry], sort_keys=False, allow_unicode=True, default_flow_style=None)
    file.write_text(f"{old.rstrip()}\n{text}", "utf-8")
