"""Writes config.yaml and the settings' page from their model. `make docs` runs it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import yaml

from scate.supervisor.settings.model import Settings

HEADING = "# Every setting, with its default. docs/reference/settings.md says where they go.\n"
INTRODUCTION = """\
# Settings

<!-- Written by `make docs`. Edit docs/settings.py or supervisor/settings/. -->

`scate init` writes a short settings file for your project, and [`config.yaml`](../../config.yaml)
shows them all. A later source wins over an earlier one:

1. The defaults below.
2. `$SCATE_HOME/config.yaml`, for all your projects.
3. In the repo: `[tool.scate]` in `pyproject.toml`, then `config.yaml` if it has the line
   `scate: 1`, then `scate.yaml`. `--config FILE` replaces all three. A `config.yaml` without that
   line is the project's own, and is ignored.
4. `SCATE_AGENT`, `SCATE_AGENT_CMD`, `SCATE_MODEL`, `SCATE_LADDER`, `SCATE_POLICY`, `SCATE_PYTHON`,
   `SCATE_BUDGET` and `SCATE_MAX_TURNS`.
5. Flags.

Money may be written `30` or `$30`, a duration `90`, `15m` or `1h30m`, and a time of day `07:00`,
with or without quotes. An unknown or mistyped setting is refused with its line and the nearest key.
A settings file may hold 256 KB.
"""
WORKED_OUT = object()
"""Stands for a default that a copy of the file must not freeze, such as the list of arms."""


@dataclass(frozen=True)
class Setting:
    name: str
    default: object
    meaning: str


def sections() -> dict[str, list[Setting]]:
    """The top level has the name ""."""
    schema, defaults = Settings.model_json_schema(), Settings().model_dump(mode="json")
    found: dict[str, list[Setting]] = {"": []}
    for name, field in schema["properties"].items():
        if "$ref" not in field:
            default = defaults[name] if "default" in field else WORKED_OUT
            found[""].append(Setting(name, default, field["description"]))
            continue
        inner = schema["$defs"][field["$ref"].rpartition("/")[2]]["properties"]
        found[name] = [
            Setting(key, defaults[name].get(key, each.get("default")), each["description"])
            for key, each in inner.items()
        ]
    return found


def flow(value: object) -> str:
    whole = int(value) if isinstance(value, float) and value.is_integer() else value
    return yaml.safe_dump([whole], default_flow_style=True, sort_keys=False, width=999)[1:-2]


def as_yaml() -> Iterator[str]:
    yield HEADING
    for section, settings in sections().items():
        indent = "  " * bool(section)
        yield from ["", f"{section}:"] if section else []
        for each in settings:
            yield from (f"{indent}# {line}" for line in each.meaning.splitlines())
            if each.default is WORKED_OUT:
                yield f"{indent}# {each.name}: [...]"
            elif isinstance(each.default, dict) and each.default:
                yield f"{indent}{each.name}:"
                yield from (f"{indent}  {key}: {flow(v)}" for key, v in each.default.items())
            else:
                yield f"{indent}{each.name}: {flow(each.default)}"


def cell(default: object) -> str:
    if default is None or default is WORKED_OUT:
        return ""
    return "see `config.yaml`" if len(json.dumps(default)) > 120 else f"`{flow(default)}`"


def as_markdown() -> Iterator[str]:
    yield INTRODUCTION
    for section, settings in sections().items():
        yield f"## `{section}`\n" if section else "## At the top level\n"
        yield "| Setting | Default | Meaning |\n| --- | --- | --- |"
        for each in settings:
            meaning = " ".join(each.meaning.split()).replace("<", "&lt;").replace("|", "\\|")
            yield f"| `{each.name}` | {cell(each.default)} | {meaning} |"
        yield ""


def pages() -> dict[str, str]:
    return {
        "config.yaml": "\n".join(as_yaml()) + "\n",
        "docs/reference/settings.md": "\n".join(as_markdown()),
    }


if __name__ == "__main__":
    for path, text in pages().items():
        (Path(__file__).parents[1] / path).write_text(text)
