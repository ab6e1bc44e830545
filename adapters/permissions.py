"""What an agent may do: edit the tests, and run scate's commands as models really type them.

These rules prevent mistakes. The containment is in the commands themselves.
"""

import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scate.adapters.base import Workplace

MCP_NAME = "scate"
COMPANIONS = ("cd", "echo", "grep", "head", "tail")
"""Programs that models put around a command."""
HARMLESS_REDIRECTION = "2>&1|2>/dev/null|>/dev/null|> /dev/null"
TIMEOUT = "timeout [0-9.smh]+"

_OUR_TOOL = re.compile(rf"(mcp(__|_|\.))?{MCP_NAME}(__|_|\.|/)\w+|\w+ \({MCP_NAME} MCP Server\)")
_QUOTED = re.compile(r"""'[^']*'|"(?:[^"$`\\]|\\.|\$\?|\$(?="))*"|\$\?""", re.DOTALL)
_DOCUMENT = re.compile(
    r"""<< ?(?P<quote>['"]?)(?P<end>\w+)(?P=quote)(?P<rest>.*)\n"""
    r"(?P<text>(?:(?!(?P=end)$).*\n)*)(?P=end)\Z",
    re.MULTILINE,
)
_WORD = r"""[^\s;&|<>()$`\\'"#]+"""


def spell_commands(workplace: Workplace) -> list[str]:
    """Return each way to name one of scate's commands in a shell, the longest first."""
    spellings = set()
    for command in (workplace.test_command, *workplace.helper_commands):
        spellings |= {command, command.removeprefix("./") if "/" in command[2:] else command}
        for root in (workplace.root, workplace.root.resolve()):
            path = str(root / command)
            spellings |= {shlex.quote(path), f"'{path}'", f'"{path}"'}
    return sorted(spellings, key=lambda spelling: (-len(spelling), spelling))


def match_filters(word: str) -> str:
    """Return a pattern for `head`, `tail` and `grep` as they read a pipe, and so no file."""
    options = r"(| -[A-Qa-qS-Zs-z0-9]+| [0-9]+)" * 4  # Gemini CLI would refuse a repeated group.
    return f"(head|tail)(| [- +0-9cn]*)|grep{options} ({word})"


def permits(call: Mapping[str, Any], workplace: Workplace) -> bool:
    """Whether an ACP server may make a tool call, whose fields are named as in the protocol."""
    match call.get("kind"):
        case "edit" | "delete" | "move":
            parts = [*call.get("locations", ()), *call.get("content", ())]
            paths = [part["path"] for part in parts if "path" in part]
            return bool(paths) and all(_is_in_tests(path, workplace) for path in paths)
        case "execute":
            return _permits_line(read_command(call), workplace)
    return bool(_OUR_TOOL.fullmatch(call.get("title", "")))


def read_command(call: Mapping[str, Any]) -> str:
    given = call.get("rawInput")
    command = given.get("command") if isinstance(given, dict) else None
    if isinstance(command, list):
        return shlex.join(map(str, command))
    return str(command or call.get("title", ""))


def _is_in_tests(path: str, workplace: Workplace) -> bool:
    root = workplace.root.resolve()
    real = Path(root, path).resolve()
    return any(real.is_relative_to(root / folder) for folder in workplace.test_folders)


def _permits_line(line: str, workplace: Workplace) -> bool:
    """Reduce what is known to be harmless to plain words, and allow no other syntax."""
    line = line.strip().replace("\0", "$")  # below, a NUL stands for one of our commands
    ours = "|".join(map(re.escape, spell_commands(workplace)))
    document = _DOCUMENT.search(line)
    if document and (document["quote"] or not re.search("[$`]", document["text"])):
        start = line[: document.start()]
        if "\n" in start or re.search("['\"]", _QUOTED.sub("", start)):
            return False  # It may be quoted text that only looks like a document.
        line = start + document["rest"]
    line = _QUOTED.sub("text", re.sub(rf"(?<![^\s;&|])(?:{ours})(?![^\s;&|])", "\0", line))
    line = re.sub(rf" (?:{HARMLESS_REDIRECTION})(?![^\s;&|])", "", line)
    simple = rf"(?:(?:{TIMEOUT} )?\0|cd|echo)(?: +{_WORD})*|{match_filters(_WORD)}"
    return all(re.fullmatch(simple, part.strip()) for part in re.split(r"&&|\|\|?|[;\n]", line))
