"""Where a target's new tests should go: beside those that it has."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import PurePosixPath
from posixpath import dirname

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.results import CaseStatus, file_of, group_by_file
from scate.supervisor.model.survey import Baseline
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis.definitions import Definition, Outline
from scate.supervisor.python.source import decode
from scate.supervisor.workspace.project import Project, is_within
from scate.supervisor.workspace.targets import list_inner_projects
from scate.supervisor.workspace.workspace import Workspace

MOST_READ = 20


def suggest_test_file(
    workspace: Workspace, target: Target, baseline: Baseline, written: Collection[str]
) -> str:
    """The test file that is named after the module, or else a new one beside the nearest."""
    project, coverage = workspace.project, baseline.coverage[target.path]
    neighbours = list_neighbours(workspace, target, coverage)
    if neighbours and _rate_name(neighbours[0], target):
        return neighbours[0]
    names = list_file_names(project, target.module)
    tests = [path for path in project.files if project.is_test_side(path)]
    existing = [path for path in tests if PurePosixPath(path).name == names[0]]
    existing = [path for path in existing if _can_run(baseline, path)]
    namesakes = [
        p for p in project.files if PurePosixPath(p).name == PurePosixPath(target.path).name
    ]
    if len(existing) == 1 and (len(namesakes) == 1 or target.path.endswith("__init__.py")):
        return existing[0]
    # Without `__init__.py` files, pytest cannot tell apart two test files of the same name.
    taken = {PurePosixPath(path).name for path in (*tests, *written)}
    names += list_file_names(project, f"{target.module}_more")
    name = next((each for each in names if each not in taken), names[-1])
    beside = neighbours or _list_siblings_tests(workspace, target) or _rank(workspace, coverage)
    return f"{dirname(beside[0]) if beside else _choose_folder(project, target.path)}/{name}"


def list_neighbours(workspace: Workspace, target: Target, coverage: FileCoverage) -> list[str]:
    """List the test files that run the target and are about it, going by their names or imports."""
    package, _, stem = map(re.escape, target.module.rpartition("."))
    imports = re.compile(rf"\b{re.escape(target.module)}\b|from {package} import .*\b{stem}\b")
    ranked = _rank(workspace, coverage.within(target.span)) or _rank(workspace, coverage)
    named = sorted(ranked, key=lambda path: -_rate_name(path, target))[:MOST_READ]
    return [
        path
        for path in named
        if _rate_name(path, target) or imports.search(decode(workspace.copy.original(path)))
    ]


def assign_definitions(
    target: Target, coverage: FileCoverage, files: Sequence[str]
) -> dict[str, list[str]]:
    """Share out the target's public functions and classes among the files that test them."""
    tests = group_by_file(coverage.reach)
    ran = {path: coverage.lines_of(tests.get(path, ())) for path in files}

    def rate(definition: Definition, path: str) -> tuple[int, int, int]:
        words = set(re.findall(r"[A-Z]?[a-z\d]+", definition.name))
        shared = set(map(str.lower, words)).intersection(PurePosixPath(path).stem.split("_"))
        return len(shared), len(ran[path].intersection(definition.span)), -len(ran[path])

    assigned: dict[str, list[str]] = {path: [] for path in files}
    for each in Outline(target.tree, target.text).definitions:
        running = [path for path in files if not ran[path].isdisjoint(each.span)]
        if running and each.is_public and not each.parent:
            assigned[max(running, key=partial(rate, each))].append(each.name)
    return assigned


def _can_run(baseline: Baseline, path: str) -> bool:
    """Whether a new test could run in a file: it imports, and is not skipped throughout."""
    statuses = {each.status for test, each in baseline.results.items() if file_of(test) == path}
    is_loaded = path not in baseline.broken and path not in baseline.skipped_files
    return is_loaded and statuses != {CaseStatus.SKIPPED}


def _rank(workspace: Workspace, coverage: FileCoverage) -> list[str]:
    """List the files beside which tests may go, by how many of these lines they run."""
    by_file = group_by_file(coverage.reach)
    files = (path for path in by_file if _may_go_beside(workspace, path))
    return sorted(files, key=lambda path: (-len(coverage.lines_of(by_file[path])), path))


def _rate_name(path: str, target: Target) -> int:
    """Rate a test file: 3 for the module's namesake, 2 in a folder of its name, 1 for a mention."""
    file, stem = PurePosixPath(path), target.module.rpartition(".")[2].strip("_")
    subject, folder = (re.sub(r"^tests?_*|_tests?$", "", n) for n in (file.stem, file.parent.name))
    if subject.rstrip("s") == stem.rstrip("s"):
        return 3
    if folder == stem and "." in target.module:
        return 2
    return int(f"_{stem}_" in f"_{subject}_")


def _list_siblings_tests(workspace: Workspace, target: Target) -> list[str]:
    """List the test files of the other modules in its package, from the commonest folder on."""
    project, package = workspace.project, dirname(target.path)
    modules = (PurePosixPath(path) for path in project.files if dirname(path) == package)
    names = {list_file_names(project, each.stem)[0] for each in modules if each.suffix == ".py"}
    found = [path for path in project.files if PurePosixPath(path).name in names]
    found = [path for path in found if _may_go_beside(workspace, path)]
    folders = Counter(map(dirname, found))
    return sorted(found, key=lambda path: -folders[dirname(path)])


def _may_go_beside(workspace: Workspace, path: str) -> bool:
    project = workspace.project
    folders = project.test_folders[: 1 if workspace.settings.project.test_folder else None]
    is_collected = project.is_test_module(path) and any(
        is_within(path, p) for p in project.test_paths
    )
    return is_collected and project.holds(path) and any(is_within(path, each) for each in folders)


def list_file_names(project: Project, module: str) -> list[str]:
    """Name a test file after a module, and then after ever more of its packages too."""
    patterns = [PurePosixPath(each).name for each in project.pytest.python_files]
    pattern = next((each for each in patterns if each.count("*") == 1), patterns[0])
    parts = [part.strip("_") or "module" for part in module.split(".")]
    return [pattern.replace("*", "_".join(parts[-n:])) for n in range(1, len(parts) + 1)]


def _choose_folder(project: Project, path: str) -> str:
    """Choose the test folder of the workspace member that holds a file, or else the project's."""
    members = [each for each in list_inner_projects(project) if is_within(path, each)]
    own = (
        folder
        for folder in project.test_folders
        if any(is_within(folder, each) for each in members)
        and any(is_within(folder, each) for each in project.plain_paths)
    )
    return next(own, project.test_folders[0])
