"""Pinned source releases from PyPI, each with a virtual environment, kept in a cache folder."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import platformdirs

PYTEST = "pytest==8.4.2"
BUILD_SECONDS = 240


@dataclass(frozen=True)
class Release:
    root: Path
    """The unpacked release. It is shared, so change only a copy."""
    python: Path
    """An interpreter that has pytest and an editable install of `root`."""

    def copy_to(self, folder: Path) -> Path:
        return Path(shutil.copytree(self.root, folder, symlinks=True))


def fetch(name: str, version: str, needs: Sequence[str] = (PYTEST,)) -> Release:
    """Download and install a release, unless that was done before. `needs` go in beside it."""
    release = locate(name, version, needs)
    if not (ready := release.root.with_name("ready")).exists():
        shutil.rmtree(ready.parent, ignore_errors=True)
        unpack(name, version, release.root)
        install(release, "--compile-bytecode", *needs)
        ready.touch()
    return release


def locate(name: str, version: str, needs: Sequence[str]) -> Release:
    variant = sha256(repr((sys.version, sorted(needs))).encode()).hexdigest()[:8]
    home = _find_cache() / f"{name}-{version}-{variant}"
    return Release(home / "source", home / "venv" / "bin" / "python")


def unpack(name: str, version: str, destination: Path) -> None:
    archives = _find_cache() / "archives" / f"{name}-{version}"
    if not any(archives.glob("*.tar.gz")):
        download = ("pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps")
        _python(*download, "--no-binary", name, "--dest", str(archives), f"{name}=={version}")
    (archive,) = archives.glob("*.tar.gz")
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=archives) as folder, tarfile.open(archive) as tar:
        tar.extractall(folder, filter="data")
        (top,) = Path(folder).iterdir()
        top.rename(destination)


def install(release: Release, *args: str) -> None:
    """Make the environment. `args` are for `uv pip install`, which runs in the release."""
    _python(
        "uv",
        "venv",
        "--quiet",
        "--clear",
        "--python",
        sys.executable,
        str(release.python.parents[1]),
    )
    editable = ("--directory", str(release.root), "--python", str(release.python), "-e", ".")
    _python("uv", "pip", "install", "--quiet", *editable, *args)


def _find_cache() -> Path:
    return platformdirs.user_cache_path("scate-benchmarks")


def _python(module: str, *args: str) -> None:
    subprocess.run(["timeout", str(BUILD_SECONDS), sys.executable, "-m", module, *args], check=True)
