"""How another process starts this very scate."""

import shutil
import sys
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path


def program() -> tuple[str, ...]:
    """It works whatever the PATH and the working directory are."""
    return sys.executable, "-P", "-m", "scate.supervisor"


def shortest_program() -> tuple[str, ...]:
    """As it was typed, if that can be told: an agent may be allowed to run only that."""
    started, found = Path(sys.argv[0]), shutil.which("scate")
    if started.name != "scate":
        return program()
    is_on_path = found and Path(found).resolve() == started.resolve()
    return ("scate",) if is_on_path else (str(started.absolute()),)


def has_mcp() -> bool:
    """Whether the extra is installed, without the second that importing it takes."""
    try:
        return int(version("mcp").partition(".")[0]) >= 2
    except PackageNotFoundError:
        return False
