"""Merging the layers of settings into one `Settings`, or saying what is wrong and where."""

import difflib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.layers import (
    Key,
    SettingsLayer,
    read_environment,
    read_file,
    read_flags,
    read_project_files,
)
from scate.supervisor.settings.model import AgentSettings, Price, Settings

AnyPath = str | os.PathLike[str]


def load_settings(repo: AnyPath, config: AnyPath | None, flags: Mapping[str, object]) -> Settings:
    """Merge, in order: defaults, the user's file, the project's or `config`, variables, flags."""
    personal = scate_home() / "config.yaml"
    layers = [read_file(personal)] if personal.is_file() else []
    layers += [read_file(Path(config))] if config else read_project_files(Path(repo))
    layers += [read_environment(os.environ), read_flags(flags)]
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
