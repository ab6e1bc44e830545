"""Rewriting the new files: cut down to the kept tests, then put through the project's formatter."""

import os
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from scate.adapters import process
from scate.supervisor.errors import ScateError
from scate.supervisor.model.results import file_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.edit.merge import keep_additions
from scate.supervisor.python.edit.names import find_identifiers
from scate.supervisor.python.edit.prune import prune_unused
from scate.supervisor.python.edit.remove import has_tests, remove_tests
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode, encode, is_imported
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.project import Project
from scate.supervisor.workspace.workspace import Workspace


def compact(observer: Observer, work: Work, kept: Collection[str]) -> dict[str, bytes]:
    """Cut the files down to the `kept` tests and the suspected bugs."""
    return cut_tests(observer, work, work.tests.keys() - work.bugs.keys() - set(kept))


def cut_tests(observer: Observer, work: Work, doomed: set[str]) -> dict[str, bytes]:
    """Take these tests out of the files, with the helpers that only they use."""
    return _drop_unused_helpers(observer.workspace, _drop_tests(observer, work, doomed))


def _drop_unused_helpers(workspace: Workspace, files: Files) -> dict[str, bytes]:
    project, copy, files = workspace.project, workspace.copy, dict(files)
    helpers = [path for path in files if not project.is_test_module(path)]
    # Test modules may use a conftest.py, that a helper module, and that a data file.
    for path in sorted(
        helpers, key=lambda p: (not p.endswith("conftest.py"), not p.endswith(".py"))
    ):
        others = [decode(data) for p, data in files.items() if p != path and p.endswith(".py")]
        original, file = copy.original(path), PurePosixPath(path)
        if file.name == "__init__.py":
            continue
        if file.name != "conftest.py" and original is None:
            names = (file.stem, *(() if file.suffix == ".py" else [file.parent.name, file.suffix]))
            if not any(name and name in text for name in names for text in others):
                del files[path]
                continue
        if file.suffix == ".py":
            used = set().union(*map(find_identifiers, others))
            text = prune_unused(decode(files[path]), decode(original), used)
            files[path] = encode(text, like=files[path])
            if files[path] == original or not text.strip():
                del files[path]
    return files


def _drop_tests(observer: Observer, work: Work, doomed: set[str]) -> dict[str, bytes]:
    files, existing = dict(work.files), observer.baseline.collected
    for path in set(map(file_of, doomed)):
        collected = [t.partition("::")[2] for t in (*existing, *work.tests) if file_of(t) == path]
        going = [name for name in collected if f"{path}::{name}" in doomed]
        original = decode(observer.workspace.copy.original(path))
        text = remove_tests(
            decode(files[path]), going, collected, original, hide_inherited=False
        ).text
        files[path] = encode(text, like=files[path])
        if text == original or not (has_tests(text) or is_imported(path, files)):
            del files[path]
    return files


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
