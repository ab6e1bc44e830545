"""What has been written in the user's checkout, which is only ever read."""

import filecmp
import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from scate.supervisor.drivers.step.change import PROSE
from scate.supervisor.gates.paths import LARGEST_FILE
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.source import decode
from scate.supervisor.settings.home import scate_home
from scate.supervisor.workspace.changes import AGENT_FOLDERS
from scate.supervisor.workspace.checkout import list_files_to_copy
from scate.supervisor.workspace.git import Git, private_git
from scate.supervisor.workspace.project import Project
from scate.supervisor.workspace.pytest_config import CONFIG_FILES
from scate.supervisor.workspace.workspace import Workspace


def list_changed(workspace: Workspace) -> list[str]:
    """The tests, code and settings that differ from the start. Notes and logs are not ours."""
    project, copy = workspace.project, workspace.copy
    copy.stage({})
    also_copy = workspace.settings.project.also_copy
    present = list_files_to_copy(project.checkout, also_copy, scate_home())
    return sorted(
        path
        for path in {*project.files, *map(copy.from_top, present)}
        if _matters(workspace, path) and _differ(project.root / path, copy.root / path)
    )


def digest_files(project: Project, paths: Iterable[str]) -> dict[str, str]:
    return {ascii(path): _digest(_read(project.root / path)) for path in paths}


def sign_rejection(project: Project, rejection: Rejection) -> str:
    """Digest a rejection. That changes only if its subject is edited or is wrong in a new way."""
    path, _, name = rejection.what.partition("::")
    content = _read(project.root / path) if project.is_test_side(path) else b""
    # A change to the user's own lines is the same change, whatever is added round it.
    is_about_all = rejection.line is not None or path not in project.files
    subject = extract_test(decode(content), name) if name else content if is_about_all else None
    # The rest of a reason quotes values and line numbers, which vary.
    kind = re.findall(r"\b[A-Za-z]+\b", rejection.reason)[:3]
    return _digest(ascii((rejection.what, subject, kind)).encode())


def list_unjudged(
    project: Project, changed: Iterable[str], accepted: Mapping[str, bytes]
) -> list[str]:
    """The paths at which the checkout differs from what has been accepted."""
    paths = sorted({*changed, *accepted})
    return [path for path in paths if _read(project.root / path) != accepted.get(path)]


def diff_to_delivered(workspace: Workspace, delivered: str) -> bytes:
    """Make the patch from the checkout's tests to those of the patch `delivered`."""
    project, copy = workspace.project, workspace.copy
    tests = [copy.to_top(path) for path in list_changed(workspace) if project.is_test_side(path)]
    index = str(copy.history / "checkout-index")
    git = private_git(copy.history, project.checkout.top).with_env(GIT_INDEX_FILE=index)
    listed = b"".join(os.fsencode(path) + b"\0" for path in tests)
    now = _write_tree(git, "update-index", "--add", "--remove", "-z", "--stdin", stdin=listed)
    then = _write_tree(git, "apply", "--cached", "--whitespace=nowarn", delivered)
    return git.raw("diff-tree", "--patch", "--binary", now, then)


def _write_tree(git: Git, *change: str, stdin: bytes = b"") -> str:
    git.raw("read-tree", "HEAD")
    git.raw(*change, stdin=stdin)
    return git.text("write-tree")


def _matters(workspace: Workspace, path: str) -> bool:
    project = workspace.project
    if workspace.settings.since and not path.endswith(PROSE):  # a change has data files too
        return AGENT_FOLDERS.isdisjoint(path.split("/"))
    is_code = path.endswith(".py") or os.path.basename(path) in CONFIG_FILES
    return project.is_test_side(path) or (is_code and not path.startswith("../"))


def _differ(users: Path, copied: Path) -> bool:
    if users.is_symlink() or copied.is_symlink():
        return users.is_symlink() != copied.is_symlink()
    try:
        return not filecmp.cmp(users, copied)
    except PermissionError:
        return copied.exists()  # what could never be read was never copied
    except OSError:
        return users.exists() != copied.exists()


def _read(file: Path) -> bytes:
    """Read enough of a file to tell it from any that could be kept."""
    if not file.is_file() or not os.access(file, os.R_OK):
        return b"\0absent"
    with file.open("rb") as stream:
        return stream.read(LARGEST_FILE + 1)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
