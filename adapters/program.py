"""How an agent's program is started: its command line and its environment."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from scate.adapters.base import AgentOptions, AgentUnavailable, Workplace
from scate.adapters.shell_words import anchor_paths

_FIX = "Install it, or correct `command` in the settings."
# Each of these aims an installer at the user's own environment.
_INSTALL_TARGETS = ("VIRTUAL_ENV", "CONDA_PREFIX", "UV_SYSTEM_PYTHON")
# Each of these, as set inside a git hook, aims git at the user's checkout.
_GIT_LOCATIONS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def split_command(agent: str, line: str | None, root: Path) -> tuple[str, ...]:
    try:
        words = shlex.split(line or "") and shlex.split(anchor_paths(line or "", Path.cwd(), root))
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


def find_version(printed: str) -> str | None:
    found = re.search(r"\d+(\.\d+)+\S*", printed)
    return found[0] if found else None


def make_environment(options: AgentOptions, workplace: Workplace) -> dict[str, str]:
    """Return scate's own environment, with installs discouraged and the user's additions on top."""
    dropped = _INSTALL_TARGETS + _GIT_LOCATIONS
    return {
        **{name: value for name, value in os.environ.items() if name not in dropped},
        "PWD": str(workplace.root),  # opencode follows this, not the real working directory.
        "PIP_DRY_RUN": "1",
        "UV_PROJECT_ENVIRONMENT": str(workplace.state / "uv-environment"),
        **options.env,
    }
