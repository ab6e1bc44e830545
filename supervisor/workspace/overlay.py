"""Cached folders of what the project's environment lacks, so that it is never written to."""

import hashlib
import importlib.metadata
import importlib.util
import os
import shutil
import subprocess
import sysconfig
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from uv import find_uv_bin

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.interpreter import Interpreter

COVERAGE = (7, 10, 6)
INSTALL_SECONDS = 900


def overlay(python: Interpreter, requirements: Sequence[str], cache: Path) -> Path:
    """Install packages for an interpreter into a folder of the cache, and return it."""
    return _build_once(
        python, requirements, cache, lambda into: _install(python, requirements, into)
    )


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
