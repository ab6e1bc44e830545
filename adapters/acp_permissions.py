"""Which tool calls an ACP server is allowed to make when it asks."""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scate.adapters.base import Workplace

MCP_NAME = "scate"

_OUR_TOOL = re.compile(rf"(mcp(__|_|\.))?{MCP_NAME}(__|_|\.|/)\w+|\w+ \({MCP_NAME} MCP Server\)")
_QUOTED = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_SHELL_SYNTAX = re.compile(r"""[;&|<>()$`\\\n'"]""")


def permits(call: Mapping[str, Any], workplace: Workplace) -> bool:
    """`call` holds the fields of a tool call, named as in the protocol."""
    match call.get("kind"):
        case "edit" | "delete" | "move":
            parts = [*call.get("locations", ()), *call.get("content", ())]
            paths = [part["path"] for part in parts if "path" in part]
            return bool(paths) and all(_is_in_tests(path, workplace) for path in paths)
        case "execute":
            return _is_test_command(_command(call), workplace.test_command)
    return bool(_OUR_TOOL.fullmatch(call.get("title", "")))


def _is_in_tests(path: str, workplace: Workplace) -> bool:
    root = workplace.root.resolve()
    real = Path(root, path).resolve()
    return any(real.is_relative_to(root / folder) for folder in workplace.test_folders)


def _command(call: Mapping[str, Any]) -> str:
    given = call.get("rawInput")
    command = given.get("command") if isinstance(given, dict) else None
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return str(command or call.get("title", ""))


def _is_test_command(line: str, test_command: str) -> bool:
    line = line.strip().removesuffix(" 2>&1")
    return line.split(" ")[0] == test_command and not _SHELL_SYNTAX.search(_QUOTED.sub("", line))
