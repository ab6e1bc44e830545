"""Gemini CLI's settings and permissions for one turn.

It has no flag for settings, and the user's own must stay as they are. So it gets a home of its own,
with an amended copy of the settings and links to the user's login.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from scate.adapters.base import AgentUnavailable, Workplace
from scate.adapters.cli_agent import MCP_NAME

_NOT_SHARED = {
    *("settings.json", "trustedFolders.json", "policies", "extensions"),
    *("projects.json", "tmp", "history"),
}
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_OVERRIDES: dict[str, Any] = {
    "security": {"folderTrust": {"enabled": True}},
    "hooksConfig": {"enabled": False},
    # A search would turn `@property` into any file with that word in its name.
    "context": {"fileFiltering": {"enableRecursiveFileSearch": False}},
}
_READING_TOOLS = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]


def make_home(home: Path, env: Mapping[str, str], mcp_server: Sequence[str]) -> dict[str, str]:
    """Fill `home`, and return the variables that make Gemini CLI use it."""
    theirs = Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home())
    (home / ".gemini").mkdir(mode=0o700, parents=True, exist_ok=True)
    for shared in [theirs / ".env", *theirs.glob(".gemini/*")]:
        link = home / shared.relative_to(theirs)
        if shared.name not in _NOT_SHARED and shared.exists() and not link.exists():
            link.symlink_to(shared)
    settings = _merged(_read_settings(theirs / ".gemini" / "settings.json"), _OVERRIDES)
    for key in ("hooks", "mcp", "mcpServers", "policyPaths"):
        settings.pop(key, None)
    if mcp_server:
        settings["mcpServers"] = {MCP_NAME: {"command": mcp_server[0], "args": mcp_server[1:]}}
    (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
    return {"GEMINI_CLI_HOME": str(home), "NO_BROWSER": "true"}


def policy(workplace: Workplace, read_only: bool) -> str:
    """Deny everything else: the default rules let the model leave plan mode for YOLO."""
    allowed: list[dict[str, object]] = [{"toolName": _READING_TOOLS}]
    if not read_only:
        allowed += [
            {"toolName": ["write_file", "replace"], "argsPattern": _paths_in(workplace)},
            {"toolName": "run_shell_command", "commandPrefix": workplace.test_command},
            {"toolName": "*", "mcpName": MCP_NAME},
        ]
    rules = [rule | {"decision": "allow", "priority": 999} for rule in allowed]
    rules.append({"toolName": "*", "decision": "deny", "priority": 998})
    return "".join(
        "[[rule]]\n"
        + "".join(
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items()
        )
        for rule in rules
    )


def _paths_in(workplace: Workplace) -> str:
    """Return an RE2 pattern for a call, as JSON, whose path lies in a test folder."""
    roots = "|".join(
        _literal(f"{root}/") for root in (".", workplace.root, workplace.root.resolve())
    )
    folders = "|".join(
        _literal("".join(f"{part}/" for part in PurePosixPath(folder).parts))
        for folder in workplace.test_folders
    )
    name = r'\.?[^"/.][^"/]*'  # Anything but `..`
    return rf'\x00"file_path":"(?:{roots})?(?:{folders})(?:{name}/)*{name}"'


def _literal(text: str) -> str:
    return re.sub(r"[][\\.+*?(){}|^$]", r"\\\g<0>", json.dumps(text, ensure_ascii=False)[1:-1])


def _read_settings(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return {**json.loads(_STRING_OR_COMMENT.sub(r"\1", text))}
    except FileNotFoundError:
        return {}
    except (OSError, ValueError, TypeError) as error:
        raise AgentUnavailable(f"{path} cannot be read: {error}. Correct that file.") from error


def _merged(settings: object, overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(settings) if isinstance(settings, dict) else {}
    for key, value in overrides.items():
        merged[key] = _merged(merged.get(key), value) if isinstance(value, dict) else value
    return merged
