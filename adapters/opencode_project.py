"""What opencode takes from the project that it is started in, however it is driven."""

import json
import re
from collections.abc import Mapping
from glob import glob
from pathlib import Path
from typing import Any

from scate.adapters.base import AgentUnavailable, Workplace
from scate.adapters.cli_events import Json
from scate.adapters.project_settings import list_folders, read_project_settings, read_settings

_CONFIG = "OPENCODE_CONFIG_CONTENT"
_FILES = ("opencode.json", "opencode.jsonc")


def refuse_plugins(project: Path) -> None:
    """Raise `AgentUnavailable` if the project has plugins for opencode.

    Neither `--pure` nor turning off the project's settings stops the project's plugins.
    """
    folders = list_folders(project)
    if plugins := [plugin for folder in folders for plugin in _find_plugins(folder)]:
        raise AgentUnavailable(
            f"opencode would run the project's plugins ({plugins[0].relative_to(folders[0])}) "
            "with your keys. Move them aside, or choose another agent with --agent."
        )


def make_variables(
    workplace: Workplace, env: Mapping[str, str], settings: Mapping[str, Any]
) -> dict[str, str]:
    """Return the variables that give opencode these settings and the project's instructions."""
    given = Json.parse(env.get(_CONFIG, ""))
    instructions = [each.text for each in given["instructions"]] + _find_instructions(workplace)
    config = {key: part.value for key, part in given.items()} | {**settings}
    return {
        _CONFIG: json.dumps(config | {"instructions": instructions}),
        "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    }


def find_denials(workplace: Workplace, env: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Return the user's and the project's rules by tool, in order, since the last match wins.

    Nobody is there to be asked, so what needs asking may not be read. Edits and commands are
    refused unless scate allows them, so only the rules that refuse particular ones are kept.
    """
    home = Path(env.get("XDG_CONFIG_HOME") or Path(env.get("HOME", "/"), ".config"), "opencode")
    files = [Json(read_settings(home / name)) for name in _FILES]
    files += [settings for _, settings in _read_project(workplace)]
    rules: dict[str, dict[str, str]] = {"read": {}, "edit": {}, "bash": {}}
    for settings in [*files, Json.parse(env.get(_CONFIG, ""))]:
        for tool, kept in rules.items():
            given = settings["permission"][tool]
            for pattern, action in [("*", given)] if given.text else given.items():
                if tool == "read" or (action.text == "deny" and pattern != "*"):
                    kept.pop(pattern, None)
                    kept[pattern] = "allow" if action.text == "allow" else "deny"
    return rules


def make_acp_variables(workplace: Workplace, env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables for `opencode acp`, which keeps the user's own permissions.

    A tool's rules replace a single word such as `ask`, so what they leave open is asked of scate.
    """
    own = Json.parse(env.get(_CONFIG, ""))["permission"]
    permission: dict[str, object] = (
        {"*": own.text} if own.text else {tool: rule.value for tool, rule in own.items()}
    )
    for tool, rules in find_denials(workplace, env).items():
        if rules:
            permission[tool] = rules if tool == "read" else {"*": "ask"} | rules
    return make_variables(workplace, env, {"permission": permission} if permission else {})


def _read_project(workplace: Workplace) -> list[tuple[Path, Json]]:
    return list(read_project_settings(workplace, *_FILES, *(f".opencode/{n}" for n in _FILES)))


def _find_instructions(workplace: Workplace) -> list[str]:
    folders = list_folders(workplace.root)
    agents, claude = (
        [folder / name for folder in folders if (folder / name).is_file()]
        for name in ("AGENTS.md", "CLAUDE.md")
    )
    named = [
        folder / file
        for folder, settings in _read_project(workplace)
        for pattern in settings["instructions"]
        for file in sorted(glob(pattern.text, root_dir=folder, recursive=True))
        if (folder / file).resolve().is_relative_to(folders[0])
    ]
    return [str(file) for file in (*(agents or claude), *named)]


def _find_plugins(folder: Path) -> list[Path]:
    configs = [*folder.glob("opencode.json*"), *folder.glob(".opencode/opencode.json*")]
    naming = [p for p in configs if p.is_file() and re.search(rb'"plugins?"\s*:', p.read_bytes())]
    return [*folder.glob(".opencode/plugin*/*.[jt]s"), *naming]
