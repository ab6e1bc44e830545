"""Running git, unaffected by the hooks and variables of whoever started scate."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from scate.supervisor.errors import ScateError

LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "scate"), ("EMAIL", "scate@localhost"))
}


class GitError(ScateError):
    pass


@dataclass(frozen=True)
class Git:
    cwd: Path
    env: Mapping[str, str] = field(default_factory=dict)

    def raw(self, *args: str, stdin: bytes = b"") -> bytes:
        inherited = {name: value for name, value in os.environ.items() if name not in LOCATING}
        quiet = {"GIT_OPTIONAL_LOCKS": "0", "GIT_LITERAL_PATHSPECS": "1", "LC_ALL": "C"}
        try:
            done = subprocess.run(
                ["git", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false", *args],
                cwd=self.cwd,
                env={**inherited, **quiet, **self.env},
                input=stdin,
                capture_output=True,
                start_new_session=True,  # Ctrl-C must not leave a half-written index
            )
        except FileNotFoundError as error:
            raise ScateError(f"Cannot run git ({error}). Install it and put it on PATH.") from None
        if done.returncode:
            raise GitError(f"git {args[0]} failed: {os.fsdecode(done.stderr).strip()}")
        return done.stdout

    def text(self, *args: str, stdin: bytes = b"") -> str:
        return os.fsdecode(self.raw(*args, stdin=stdin)).removesuffix("\n")

    def attempt(self, *args: str) -> str | None:
        try:
            return self.text(*args)
        except GitError:
            return None

    def paths(self, command: str, *args: str) -> list[str]:
        return self.text(command, "-z", *args).split("\0")[:-1]

    def file(self, commit: str, path: str) -> bytes | None:
        try:
            return self.raw("cat-file", "blob", f"{commit}:{path}")
        except GitError:
            return None

    def head(self) -> str | None:
        return self.attempt("rev-parse", "--verify", "--quiet", "HEAD^{commit}")

    def with_env(self, **env: str) -> "Git":
        return Git(self.cwd, {**self.env, **env})


def private_git(store: Path, tree: Path) -> Git:
    """A repository in `store` that holds the exact bytes of `tree`, whatever is configured."""
    plain = Git(tree, {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", **IDENTITY})
    if not store.exists():
        plain.raw("init", "--quiet", "--bare", "--template=", str(store))
        (store / "info").mkdir()
        (store / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
    return plain.with_env(GIT_DIR=str(store), GIT_WORK_TREE=str(tree))
