"""A first settings file, from what is found in the project."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

import yaml

from scate.adapters import registry
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.errors import ScateError
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.load import in_project, load_settings
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.project import Project, find_project
from scate.supervisor.workspace.targets import inner_projects


def write_settings(repo: Path, flags: Mapping[str, object]) -> Path:
    """Write a first settings file, and return it. `flags` are the settings that the user gave."""
    file = _choose_file(repo)
    settings = load_settings(repo, None, flags)
    if settings.agent:
        choose_agent(settings)  # refuses a misspelt name
    project = find_project(repo, [], settings, scate_home())
    lines = [
        "# Settings for scate. Flags override them, and `scate doctor` checks them.",
        _format_line("scate", 1, "marks this file as scate's"),
        *_describe_agent(settings, is_command_given=flags.get("agent_cmd") is not None),
        _describe_python(project, is_given=flags.get("python") is not None),
        _format_line("budget", settings.budget, "dollars for a whole run"),
        _format_line("max_turns", settings.max_turns, "turns for each target"),
        *_describe_layout(project),
    ]
    with file.open("x", encoding="utf-8") as stream:
        stream.write("\n".join(lines) + "\n")
    return file


def _choose_file(repo: Path) -> Path:
    if os.path.lexists(repo / "scate.yaml"):
        raise ScateError(f"{repo / 'scate.yaml'} exists already. Edit it, or remove it first.")
    if existing := in_project(repo):
        place = existing[0].where(("scate",))
        raise ScateError(f"{place}: there are settings already. Edit them, or remove them first.")
    return repo / ("scate.yaml" if os.path.lexists(repo / "config.yaml") else "config.yaml")


def _describe_agent(settings: Settings, *, is_command_given: bool) -> Iterator[str]:
    choices = ", ".join(registry.CHOICES)
    if settings.agent_cmd is None:
        name = settings.agent or registry.find_on_path()
        yield (
            _format_line("agent", name, choices)
            if name
            else "# " + _format_line("agent", "claude", choices)
        )
    elif is_command_given:  # one from the user's own settings may hold a key
        yield _format_line(
            "agent_cmd", settings.agent_cmd, "gets each instruction on standard input"
        )
    if settings.model:
        yield _format_line("model", settings.model, "the agent's model")
    if settings.ladder:
        yield _format_line("ladder", list(settings.ladder), "its models, cheapest first")


def _describe_python(project: Project, *, is_given: bool) -> str:
    """The interpreter's line. A path outside the project is written only if it was given."""
    found, meaning = Path(project.python.executable), "runs the project's tests"
    executable = found.parent.resolve() / found.name
    if executable.is_relative_to(project.checkout.top):
        return _format_line("python", os.path.relpath(executable, project.root), meaning)
    if not is_given:
        return "# " + _format_line(
            "python", ".venv/bin/python", "by default the active environment"
        )
    is_at_home = found.is_relative_to(Path.home())
    path = "~" / found.relative_to(Path.home()) if is_at_home else found
    return _format_line("python", str(path), f"{meaning}; this path may hold on this machine only")


def _describe_layout(project: Project) -> Iterator[str]:
    if inner_projects(project):
        yield "# Each project in this repository has its source roots and test folder found anew."
        return
    yield "project:"
    yield "  " + _format_line(
        "source_roots", list(project.source_roots), "where code is imported from"
    )
    yield "  " + _format_line("test_folder", project.test_folders[0], "where new tests go")


def _format_line(name: str, value: object, comment: str) -> str:
    # As an item of a flow list, a value is quoted only where it must be.
    style = '"' if isinstance(value, str) and not value.isprintable() else None
    listed = yaml.safe_dump(
        [value], default_flow_style=True, default_style=style, allow_unicode=True, width=1 << 20
    )
    return f"{name}: {listed.strip()[1:-1]}  # {comment}"
