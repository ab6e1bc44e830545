"""Reading each source of settings: flags, variables, and YAML or TOML files."""

import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from scate.supervisor.errors import UsageError

LARGEST_FILE = 256 << 10
MOST_VALUES = 100_000
"""In a YAML file, where a few aliases can stand for billions."""
FROM_ENVIRONMENT = (
    "agent",
    "agent_cmd",
    "model",
    "ladder",
    "policy",
    "python",
    "budget",
    "max_turns",
)
Key = tuple[str, ...]


@dataclass(frozen=True)
class SettingsLayer:
    values: Mapping[str, Any]
    where: Callable[[Key], str]
    folder: Path
    """What its relative paths start from."""


def read_flags(flags: Mapping[str, object]) -> SettingsLayer:
    def flag(key: Key) -> str:
        name = key[1] if isinstance(flags.get(key[0]), dict) and key[1:] else key[0]
        return "--" + name.replace("_", "-")

    given = {name: value for name, value in flags.items() if value is not None}
    return SettingsLayer(given, flag, Path.cwd())


def read_environment(environ: Mapping[str, str]) -> SettingsLayer:
    values = {name: environ.get("SCATE_" + name.upper()) for name in FROM_ENVIRONMENT}
    given = {name: value for name, value in values.items() if value}
    return SettingsLayer(given, lambda key: "$SCATE_" + key[0].upper(), Path.cwd())


def read_file(file: Path) -> SettingsLayer:
    return _read_toml(file) if file.suffix == ".toml" else _read_yaml(file)


def read_project_files(repo: Path) -> list[SettingsLayer]:
    """Read the project's settings. A `config.yaml` may be its own, so must say that it is ours."""
    pyproject, shared, own = repo / "pyproject.toml", repo / "config.yaml", repo / "scate.yaml"
    layers = []
    if _mentions(pyproject, r"\bscate\b") and _find_section(_parse_toml(pyproject)) is not None:
        layers.append(_read_toml(pyproject))
    if _mentions(shared, r"""(?m)^["']?scate["']?\s*:"""):
        layers.append(_read_yaml(shared))
    if own.is_file():
        layers.append(_read_yaml(own))
    return layers


def read_text(file: Path, largest: int = LARGEST_FILE) -> str:
    """Read a file that a person may have edited, or raise `UsageError`."""
    try:
        with file.open("rb") as stream:
            data = stream.read(largest + 1)
        if len(data) > largest:
            raise UsageError(f"{file} is over {largest >> 10} KB, which is too large. Shorten it.")
        return decode_saved(data)
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def decode_saved(data: bytes, errors: str = "strict") -> str:
    """Make text of a file as an editor saves it: with or without a BOM, and with any line ends."""
    is_wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
    return re.sub("\r\n?", "\n", data.decode("utf-16" if is_wide else "utf-8-sig", errors))


def _mentions(file: Path, pattern: str) -> bool:
    """Look into a file that may be none of ours. Its faults matter only if it is."""
    try:
        text = decode_saved(file.read_bytes(), "replace") if file.is_file() else ""
    except OSError:
        return False
    return bool(re.search(pattern, text))


def _read_settings(file: Path) -> str:
    return read_text(file).replace("\N{NO-BREAK SPACE}", " ")  # as pasted from a web page


def _parse_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(_read_settings(file))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None


def _find_section(document: Mapping[str, Any]) -> object:
    tools = document.get("tool")
    return tools.get("scate") if isinstance(tools, dict) else None


def _read_toml(file: Path) -> SettingsLayer:
    text, document = _read_settings(file), _parse_toml(file)
    section = _find_section(document)
    if not isinstance(section, dict | None):
        raise UsageError(
            f"{file}: tool.scate must be one table. Write its heading as [tool.scate]."
        )
    start = max(text.find("[tool.scate"), 0)

    def where(key: Key) -> str:
        found = re.compile(rf"\b{re.escape(key[-1])}\b[\"']?\s*[]=.]").search(text, start)
        line = text.count("\n", 0, found.start()) + 1 if found else 1
        return f"{file}, line {line}"

    return SettingsLayer(document if section is None else section, where, file.parent)


def _read_yaml(file: Path) -> SettingsLayer:
    try:
        top = yaml.compose(_read_settings(file), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{file}, line {mark.line + 1}" if mark else file
        raise UsageError(f"{place}: not valid YAML ({problem}). Check the indentation.") from None
    converter = _YamlConverter(file)
    values = converter.convert(top, ()) if top else None
    if not isinstance(values, dict | None):
        raise UsageError(f"{file} must hold `name: value` lines, such as `budget: 5`.")
    return SettingsLayer(values or {}, converter.locate, file.parent)


class _YamlConverter:
    """Makes plain values of a file's nodes, and remembers the line of each key."""

    def __init__(self, file: Path) -> None:
        self._file, self._values = file, 0
        self._lines: dict[Key, int] = {}

    def convert(self, node: yaml.Node, key: Key) -> object:
        self._values += 1
        if self._values > MOST_VALUES:
            raise UsageError(
                f"{self.locate(key)}: there are over {MOST_VALUES} values. Remove some."
            )
        if len(key) > 6:
            raise UsageError(f"{self.locate(key)}: this is nested more deeply than any setting.")
        if isinstance(node, yaml.SequenceNode):
            return [self.convert(each, (*key, str(n))) for n, each in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return _read_scalar(node)
        values = {}
        for name, value in node.value:
            inner = (*key, str(name.value))
            self._lines[inner] = name.start_mark.line + 1
            if inner[-1] in values:
                raise UsageError(f"{self.locate(inner)}: {'.'.join(inner)} is set twice. Keep one.")
            values[inner[-1]] = self.convert(value, inner)
        return values

    def locate(self, key: Key) -> str:
        known = (self._lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in self._lines)
        return f"{self._file}, line {next(known, 1)}"


def _read_scalar(node: yaml.Node) -> object:
    """Leave most values as text: YAML itself would make `off` false and `23:30` a number."""
    if node.tag.endswith(":null"):
        return None
    if node.tag.endswith(":bool") and node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    is_plain_number = re.fullmatch(r"-?(0|[1-9]\d{0,15})", node.value)
    return int(node.value) if node.tag.endswith(":int") and is_plain_number else node.value
