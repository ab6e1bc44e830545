"""Gemini CLI's settings and permissions for one turn.

It has no flag for settings, and the user's own must stay as they are. So it gets a home of its own,
with an amended copy of the settings and links to the user's login.
"""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from scate.adapters.base import Workplace
from scate.adapters.cli_events import Json
from scate.adapters.permissions import (
    HARMLESS_REDIRECTION,
    MCP_NAME,
    TIMEOUT,
    match_filters,
    spell_commands,
)
from scate.adapters.project_settings import read_project_settings, read_settings

_Rule = dict[str, object]

_NOT_SHARED = {
    *("settings.json", "trustedFolders.json", "policies", "extensions"),
    *("projects.json", "tmp", "history"),
}
_OVERRIDES: dict[str, Any] = {
    "security": {"folderTrust": {"enabled": True}},
    "hooksConfig": {"enabled": False},
    # It would ask a model about loops, at a cost that its chat file leaves out.
    "model": {"disableLoopDetection": True},
    # A search would turn `@property` into any file with that word in its name.
    "context": {"fileFiltering": {"enableRecursiveFileSearch": False}},
}
_READING_TOOLS = ["read_file", "read_many_files", "list_directory", "glob", "grep_search"]


def make_home(
    home: Path,
    workplace: Workplace,
    env: Mapping[str, str],
    mcp_server: Sequence[str] = (),
    thinking: Mapping[str, object] | None = None,
) -> dict[str, str]:
    """Fill `home`, and return the variables that make Gemini CLI use it."""
    theirs = Path(env.get("GEMINI_CLI_HOME") or env.get("HOME") or Path.home())
    (home / ".gemini").mkdir(mode=0o700, parents=True, exist_ok=True)
    for shared in [theirs / ".env", *theirs.glob(".gemini/*")]:
        link = home / shared.relative_to(theirs)
        if shared.name not in _NOT_SHARED and shared.exists() and not link.exists():
            link.symlink_to(shared)
    settings = _merge(read_settings(theirs / ".gemini" / "settings.json"), _OVERRIDES)
    for _, project in read_project_settings(workplace, ".gemini/settings.json"):
        settings = _add_project_rules(settings, project)
    for key in ("hooks", "mcp", "mcpServers", "policyPaths"):
        settings.pop(key, None)
    if mcp_server:
        settings["mcpServers"] = {MCP_NAME: {"command": mcp_server[0], "args": mcp_server[1:]}}
    if thinking:
        settings = _set_thinking(settings, thinking)
    (home / ".gemini" / "settings.json").write_text(json.dumps(settings))
    return {"GEMINI_CLI_HOME": str(home), "NO_BROWSER": "true"}


def make_policy(workplace: Workplace, read_only: bool) -> str:
    """Allow what is needed and deny the rest: by default a model may switch to YOLO."""
    allowed: list[_Rule] = [{"toolName": _READING_TOOLS}]
    if not read_only:
        allowed += [_match_writes(_escape(start)) for start in _spell_folders(workplace)]
        allowed += [*_allow_commands(workplace), {"toolName": "*", "mcpName": MCP_NAME}]
    rules: list[_Rule] = [
        _match_writes(r'[^"]*\.\./') | {"decision": "deny", "priority": 999},
        *({"decision": "allow", "priority": 997} | rule for rule in allowed),
        {"toolName": "*", "decision": "deny", "priority": 996},
    ]
    return "".join(map(_as_toml, rules))


def _set_thinking(settings: dict[str, Any], thinking: Mapping[str, object]) -> dict[str, Any]:
    """Set the effort, for which it has no flag. Of overrides that match alike, the last wins."""
    config = {"generateContentConfig": {"thinkingConfig": thinking}}
    theirs = [each.value for each in Json(settings)["modelConfigs"]["customOverrides"]]
    ours = {"match": {"model": "chat-base"}, "modelConfig": config}
    return _merge(settings, {"modelConfigs": {"customOverrides": [*theirs, ours]}})


def _add_project_rules(settings: dict[str, Any], project: Json) -> dict[str, Any]:
    """Take over which files hold instructions, and which tools are refused."""
    if names := project["context"]["fileName"]:
        settings = _merge(settings, {"context": {"fileName": names.value}})
    lists = (Json(settings)["tools"]["exclude"], project["tools"]["exclude"])
    excluded = [tool.text for tools in lists for tool in tools]
    return _merge(settings, {"tools": {"exclude": excluded}}) if excluded else settings


def _allow_commands(workplace: Workplace) -> list[_Rule]:
    """Return the rules that allow scate's commands.

    It matches the whole line and then each of its commands, as the text of a JSON string.
    It refuses a long pattern, or one that repeats a group after a repetition in a group.
    """
    ours = list(map(_escape, spell_commands(workplace)))
    starts = [*ours, *(f"{TIMEOUT} {each}" for each in ours), "cd", "echo"]
    filters = match_filters(r"""'[^']*'|\\"[^"]*\\"|[^ "]+""")
    plain = [f'({filters})"', *(f'{start}[ "]' for start in starts)]
    redirected = [rf'{start} ([^"<>\\]|\\.|{HARMLESS_REDIRECTION})*"' for start in starts]
    # In a snippet, `>` is Python's.
    redirected += [f"(|cd [^<>]* && ){each} (-c |- |<<)" for each in ours]
    shell: _Rule = {"toolName": "run_shell_command"}
    redirecting = shell | {"allowRedirection": True, "priority": 998}
    return [
        *(shell | {"commandRegex": pattern} for pattern in plain),
        *(redirecting | {"commandRegex": pattern} for pattern in redirected),
    ]


def _match_writes(pattern: str) -> _Rule:
    """Return a rule for writes to paths that begin so.

    Patterns are matched against the call as JSON, with a NUL before each argument.
    """
    return {"toolName": ["write_file", "replace"], "argsPattern": rf'\x00"file_path":"{pattern}'}


def _spell_folders(workplace: Workplace) -> set[str]:
    """Return the ways in which the path of a file in a test folder can begin."""
    roots = ("", "./", f"{workplace.root}/", f"{workplace.root.resolve()}/")
    folders = [PurePosixPath(folder).parts for folder in workplace.test_folders]
    return {root + "".join(f"{part}/" for part in parts) for root in roots for parts in folders}


def _escape(text: str) -> str:
    # By code, since it refuses a pattern whose brackets look like nested repetition.
    as_json = json.dumps(text, ensure_ascii=False)[1:-1]
    return re.sub(r"[][\\.+*?(){}|^$]", lambda sign: rf"\x{ord(sign[0]):02x}", as_json)


def _as_toml(rule: _Rule) -> str:
    lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in rule.items())
    return "[[rule]]\n" + "".join(lines)


def _merge(settings: object, overrides: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(settings) if isinstance(settings, dict) else {}
    for key, value in overrides.items():
        merged[key] = _merge(merged.get(key), value) if isinstance(value, dict) else value
    return merged
