"""A private copy of a project, and the means to run its tests there."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from scate.adapters.base import Command
from scate.supervisor.errors import ScateError
from scate.supervisor.model.run import Carried
from scate.supervisor.model.serial import from_plain
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.settings.model import MAY_HOLD_KEYS, Settings
from scate.supervisor.workspace.background import end_background
from scate.supervisor.workspace.copy import PrivateCopy, remove
from scate.supervisor.workspace.interpreter import (
    COVERAGE,
    coverage_overlay,
    overlay,
    pytest_overlay,
)
from scate.supervisor.workspace.launcher import Launcher, run_in_probe
from scate.supervisor.workspace.project import Project
from scate.supervisor.workspace.sandbox import (
    TMPDIR,
    Sandbox,
    find_sandbox,
    list_link_folders,
    select_variables,
)
from scate.supervisor.workspace.targets import source_root

AHEAD = "ahead"
OLD = "old"
CASES = "cases.json"
"""Tells the probe the names of the baseline's parametrized tests."""
CHECKS = "checks.json"
CHECKS_COPY = "checks"
CHECK_COMMAND = "./.scate/check"
TEST_COMMAND = "./.scate/test"
PYTHON_COMMAND = "./.scate/python"
REMOVE_COMMAND = "./.scate/rm"
REMOVE_TESTS = """\
import pathlib, sys
folders = [pathlib.Path(folder).resolve() for folder in {folders!r}]
for path in (pathlib.Path(word) for word in sys.argv[1:] if not word.startswith("-")):
    place = path.parent.resolve() / path.name
    if path.is_dir() or not any(folder in place.parents for folder in folders):
        sys.exit(f"{{path}} is not a file in a test folder, so it stays.")
    path.unlink(missing_ok=True)
"""


@dataclass(frozen=True)
class Workspace:
    project: Project
    settings: Settings
    folder: Path
    cache: Path
    sandbox: Sandbox
    source_roots: tuple[str, ...]
    aliases: tuple[str, ...] = ()
    """What results call each of `private_folders`, so that they hold in every copy of the project.

    Without aliases, as in a workspace of store format 2 or earlier, they go by their own paths.
    """
    carried: Carried | None = None

    @property
    def run(self) -> str:
        """The id of the run whose folder this is."""
        return self.folder.name

    @cached_property
    def copy(self) -> PrivateCopy:
        checkout = self.project.checkout
        # pytest takes brackets in a path for parameters, and Python a colon for a separator.
        top = self.folder / "copy" / re.sub(r"[][:]", "_", checkout.top.name or "root")
        root = top / self.project.root.relative_to(checkout.top)
        return PrivateCopy(top, root, self.folder / "history", self.cache / "bytecode")

    @property
    def private_folders(self) -> tuple[str, ...]:
        """The paths that a test can see, and that differ from copy to copy."""
        return str(self.copy.top), str(self.folder / "scratch")

    @property
    def installed_from(self) -> Path:
        """The tree that an editable install points at."""
        return Path(self.settings.project.installed_from or self.project.checkout.top)

    @property
    def ahead(self) -> Path:
        """The folder of a second copy, in which work is done while the agent thinks."""
        return self.folder / AHEAD

    @property
    def cores(self) -> int:
        """How many processes may run tests at once."""
        return self.settings.mutation.workers or count_cores()

    @cached_property
    def launcher(self) -> Launcher:
        return self.launcher_at(self.copy.root)

    @property
    def plain_launcher(self) -> Launcher:
        """The launcher with all of the project's options that can change how a test ends."""
        args = self._make_pytest_args(self.project.pytest.plain_options)
        return replace(self.launcher, pytest_args=args)

    def python_with(self, requirements: Sequence[str]) -> Command:
        extra = [overlay(self.project.python, requirements, self.cache)] if requirements else []
        return self.launcher_at(self.copy.root, [*self._list_roots(), *extra]).command()

    def launcher_at(
        self, root: Path, extra: Sequence[Path] = (), home: Path | None = None
    ) -> Launcher:
        """Make a launcher for a tree. In the sandbox, `home` stands in for the private HOME."""
        python, copy = self.project.python, self.copy
        scratch = self.folder / "scratch"
        wrapper = self.sandbox.wrap(
            readable=[
                *map(Path, (*python.prefixes, *python.path)),
                *(*list_link_folders(Path(python.executable)), self.project.checkout.top),
                *(self.installed_from, self.cache, self.folder / "probe", self.folder / CASES),
                self.folder / OLD,
            ],
            writable=[copy.top, scratch, copy.bytecode],
            frozen=[copy.top / ".git", copy.root / ".scate"],
            stand_ins=[(home, scratch / "home")] if home else [],
        )
        return Launcher(
            root,
            scratch,
            (*wrapper, python.executable),
            self._make_environment(root, extra),
            self._make_pytest_args(self.project.pytest.options),
            self.project.test_paths,
            self.settings.tests.memory_mb,
            self.project.plain_paths,
            self.project.pytest.coverage_file,
            tuple(Path(os.path.normpath(root / each)) for each in self.source_roots),
        )

    def restore_test_command(self, packages: Sequence[str] = ()) -> None:
        """Write the agent's commands afresh: to run tests, to try Python, and to remove a test."""
        root, removal = self.copy.root, REMOVE_TESTS.format(folders=self.project.test_folders)
        self.write_test_command(root / TEST_COMMAND, root, packages)
        old = shlex.quote(str(self.folder / OLD / "python"))
        switch = f'[ "$1" = --old ] && shift && exec {old} "$@"'
        self.write_command(root / PYTHON_COMMAND, root, [], self._list_roots(), switch)
        self.write_command(root / REMOVE_COMMAND, root, ["-I", "-S", "-c", removal])

    def write_test_command(self, script: Path, root: Path, packages: Sequence[str] = ()) -> None:
        """Write a script that runs pytest as scate does, for the agent's own use."""
        args = self._make_pytest_args(self.project.pytest.options)
        extra = [overlay(self.project.python, packages, self.cache)] if packages else []
        self.write_command(script, root, [*run_in_probe("launch"), *args], extra)

    def write_old_side(self, files: Mapping[str, bytes | None]) -> tuple[Path, Path]:
        """Lay out the project as these files make it, for the agent. Return it and its Python."""
        remove(folder := self.folder / OLD)
        folder.mkdir()
        root = self.copy.export(folder) / self.copy.root.relative_to(self.copy.top)
        for path in files:
            remove(root / path)
        for path, content in files.items():
            if content is not None:
                (root / path).parent.mkdir(parents=True, exist_ok=True)
                (root / path).write_bytes(content)
        # A script that ran from its own folder could import today's code from beside it.
        piped = '[ -f "$1" ] && exec <"$1" && shift && set -- - "$@"'
        roots = [root / each for each in self.source_roots]
        self.write_command(folder / "python", root, [], roots, piped)
        return root, folder / "python"

    def write_command(
        self,
        script: Path,
        root: Path,
        args: Sequence[str],
        path: Sequence[Path] = (),
        first_line: str = "",
    ) -> None:
        """Write a script that starts the project's Python, contained, with `args` and its own."""
        launcher = self.launcher_at(root, path)
        *wrapper, python = launcher.python
        env = shlex.join(["env", "-i", *(f"{k}={v}" for k, v in launcher.env.items())])
        call = shlex.join([python, *args]) + ' "$@"'
        lines = ["#!/bin/sh", first_line, f"cd {shlex.quote(str(root))} || exit"]
        if wrapper:
            contained = f"{env} {shlex.join(wrapper)}"
            lines += ["# An agent's own sandbox may not let another start inside it."]
            lines += [f"{contained} true 2>/dev/null && exec {contained} {call}"]
        if wrapper and self.settings.sandbox.mode == "required":
            lines += ["echo 'The sandbox cannot start here, so tests cannot run.' >&2; exit 1"]
        else:
            # Only scate's sandbox has a /tmp of its own. In Codex's, /tmp is read-only.
            tmpdir = shlex.quote(f"TMPDIR={launcher.scratch / 'tmp'}")
            lines += [f"exec {env} {tmpdir} {call}"]
        remove(script.parent if script.parent.is_symlink() else script)
        script.parent.mkdir(exist_ok=True)
        script.write_text("\n".join(lines) + "\n")
        script.chmod(0o700)

    def copy_home(self, folder: Path) -> Path:
        """Fill a folder with what the private HOME holds, for one run to have to itself."""
        with suppress(shutil.Error):  # it copies all but sockets and the like
            shutil.copytree(self.folder / "scratch/home", folder, symlinks=True, dirs_exist_ok=True)
        return folder

    def clear_scratch(self) -> None:
        """Empty the private HOME, the temporary folder and the caches of pytest's plugins."""
        remove(scratch := self.folder / "scratch")
        for name in ("home", "tmp"):
            (scratch / name).mkdir(parents=True)

    def discard(self) -> None:
        end_background(self.ahead)
        for path in list_copy_paths(self.folder, self.cache):
            remove(path)

    def _list_roots(self) -> list[Path]:
        """The import path for what runs without pytest, which would see to it."""
        return [self.copy.root / each for each in self.source_roots]

    def _make_environment(self, root: Path, extra: Sequence[Path]) -> dict[str, str]:
        python, scratch = self.project.python, self.folder / "scratch"
        env = select_variables(self.settings.sandbox)
        inherited = [os.path.abspath(p) for p in os.environ.get("PYTHONPATH", "").split(":") if p]
        path = [self.folder / "probe", *(root / each for each in self.project.first_roots), *extra]
        if not python.has("coverage", COVERAGE):
            path.append(coverage_overlay(python, self.cache))
        own = os.pathsep.join(map(os.path.abspath, path))
        checkout = self.project.checkout.top
        # Not the plain roots, unless the user names them: plain pytest keeps them from children.
        plain = () if self.settings.project.source_roots else self.project.plain_roots
        spare = [os.path.normpath(root / each) for each in self.source_roots if each not in plain]
        aliases = dict(zip(self.private_folders, self.aliases, strict=False))
        pytest_folder = "" if python.has("pytest") else str(pytest_overlay(python, self.cache))
        unseen = {
            "SCATE_ALIASES": json.dumps(aliases, ensure_ascii=False),
            "SCATE_ARGUMENTS": json.dumps(self.settings.tests.pytest_args),
            "SCATE_CHECKOUT": str(self.installed_from),
            "SCATE_COPY": os.path.normpath(root / os.path.relpath(checkout, self.project.root)),
            "SCATE_MEMORY_MB": str(self.settings.tests.memory_mb),
            "SCATE_OVERLAY": pytest_folder,
            "SCATE_PATH": own,
            "SCATE_SPARE_ROOTS": os.pathsep.join(spare),
            "SCATE_TEST_SECONDS": f"{self.settings.tests.timeout:g}",
            "PYTHONUSERBASE": python.user_base,
            "PYTHONPYCACHEPREFIX": str(self.copy.bytecode),
            "PYTHONHASHSEED": "0",
        }
        return {
            **env,
            **unseen,
            "SCATE_UNSEEN": " ".join([*unseen, "SCATE_HIDDEN", "SCATE_TREE_"]),
            "PATH": os.pathsep.join([os.path.dirname(python.executable), env.get("PATH", "/bin")]),
            "HOME": str(scratch / "home"),
            "TMPDIR": TMPDIR if self.sandbox.bubblewrap else str(scratch / "tmp"),
            "PYTHONPATH": os.pathsep.join([own, *inherited]),
            "HYPOTHESIS_STORAGE_DIRECTORY": str(scratch / "hypothesis"),
        }

    def _make_pytest_args(self, options: Sequence[str]) -> tuple[str, ...]:
        config = self.project.pytest
        # Named, or pytest would search above the copy and find some other project's settings.
        file = os.path.relpath(config.file, self.project.root) if config.file else os.devnull
        rootdir = os.path.dirname(file) if config.file else ""
        given = (*options, *self.settings.tests.pytest_args)
        # Without its plugin, this would be an unknown option, which strict settings refuse.
        has_cache = not any(option.endswith("no:cacheprovider") for option in given)
        cache = ("-o", f"cache_dir={self.folder / 'scratch/pytest-cache'}") if has_cache else ()
        return (
            *("-c", file, f"--rootdir={rootdir or '.'}", f"--confcutdir={rootdir or '.'}"),
            *("-o", "addopts=", "-p", "no:randomly", "-p", "no:sugar"),
            *("-W", "ignore:No files were found in testpaths"),  # a project may have no tests yet
            *cache,
            *given,
        )


def locate_workspace(
    project: Project, targets: Sequence[TargetSpec], settings: Settings, folder: Path, cache: Path
) -> Workspace:
    """Decide where a workspace lies and how its tests will run. Nothing is written yet."""
    if os.pathsep in f"{folder}{project.root.relative_to(project.checkout.top)}":
        raise ScateError(f"Python cannot import from a path with '{os.pathsep}' in it. Rename it.")
    one_a_folder = {os.path.dirname(each.path): each.path for each in targets}.values()
    roots = [*project.source_roots, *(source_root(project, path) for path in one_a_folder)]
    sandbox = find_sandbox(settings.sandbox)
    found = Workspace(project, settings, folder.resolve(), cache.resolve(), sandbox, ())
    aliases = (str(found.installed_from), "<scratch>")
    return replace(found, source_roots=tuple(dict.fromkeys(roots)), aliases=aliases)


def count_cores() -> int:
    """Count the cores that this process may use, which may be fewer than the machine's."""
    if sys.platform != "linux":
        return os.cpu_count() or 1
    groups = Path("/proc/self/cgroup")  # a kernel without control groups has no such file
    group = re.search(r"(?m)^0::/(.*)", groups.read_text()) if groups.exists() else None
    quotas = list_cpu_quotas(Path("/sys/fs/cgroup"), Path(group[1] if group else ""))
    return min([len(os.sched_getaffinity(0)), *quotas])


def list_cpu_quotas(top: Path, group: Path) -> Iterator[int]:
    """The cores, rounded up, that a control group and those above it allow, as in a container."""
    files = [[top / each / "cpu.max"] for each in (group, *group.parents)]
    files.append([top / "cpu/cpu.cfs_quota_us", top / "cpu/cpu.cfs_period_us"])  # version 1
    for names in files:
        with suppress(OSError, ValueError):  # there is no such group, or its quota is "max"
            quota, period = (int(word) for name in names for word in name.read_text().split())
            if quota > 0:
                yield -(-quota // period)


def list_copy_paths(folder: Path, cache: Path) -> list[Path]:
    """List what a workspace in `folder` has left on the disk, apart from what its run delivered."""
    names = ("copy", "history", "scratch", "probe", CASES, "agent", AHEAD, OLD, CHECKS, CHECKS_COPY)
    own = (folder / name for name in (*names, os.path.basename(CHECK_COMMAND)))
    bytecode = cache / "bytecode" / folder.relative_to(folder.anchor)
    return [path for path in (*own, *folder.glob("transcript*"), bytecode) if path.exists()]


def workspace_to_json(workspace: Workspace) -> str:
    """Write a workspace as JSON, without pydantic, which refuses file names that are not UTF-8."""
    settings = workspace.settings.model_dump(mode="json", exclude=MAY_HOLD_KEYS)
    return json.dumps(asdict(workspace) | {"settings": settings}, default=str)


def workspace_from_json(text: str) -> Workspace:
    return from_plain(Workspace, json.loads(text))
