"""The command line of an agent that is started without a shell."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from scate.adapters.base import AgentUnavailable
from scate.adapters.shell_words import anchored

_FIX = "Install it, or correct `command` in the settings."


def split_command(agent: str, line: str | None, root: Path) -> tuple[str, ...]:
    try:
        words = shlex.split(line or "") and shlex.split(anchored(line or "", Path.cwd(), root))
    except ValueError as error:
        raise AgentUnavailable(f"The {agent} agent's command cannot be read: {error}.") from None
    if not words:
        raise AgentUnavailable(
            f"The {agent} agent needs the command that starts it. Set `command` in the settings."
        )
    return tuple(words)


def require_program(program: str, env: Mapping[str, str], folder: Path, fix: str = _FIX) -> str:
    """Return the program's absolute path, as found from `folder` with the agent's own PATH."""
    wanted = folder / os.path.expanduser(program) if os.sep in program else program
    found = shutil.which(wanted, path=env.get("PATH", ""))
    if found is None:
        raise AgentUnavailable(f"The agent's program {program} was not found. {fix}")
    return os.path.abspath(found)


def version_in(printed: str) -> str | None:
    found = re.search(r"\d+(\.\d+)+\S*", printed)
    return found[0] if found else None
