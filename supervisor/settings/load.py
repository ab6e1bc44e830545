"""Reading the layers of settings into one `Settings`, or saying what is wrong and where."""

import difflib
import os
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import AgentSettings, Price, Settings

LARGEST_FILE = 256 << 10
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


def from_flags(flags: Mapping[str, object]) -> SettingsLayer:
    def flag(key: Key) -> str:
        name = key[1] if isinstance(flags.get(key[0]), dict) and key[1:] else key[0]
        return "--" + name.replace("_", "-")

    given = {name: value for name, value in flags.items() if value is not None}
    return SettingsLayer(given, flag, Path.cwd())


def from_environment(environ: Mapping[str, str]) -> SettingsLayer:
    values = {name: environ.get("SCATE_" + name.upper()) for name in FROM_ENVIRONMENT}
    given = {name: value for name, value in values.items() if value}
    return SettingsLayer(given, lambda key: "$SCATE_" + key[0].upper(), Path.cwd())


def from_file(file: Path) -> SettingsLayer:
    return _from_toml(file) if file.suffix == ".toml" else _from_yaml(file)


def in_project(repo: Path) -> list[SettingsLayer]:
    """Read the project's settings. A `config.yaml` may be its own, so must say that it is ours."""
    marks = {
        "pyproject.toml": r"\s*\[+tool\.scate[].]",
        "config.yaml": r"[\"']?scate[\"']?\s*:",
        "scate.yaml": "",
    }
    found = []
    for name, mark in marks.items():
        file = repo / name
        if file.is_file() and re.search(f"(?m)^{mark}", _peek(file)):
            found.append(from_file(file))
    return found


def _peek(file: Path) -> str:
    try:
        return _read(file)
    except UsageError:
        return ""


def _read(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(LARGEST_FILE + 1)
        if len(data) > LARGEST_FILE:
            raise UsageError(f"{file} is over {LARGEST_FILE >> 10} KB, too large to be settings.")
        is_wide = data[:2] in (b"\xff\xfe", b"\xfe\xff")
        text = data.decode("utf-16" if is_wide else "utf-8-sig")
        return re.sub("\r\n?", "\n", text).replace("\N{NO-BREAK SPACE}", " ")  # as pasted
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None


def _from_toml(file: Path) -> SettingsLayer:
    text = _read(file)
    try:
        values = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None
    start = max(text.find("[tool.scate"), 0)

    def where(key: Key) -> str:
        found = re.compile(rf"\b{re.escape(key[-1])}\b[\"']?\s*[]=.]").search(text, start)
        line = text.count("\n", 0, found.start()) + 1 if found else 1
        return f"{file}, line {line}"

    return SettingsLayer(values.get("tool", {}).get("scate", values), where, file.parent)


def _from_yaml(file: Path) -> SettingsLayer:
    lines: dict[Key, int] = {}

    def convert(node: yaml.Node, key: Key) -> object:
        if len(key) > 6:
            raise UsageError(f"{where(key)}: this is nested more deeply than any setting.")
        if isinstance(node, yaml.SequenceNode):
            return [convert(each, (*key, str(n))) for n, each in enumerate(node.value)]
        if not isinstance(node, yaml.MappingNode):
            return _scalar(node)
        values = {}
        for name, value in node.value:
            inner = (*key, str(name.value))
            repeated, lines[inner] = inner in lines, name.start_mark.line + 1
            if repeated or len(lines) > 10_000:
                raise UsageError(f"{where(inner)}: {'.'.join(inner)} is set twice. Keep one.")
            values[inner[-1]] = convert(value, inner)
        return values

    def where(key: Key) -> str:
        known = (lines[key[:n]] for n in range(len(key), 0, -1) if key[:n] in lines)
        return f"{file}, line {next(known, 1)}"

    try:
        top = yaml.compose(_read(file), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", error)
        place = f"{file}, line {mark.line + 1}" if mark else file
        raise UsageError(f"{place}: not valid YAML ({problem}). Check the indentation.") from None
    values = convert(top, ()) if top else None
    if not isinstance(values, dict | None):
        raise UsageError(f"{file} must hold `name: value` lines, such as `budget: 5`.")
    return SettingsLayer(values or {}, where, file.parent)


def _scalar(node: yaml.Node) -> object:
    """Text for the model to read. YAML itself would make `off` false and `23:30` a number."""
    if node.tag.endswith(":null"):
        return None
    if node.tag.endswith(":bool") and node.value.lower() in ("true", "false"):
        return node.value.lower() == "true"
    is_plain_number = re.fullmatch(r"-?(0|[1-9]\d{0,15})", node.value)
    return int(node.value) if node.tag.endswith(":int") and is_plain_number else node.value


AnyPath = str | os.PathLike[str]


def load_settings(repo: AnyPath, config: AnyPath | None, flags: Mapping[str, object]) -> Settings:
    """Merge, in order: defaults, the user's file, the project's or `config`, variables, flags."""
    personal = scate_home() / "config.yaml"
    layers = [from_file(personal)] if personal.is_file() else []
    layers += [from_file(Path(config))] if config else in_project(Path(repo))
    layers += [from_environment(os.environ), from_flags(flags)]
    values = Settings().model_dump()
    for layer in layers:
        values = _merge(values, _resolve_layer(layer))
        try:
            settings = Settings.model_validate(values)
        except ValidationError as error:
            raise UsageError(_explain(error.errors()[0], layer)) from None
    if settings.goal == "bugs":  # what is not paid for is not measured
        unmeasured = {"mutation": {"limit": 0}, "requirements": {"judge": "none"}}
        return Settings.model_validate(_merge(values, unmeasured))
    return settings


def _resolve_layer(layer: SettingsLayer) -> dict[str, Any]:
    values = {name: value for name, value in layer.values.items() if value is not None}
    if "agent" in values and "agent_cmd" in values:
        place = layer.where(("agent_cmd",))
        raise UsageError(f"{place}: an agent and an agent command are both given. Keep one.")
    if "agent" in values or "agent_cmd" in values:  # either one outdoes both of an earlier layer's
        values = {"agent": None, "agent_cmd": None, **values}
    if values.get("model") and values.get("ladder"):
        raise UsageError(
            f"{layer.where(('ladder',))}: a ladder and a model are both given. Keep one."
        )
    if values.get("model") or values.get("ladder"):  # likewise
        values = {"model": None, "ladder": (), **values}
    for name in ("templates", "description"):
        if isinstance(values.get(name), str):
            values[name] = layer.folder.absolute() / os.path.expanduser(values[name])
    if isinstance(section := values.get("requirements"), dict) and (spec := section.get("spec")):
        files = spec if isinstance(spec, list | tuple) else [spec]
        absolute = [layer.folder.absolute() / os.path.expanduser(str(file)) for file in files]
        values["requirements"] = section | {"spec": list(map(str, absolute))}
    python = values.get("python")
    if isinstance(python, str) and os.path.exists(beside := layer.folder.absolute() / python):
        values["python"] = str(beside)
    return values


def _merge(under: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(under)
    for name, value in over.items():
        if isinstance(value, dict):
            given = {key: each for key, each in value.items() if each is not None}
            value = _merge(under[name] if isinstance(under.get(name), dict) else {}, given)
        merged[name] = value
    return merged


def _explain(error: ErrorDetails, layer: SettingsLayer) -> str:
    key = tuple(map(str, error["loc"]))
    name, place = ".".join(key), layer.where(key)
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        return f"{place}: there is no setting {name}. {_suggest_key(key)}"
    if error["type"] == "missing":
        return f"{place}: {name} is missing. Add it."
    problem = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
    if error["type"] in ("model_type", "dict_type", "dataclass_type"):
        problem = "it is a section, so indent its settings below it"
    if isinstance(error["input"], dict) and error["type"] == "value_error":
        return f"{place}: {name}.{problem}."
    return f"{place}: {name} cannot be {repr(error['input'])[:80]}: {problem}."


def _suggest_key(key: Key) -> str:
    known = list(_list_keys(Settings().model_dump(), ()))
    if len(key) > 2:
        known = [
            (*key[:-1], n) for n in (AgentSettings if key[0] == "agents" else Price).model_fields
        ]
    word = key[-1].lower().replace("-", "_")

    def likeness(other: Key) -> float:
        is_neighbour = other[:-1] == key[:-1]
        return difflib.SequenceMatcher(None, word, other[-1]).ratio() + 0.1 * is_neighbour

    return f"The nearest is {'.'.join(max(known, key=likeness))}."


def _list_keys(values: Mapping[str, Any], above: Key) -> Iterator[Key]:
    for name, value in values.items():
        yield (*above, name)
        if isinstance(value, dict) and not above:
            yield from _list_keys(value, (name,))
