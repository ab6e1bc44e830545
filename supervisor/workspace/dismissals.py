"""The bugs and tests that a team does not want, in a file that it can commit."""

import re
import textwrap
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, cast

import yaml
from pydantic import Field, TypeAdapter, ValidationError

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.layers import read_text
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
    try:
        # Every value stays text, as an id of digits alone must.
        entries = yaml.load(read_text(file, LARGEST), yaml.BaseLoader)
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
    """Add an entry at the end of the list, so that comments and layout stay as they are."""
    old = read_text(file, LARGEST).rstrip() + "\n" if file.is_file() else ""
    entry = {name: value for name, value in asdict(dismissal).items() if value}
    if not _read_file(file):  # an empty list may be spelt `[]`, which no entry can follow
        text = ("".join(re.findall(r"(?m)^#.*\n", old)) or HEADING) + _dump([entry])
    else:
        entries = cast(yaml.SequenceNode, yaml.compose(old, yaml.BaseLoader))
        if entries.flow_style:
            end, added = (
                entries.value[-1].end_mark.index,
                ", " + _dump(entry, is_flow=True).rstrip(),
            )
        else:
            margin = " " * entries.start_mark.column
            end, added = entries.end_mark.index, textwrap.indent(_dump([entry]), margin)
        text = old[:end] + added + old[end:]
    file.write_text(text, "utf-8")


def _dump(value: object, *, is_flow: bool | None = None) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, default_flow_style=is_flow)
