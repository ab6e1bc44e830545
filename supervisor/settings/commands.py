"""The two settings that are shell commands, which the store never holds.

`resume` needs them, so they are kept in a private file until the run ends, unless they look
as if they hold a key.
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path

from scate.supervisor.settings.keys import may_hold_a_key
from scate.supervisor.settings.model import Settings

FILE = "commands.json"


def save(folder: Path, settings: Settings) -> list[str]:
    """Write the commands to the folder, and return the flags of those that were left out."""
    commands = {"agent_cmd": settings.agent_cmd, "on_finish": settings.campaign.on_finish}
    given = {name: command for name, command in commands.items() if command}
    safe = {name: each for name, each in given.items() if not may_hold_a_key(each, settings)}
    partial = folder / f"{FILE}.new"
    with open(os.open(partial, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        json.dump(safe, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(folder / FILE)
    return ["--" + name.replace("_", "-") for name in given if name not in safe]


def read(folder: Path) -> Mapping[str, str]:
    file = folder / FILE
    return json.loads(file.read_text()) if file.exists() else {}
