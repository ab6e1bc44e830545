"""How anything is started in the project's interpreter."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from scate.adapters.base import Command


@dataclass(frozen=True)
class Launcher:
    root: Path
    """The project in the private copy."""
    scratch: Path
    """The one place beside the copy that contained code may write to and scate may read."""
    python: tuple[str, ...]
    """The sandbox's command line, if there is one, and then the interpreter."""
    env: Mapping[str, str]
    """Holds no keys. It makes the copy, the overlay and `scate_probe` importable."""
    pytest_args: tuple[str, ...] = ()
    """Turn off what the project's settings would spoil, such as `--cov`, `-n` and `-x`."""
    test_paths: tuple[str, ...] = ()
    """What to pass to pytest for the whole suite."""
    memory_mb: int = 4096

    def command(self, *args: str, env: Mapping[str, str] | None = None) -> Command:
        return Command((*self.python, *args), {**self.env, **(env or {})}, self.root)
