"""Reads a project's own settings for an agent CLI.

No CLI is let load them, since they can hold hooks, plugins and servers. Each adapter picks out the
instructions and the deny rules, and hands those on.
"""

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from scate.adapters.base import AgentUnavailable, Workplace
from scate.adapters.cli_events import Json

_STRING = r'("(?:\\.|[^"\\])*")'
_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?\*/", re.DOTALL)
_LAST_COMMA = re.compile(rf"{_STRING}|,(?=\s*[]}}])")


def find_repository(folder: Path) -> Path | None:
    return next((p for p in (folder, *folder.parents) if (p / ".git").exists()), None)


def list_folders(project: Path) -> list[Path]:
    """Return where a CLI looks for a project's files: from the top of its repository down to it."""
    root = project.resolve()
    top = find_repository(root) or root
    return [folder for folder in (*reversed(root.parents), root) if folder.is_relative_to(top)]


def find_original(folder: Path, workplace: Workplace) -> Path:
    """Return the folder of the user's checkout of which this one is the copy."""
    root = workplace.root.resolve()
    origin = workplace.origin or root
    return origin.joinpath(*[".."] * len(root.relative_to(folder).parts)).resolve()


def read_project_settings(workplace: Workplace, *names: str) -> Iterator[tuple[Path, Json]]:
    """Yield the files of these names, each with its folder in the copy.

    They are read from the checkout where it has them, since personal ones are not copied.
    """
    for folder in list_folders(workplace.root):
        for name in names:
            original = find_original(folder, workplace) / name
            yield folder, Json(read_settings(original if original.is_file() else folder / name))


def read_settings(path: Path) -> dict[str, Any]:
    """Read TOML, or JSON with comments. A file that is absent or empty has no settings."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.suffix == ".toml":
            return tomllib.loads(text)
        return {**json.loads(_LAST_COMMA.sub(r"\1", _COMMENT.sub(r"\1", text)).strip() or "{}")}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise AgentUnavailable(f"{path} cannot be read: {error}. Correct that file.") from error
