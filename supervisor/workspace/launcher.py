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
    plain_paths: tuple[str, ...] = ()
    """Where pytest looks when it is given no path."""
    coverage_file: str | None = None
    """coverage.py's settings, if it would not find them by itself."""
    source_roots: tuple[Path, ...] = ()
    """The folders of the copy that are imported from. In a monorepo, some lie outside `root`."""

    def command(self, *args: str, env: Mapping[str, str] | None = None) -> Command:
        return Command((*self.python, *args), {**self.env, **(env or {})}, self.root)


def run_in_probe(module: str) -> tuple[str, str]:
    """Python's arguments to call `main` in a module of the probe.

    With `-m`, a project's own logging.py or random.py would be imported in place of the real one.
    A fifth of a short run would go on looking for garbage in pytest's own modules.
    """
    load = f"gc.disable(); from scate_probe.{module} import main; gc.freeze(); gc.enable()"
    return "-c", f"import gc, sys; del sys.path[0]; {load}; main()"
