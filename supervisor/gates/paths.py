"""Nothing changes but tests and their helpers."""

import os
import sys
from collections.abc import Iterable
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from scate.adapters.transcript import Redactor
from scate.supervisor.gates.context import GateContext
from scate.supervisor.model.work import Rejection
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.workspace.checkout import is_dotenv
from scate.supervisor.workspace.project import is_within
from scate.supervisor.workspace.pytest_config import CONFIG_FILES

LARGEST_FILE = 1 << 20
MOST_FILES = 200
SETTINGS = (
    *CONFIG_FILES,
    *(".coveragerc*", ".git*", "ruff.toml", ".ruff.toml", "sitecustomize.py", "usercustomize.py"),
    *("*.pth", "*.so", "*.pyo", "entry_points.txt"),
)


def read_draft(
    context: GateContext, root: Path, paths: Iterable[str]
) -> tuple[dict[str, bytes], list[Rejection]]:
    """Read the accepted files, with what may stay of the changes at these paths under `root`."""
    files, rejected = dict(context.accepted.files), []
    redact = redactor_for(context.workspace.settings)
    for path in paths:
        file = Path(os.path.normpath(root / path))
        room = len(files) < len(context.accepted.files) + MOST_FILES
        if (name := redact.in_code(path)) != path:
            rejected.append(
                Rejection(name.encode(errors="replace").decode(), "its name holds a key")
            )
        elif reason := _object_to_file(context, path, file, room):
            rejected.append(Rejection(path.encode(errors="replace").decode(), reason))
        elif file.exists():
            files[path] = _redact_keys(file.read_bytes(), context.read_original(path), redact)
        else:
            files.pop(path, None)
    return files, rejected


def _redact_keys(content: bytes, original: bytes | None, redact: Redactor) -> bytes:
    """Redact keys from the new lines before anything runs, so that no result can quote one."""
    text = content.decode(errors="surrogateescape")
    if redact.in_code(text) == text:
        return content
    own = set((original or b"").decode(errors="surrogateescape").split("\n"))
    lines = (line if line in own else redact.in_code(line) for line in text.split("\n"))
    return "\n".join(lines).encode(errors="surrogateescape")


def _object_to_file(context: GateContext, path: str, file: Path, room: bool) -> str:
    project = context.workspace.project
    if os.path.realpath(file) != str(file):
        return "links are not kept: write a plain file"
    if any(fnmatch(file.name, each) for each in SETTINGS) or is_dotenv(file.name):
        return "settings may not change"
    if not project.is_test_side(path) or path in context.spans:
        folders = ", ".join(f"{folder}/" for folder in project.test_folders[:3])
        return f"only tests and their helpers may change, in {folders}"
    is_new = context.read_original(path) is None
    if not os.path.lexists(file):
        return "" if is_new else "existing tests and helpers may not be deleted"
    if not file.is_file() or not os.access(file, os.R_OK):
        return "only plain, readable files are kept"
    if file.stat().st_size > LARGEST_FILE or not room:
        return f"a turn may add {MOST_FILES} files of {LARGEST_FILE >> 20} MB at most"
    if not is_new and file.suffix != ".py":
        return "existing test data may not change"
    return _object_to_name(context, path) if is_new else ""


def _object_to_name(context: GateContext, path: str) -> str:
    project, file = context.workspace.project, PurePosixPath(path)
    if not path.isprintable() or "::" in path or "[" in path:
        return "pytest cannot address a file of this name"
    if project.is_test_module(path) and not any(is_within(path, p) for p in project.test_paths):
        return f"pytest does not collect tests there: put them in {project.test_folders[0]}/"
    # pytest puts a test's folder first on the path, unless that folder is a package.
    name = file.parent if file.name == "__init__.py" else file.with_suffix("")
    is_taken = name.name in context.project_modules or name.name in sys.stdlib_module_names
    beside = context.workspace.copy.root / name.parent / "__init__.py"
    if file.suffix == ".py" and is_taken and not beside.exists() and name.name != "test":
        return f"it would be imported in place of the real {name.name}: rename it"
    return ""
