"""Where a target's new tests should go."""

from collections.abc import Collection
from pathlib import PurePosixPath

from scate.supervisor.model.target import Target
from scate.supervisor.workspace.project import Project, is_within
from scate.supervisor.workspace.targets import inner_projects


def suggested_test_file(project: Project, target: Target, written: Collection[str]) -> str:
    """The module's own test file if it has just one, else a name that no other file has."""
    patterns = [PurePosixPath(each).name for each in project.pytest.python_files]
    pattern = next((each for each in patterns if each.count("*") == 1), patterns[0])
    parts = [part.strip("_") or "module" for part in target.module.split(".")]
    names = [pattern.replace("*", "_".join(parts[-n:])) for n in range(1, len(parts) + 1)]
    tests = [path for path in project.files if project.is_test_side(path)]
    existing = [path for path in tests if PurePosixPath(path).name == names[0]]
    namesakes = [
        p for p in project.files if PurePosixPath(p).name == PurePosixPath(target.path).name
    ]
    if len(existing) == 1 and (len(namesakes) == 1 or target.path.endswith("__init__.py")):
        return existing[0]
    # Without `__init__.py` files, pytest cannot tell apart two test files of the same name.
    taken = {PurePosixPath(path).name for path in (*tests, *written)}
    name = next((each for each in names if each not in taken), names[-1])
    return f"{_choose_folder(project, target.path)}/{name}"


def _choose_folder(project: Project, path: str) -> str:
    """A member of a workspace may have a test folder of its own, which pytest collects too."""
    members = [each for each in inner_projects(project) if is_within(path, each)]
    own = (
        folder
        for folder in project.test_folders
        if any(is_within(folder, each) for each in members)
        and any(is_within(folder, each) for each in project.plain_paths)
    )
    return next(own, project.test_folders[0])
