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
    variant = sha256(repr((sys.version, sorted(needs))).encode()).hexdigest()[:8]
    home = platformdirs.user_cache_path("scate-benchmarks") / f"{name}-{version}-{variant}"
    release = Release(home / "source", home / "venv" / "bin" / "python")
    if not (home / "ready").exists():
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir(parents=True)
        _unpack(f"{name}=={version}", name, release.root)
        _python("uv", "venv", "--quiet", "--python", sys.executable, str(home / "venv"))
        install = ("uv", "pip", "install", "--quiet", "--compile-bytecode")
        _python(*install, "--python", str(release.python), "-e", str(release.root), *needs)
        (home / "ready").touch()
    return release


def _unpack(requirement: str, name: str, destination: Path) -> None:
    with tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        download = ("pip", "download", "--quiet", "--disable-pip-version-check", "--no-deps")
        _python(*download, "--no-binary", name, "--dest", folder, requirement)
        (archive,) = Path(folder).glob("*.tar.gz")
        with tarfile.open(archive) as tar:
            tar.extractall(Path(folder, "unpacked"), filter="data")
        (top,) = Path(folder, "unpacked").iterdir()
        top.rename(destination)


def _python(module: str, *args: str) -> None:
    subprocess.run([sys.executable, "-m", module, *args], check=True)
