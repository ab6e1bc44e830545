"""Releases with known bugs, and the later ones that fixed them."""

import json
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

sys.path.insert(0, str(Path(__file__).parents[1]))

import releases
from repositories import commit_all

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Subject:
    name: str
    buggy: str
    fixed: str
    needs: list[str]
    bugs: dict[str, dict[str, str]]
    """The `module` and the `what` of each listed bug. No agent sees them."""

    @property
    def modules(self) -> list[str]:
        return sorted({bug["module"] for bug in self.bugs.values()})

    def fetch(self, version: str) -> releases.Release:
        needs = [each if version == self.buggy else each.partition("==")[0] for each in self.needs]
        return releases.fetch(self.name, version, [releases.PYTEST, *needs])

    def check_out(self, folder: Path) -> Path:
        """Copy the buggy release into a repository of one commit."""
        return commit_all(self.fetch(self.buggy).copy_to(folder), self.buggy)


def load_subjects(names: list[str]) -> list[Subject]:
    known = json.loads((HERE / "packages.json").read_text())
    return [Subject(name, **known[name]) for name in names or known]


def load_made_up() -> dict[str, dict[str, dict[str, str]]]:
    return yaml.safe_load((HERE / "made_up.yaml").read_text())


def write_pytest_command(python: Path, source: Path) -> str:
    """Give the shell command that runs tests against the code under `source`."""
    root = source / "src" if (source / "src").is_dir() else source
    return shlex.join(["env", f"PYTHONPATH={root}", str(python), "-m", "pytest"])
