"""Finding the Python that the project's tests run in."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.checkout import folders_up_to

OLDEST = (3, 9)
ANSWER_SECONDS = 60
FIX = "Give the Python that runs the project's tests with --python."


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: tuple[int, ...]
    abi: str
    prefixes: tuple[str, ...]
    site_packages: str
    user_base: str
    path: tuple[str, ...]
    packages: Mapping[str, str]

    def has(self, package: str, at_least: tuple[int, ...] = ()) -> bool:
        version = self.packages.get(package)
        return version is not None and tuple(map(int, re.findall(r"\d+", version))) >= at_least

    def fingerprint(self) -> dict[str, int]:
        """What is installed, in a form that any install or removal changes."""
        folder = Path(self.site_packages)
        entries = folder.iterdir() if folder.is_dir() else ()
        return {
            entry.name: entry.lstat().st_mtime_ns if entry.is_file() else 0
            for entry in entries
            if entry.name != "__pycache__"
        }


def find_interpreter(named: str | None, root: Path, top: Path) -> Interpreter:
    if named is None:
        return describe(next(_candidates(root, top)), root)
    for candidate in (Path(named).expanduser(), root / named):
        executable = candidate / "bin/python" if candidate.is_dir() else candidate
        if executable.is_file():
            return describe(str(executable.absolute()), root)
    if found := shutil.which(named):
        return describe(found, root)
    raise ScateError(f"There is no Python at {named}. {FIX}")


def describe(executable: str, root: Path) -> Interpreter:
    script = Path(__file__).with_name("describe.py").read_text()
    try:
        # `-c` would import the standard library's names from the project before Python 3.11.
        program = f"import sys; sys.path[0] = '/dev/null'\n{script}"
        done = subprocess.run(
            [executable, "-B", "-c", program],
            cwd=root,
            capture_output=True,
            stdin=subprocess.DEVNULL,
            timeout=ANSWER_SECONDS,
        )
        facts = json.loads(done.stdout.splitlines()[-1])
        found = Interpreter(
            **facts | {k: tuple(v) for k, v in facts.items() if isinstance(v, list)}
        )
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError, AttributeError):
        raise ScateError(f"{executable} does not run as a Python 3 interpreter. {FIX}") from None
    if found.version < OLDEST:
        version = ".".join(map(str, found.version))
        raise ScateError(f"{executable} is Python {version}, and scate needs 3.9 or later. {FIX}")
    return found


def _candidates(root: Path, top: Path) -> Iterator[str]:
    for folder in folders_up_to(root, top):
        for name in (".venv", "venv", "env", ".env"):
            if os.path.lexists(folder / name / "bin/python"):
                yield str(folder / name / "bin/python")
    for variable in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        if prefix := os.environ.get(variable):
            yield os.path.join(prefix, "bin/python")
    if (root / "poetry.lock").exists() and shutil.which("poetry"):
        asked = Command(("poetry", "env", "info", "--executable"), dict(os.environ), root)
        answer = process.run(asked, timeout=ANSWER_SECONDS).stdout.strip()
        if os.path.isfile(answer):
            yield answer
    yield shutil.which("python3") or sys.executable
