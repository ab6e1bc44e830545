"""Reading a project's settings, hooks, task runners and CI for what they say of its tools."""

import ast
import configparser
import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import json_repair
import yaml
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ValidationError

from scate.supervisor.python.edit.names import last_name, literal
from scate.supervisor.python.source import parse

HOOKS = ".pre-commit-config.yaml"
UNKNOWN = "$"
"""Stands in a command for a variable whose value is not known."""

_DATA = (
    *("tox.ini", "tox.toml", "pyproject.toml", "hatch.toml", "setup.cfg"),
    *(".github/workflows/*.y*ml", ".gitlab-ci.yml", ".circleci/config.yml", "Taskfile.y*ml"),
)
_RECIPES = ("[Mm]akefile", "[Jj]ustfile")
_SCRIPTS = ("scripts/lint*", "scripts/check*", "scripts/format*")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")
_REQUIREMENTS = ("*requirements*.txt", "requirements/*.txt")
_COMMAND_KEY = re.compile(r"commands?(_p\w+)?|scripts?|tasks|run")
_DEPENDENCY_KEY = re.compile(r"deps|.*dependenc(ies|y-groups)|options\.extras_require")
_ACTIONS = {"ruff-action": "ruff check", "psf/black": "black", "pyright-action": "pyright"}
_ASSIGNMENT = re.compile(r"(?m)^[ \t]*(?:export +)?(\w+) *[?:]?= *(.*)")
_VARIABLE = re.compile(r"\$\{\{.*?\}\}|\$\((.*?)\)|\$\{(.*?)\}|\{\{ *(.*?) *\}\}|\$(\w+)|\{(.*?)\}")


class _Filter(BaseModel):
    files: re.Pattern[str] | None = None
    exclude: re.Pattern[str] | None = None


class Hook(_Filter):
    id: str
    entry: str = ""
    args: list[str] | None = None
    additional_dependencies: tuple[str, ...] = ()
    stages: tuple[str, ...] = ()
    pass_filenames: bool = True


class _HookRepository(BaseModel):
    rev: str = ""
    hooks: tuple[Hook, ...] = ()


class Hooks(_Filter):
    """pre-commit's settings."""

    repos: tuple[_HookRepository, ...] = ()


class ProjectFolder:
    """A folder in which tools are run: the project's root, or the top of its repository."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.unreadable: dict[str, str] = {}
        """Why each file that could not be read was passed over."""
        self._loaded: dict[str, Mapping[str, Any]] = {}

    def load(self, name: str) -> Mapping[str, Any]:
        """Read a file of settings in any of the usual formats. Empty if it is missing or broken."""
        if name not in self._loaded:
            try:
                data = _parse_settings(name, self._read(name))
            except (OSError, ValueError, yaml.YAMLError, configparser.Error) as error:
                data, self.unreadable[name] = {}, " ".join(str(error).split())
            self._loaded[name] = data if isinstance(data, dict) else {}
        return self._loaded[name]

    @cached_property
    def hooks(self) -> Hooks:
        try:
            return Hooks.model_validate(self.load(HOOKS))
        except ValidationError as error:
            first = error.errors()[0]
            self.unreadable[HOOKS] = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            return Hooks()

    def find_section(self, places: tuple[str, ...]) -> tuple[str, dict[str, Any]] | None:
        """Find the first of these that exists. Its tables' settings count as its own."""
        for name, _, section in (place.partition(":") for place in places):
            found: Any = self.load(name) if (self.path / name).is_file() else None
            for key in filter(None, section.split(".")):
                found = found.get(key) if isinstance(found, dict) else None
            if isinstance(found, dict):
                tables = [each for each in found.values() if isinstance(each, dict)]
                settings = (pair for table in (*tables, found) for pair in table.items())
                return name, {key.replace("-", "_"): value for key, value in settings}
        return None

    def list_commands(self) -> Iterator[tuple[str, str]]:
        """List the lines of shell that task runners and CI run, each after its file's name."""
        for name in self._find(_DATA):
            data = self.load(name)
            variables = {f"[{keys[0]}]{keys[-1]}": text for keys, text in _walk(data)}
            for keys, text in _walk(data):
                if keys[-1] == "uses":
                    yield from ((name, line) for word, line in _ACTIONS.items() if word in text)
                elif any(map(_COMMAND_KEY.fullmatch, keys)) and keys[0] != "project":
                    yield from ((name, line) for line in _expand(text, variables))
        for name in self._find((*_RECIPES, *_SCRIPTS)):
            text = self._read(name)
            variables = {key: value.strip("\"' ") for key, value in _ASSIGNMENT.findall(text)}
            lines = _expand(text, variables)
            yield from ((name, line) for line in lines if "/" in name or line[:1].isspace())
        for node in ast.walk(nox.tree) if (nox := parse(self._read("noxfile.py"))) else ():
            if isinstance(node, ast.Call) and last_name(node.func) == "run":
                yield "noxfile.py", " ".join(str(literal(each, UNKNOWN)) for each in node.args)

    @cached_property
    def requirements(self) -> dict[str, str]:
        """What the project declares, by name, in the narrowest form that any file gives."""
        lines = [
            line for name in self._find(_REQUIREMENTS) for line in self._read(name).split("\n")
        ]
        for keys, text in (pair for name in self._find(_DATA) for pair in _walk(self.load(name))):
            if "poetry" in keys[:-1] and keys[-2].endswith("dependencies"):
                lines.append(keys[-1])
            elif any(map(_DEPENDENCY_KEY.fullmatch, keys)) and keys[-1] != "include-group":
                lines += text.split("\n")
        # tox may put a condition before one, as in `lint: mypy`.
        found = dict(sorted(filter(None, (read_requirement(n.split(": ")[-1]) for n in lines))))
        for package in (
            p for name in self._find(_LOCKS) for p in self.load(name).get("package", ())
        ):
            if package.get("name") in found and "version" in package:
                found[package["name"]] = f"{package['name']}=={package['version']}"
        return found

    def _find(self, patterns: tuple[str, ...]) -> list[str]:
        files = (file for each in patterns for file in sorted(self.path.glob(each)))
        return [file.relative_to(self.path).as_posix() for file in files]

    def _read(self, name: str) -> str:
        file = self.path / name
        return file.read_text("utf-8-sig", "replace") if file.is_file() else ""


def read_requirement(line: str) -> tuple[str, str] | None:
    """Return the package's name and the requirement. None for a URL, a path or an option."""
    try:
        found = Requirement(re.split(r"[;#\\]", line)[0])
    except InvalidRequirement:
        return None
    return None if found.url else (canonicalize_name(found.name), str(found))


def _parse_settings(name: str, text: str) -> object:
    if name.endswith((".toml", ".lock")):
        return tomllib.loads(text)
    if name.endswith((".yml", ".yaml")):
        return yaml.load(text, yaml.BaseLoader)  # which takes any tag, and leaves `1.10` as text
    if name.endswith(".json"):
        return json_repair.loads(text)  # pyright allows comments
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    parser.read_string(text)
    sections: dict[str, dict[str, str]] = {}
    for section in parser.sections():  # pylint's are `pylint.main` and so on
        name = "pylint" if section.startswith("pylint.") else section
        sections.setdefault(name, {}).update(parser[section])
    return sections


def _walk(value: object, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """List each text with the keys above it. A list in a list is one command, as tox has them."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _walk(inner, (*keys, str(key)))
    elif isinstance(value, list):
        for each in value:
            if isinstance(each, list):
                each = " ".join(word if isinstance(word, str) else UNKNOWN for word in each)
            yield from _walk(each, keys)
    elif isinstance(value, str):
        yield keys, value


def _expand(text: str, variables: Mapping[str, str]) -> list[str]:
    """Split shell text into lines, with the values of its variables put in."""

    def look_up(match: re.Match[str]) -> str:
        name = "".join(filter(None, match.groups()))
        if name.partition(":")[0] in ("posargs", "args"):
            return name.partition(":")[2]
        if name in ("toxinidir", "tox_root"):
            return "."
        return " ".join(variables.get(name, UNKNOWN).split())

    for _ in range(2):  # a value may hold variables
        text = _VARIABLE.sub(look_up, text)
    return text.replace("\\\n", " ").split("\n")
