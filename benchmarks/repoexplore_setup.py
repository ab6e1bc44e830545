"""RepoExploreBench's modules, and a project without tests for each of their packages.

The list in repoexplore.csv is from Amayuelas et al., "Planning to Explore" (arXiv 2604.05159).
"""

import csv
import shutil
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import click
import platformdirs
from releases import PYTEST

PYTHON = "3.11"
"""The pins install together on it, and what counts as a branch depends on the version."""
ALSO = (PYTEST, "python-multipart==0.0.9")
"""Without the second, no test can reach the branches of `starlette.formparsers`."""


@dataclass(frozen=True)
class Module:
    package: str
    version: str
    name: str

    @property
    def path(self) -> str:
        return f"src/{self.name.replace('.', '/')}.py"


@dataclass(frozen=True)
class Bench:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "venv" / "bin" / "python"

    def project(self, package: str) -> Path:
        return self.folder / "projects" / package


def modules(names: Sequence[str] = ()) -> list[Module]:
    """Those that the names of packages and modules select, or else all."""
    with Path(__file__).with_name("repoexplore.csv").open() as file:
        listed = [Module(*row) for row in list(csv.reader(file))[1:]]
    known = {name for each in listed for name in (each.package, each.name)}
    if unknown := [name for name in names if name not in known]:
        raise click.UsageError(f"{unknown[0]} is no package or module of repoexplore.csv.")
    return [each for each in listed if not names or {each.package, each.name} & {*names}]


def set_up() -> Bench:
    """Install the pins, unless that was done before. Wheels hold no tests, so none can leak."""
    versions = {each.package: each.version for each in modules()}
    pins = [*(f"{package}=={version}" for package, version in versions.items()), *ALSO]
    variant = sha256(repr(pins).encode()).hexdigest()[:8]
    bench = Bench(platformdirs.user_cache_path("scate-benchmarks") / f"repoexplore-{variant}")
    if not (bench.folder / "ready").exists():
        shutil.rmtree(bench.folder, ignore_errors=True)
        _uv("venv", "--python", PYTHON, bench.folder / "venv")
        _uv("pip", "install", "--compile-bytecode", "--python", bench.python, *pins)
        installed = bench.folder / "venv" / "lib" / f"python{PYTHON}" / "site-packages"
        for package in versions:
            source = bench.project(package) / "src" / package
            shutil.copytree(installed / package, source, ignore=shutil.ignore_patterns("*.pyc"))
        (bench.folder / "ready").touch()
    return bench


def coverage_folder(bench: Bench, version: str) -> Path:
    """A folder for PYTHONPATH that holds this release of coverage.py."""
    folder = bench.folder / f"coverage-{version}"
    _uv("pip", "install", "--python", bench.python, "--target", folder, f"coverage=={version}")
    return folder


def _uv(*args: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "uv", "--quiet", *args]).returncode:
        raise click.ClickException(f"The set-up needs Python {PYTHON} and your package index.")
