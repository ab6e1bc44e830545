"""Putting new files through the project's formatter."""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from scate.adapters import process
from scate.supervisor.errors import ScateError
from scate.supervisor.python.edit.merge import keep_additions
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode, encode
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.project import Project
from scate.supervisor.workspace.workspace import Workspace

SECONDS = 120
RUFF_FIX = ("ruff", "check", "--no-cache", "--fix", "--exit-zero", "--force-exclude")
RUFF_FORMAT = ("ruff", "format", "--no-cache", "--force-exclude")


def format_files(observer: Observer, files: Files) -> dict[str, bytes]:
    copy, paths = observer.workspace.copy, [path for path in files if path.endswith(".py")]
    commands = (
        list(_find_formatters(observer.workspace.project)) if observer.settings.tests.format else []
    )
    if not commands or not paths:
        return dict(files)
    copy.stage(files)
    for command in commands:
        if problem := _run_formatter(observer.workspace, command, paths):
            observer.log.warning(f"{command[0]} was not applied to the new tests", cause=problem)
    done = {path: copy.read(path) or files[path] for path in paths}
    return {
        **files,
        **{path: _spare_own_lines(copy.original(path), new) for path, new in done.items()},
    }


def _find_formatters(project: Project) -> Iterator[tuple[str, ...]]:
    folders = {project.root, project.checkout.top}
    tools = {
        name for each in folders for name in _read_toml(each / "pyproject.toml").get("tool", {})
    }
    files = {name for each in folders for name in os.listdir(each)}
    hooks = "".join(
        file.read_text(errors="replace")
        for each in folders
        if (file := each / ".pre-commit-config.yaml").is_file()
    )

    def uses(tool: str, *own_files: str) -> bool:
        return tool in tools or f"id: {tool}" in hooks or not files.isdisjoint(own_files)

    if uses("ruff", "ruff.toml", ".ruff.toml"):
        yield RUFF_FIX
    if uses("isort", ".isort.cfg"):
        yield ("isort",)
    if uses("black"):
        yield ("black",)
    elif uses("ruff", "ruff.toml", ".ruff.toml"):
        yield RUFF_FORMAT


def _run_formatter(workspace: Workspace, command: tuple[str, ...], paths: list[str]) -> str:
    """Run one tool over these files, and return what went wrong, if anything."""
    tool = command[0]
    try:
        python = workspace.python_with([] if workspace.project.python.has(tool) else [tool])
    except ScateError as error:
        return str(error)
    argv = (*python.argv, "-m", *command, *(f"./{path}" for path in paths))
    ended = process.run(replace(python, argv=argv), timeout=SECONDS)
    return "" if ended.status == 0 else ended.stderr.strip()[-300:] or str(ended.ending)


def _spare_own_lines(original: bytes | None, new: bytes) -> bytes:
    """Keep the user's own lines as they were, formatted or not."""
    if not original:
        return new
    return encode(keep_additions(decode(original), decode(new)).text, like=original)


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text("utf-8-sig")) if file.is_file() else {}
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise ScateError(f"{file} is not valid TOML: {error}. Fix it and run again.") from None
