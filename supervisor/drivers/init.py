"""A project's first settings, from what is found in the project."""

import json
import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml

from scate.adapters import registry
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.errors import ScateError
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.layers import read_project_files
from scate.supervisor.settings.load import load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import Project, find_project
from scate.supervisor.workspace.targets import list_inner_projects

HEADING = "# Settings for scate. Flags override them, and `scate doctor` checks them."
OWN_LAYOUTS = "# Each project in this repository has its source roots and test folder found anew."


@dataclass(frozen=True)
class Setting:
    name: str
    value: object
    comment: str
    is_example: bool = False
    """It is written as a comment."""


def write_settings(repo: Path, flags: Mapping[str, object]) -> tuple[Path, str]:
    """Write the first settings. Return the file, and the text. `flags` are those the user gave."""
    _refuse_existing(repo)
    settings = load_settings(repo, None, flags)
    if settings.agent:
        choose_agent(settings)  # refuses a misspelt name
    project = find_project(repo, [], settings, scate_home())
    general = [
        *_describe_agent(settings, is_command_given=flags.get("agent_cmd") is not None),
        _describe_python(project, is_given=flags.get("python") is not None),
        Setting("budget", settings.budget, "dollars for a whole run"),
        Setting("max_turns", settings.max_turns, "turns for each target"),
    ]
    layout, pyproject = _describe_layout(project), repo / "pyproject.toml"
    if pyproject.is_file() and _append_table(pyproject, text := _write_toml(general, layout)):
        return pyproject, text
    is_taken = pyproject.is_file() or os.path.lexists(repo / "config.yaml")
    file = repo / ("scate.yaml" if is_taken else "config.yaml")
    with file.open("x", encoding="utf-8") as stream:
        stream.write(text := _write_yaml(general, layout))
    return file, text


def _refuse_existing(repo: Path) -> None:
    if os.path.lexists(repo / "scate.yaml"):
        raise ScateError(f"{repo / 'scate.yaml'} exists already. Edit it, or remove it first.")
    if existing := read_project_files(repo):
        place = existing[0].where(("scate",))
        raise ScateError(f"{place}: there are settings already. Edit them, or remove them first.")


def _append_table(file: Path, table: str) -> bool:
    """Add to a TOML file, in its own line ends, unless it would then be no valid TOML."""
    old = file.read_bytes()
    gap = "" if not old else "\n" if old.endswith(b"\n") else "\n\n"
    with suppress(UnicodeError, tomllib.TOMLDecodeError):
        added = (gap + table).replace("\n", "\r\n" if b"\r\n" in old else "\n").encode()
        tomllib.loads((old + added).decode("utf-8-sig"))
        with file.open("ab") as stream:
            stream.write(added)
        return True
    return False


def _describe_agent(settings: Settings, *, is_command_given: bool) -> Iterator[Setting]:
    if settings.agent_cmd is None:
        name = settings.agent or registry.find_on_path()
        yield Setting("agent", name or "claude", ", ".join(registry.CHOICES), is_example=not name)
    elif is_command_given:  # one from the user's own settings may hold a key
        yield Setting("agent_cmd", settings.agent_cmd, "gets each instruction on standard input")
    if settings.model:
        yield Setting("model", settings.model, "the agent's model")
    if settings.ladder:
        yield Setting("ladder", list(settings.ladder), "its models, cheapest first")


def _describe_python(project: Project, *, is_given: bool) -> Setting:
    """Name the interpreter. A path outside the project is written only if it was given."""
    found, meaning = Path(project.python.executable), "runs the project's tests"
    executable = found.parent.resolve() / found.name
    if executable.is_relative_to(project.checkout.top):
        return Setting("python", os.path.relpath(executable, project.root), meaning)
    if not is_given:
        default = "by default the active environment"
        return Setting("python", ".venv/bin/python", default, is_example=True)
    is_at_home = found.is_relative_to(Path.home())
    path = "~" / found.relative_to(Path.home()) if is_at_home else found
    return Setting("python", str(path), f"{meaning}; this path may hold on this machine only")


def _describe_layout(project: Project) -> list[Setting]:
    if list_inner_projects(project):
        return []
    return [
        Setting("source_roots", list(project.source_roots), "where code is imported from"),
        Setting("test_folder", project.test_folders[0], "where new tests go"),
    ]


def _write_toml(general: Sequence[Setting], layout: Sequence[Setting]) -> str:
    def write(setting: Setting, table: str = "") -> str:
        value = json.dumps(setting.value, ensure_ascii=False)  # which TOML reads alike
        return _comment(f"{table}{setting.name} = {value}", setting)

    inner = [write(each, "project.") for each in layout] or [OWN_LAYOUTS]
    return "\n".join(["[tool.scate]", HEADING, *map(write, general), *inner, ""])


def _write_yaml(general: Sequence[Setting], layout: Sequence[Setting]) -> str:
    def write(setting: Setting) -> str:
        value = setting.value
        # As an item of a flow list, a value is quoted only where it must be.
        style = '"' if isinstance(value, str) and not value.isprintable() else None
        listed = yaml.safe_dump(
            [value], default_flow_style=True, default_style=style, allow_unicode=True, width=1 << 20
        )
        return _comment(f"{setting.name}: {listed.strip()[1:-1]}", setting)

    mark = Setting("scate", 1, "marks this file as scate's")
    inner = ["project:", *(f"  {write(each)}" for each in layout)] if layout else [OWN_LAYOUTS]
    return "\n".join([HEADING, write(mark), *map(write, general), *inner, ""])


def _comment(line: str, setting: Setting) -> str:
    return f"{'# ' * setting.is_example}{line}  # {setting.comment}"
