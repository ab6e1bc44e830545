"""The result branch, made in the user's repository without touching its index or its files."""

import os
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from scate.supervisor.errors import ScateError
from scate.supervisor.workspace.checkout import Checkout
from scate.supervisor.workspace.copy import is_script
from scate.supervisor.workspace.git import IDENTITY, Git, GitError

SIGNATURE = "checked by scate in run"
"""Marks scate's own commits, in every release."""


@dataclass(frozen=True)
class Change:
    before: bytes | None
    """The file in the checkout when the run began, uncommitted work included."""
    after: bytes


@dataclass(frozen=True)
class Commit:
    message: str
    changes: Mapping[str, Change]
    """By path from the top of the repository."""


def name_branch(run: str) -> str:
    return f"scate/{run}"


def sign(run: str, agent: str = "") -> str:
    return f"{f'Written by {agent}, and' if agent else 'The tests were'} {SIGNATURE} {run}."


def check_branch(checkout: Checkout, name: str, *, may_exist: bool = False) -> str | None:
    """Raise if no branch can have this name. Return any other reason why git cannot make it.

    Those others, such as a read-only repository, cost only the branch: the patch has the tests.
    """
    git, ref = checkout.git, f"refs/heads/{name}"
    try:
        # With no value, `verify` takes the lock for a new branch, and lets go of it.
        git.raw("update-ref", "-z", "--stdin", stdin=os.fsencode(f"verify {ref}\0\0"))
        problem = None
    except GitError as error:
        problem = str(error)
    if problem and git.attempt("check-ref-format", ref) is None:
        raise ScateError(f"git takes no branch named {name!r}. Start a new run.")
    others = git.text("branch", "--format=%(refname:lstrip=2)").split("\n") if problem else []
    if not checkout.head:  # the user's first commit will make this one
        others.append(git.text("branch", "--show-current"))
    if may_exist and name in others:
        return None
    for other in others:
        if f"{name}/".startswith(f"{other}/") or other.startswith(f"{name}/"):
            raise ScateError(
                f"git cannot make the branch {name} beside your branch {other}. "
                f"Rename that one: git branch -m {shlex.quote(other)} NAME"
            )
    return problem


def make_branch(checkout: Checkout, name: str, commits: Sequence[Commit], after: str = "") -> None:
    """Make a branch of these commits, on the commit where the run began or else `after` one."""
    with tempfile.TemporaryDirectory() as scratch:
        git = checkout.git.using(GIT_INDEX_FILE=os.path.join(scratch, "index"))
        if not git.attempt("config", "user.email") or not git.attempt("config", "user.name"):
            git = git.using(**{key: os.environ.get(key, value) for key, value in IDENTITY.items()})
        tip = after or checkout.head
        git.raw("read-tree", checkout.head or "--empty")
        for commit in commits:
            for path, change in commit.changes.items():
                content = on_commit(git, checkout.head, path, change)
                blob = git.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
                mode = git.text("ls-files", "--stage", "--", path)[:6]
                mode = mode or ("100755" if is_script(content) else "100644")
                git.raw("update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}")
            parent = ("-p", tip) if tip else ()
            tree, message = git.text("write-tree"), f"{commit.message}\n".encode()
            tip = git.text("commit-tree", "--no-gpg-sign", *parent, tree, stdin=message)
        git.raw("update-ref", f"refs/heads/{name}", str(tip), "")


def on_commit(git: Git, commit: str | None, path: str, change: Change) -> bytes:
    """The commit's version of a file with scate's additions, and if possible no one else's."""
    committed = checked_out(git, commit, path) if commit and change.before is not None else None
    if committed is None or change.before is None or committed == change.before:
        return change.after
    with tempfile.TemporaryDirectory() as scratch:
        versions = {"committed": committed, "before": change.before, "after": change.after}
        for name, content in versions.items():
            Path(scratch, name).write_bytes(content)
        try:
            return Git(Path(scratch)).raw("merge-file", "--stdout", *versions)
        except GitError:
            is_appended = change.after.startswith(change.before) and committed.endswith(b"\n")
            return committed + change.after[len(change.before) :] if is_appended else change.after


def checked_out(git: Git, commit: str, path: str) -> bytes | None:
    """A file as a checkout of that commit would hold it, line ends and all."""
    try:
        return git.raw("cat-file", "--filters", f"{commit}:{path}")
    except GitError:
        return None
