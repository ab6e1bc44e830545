"""Where a target's new tests should go."""

from collections.abc import Collection
from pathlib import PurePosixPath

from scate.supervisor.model.target import Target
from scate.supervisor.workspace.project import Project


def suggested_test_file(project: Project, target: Target, written: Collection[str]) -> str:
    """The module's own test file if it has just one, else a name that no other file has."""
    patterns = [each for each in project.pytest.python_files if each.count("*") == 1]
    pattern = patterns[0] if patterns else project.pytest.python_files[0]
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
    return f"{project.test_folders[0]}/{next((n for n in names if n not in taken), names[-1])}"
