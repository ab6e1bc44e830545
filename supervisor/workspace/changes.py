"""Asking git how the checkout differs from a merge base, without writing to its repository."""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.workspace.checkout import NEVER_ENTERED, Checkout, is_dotenv, rebase
from scate.supervisor.workspace.git import Git, GitError, private_git
from scate.supervisor.workspace.project import Project

MOST_MESSAGES = 50
AGENT_FOLDERS = {".claude", ".codex", ".gemini"}
"""Installing the stop hook is no change."""
HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Hunk:
    """Lines of the old file, and those in their place. An empty range lies before its start."""

    old: range
    new: range


@dataclass(frozen=True)
class FileDiff:
    """Paths are from the project's root. What a side lacks is None."""

    path: str
    """The old one, if the file is deleted."""
    old_path: str | None
    old: bytes | None
    new: bytes | None
    patch: str
    hunks: tuple[Hunk, ...]


def find_merge_base(checkout: Checkout, revision: str) -> str:
    """Find where a revision and HEAD parted, so that others' later work does not count."""
    git, top = checkout.git, checkout.top
    if not checkout.head:
        _refuse_distrusted(git)
        raise UsageError(f"--since: {top} has no git commit to compare with. Make one first.")
    found = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    commit = git.attempt(*found)
    if commit and (base := git.attempt("merge-base", commit, checkout.head)):
        return base
    if git.text("rev-parse", "--is-shallow-repository") == "true":
        lack = f"the commit at which HEAD left {revision}" if commit else revision
        raise UsageError(
            f"--since: {top} is a shallow clone, and lacks {lack}. Run `git fetch --unshallow "
            "origin '+refs/heads/*:refs/remotes/origin/*'`, or in GitHub Actions give the checkout "
            "`fetch-depth: 0`."
        )
    if commit:
        raise UsageError(
            f"--since: {revision} and HEAD have no history in common. Name the branch that this "
            "one began from."
        )
    remote = git.attempt(*found[:-1], f"origin/{revision}")
    fix = f"Did you mean origin/{revision}?" if remote else "Name a branch or a tag, or fetch it."
    raise UsageError(f"--since: {top} has no commit {revision}. {fix}")


def _refuse_distrusted(git: Git) -> None:
    """Pass on git's advice if it will not read another user's repository, as in containers."""
    try:
        git.raw("rev-parse", "--git-dir")
    except GitError as error:
        if "safe.directory" in str(error):
            raise UsageError(f"--since: {error}") from error


def list_messages(checkout: Checkout, base: str) -> tuple[str, ...]:
    """List the messages of the latest commits after the merge base, the oldest first."""
    options = ("--reverse", "--no-merges", "--no-show-signature", "--encoding=UTF-8", "--format=%B")
    limit, commits = f"--max-count={MOST_MESSAGES}", f"{base}..{checkout.head}"
    log = checkout.git.raw("log", "-z", *options, limit, commits, "--").decode(errors="replace")
    return tuple(filter(None, map(str.strip, log.split("\0"))))


def diff_checkout(project: Project, base: str) -> list[FileDiff]:
    """Compare the merge base with the files that a copy gets, committed or not.

    Both sides go into a scratch repository. There git finds the renames of untracked files too,
    and none of the user's settings changes its answer.
    """
    if not (paths := _list_candidates(project, base)):
        return []
    checkout = project.checkout
    with tempfile.TemporaryDirectory() as scratch:
        old = _read_commit(checkout.git, base, paths, Path(scratch))
        new = _read_files(checkout.top, paths)
        differing = [path for path in paths if old.get(path) != new.get(path)]
        trees = [_write_tree(Path(scratch), side, differing) for side in (old, new)]
        git, compare = private_git(Path(scratch, "git"), Path(scratch)), ("-r", "-M", *trees)
        pairs = list(_pair_paths(git.paths("diff-tree", "--name-status", *compare)))
        patches, bare = (_split(git.raw("diff-tree", each, *compare)) for each in ("-U3", "-U0"))
    return [
        FileDiff(
            rebase(path, checkout.top, project.root),
            old_path and rebase(old_path, checkout.top, project.root),
            old=old.get(old_path or ""),
            new=new.get(path),
            patch=patch,
            hunks=tuple(_read_hunks(lines)),
        )
        for (old_path, path), patch, lines in zip(pairs, patches, bare, strict=True)
    ]


def _list_candidates(project: Project, base: str) -> list[str]:
    """List, from the top, the files that may differ. What no copy holds, as a secret, stays out."""
    checkout = project.checkout
    committed = checkout.git.paths("diff-tree", "-r", "--name-only", base, str(checkout.head))

    def is_copied(path: str) -> bool:
        parts = PurePosixPath(path).parts
        if os.path.islink(checkout.top / path) or not AGENT_FOLDERS.isdisjoint(parts):
            return False
        if os.path.isfile(checkout.top / path):
            return project.holds(rebase(path, checkout.top, project.root))
        return not is_dotenv(parts[-1]) and NEVER_ENTERED.isdisjoint(parts)

    # A name that is not UTF-8 cannot be stored.
    return sorted(
        p for p in {*committed, *checkout.uncommitted} if p.isprintable() and is_copied(p)
    )


def _read_commit(git: Git, commit: str, paths: Sequence[str], scratch: Path) -> dict[str, bytes]:
    """Read files as a checkout would have them, with their line ends and filters."""
    entries = (each.split("\t", 1) for each in git.paths("ls-tree", "-r", commit))
    plain = {path for mode, path in entries if mode.startswith("100")}.intersection(paths)
    git = git.with_env(GIT_INDEX_FILE=str(scratch / "index"))
    git.raw("-c", "core.splitIndex=false", "read-tree", commit)
    names = "".join(f"{path}\0" for path in plain).encode()
    git.raw("checkout-index", f"--prefix={scratch}/old/", "-z", "--stdin", stdin=names)
    return _read_files(scratch / "old", plain)


def _read_files(top: Path, paths: Iterable[str]) -> dict[str, bytes]:
    try:
        return {path: (top / path).read_bytes() for path in paths if os.path.isfile(top / path)}
    except OSError as error:
        raise ScateError(f"Cannot read {error.filename}: {error.strerror}.") from None


def _write_tree(scratch: Path, files: Mapping[str, bytes], paths: Iterable[str]) -> str:
    """Store these files. Python gets plain line ends, so that git numbers lines as it does."""
    tree = Path(tempfile.mkdtemp(dir=scratch))
    for path in files.keys() & paths:
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        is_python = path.endswith(".py")
        (tree / path).write_bytes(
            re.sub(rb"\r\n?", b"\n", files[path]) if is_python else files[path]
        )
    git = private_git(scratch / "git", tree).with_env(GIT_INDEX_FILE=f"{tree}.index")
    git.raw("add", "--all", "--force")
    return git.text("write-tree")


def _pair_paths(fields: Sequence[str]) -> Iterator[tuple[str | None, str]]:
    """Read git's statuses and paths as each file's old path, if any, and its last one."""
    words = iter(fields)
    for status in words:
        path = next(words)
        yield None if status == "A" else path, next(words) if status.startswith("R") else path


def _split(patch: bytes) -> list[str]:
    return re.split(r"(?m)^(?=diff --git )", patch.decode(errors="replace"))[1:]


def _read_hunks(patch: str) -> Iterator[Hunk]:
    def lines(first: str, length: str) -> range:
        start = int(first) + (length == "0")  # git names the line before an empty range
        return range(start, start + int(length or 1))

    for old, old_length, new, new_length in HUNK.findall(patch):
        yield Hunk(lines(old, old_length), lines(new, new_length))
