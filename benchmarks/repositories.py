"""Git for the benchmarks' projects, under a name that tells an agent nothing."""

import subprocess
from pathlib import Path

SETTINGS = ("user.name=x", "user.email=x@localhost", "init.defaultBranch=main", "gc.auto=0")


def git(root: Path, *args: str) -> str:
    options = (word for each in SETTINGS for word in ("-c", each))
    return subprocess.check_output(["git", *options, *args], cwd=root, text=True)


def commit_all(root: Path, message: str = "Start") -> Path:
    """Commit every file in a folder, which need not be a repository yet."""
    for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", message]):
        git(root, *command)
    return root
