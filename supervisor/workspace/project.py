"""The project's layout: its root, its interpreter, its source roots and its test folders."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch, fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.model import ProjectSettings, Settings
from scate.supervisor.workspace.checkout import (
    Checkout,
    find_checkout,
    list_files_to_copy,
    list_ignored,
    rebase,
)
from scate.supervisor.workspace.git import Git
from scate.supervisor.workspace.interpreter import Interpreter, find_interpreter
from scate.supervisor.workspace.pytest_config import PytestConfig, ask_pytest
from scate.supervisor.workspace.source_roots import (
    list_installed_roots,
    list_other_roots,
    list_plain_roots,
)

PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py")
NOT_SOURCE_FOLDERS = {
    *("doc", "docs", "documentation", "example", "examples", "benchmarks", "build", "migrations")
}
TOO_WIDE = ("", "py", "init__.py")
"""What is left, without wildcards, of patterns of `python_files` that take in source files."""
SIGN_OF_TESTS = re.compile(rb"def test|class Test|pytest|unittest|TestCase|\bassert\b")
TEST_FOLDER_NAME = re.compile(r"tests?|testing|specs?|\w+_tests?|tests?_\w+")


@dataclass(frozen=True)
class Project:
    """What was found of a project. All paths but `root` are relative to it."""

    checkout: Checkout
    root: Path
    """Where pytest runs."""
    python: Interpreter
    pytest: PytestConfig
    files: tuple[str, ...]
    source_roots: tuple[str, ...]
    test_folders: tuple[str, ...]
    first_roots: tuple[str, ...] = ()
    """The source roots that go first on the import path, where plain pytest would not put them."""
    lookalikes: tuple[str, ...] = ()
    """Source files with the names of tests, such as `ab_test.py`."""
    ignored: tuple[str, ...] = ()
    """Those of `files` that git ignores, so that a fresh clone lacks them."""

    @property
    def testpaths(self) -> tuple[str, ...]:
        """pytest's setting, which it heeds only in the folder of its file."""
        file = self.pytest.file
        return self.pytest.testpaths if file and file.parent == self.root else ()

    @property
    def plain_paths(self) -> tuple[str, ...]:
        """Where plain `pytest` looks."""
        return tuple(each for path in self.testpaths for each in _glob(self.root, path)) or (".",)

    @property
    def test_paths(self) -> tuple[str, ...]:
        """Where plain `pytest` looks, and the folder that new tests go to."""
        found, main = self.plain_paths, self.test_folders[0]
        return found if any(is_within(main, each) for each in found) else (*found, main)

    @cached_property
    def plain_roots(self) -> list[str]:
        """The folders of the project that plain pytest imports from."""
        return list_plain_roots(self.root, self.checkout.top, self.python, self.pytest)

    def holds(self, path: str) -> bool:
        """Whether the file is among those that are copied."""
        return path in self._file_set

    @cached_property
    def _file_set(self) -> frozenset[str]:
        return frozenset(self.files)

    def is_test_module(self, path: str) -> bool:
        return any(_matches(path, pattern) for pattern in self.pytest.python_files)

    def is_named_as_test(self, path: str) -> bool:
        """Whether custom, or a pattern of pytest's that leaves out source, calls it a test file."""
        if path in self.lookalikes:
            return False
        if re.fullmatch(r"(test_.*|.*_test|tests)\.py", os.path.basename(path)):
            return True
        patterns = (each for each in self.pytest.python_files if each.strip("*_.") not in TOO_WIDE)
        return path.endswith(".py") and any(_matches(path, each) for each in patterns)

    def is_test_side(self, path: str) -> bool:
        """Whether this is a test or a test's helper, rather than source."""
        if path.startswith("../"):
            return False
        in_folder = any(is_within(path, folder) for folder in self.test_folders)
        return in_folder or self.is_named_as_test(path) or os.path.basename(path) == "conftest.py"

    def is_source(self, path: str) -> bool:
        return path.endswith(".py") and not self.is_test_side(path)

    def spell(self, path: str) -> str:
        """Spell a path or a test's id as the user knows it."""
        file, separator, name = path.partition("::")
        return os.path.relpath(self.root / file, self.checkout.repo) + separator + name


def find_project(repo: Path, targets: Sequence[str], settings: Settings, home: Path) -> Project:
    """Find the one project that holds these targets."""
    checkout = find_checkout(repo)
    found, chosen = {}, settings.project
    for folder in find_nearest_projects(checkout.repo, targets):
        _refuse_inner_repository(checkout, folder)
        project = _describe(checkout, folder, settings, home)
        if outer := _find_workspace(project):
            project = _describe(checkout, outer, settings, home, project.python)
            chosen = _rebase_layout(chosen, folder, outer)
        found[project.root] = project
    if len(found) > 1:
        names = " and ".join(sorted(os.path.relpath(root, checkout.repo) for root in found))
        raise UsageError(f"The targets lie in separate projects ({names}). Run once for each.")
    return _add_layout(found.popitem()[1], chosen)


def is_within(path: str, folder: str) -> bool:
    """Whether a path is a folder or lies in it. Both are normal, and relative to one place."""
    return not path.startswith("../") and (folder == "." or f"{path}/".startswith(f"{folder}/"))


def matches_path(path: str, pattern: str) -> bool:
    """Whether a pattern names a file or a folder above it. With no slash, at any depth."""
    file, pattern = PurePosixPath(path), pattern.removeprefix("./").rstrip("/")
    places = map(str, (file, *file.parents[:-1])) if "/" in pattern else file.parts
    forms = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(place, form) for place in places for form in forms)


def find_nearest_projects(repo: Path, targets: Sequence[str]) -> list[Path]:
    """The folders, each with a file such as pyproject.toml, that are nearest above the targets."""
    roots = {_nearest_project(repo, repo / target.partition("::")[0]) for target in targets}
    return sorted(roots) or [repo]


def _describe(
    checkout: Checkout,
    root: Path,
    settings: Settings,
    home: Path,
    python: Interpreter | None = None,
) -> Project:
    """A project, without its layout."""
    python = python or find_interpreter(settings.python, root, checkout.top)
    config = ask_pytest(python, root, checkout.top, home / "cache")
    include = [rebase(pattern, root, checkout.top) for pattern in settings.project.also_copy]
    copied = list_files_to_copy(checkout, include, home)
    files = tuple(rebase(path, checkout.top, root) for path in copied)
    ignored = tuple(rebase(path, checkout.top, root) for path in list_ignored(checkout, copied))
    return Project(checkout, root, python, config, files, (), (), ignored=ignored)


def _find_workspace(member: Project) -> Path | None:
    """The folder above a project in which pytest is run to test it, if there is one."""
    file, repo = member.pytest.file, member.checkout.repo
    is_rootdir = bool(file and file.parent != member.root and file.is_relative_to(repo))
    outer = file.parent if file and is_rootdir else repo
    if outer == member.root:
        return None
    tests = [path for path in member.files if member.is_test_module(path)]
    if any(is_within(path, ".") for path in tests):
        if not is_rootdir:
            return None
    elif is_rootdir and member.pytest.testpaths:
        return outer
    folders = {os.path.dirname(path) for path in tests if not is_within(path, ".")}
    is_shared = any(_nearest_project(repo, member.root / each) == outer for each in folders)
    return outer if is_shared else None


def _rebase_layout(chosen: ProjectSettings, member: Path, top: Path) -> ProjectSettings:
    """Name the chosen folders from a workspace's top. They are the member's, if it has them."""

    def move(path: str) -> str:
        return rebase(path, member, top) if (member / path).is_dir() else path

    roots, tests = tuple(map(move, chosen.source_roots)), chosen.test_folder
    return chosen.model_copy(update={"source_roots": roots, "test_folder": tests and move(tests)})


def _add_layout(project: Project, chosen: ProjectSettings) -> Project:
    root, top = project.root, project.checkout.top
    if chosen.test_folder and not (root / chosen.test_folder).resolve().parent.is_relative_to(root):
        raise UsageError(
            f"project.test_folder must be a folder below {root}, not {chosen.test_folder}."
        )
    project = replace(project, lookalikes=tuple(_find_lookalikes(project)))
    folders = _find_test_folders(project)
    if chosen.test_folder:
        folders.insert(0, os.path.relpath((root / chosen.test_folder).resolve(), root))
    project = replace(project, test_folders=_unique(folders))
    if given := [_check_root(root, top, each) for each in chosen.source_roots]:
        # Where plain pytest has put one, it stays: any earlier, it could shadow other modules.
        first = [each for each in given if each not in project.plain_roots]
        return replace(project, source_roots=_unique(given), first_roots=_unique(first))
    code = [path for path in project.files if path.endswith(".py") and is_within(path, ".")]
    tests = [path for path in code if project.is_test_side(path) or project.is_test_module(path)]
    sources = [
        path
        for path in code
        if not project.is_test_side(path) and path.partition("/")[0] not in NOT_SOURCE_FOLDERS
    ]
    plain = project.plain_roots
    other = list_other_roots(root, plain, sources, tests)
    own = Path(chosen.installed_from or top).resolve()
    first = list_installed_roots(root, project.python, other, sources, own)
    return replace(project, source_roots=_unique([*other, *plain]), first_roots=tuple(first))


def _refuse_inner_repository(checkout: Checkout, root: Path) -> None:
    """Refuse a project in a submodule, whose tests no branch of the outer repository could hold."""
    if checkout.versioned and root != checkout.repo:
        top = Git(root).attempt("rev-parse", "--show-toplevel")
        if top and Path(top).resolve() != checkout.top:
            raise UsageError(f"{top} is a git repository of its own. Give it with --repo.")


def _nearest_project(repo: Path, target: Path) -> Path:
    target = target.resolve()
    for folder in (target, *target.parents):
        marked = any(os.path.isfile(folder / mark) for mark in PROJECT_MARKS)
        if folder.is_relative_to(repo) and marked and not (folder / "__init__.py").exists():
            return folder
    return repo


def _check_root(root: Path, top: Path, chosen: str) -> str:
    folder = (root / chosen).resolve()
    if not folder.is_dir() or not folder.is_relative_to(top):
        raise UsageError(f"project.source_roots: {chosen} is no folder of {root}. Correct it.")
    return os.path.relpath(folder, root)


def _find_lookalikes(project: Project) -> Iterator[str]:
    """Modules of a package that are named as tests, lie in no test folder, and define no test."""
    declared = [each for each in project.plain_paths if each != "."]
    for path in filter(project.is_named_as_test, project.files):
        is_aside = _outermost_test_folder(path) or any(is_within(path, each) for each in declared)
        if not is_aside and project.holds(f"{os.path.dirname(path)}/__init__.py"):
            with suppress(OSError):
                text = (project.root / path).read_bytes()
                if re.search(rb"(?m)^(def|class) ", text) and not SIGN_OF_TESTS.search(text):
                    yield path


def _find_test_folders(project: Project) -> list[str]:
    """Folders that hold tests, the likeliest home of new ones first."""
    named = (path for path in project.testpaths if not glob.has_magic(path))
    declared = [
        path for path in map(os.path.normpath, (*named, *project.plain_paths)) if path != "."
    ]
    files, is_named_as_test = project.files, project.is_named_as_test
    tests = [path for path in files if is_named_as_test(path) and not path.startswith("../")]
    found = {folder for path in tests if (folder := _outermost_test_folder(path))}
    for folder in declared:
        code = [path for path in files if path.endswith(".py") and is_within(path, folder)]
        mostly_tests = 2 * sum(map(is_named_as_test, code)) > len(code)
        awaits_tests = not code and TEST_FOLDER_NAME.fullmatch(PurePosixPath(folder).name)
        if awaits_tests or (mostly_tests and folder not in code):
            found.add(folder)
    collected = {each for each in found if any(is_within(each, path) for path in declared)}
    if not collected:  # tests that lie beside the code, where pytest looks nowhere else
        beside = [each for each in declared if any(path.startswith(f"{each}/") for path in tests)]
        collected = {f"{each}/tests" for each in beside[:1]}
    ranked = sorted(
        found | collected, key=lambda f: (f not in collected, f.count("/"), f != "tests", f)
    )
    is_clear = ranked and (len(ranked) == 1 or ranked[0] in collected or "/" not in ranked[0])
    return [*ranked, "tests"] if is_clear else ["tests", *ranked]


def _outermost_test_folder(path: str) -> str | None:
    folders = reversed(PurePosixPath(path).parents)
    return next((str(each) for each in folders if TEST_FOLDER_NAME.fullmatch(each.name)), None)


def _matches(path: str, pattern: str) -> bool:
    """Whether a path matches a pattern of `python_files`, as pytest has it."""
    if "/" in pattern:
        return fnmatch(f"/{path}", f"*/{pattern}")
    return fnmatch(os.path.basename(path), pattern)


def _glob(root: Path, pattern: str) -> list[str]:
    return sorted(map(os.path.normpath, glob.glob(pattern, root_dir=root, recursive=True)))


def _unique(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
