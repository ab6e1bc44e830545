"""Running pytest under conditions. It works alike with and without the sandbox."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from scate.supervisor.model.results import SuiteRun
from scate.supervisor.python.portability.conditions import Condition
from scate.supervisor.python.portability.dependencies import list_package_folders
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.launcher import Launcher
from scate.supervisor.workspace.workspace import Workspace

PLAN_VARIABLE = "SCATE_CONDITIONS"


def run_under(
    workspace: Workspace,
    launcher: Launcher,
    selection: PytestSelection,
    conditions: Sequence[Condition],
    should_stop: Callable[[], bool] = lambda: False,
) -> SuiteRun:
    """Run tests of the copy as it now stands. With no conditions, this is `run_tests`."""
    with _impose(workspace, launcher, conditions) as changed:
        return run_tests(changed, selection, should_stop)


@contextmanager
def _impose(
    workspace: Workspace, launcher: Launcher, conditions: Sequence[Condition]
) -> Iterator[Launcher]:
    if not conditions:
        yield launcher
        return
    launcher = _move_project(workspace, launcher, conditions)
    plan = {name: value for each in conditions for name, value in each.disguise.items()}
    plan["absent"] = [module for each in conditions for module in each.absent_modules]
    plan["packages"] = list_package_folders(workspace.project.python)
    with tempfile.TemporaryDirectory(dir=launcher.scratch, ignore_cleanup_errors=True) as folder:
        if "user" in plan:
            plan["home"] = home = str(workspace.copy_home(Path(folder, str(plan["user"]))))
            launcher = _add_alias(launcher, home, launcher.env["HOME"])
            launcher = replace(launcher, env={**launcher.env, "HOME": home})
        env: dict[str, str | None] = dict(launcher.env)
        for each in conditions:
            env |= each.env
            _write_programs(Path(folder, "bin"), each)
        env["PATH"] = f"{folder}/bin{os.pathsep}{env['PATH']}"
        env["SCATE_UNSEEN"] = f"{env['SCATE_UNSEEN']} {PLAN_VARIABLE}"
        env[PLAN_VARIABLE] = json.dumps(plan | {"started": time.time()})
        args = (arg for each in conditions for arg in each.pytest_args)
        yield replace(
            launcher,
            env={name: value for name, value in env.items() if value is not None},
            pytest_args=(*launcher.pytest_args, *args),
        )


def _move_project(
    workspace: Workspace, launcher: Launcher, conditions: Sequence[Condition]
) -> Launcher:
    name = next((each.folder for each in conditions if each.folder), "")
    absent = [path for each in conditions for path in each.absent_files]
    if not (name or absent):
        return launcher
    copy = workspace.copy
    top = launcher.scratch / "mirrors" / (name or copy.top.name)
    copy.mirror(top, absent)
    moved = workspace.launcher_at(top / copy.root.relative_to(copy.top))
    env = {**launcher.env, **moved.env}
    launcher = replace(launcher, root=moved.root, source_roots=moved.source_roots, env=env)
    return _add_alias(launcher, str(top), str(copy.top))


def _add_alias(launcher: Launcher, path: str, usual: str) -> Launcher:
    """Keep the ids of tests as they are where `path` is the usual one."""
    aliases = {path: usual, **json.loads(launcher.env["SCATE_ALIASES"])}
    return replace(launcher, env={**launcher.env, "SCATE_ALIASES": json.dumps(aliases)})


def _write_programs(folder: Path, condition: Condition) -> None:
    for name, script in condition.programs.items():
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
