"""The Python that the project's tests run in: finding it, and supplying what it lacks.

What it lacks goes into cached folders, the overlays, so that it is never written to.
"""

import hashlib
import importlib.metadata
import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uv import find_uv_bin

from scate.adapters import process
from scate.adapters.base import Command
from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.checkout import folders_up_to

OLDEST = (3, 9)
ANSWER_SECONDS = 60
FIX = "Give the Python that runs the project's tests with --python."

COVERAGE = (7, 10, 6)
INSTALL_SECONDS = 900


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
    platform: Mapping[str, str] = field(default_factory=dict)
    """What expressions such as `sys.platform` come to in it."""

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
        return describe(next(_list_candidates(root, top)), root)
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
        done = run_script(executable, script, root, os.environ)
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


def run_script(
    executable: str, script: str, folder: Path, env: Mapping[str, str]
) -> "subprocess.CompletedProcess[bytes]":
    """Run one of scate's own scripts in a folder of the checkout, which it does not import from."""
    # `-c` would import the standard library's names from the project before Python 3.11.
    program = f"import sys; sys.path[0] = '/dev/null'; exec({script!r})"
    return subprocess.run(
        [executable, "-B", "-c", program],
        cwd=folder,
        env=env,
        capture_output=True,
        stdin=subprocess.DEVNULL,
        timeout=ANSWER_SECONDS,
    )


def _list_candidates(root: Path, top: Path) -> Iterator[str]:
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


def overlay(python: Interpreter, requirements: Sequence[str], cache: Path) -> Path:
    """Install packages for an interpreter into a folder of the cache, and return it."""
    return _build_once(
        python, requirements, cache, lambda into: _install(python, requirements, into)
    )


def pytest_overlay(python: Interpreter, cache: Path) -> Path:
    return overlay(python, ["pytest>=8,<10"], cache)


def coverage_overlay(python: Interpreter, cache: Path) -> Path:
    if python.abi != sysconfig.get_config_var("SOABI"):
        return overlay(python, ["coverage[toml]>=" + ".".join(map(str, COVERAGE))], cache)
    # The same kind of Python can have scate's own coverage.py, with no network.
    spec = importlib.util.find_spec("coverage")
    assert spec is not None
    own = Path(str(spec.origin)).parent
    key = ["coverage", importlib.metadata.version("coverage")]
    return _build_once(python, key, cache, lambda into: shutil.copytree(own, into / "coverage"))


def _build_once(
    python: Interpreter, key: Sequence[str], cache: Path, build: Callable[[Path], object]
) -> Path:
    digest = hashlib.sha256("\n".join(sorted(key)).encode()).hexdigest()[:12]
    folder = cache / "overlays" / f"{python.abi}-{digest}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as partial:
            build(Path(partial, "overlay"))
            try:
                Path(partial, "overlay").rename(folder)
            except OSError:
                if not folder.exists():  # or else another run has just built it
                    raise
    return folder


def _install(python: Interpreter, requirements: Sequence[str], into: Path) -> None:
    env = dict(os.environ)
    if index := env.get("PIP_INDEX_URL"):
        env.setdefault("UV_DEFAULT_INDEX", index)
    command = [find_uv_bin(), "pip", "install", "--quiet", "--python", python.executable]
    try:
        subprocess.run(
            [*command, "--target", str(into), "--", *requirements],
            cwd=into.parent,
            env=env,
            capture_output=True,
            text=True,
            check=True,
            timeout=INSTALL_SECONDS,
        )
    except subprocess.SubprocessError as error:
        cause = str(getattr(error, "stderr", None) or error).strip()[-600:]
        raise ScateError(
            f"Could not fetch {' '.join(requirements)} for {python.executable}:\n{cause}\n"
            "Check the connection to your package index, or install it in that environment."
        ) from None
