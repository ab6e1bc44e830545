"""What opencode takes from the project that it is started in, however it is driven."""

import re
from pathlib import Path

from scate.adapters.base import AgentUnavailable

WITHOUT_PROJECT_SETTINGS = {"OPENCODE_DISABLE_PROJECT_CONFIG": "1"}


def refuse_plugins(project: Path) -> None:
    """Neither `--pure` nor turning off the project's settings stops the project's plugins."""
    root = project.resolve()
    top = repository_of(root) or root
    for folder in (p for p in (root, *root.parents) if p.is_relative_to(top)):
        if plugins := _plugins_in(folder):
            raise AgentUnavailable(
                f"opencode would run the project's plugins ({plugins[0].relative_to(top)}) "
                "with your keys. Move them aside, or choose another agent with --agent."
            )


def repository_of(folder: Path) -> Path | None:
    return next((p for p in (folder, *folder.parents) if (p / ".git").exists()), None)


def _plugins_in(folder: Path) -> list[Path]:
    configs = [*folder.glob("opencode.json*"), *folder.glob(".opencode/opencode.json*")]
    naming = [p for p in configs if p.is_file() and re.search(rb'"plugins?"\s*:', p.read_bytes())]
    return [*folder.glob(".opencode/plugin*/*.[jt]s"), *naming]
