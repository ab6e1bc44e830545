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
class FileEdit:
    before: bytes | None
    """The file in the checkout when the run began, uncommitted work included."""
    after: bytes | None
    """None deletes it."""


@dataclass(frozen=True)
class Commit:
    message: str
    changes: Mapping[str, FileEdit]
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
    tip = make_commits(checkout, commits, [*filter(None, [after or checkout.head])])
    checkout.git.raw("update-ref", f"refs/heads/{name}", tip, "")


def make_commits(checkout: Checkout, commits: Sequence[Commit], parents: Sequence[str]) -> str:
    """Commit these changes to the files of `checkout.head`, and return the last commit."""
    with tempfile.TemporaryDirectory() as scratch:
        git = checkout.git.with_env(GIT_INDEX_FILE=os.path.join(scratch, "index"))
        if not git.attempt("config", "user.email") or not git.attempt("config", "user.name"):
            identity = {key: os.environ.get(key, value) for key, value in IDENTITY.items()}
            git = git.with_env(**identity)
        git.raw("read-tree", checkout.head or "--empty")
        for commit in commits:
            for path, change in commit.changes.items():
                _add_to_index(git, path, apply_to_commit(git, checkout.head, path, change))
            options = ["--no-gpg-sign", *(word for each in parents for word in ("-p", each))]
            tree, message = git.text("write-tree"), os.fsencode(f"{commit.message}\n")
            parents = [git.text("commit-tree", *options, tree, stdin=message)]
    return parents[0]


def _add_to_index(git: Git, path: str, content: bytes | None) -> None:
    if content is None:
        git.raw("update-index", "--force-remove", "--", path)
        return
    blob = git.text("hash-object", "-w", "--stdin", f"--path={path}", stdin=content)
    mode = git.text("ls-files", "--stage", "--", path)[:6]
    mode = mode or ("100755" if is_script(content) else "100644")
    git.raw("update-index", "--add", "--cacheinfo", f"{mode},{blob},{path}")


def is_ancestor(git: Git, commit: str, of: str) -> bool:
    return git.attempt("merge-base", "--is-ancestor", commit, of) is not None


def find_other_branch(git: Git, commit: str) -> str:
    """Name a branch of the user's that has this commit, if HEAD does not."""
    if is_ancestor(git, commit, "HEAD"):
        return ""
    options = (f"--contains={commit}", "--format=%(refname:lstrip=2)")
    names = (git.attempt("for-each-ref", *options, "refs/heads") or "").split("\n")
    return next((each for each in names if not each.startswith(name_branch(""))), "")


def apply_to_commit(git: Git, commit: str | None, path: str, change: FileEdit) -> bytes | None:
    """The commit's version of a file with scate's additions, and if possible no one else's."""
    before, after = change.before, change.after
    committed = read_checked_out(git, commit, path) if commit and before is not None else None
    if committed is None or before is None or after is None or committed == before:
        return after
    is_appended = after.startswith(before) and committed.endswith(b"\n")
    appended = committed + after[len(before) :] if is_appended else after
    return merge_lines(committed, before, after) or appended


def merge_lines(ours: bytes, base: bytes, theirs: bytes) -> bytes | None:
    """Merge two versions of a file as git would. None if they conflict."""
    with tempfile.TemporaryDirectory() as scratch:
        versions = {"ours": ours, "base": base, "theirs": theirs}
        for name, content in versions.items():
            Path(scratch, name).write_bytes(content)
        try:
            return Git(Path(scratch)).raw("merge-file", "--stdout", *versions)
        except GitError:
            return None


def read_checked_out(git: Git, commit: str, path: str) -> bytes | None:
    """A file as a checkout of that commit would hold it, line ends and all."""
    try:
        return git.raw("cat-file", "--filters", f"{commit}:{path}")
    except GitError:
        return None
