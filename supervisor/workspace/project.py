"""The project's layout: its root, its interpreter, its source roots and its test folders."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import cached_property
from pathlib import Path, PurePosixPath

from scate.supervisor.errors import UsageError
from scate.supervisor.settings.model import Settings
from scate.supervisor.workspace.checkout import Checkout, files_to_copy, find_checkout, rebase
from scate.supervisor.workspace.git import Git
from scate.supervisor.workspace.interpreter import Interpreter, find_interpreter
from scate.supervisor.workspace.pytest_config import PytestConfig, find_pytest_config, read_toml

PROJECT_MARKS = ("pyproject.toml", "setup.py", "setup.cfg", "manage.py")
USUAL_SOURCE_ROOTS = ("src", "lib", "python")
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

    @property
    def test_paths(self) -> tuple[str, ...]:
        """What plain `pytest` collects, and the folder that new tests go to."""
        found = [each for path in self.pytest.testpaths for each in _glob(self.root, path)]
        if not found:
            return (".",)
        main = self.test_folders[0]
        return (*found, *(() if any(is_within(main, each) for each in found) else [main]))

    def holds(self, path: str) -> bool:
        """Whether the file is among those that are copied."""
        return path in self._file_set

    @cached_property
    def _file_set(self) -> frozenset[str]:
        return frozenset(self.files)

    def is_test_module(self, path: str) -> bool:
        name = os.path.basename(path)
        return any(fnmatch(name, pattern) for pattern in self.pytest.python_files)

    def is_test_side(self, path: str) -> bool:
        """Whether this is a test or a test's helper, rather than source."""
        if path.startswith("../"):
            return False
        in_folder = any(is_within(path, folder) for folder in self.test_folders)
        return in_folder or _is_named_as_test(path) or os.path.basename(path) == "conftest.py"

    def shown(self, path: str) -> str:
        """A path or a test's id as the user knows it."""
        file, separator, name = path.partition("::")
        return os.path.relpath(self.root / file, self.checkout.repo) + separator + name


def find_project(repo: Path, targets: Sequence[str], settings: Settings, home: Path) -> Project:
    checkout = find_checkout(repo)
    root = project_root(checkout.repo, targets)
    _refuse_inner_repository(checkout, root)
    python = find_interpreter(settings.python, root, checkout.top)
    config = find_pytest_config(root, checkout.top)
    include = [rebase(pattern, root, checkout.top) for pattern in settings.project.also_copy]
    copied = files_to_copy(checkout, include, home)
    files = tuple(rebase(path, checkout.top, root) for path in copied)
    roots = [_check_root(root, checkout.top, each) for each in settings.project.source_roots]
    roots = roots or _source_roots(root, checkout.top, python, config)
    chosen = settings.project.test_folder
    if chosen and not (root / chosen).resolve().parent.is_relative_to(root):
        raise UsageError(f"project.test_folder must be a folder below {root}, not {chosen}.")
    folders = [os.path.relpath((root / chosen).resolve(), root)] if chosen else []
    folders += _test_folders(files, config)
    return Project(checkout, root, python, config, files, _unique(roots), _unique(folders))


def is_within(path: str, folder: str) -> bool:
    """Both paths are normal, and relative to the same folder."""
    return not path.startswith("../") and (folder == "." or f"{path}/".startswith(f"{folder}/"))


def project_root(repo: Path, targets: Sequence[str]) -> Path:
    roots = {_nearest_project(repo, repo / target.partition("::")[0]) for target in targets}
    if len(roots) > 1:
        names = " and ".join(sorted(os.path.relpath(root, repo) for root in roots))
        raise UsageError(f"The targets lie in separate projects ({names}). Run once for each.")
    return roots.pop() if roots else repo


def _refuse_inner_repository(checkout: Checkout, root: Path) -> None:
    """No branch of the outer repository could hold tests that lie in a submodule."""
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


def _source_roots(root: Path, top: Path, python: Interpreter, config: PytestConfig) -> list[str]:
    environment = [prefix for prefix in python.prefixes if Path(prefix).is_relative_to(top)]
    folders = [
        *(root / name for name in _declared_roots(root)),
        *(root / n for n in USUAL_SOURCE_ROOTS if not (root / n / "__init__.py").exists()),
        *(config.file.parent / each for each in config.pythonpath if config.file),
        # Editable installs, of this project or of its neighbours in a monorepo.
        *(Path(each) for each in python.path if not each.startswith(tuple(environment))),
        root,
    ]
    real = [folder.resolve() for folder in folders if folder.is_dir()]
    return [os.path.relpath(folder, root) for folder in real if folder.is_relative_to(top)]


def _declared_roots(root: Path) -> Iterator[str]:
    tool = read_toml(root / "pyproject.toml").get("tool", {})
    setuptools = tool.get("setuptools", {})
    yield from filter(None, [setuptools.get("package-dir", {}).get("")])
    if isinstance(packages := setuptools.get("packages"), dict):
        yield from packages.get("find", {}).get("where", ())
    yield from (
        each["from"] for each in tool.get("poetry", {}).get("packages", ()) if "from" in each
    )


def _test_folders(files: Sequence[str], config: PytestConfig) -> list[str]:
    """Folders that hold tests, the likeliest home of new ones first."""
    declared = [os.path.normpath(path) for path in config.testpaths]
    tests = [path for path in files if _is_named_as_test(path) and not path.startswith("../")]
    found = {folder for path in tests if (folder := _outermost_test_folder(path))}
    for folder in declared:
        code = [path for path in files if path.endswith(".py") and is_within(path, folder)]
        mostly_tests = 2 * sum(map(_is_named_as_test, code)) > len(code)
        awaits_tests = not code and TEST_FOLDER_NAME.fullmatch(PurePosixPath(folder).name)
        if awaits_tests or (mostly_tests and folder != "." and folder not in code):
            found.add(folder)
    ranked = sorted(found, key=lambda f: (f not in declared, f.count("/"), f != "tests", f))
    is_clear = ranked and (len(ranked) == 1 or ranked[0] in declared or "/" not in ranked[0])
    return [*ranked, "tests"] if is_clear else ["tests", *ranked]


def _outermost_test_folder(path: str) -> str | None:
    folders = reversed(PurePosixPath(path).parents)
    return next((str(each) for each in folders if TEST_FOLDER_NAME.fullmatch(each.name)), None)


def _is_named_as_test(path: str) -> bool:
    return bool(re.fullmatch(r"(test_.*|.*_test|tests)\.py", os.path.basename(path)))


def _glob(root: Path, pattern: str) -> list[str]:
    if not any(character in pattern for character in "*?["):
        return [os.path.normpath(pattern)] if (root / pattern).exists() else []
    return sorted(str(path.relative_to(root)) for path in root.glob(pattern))


def _unique(items: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(items))
