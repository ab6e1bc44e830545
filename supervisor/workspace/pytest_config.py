"""The project's pytest settings, less the options that would spoil a measurement."""

import configparser
import re
import shlex
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.checkout import folders_up_to

CONFIG_FILES = (
    *("pytest.toml", ".pytest.toml", "pytest.ini", ".pytest.ini"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
)
# Other coverage tools, parallel workers, early exits, retries, shuffling and report files.
SPOILING_WITH_VALUE = re.compile(
    r"--cov(-(report|config|fail-under|context|precision))?|-n|--numprocesses|--dist|--tx"
    r"|--maxprocesses|--max-worker-restart|--maxfail|--reruns(-delay)?|--only-rerun|--capture"
    r"|--junit-?xml|--html|--basetemp|--randomly-seed|--random-order-\w+|--report-log|--count"
)
SPOILING_ALONE = re.compile(
    r"--(no-)?cov-[\w-]+|--no-cov|-n\w+|-[xsdf]|--exitfirst|--[lfn]f|--(last-)?failed(-first)?"
    r"|--new-first|--sw|--stepwise|--pdb|--trace|--forked|--testmon|--random-order|--runxfail"
    r"|--self-contained-html|--randomly-[\w-]+"
)


@dataclass(frozen=True)
class PytestConfig:
    file: Path | None = None
    addopts: tuple[str, ...] = ()
    testpaths: tuple[str, ...] = ()
    pythonpath: tuple[str, ...] = ()
    python_files: tuple[str, ...] = ("test_*.py", "*_test.py")


def find_pytest_config(root: Path, top: Path) -> PytestConfig:
    for file in (folder / name for folder in folders_up_to(root, top) for name in CONFIG_FILES):
        if file.is_file() and (section := _section(file)) is not None:
            return PytestConfig(
                file,
                without_spoiling(_words(section.get("addopts", ""))),
                _words(section.get("testpaths", "")) if file.parent == root else (),
                _words(section.get("pythonpath", "")),
                _words(section.get("python_files", "")) or PytestConfig.python_files,
            )
    return PytestConfig()


def without_spoiling(options: Sequence[str]) -> tuple[str, ...]:
    kept: list[str] = []
    takes_value = False
    for option in options:
        if takes_value and not option.startswith("-"):
            takes_value = False
            continue
        name, has_value, _ = option.partition("=")
        spoils = bool(SPOILING_WITH_VALUE.fullmatch(name))
        takes_value = spoils and not has_value
        if re.fullmatch(r"-[vqlxs]{2,}", option):
            option = re.sub("[xs]", "", option)
        if not spoils and option != "-" and not SPOILING_ALONE.fullmatch(name):
            kept.append(option)
    return tuple(kept)


def read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ScateError(f"{file} is not valid TOML: {error}. Fix it and run again.") from None


def _section(file: Path) -> Mapping[str, Any] | None:
    if file.name == "pyproject.toml":
        section: dict[str, Any] | None = read_toml(file).get("tool", {}).get("pytest")
        return section and section.get("ini_options", section)
    if file.suffix == ".toml":
        return dict(read_toml(file).get("pytest", {}))
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(file.read_text("utf-8-sig", errors="replace"), file.name)
    except configparser.Error as error:
        raise ScateError(f"{file} cannot be read: {error}. Fix it and run again.") from None
    name = "tool:pytest" if file.name == "setup.cfg" else "pytest"
    if parser.has_section(name):
        return dict(parser[name])
    return {} if file.name.endswith("pytest.ini") else None


def _words(value: str | list[str]) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(value) if isinstance(value, str) else value)
    except (ValueError, TypeError) as error:
        raise ScateError(f"The pytest setting {value!r} cannot be read: {error}.") from None
