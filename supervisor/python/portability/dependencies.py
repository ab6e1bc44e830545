"""The packages that this environment has, and one made from what is declared would not."""

import ast
import configparser
import os
import re
import tomllib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

from packaging.utils import canonicalize_name

from scate.supervisor.python.source import read_source
from scate.supervisor.workspace.interpreter import Interpreter
from scate.supervisor.workspace.workspace import Workspace

ALWAYS = ("pytest", "coverage[toml]")
DECLARING_KEY = re.compile(r"depend|requires|requirements|deps$|extras|packages$")
REQUIREMENT = re.compile(r"(?:[\w.,!{}-]+:\s+)?([A-Za-z0-9][\w.-]*)\s*(?:\[([\w\s,.-]*)\])?(.*)")
"""With tox's condition before it, if it has one."""
IMPORTS = re.compile(
    rb"(?m)(?:^|[:;>])[ \t]*(?:from[ \t]+(\w+)[\w. \t]*\bimport\b|import[ \t]+([\w., \t]+))"
    rb"|(?:import_module|__import__|importorskip)\(\s*['\"](\w+)"
)


@dataclass(frozen=True)
class Package:
    name: str
    modules: tuple[str, ...]
    plugins: tuple[str, ...] = ()
    """Its entry points for pytest."""


def find_undeclared(workspace: Workspace) -> list[Package]:
    """Find what is installed, and is neither declared nor imported, nor needed by what is."""
    installed, provided = _list_installed(workspace.project.python)
    wanted, imported = [*ALWAYS], set[str]()
    for path in workspace.project.files:
        if read := _choose_reader(path):
            with suppress(SyntaxError, ValueError, configparser.Error):  # a fixture, perhaps
                wanted += read((workspace.copy.original(path) or b"").decode("utf-8-sig"))
        if path.endswith(".py"):
            imported.update(_list_imported(workspace.copy.original(path) or b""))
    wanted += (name for name, modules in provided.items() if modules & imported)
    needed = _add_requirements(wanted, installed)
    kept = imported.union(*(provided.get(name, ()) for name in needed))
    found = (
        Package(name, tuple(sorted(modules - kept)), _list_plugins(installed.get(name)))
        for name, modules in sorted(provided.items())
        if name not in needed
    )
    return [each for each in found if each.modules or each.plugins]


def list_package_folders(python: Interpreter) -> list[str]:
    return [path for path in python.path if path.endswith(("site-packages", "dist-packages"))]


def _list_installed(python: Interpreter) -> tuple[dict[str, Distribution], dict[str, set[str]]]:
    """Each distribution, and each one's top-level modules. A module of none stands for itself."""
    installed, provided = dict[str, Distribution](), defaultdict[str, set[str]](set)
    folders = map(Path, list_package_folders(python))
    entries = [entry for folder in folders if folder.is_dir() for entry in folder.iterdir()]
    for entry in entries:
        if entry.suffix in (".dist-info", ".egg-info"):
            name = canonicalize_name(entry.stem.partition("-")[0])
            each = installed.setdefault(name, PathDistribution(entry))
            # `Distribution.files` takes twenty times as long.
            listing = each.read_text("RECORD") or each.read_text("top_level.txt") or ""
            provided[name].update(re.findall(r"(?m)^(?!__)(\w+)(?:/|\.py,|\.\S*so,|$)", listing))
    owned = set[str]().union(*provided.values(), ["sitecustomize", "usercustomize"])
    for module in {entry.name.removesuffix(".py") for entry in entries} - owned:
        if module.isidentifier() and not module.startswith("_"):
            provided[canonicalize_name(module)].add(module)
    return installed, provided


def _list_plugins(package: Distribution | None) -> tuple[str, ...]:
    return tuple(sorted(package.entry_points.select(group="pytest11").names)) if package else ()


def _add_requirements(wanted: Iterable[str], installed: Mapping[str, Distribution]) -> set[str]:
    """Name these packages and all that they need, on any platform and version of Python."""
    due = [pair for text in wanted for pair in _read_requirement(text)]
    seen = set[tuple[str, str]]()
    while due:
        name, extra = pair = due.pop()
        if pair not in seen and name in installed:
            for text in installed[name].requires or ():
                extras = re.findall(r"""extra\s*==\s*['"]([^'"]+)""", text)
                if any(extra == canonicalize_name(each) for each in extras or [""]):
                    due += _read_requirement(text)
        seen.add(pair)
    return {name for name, _ in seen}


def _read_requirement(text: str) -> list[tuple[str, str]]:
    """The package with no extra, and with each that is asked for. Empty for any other text."""
    if not (found := REQUIREMENT.match(text.strip())) or re.match(r"\s*[A-Za-z:/]", found[3]):
        return []
    extras = ["", *(found[2] or "").replace(",", " ").split()]
    return [(canonicalize_name(found[1]), canonicalize_name(each)) for each in extras]


def _list_imported(source: bytes) -> Iterator[str]:
    for line in source.removeprefix(b"\xef\xbb\xbf").splitlines():
        for found in IMPORTS.findall(line) if b"import" in line else ():
            yield from re.findall(r"(?:^|,)\s*(\w+)", b"".join(found).decode())


def _choose_reader(path: str) -> Callable[[str], Iterable[str]] | None:
    folder, name = os.path.split(path)
    if name in ("pyproject.toml", "tox.toml", "hatch.toml", "pixi.toml", "Pipfile"):
        return _read_toml
    if name in ("setup.cfg", "tox.ini"):
        return _read_ini
    if name in ("setup.py", "noxfile.py"):
        return _read_strings
    if name.endswith((".txt", ".in", ".pip")) and re.search(r"(?i)req(uire|s\b)|deps", path):
        return _read_lines
    if fnmatch(name, "environment*.y*ml"):
        return lambda text: re.findall(r"(?m)^\s*- +(?:\S+::)?(.*)", text)
    if folder.endswith(".github/workflows") or name in (".gitlab-ci.yml", "Makefile"):
        return _read_install_commands
    return None


def _read_toml(text: str) -> Iterator[str]:
    def walk(value: object, is_declaring: bool) -> Iterator[str]:
        if isinstance(value, dict):
            for key, each in value.items():
                if is_declaring and not isinstance(each, list):  # as Poetry and Pipenv have it
                    extras = each.get("extras", []) if isinstance(each, dict) else []
                    yield f"{key}[{','.join(map(str, extras))}]"
                elif key not in ("build-system", "setuptools"):
                    yield from walk(each, is_declaring or bool(DECLARING_KEY.search(key)))
        elif isinstance(value, list):
            yield from (found for each in value for found in walk(each, is_declaring))
        elif is_declaring and isinstance(value, str):
            yield from _read_lines(value)

    settings = tomllib.loads(text)
    yield from walk(settings, False)
    yield from _read_ini(settings.get("tool", {}).get("tox", {}).get("legacy_tox_ini", ""))
    yield settings.get("project", {}).get("name", "")


def _read_ini(text: str) -> Iterator[str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.read_string(text)
    for title, section in parser.items():
        for key, value in section.items():
            if DECLARING_KEY.search(key) or DECLARING_KEY.search(title):
                yield from _read_lines(value.replace(";", "\n"))


def _read_strings(text: str) -> Iterator[str]:
    for node in ast.walk(read_source(text).tree):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from node.value.splitlines()


def _read_lines(text: str) -> list[str]:
    return [*text.splitlines(), *re.findall(r"#egg=(\S+)", text)]


def _read_install_commands(text: str) -> Iterator[str]:
    for words in re.findall(r"\bpip3? install(.*)", re.sub(r"\\\r?\n", " ", text)):
        yield from (word.strip("'\"") for word in words.split())
