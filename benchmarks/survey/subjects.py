"""The survey's releases, each set up as its maintainer has it: in git, and installed editable."""

import csv
import re
import shutil
import subprocess
import tomllib
from collections.abc import Iterator
from configparser import ConfigParser
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from releases import Release, install, locate, unpack
from repositories import git

TABLE = Path(__file__).with_name("releases.csv")
MOST_MODULES = 3000
"""Merely to copy a larger release takes longer than its suite may."""
_FOR_TESTS = re.compile(r"test|^dev|^default", re.IGNORECASE)
_NOT_FOR_TESTS = re.compile(
    r"ruff|black|isort|flake8|pylint|mypy|pyright|basedpyright|ty$|pyrefly|types-|.*-stubs|bandit"
    r"|pre.commit|prek|tox|nox|twine|build$|hatch$|uv$|sphinx|mkdocs|furo|zensical|ipython|jupyter"
    r"|codecov|coveralls|coverage|bump|towncrier|codespell",
    re.IGNORECASE,
)
_WORKSPACE = """\
project = {name = "workspace", version = "1"}
tool.setuptools.packages = []
tool.uv.workspace.members = ["packages/*"]
tool.pytest.ini_options.testpaths = ["packages/*/tests"]
"""


class Unfit(Exception):
    """A release cannot be in the survey, for a reason that has nothing to do with scate."""


@dataclass(frozen=True)
class Subject:
    name: str
    version: str
    group: str
    """`first` for the forty, and `later` for those drawn after the fixes."""
    kind: str
    needs: str = ""
    """What its tests need beyond what `_list_needs` finds, as arguments of `uv pip install`."""
    django_settings: str = ""
    replaced: str = ""
    """Why it is not in the survey, though it was drawn."""

    @property
    def variables(self) -> dict[str, str]:
        return {"DJANGO_SETTINGS_MODULE": self.django_settings} if self.django_settings else {}


def read_subjects() -> list[Subject]:
    with TABLE.open(newline="") as file:
        return [Subject(**row) for row in csv.DictReader(file)]


def prepare(subject: Subject) -> Release:
    """Download, commit and install a release, unless that was done before."""
    needs = ["pytest", f"coverage=={version('coverage')}", *subject.needs.split()]
    release = locate(subject.name, subject.version, needs)
    if (ready := release.root.with_name("ready")).exists():
        return release
    try:
        _unpack(subject, release)
    except (subprocess.CalledProcessError, ValueError):
        raise Unfit("no source release that pip can fetch") from None
    names = [file.name for file in release.root.rglob("*.py")]
    if not any("test" in name for name in names):
        raise Unfit("no tests")
    if len(names) > MOST_MODULES:
        raise Unfit("over the time limit")
    _commit(release.root, subject.version)
    declared = list(_list_needs(release.root, subject.name))
    # A release may pin one package differently in two lists.
    for extra in (declared, [re.sub(r" *== *\d[\w.*]*", "", each) for each in declared]):
        with suppress(subprocess.CalledProcessError):
            install(release, *needs, *extra)
            break
    else:
        raise Unfit("cannot be installed")
    # Many releases leave out the .gitignore that would hide what the build has made.
    built = git(release.root, "ls-files", "--others", "--directory").splitlines()
    Path(release.root, ".git/info/exclude").write_text("\n/".join(["__pycache__", *built]))
    ready.touch()
    return release


def _unpack(subject: Subject, release: Release) -> None:
    """A source release leaves out its workspace's other members, so `a+b` assembles one."""
    shutil.rmtree(release.root.parent, ignore_errors=True)
    members = dict(zip(subject.name.split("+"), subject.version.split("+"), strict=True))
    if len(members) == 1:
        unpack(subject.name, subject.version, release.root)
        return
    for name, number in members.items():
        unpack(name, number, release.root / "packages" / name)
    (release.root / "pyproject.toml").write_text(_WORKSPACE)
    (release.root / "PKG-INFO").touch()


def _commit(root: Path, tag: str) -> None:
    """All of a release was tracked, whatever it ignores, but for what building it generated."""
    git(root, "init", "--quiet")
    git(root, "add", "--all")
    git(root, "add", "--force", "--", ".", ":!*.egg-info/*", ":!*version*.py")
    git(root, "commit", "--quiet", "--message", "Release")
    git(root, "tag", f"v{tag}")


def _list_needs(root: Path, name: str) -> Iterator[str]:
    """What a release declares for testing or development, less its linters and the like."""
    for declared in _read_declared(root):
        need = declared.partition(" #")[0].partition(" --")[0].strip(" \\")
        if re.match(r"\w[\w.-]* *($|[\[<>=!~;(])", need) and not _NOT_FOR_TESTS.match(need):
            yield re.sub(rf"(?i)^{name.replace('-', '.')}(?=\[)", "--editable=.", need)


def _read_declared(root: Path) -> Iterator[str]:
    file = root / "pyproject.toml"
    settings = tomllib.loads(file.read_text()) if file.exists() else {}

    def table(*keys: str) -> Any:
        found = settings
        for key in keys:
            found = found.get(key, {})
        return found

    lists = [*table("dependency-groups").items(), *table("tool", "pdm", "dev-dependencies").items()]
    lists += [("dev", table("tool", *each, "dev-dependencies")) for each in (["uv"], ["poetry"])]
    for groups in (table("tool", "poetry", "group"), table("tool", "hatch", "envs")):
        lists += [(name, each.get("dependencies", ())) for name, each in groups.items()]
    for name, needs in lists:
        if _FOR_TESTS.search(name):
            yield from (each for each in needs if isinstance(each, str))
    for line in (root / "PKG-INFO").read_text().splitlines():
        extra = re.fullmatch(r"Requires-Dist: (.*); extra == .(.*).", line)
        if extra and _FOR_TESTS.search(extra[2]):
            yield extra[1]
    for file in sorted([*root.glob("*req*.txt"), *root.glob("[rt]*/*.txt")]):
        path = str(file.relative_to(root))
        if "req" in path and re.search("test|dev", path):
            yield from file.read_text().splitlines()
    tox = ConfigParser(interpolation=None, strict=False)
    tox.read(root / "tox.ini")
    yield from tox.get("testenv", "deps", fallback="").splitlines()
