"""The modules, and the third of their packages that no fitting may see."""

import shutil
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from releases import PYTEST, Release, fetch

PACKAGES = {
    "boltons 25.0.0": "boltons/{}.py formatutils listutils timeutils",
    "cachetools 5.5.2": "src/cachetools/{}.py _decorators func __init__",
    "click 8.1.8": "src/click/{}.py formatting exceptions parser",
    "h11 0.16.0": "h11/{}.py _readers _connection _headers",
    "humanize 4.12.3 freezegun": "src/humanize/{}.py number time i18n",
    "isodate 0.7.2": "src/isodate/{}.py isodates isoduration duration",
    "itsdangerous 2.2.0 freezegun": "src/itsdangerous/{}.py serializer timed signer",
    "jinja2 3.1.6": "src/jinja2/{}.py sandbox loaders idtracking",
    "marshmallow 3.23.1 simplejson": "src/marshmallow/{}.py validate utils error_store",
    "pathspec 0.12.1": "pathspec/{}.py patterns/gitwildmatch util pathspec",
    "pyjwt 2.10.1": "jwt/{}.py api_jws utils api_jwt",
    "semver 3.0.4 pytest-cov": "src/semver/{}.py version cli _deprecated",
    "sqlparse 0.5.3": "sqlparse/{}.py filters/reindent sql filters/others",
    "tenacity 9.0.0 tornado typeguard": "tenacity/{}.py wait __init__ retry",
    "tomlkit 0.13.3 pyyaml": "tomlkit/{}.py _utils parser container",
}
"""A release and what its tests need, and three modules. Only the last keeps the package's suite."""


@dataclass(frozen=True)
class Subject:
    package: str
    version: str
    needs: tuple[str, ...]
    path: str
    has_suite: bool

    @property
    def name(self) -> str:
        return self.path.removeprefix("src/").removesuffix(".py").replace("/", ".")

    @property
    def is_set_aside(self) -> bool:
        """The first third of the packages, in the order of their names' digests."""
        names = [each.split()[0] for each in PACKAGES]
        names.sort(key=lambda name: sha256(name.encode()).digest())
        return self.package in names[: len(names) // 3]

    def fetch(self) -> Release:
        return fetch(self.package, self.version, (PYTEST, *self.needs))

    def copy_to(self, folder: Path) -> Path:
        unwanted = ["__pycache__"] + ([] if self.has_suite else ["test_*.py", "*_test.py"])
        shutil.copytree(self.fetch().root, folder, ignore=shutil.ignore_patterns(*unwanted))
        return folder


def list_subjects() -> dict[str, Subject]:
    subjects = []
    for release, modules in PACKAGES.items():
        (package, version, *needs), (pattern, *names) = release.split(), modules.split()
        subjects += [
            Subject(package, version, tuple(needs), pattern.format(name), name == names[-1])
            for name in names
        ]
    return {each.name: each for each in subjects}
