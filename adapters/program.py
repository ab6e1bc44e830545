"""The command line of an agent that is started without a shell."""

import os
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from scate.adapters.base import AgentUnavailable
from scate.adapters.shell_words import anchored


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


def require_program(agent: str, program: str, env: Mapping[str, str], root: Path) -> str:
    """Return the program's path, as found from the copy with the agent's own PATH."""
    found = shutil.which(root / program if os.sep in program else program, path=env.get("PATH"))
    if found is None:
        raise AgentUnavailable(
            f"The {agent} agent's program {program!r} was not found. "
            "Install it, or correct `command` in the settings."
        )
    return str(found)
