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

_Rule = dict[str, object]

_NOT_SHARED = {
    *("settings.json", "trustedFolders.json", "policies", "extensions"),
    *("projects.json", "tmp", "history"),
}
_STRING_OR_COMMENT = re.compile(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_OVERRIDES: dict[str, Any] = {
    "security": {"folderTrust": {"enabled": True}},
    "hooksConfig": {"enabled": False},
    # It would ask a model about loops, at a cost that its chat file leaves out.
    "model": {"disableLoopDetection": True},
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
    allowed: list[_Rule] = [{"toolName": _READING_TOOLS}]
    if not read_only:
        allowed += [_writes_to(_literal(start)) for start in _spellings(workplace)]
        allowed += [
            {"toolName": "run_shell_command", "commandPrefix": workplace.test_command},
            {"toolName": "*", "mcpName": MCP_NAME},
        ]
    rules: list[_Rule] = [
        _writes_to(r'[^"]*\.\./') | {"decision": "deny", "priority": 999},
        *(rule | {"decision": "allow", "priority": 998} for rule in allowed),
        {"toolName": "*", "decision": "deny", "priority": 997},
    ]
    return "".join(map(_as_toml, rules))


def _writes_to(pattern: str) -> _Rule:
    """Patterns are matched against the call as JSON, with a NUL before each argument."""
    return {"toolName": ["write_file", "replace"], "argsPattern": rf'\x00"file_path":"{pattern}'}


def _spellings(workplace: Workplace) -> set[str]:
    """Return the ways in which the path of a file in a test folder can begin."""
    roots = ("", "./", f"{workplace.root}/", f"{workplace.root.resolve()}/")
    folders = [PurePosixPath(folder).parts for folder in workplace.test_folders]
    return {root + "".join(f"{part}/" for part in parts) for root in roots for parts in folders}


def _literal(text: str) -> str:
    # By code, since it refuses a pattern whose brackets look like nested repetition.
    as_json = json.dumps(text, ensure_ascii=False)[1:-1]
    return re.sub(r"[][\\.+*?(){}|^$]", lambda sign: rf"\x{ord(sign[0]):02x}", as_json)


def _as_toml(rule: _Rule) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
    return "[[rule]]\n" + "".join(lines)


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
