"""The patch, the branch and, when asked, the checkout itself."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from scate.supervisor.delivery.commits import list_changes, make_commits, signature, try_on_commits
from scate.supervisor.model.job import Job
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.workspace.branch import make_branch
from scate.supervisor.workspace.checkout import Checkout
from scate.supervisor.workspace.git import GitError, private_git
from scate.supervisor.workspace.workspace import Workspace

TIP = "delivered"
"""A file in the run's folder, with the commit that was last handed over."""


@dataclass(frozen=True)
class Handover:
    patch: str | None = None
    all_tests_patch: str | None = None
    """With the tests that compaction dropped."""
    branch: str | None = None
    applied: bool = False
    notes: tuple[str, ...] = ()
    apply_command: str | None = None


def hand_over(
    observer: Observer, jobs: Sequence[Job], work: Work, *, agent: str, apply: bool, check: bool
) -> Handover:
    """Write the patch and the branch. `check` also tries the tests on the commits themselves."""
    workspace, checkout = observer.workspace, observer.workspace.project.checkout
    _take_back(workspace, apply=apply)
    accepted = jobs[-1].work if jobs else Work()
    is_compacted = len(accepted.tests) > len(work.tests)
    everything = _write_patch(workspace, "all-tests.patch", accepted) if is_compacted else None
    if not work.tests:
        return Handover(all_tests_patch=everything)
    patch, branch, notes = _write_patch(workspace, "tests.patch", work), None, []
    if checkout.versioned:
        try:
            make_branch(
                checkout, f"scate/{workspace.run}", make_commits(observer, jobs, work, agent)
            )
            branch = f"scate/{workspace.run}"
            (workspace.folder / TIP).write_text(checkout.git.text("rev-parse", branch))
        except GitError as error:
            notes.append(f"No branch could be made ({error}). The patch has the tests.")
    if branch and check:
        notes += try_on_commits(workspace, work, list_changes(workspace.copy, work.files))
    problem = _apply(workspace, patch) if apply else None
    if problem:
        notes.append(f"The checkout has changed, so the tests were not written to it: {problem}")
    command = apply_command(checkout, patch)
    return Handover(patch, everything, branch, apply and not problem, tuple(notes), command)


def apply_command(checkout: Checkout, patch: str) -> str:
    command = shlex.join(["git", "-C", str(checkout.top), "apply", patch])
    # In a folder that merely lies inside some repository, git would skip every path in silence.
    if checkout.versioned or checkout.git.attempt("rev-parse", "--show-toplevel") is None:
        return command
    return f"GIT_CEILING_DIRECTORIES={shlex.quote(str(checkout.top.parent))} {command}"


def _take_back(workspace: Workspace, *, apply: bool) -> None:
    """Undo the delivery of a run that has been resumed since, unless the user has built on it."""
    checkout, patch = workspace.project.checkout, workspace.folder / "tests.patch"
    if not patch.exists():
        return
    if apply:
        private_git(workspace.copy.history, checkout.top).attempt("apply", "--reverse", str(patch))
    branch, noted = f"scate/{workspace.run}", workspace.folder / TIP
    last = checkout.git.attempt("log", "-1", "--format=%H %B", f"refs/heads/{branch}", "--") or ""
    # A kill may have come before the tip was noted. git spares a branch that is checked out.
    is_amended = noted.exists() and not last.startswith(noted.read_text())
    if signature(workspace.run) in last and not is_amended:
        last = "" if checkout.git.attempt("branch", "-D", branch) is not None else last
    if not last:
        noted.unlink(missing_ok=True)


def _write_patch(workspace: Workspace, name: str, work: Work) -> str:
    file = workspace.folder / name
    file.write_bytes(workspace.copy.patch(work.files))
    return str(file)


def _apply(workspace: Workspace, patch: str) -> str | None:
    git = private_git(workspace.copy.history, workspace.project.checkout.top)
    try:
        git.raw("apply", "--whitespace=nowarn", patch)
    except GitError as error:
        return str(error)
    return None
