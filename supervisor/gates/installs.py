"""No test may rely on a package that was installed after the run began.

scate cannot take such a package out of the user's environment, so it hides it from the gates'
runs. What needs it then fails, however it gets at it, and nothing else does.
"""

import json
import re
from collections.abc import Collection, Iterable
from dataclasses import replace
from importlib.metadata import distributions

from packaging.utils import canonicalize_name

from scate.supervisor.model.work import Rejection
from scate.supervisor.workspace.interpreter import Interpreter
from scate.supervisor.workspace.launcher import Launcher


def refuse_installs(installed: Iterable[str]) -> list[Rejection]:
    """Object to the entries of site-packages that changed during a turn."""
    return [Rejection(name, "install nothing: the environment is the user's") for name in installed]


def hide_installs(launcher: Launcher, python: Interpreter, installed: Collection[str]) -> Launcher:
    """Return a launcher whose tests see neither the new modules nor their pytest plugins."""
    entries, plugins = set(installed), list[str]()
    known = set(map(canonicalize_name, python.packages))
    for package in distributions(path=[python.site_packages]) if installed else ():
        own = {file.parts[0] for file in package.files or ()}
        if canonicalize_name(package.name or "") in known:
            entries -= own  # it was only upgraded
        elif not own.isdisjoint(installed):
            plugins += (
                f"-pno:{each.name}" for each in package.entry_points.select(group="pytest11")
            )
    if not entries:
        return launcher
    hidden = json.dumps([python.site_packages, sorted(set(map(_module_of, entries)))])
    env = {**launcher.env, "SCATE_HIDDEN": hidden}
    return replace(launcher, env=env, pytest_args=(*launcher.pytest_args, *plugins))


def blame_installs(rejection: Rejection, installed: Collection[str]) -> Rejection:
    """Say why a module is missing, since the agent has seen it work."""
    if not (module := find_missed_install(rejection, installed)):
        return rejection
    reason = f"it needs {module}, which the project does not have: it was installed in this run"
    return Rejection(rejection.what, reason)


def find_missed_install(rejection: Rejection, installed: Collection[str]) -> str:
    """The hidden module for lack of which something was rejected, or ""."""
    missing = re.search(r"(?:No module named|could not import) '(\w+)", rejection.reason)
    return missing[1] if missing and missing[1] in map(_module_of, installed) else ""


def _module_of(entry: str) -> str:
    return entry.partition(".")[0]
