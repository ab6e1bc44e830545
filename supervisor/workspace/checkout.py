"""The user's checkout, which scate only reads, and which of its files a copy should hold."""

import os
import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import cache
from pathlib import Path, PurePosixPath

from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.workspace.git import Git, private_git

MOST_FILES = 200_000
MOST_BYTES = 2 << 30
LARGEST_UNTRACKED = 10 << 20
LARGEST_IGNORED = 1 << 20

CACHES = (
    *("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".scate"),
    *(".coverage", ".coverage.*", "*.pyc", ".DS_Store"),
)
NEVER_ENTERED = {
    *(".git", ".scate"),
    ".opencode",  # opencode would run the plugins in it with the user's keys
}
BULK = {".hg", ".svn", ".tox", ".nox", ".direnv", "node_modules", *CACHES}
"""Of these, only what git tracks is copied."""
BUILD_FOLDERS = {"build", "dist", "htmlcov", "site-packages"}
DOTENV = (".env", ".env.*", "*.env", ".envrc")
DOTENV_SAMPLES = ("*.example", "*.sample", "*.template", "*.dist")
SECRETS = (
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", "id_ecdsa*", "*.tfstate"),
    *("*secret*", "*credential*", ".netrc", ".pypirc", ".npmrc", ".pgpass", "token*.json"),
    *(".aws", ".ssh", ".gnupg", "*.local.json", "local_settings.py"),
)
AGENT_INSTRUCTIONS = (
    "CLAUDE.md",
    "CLAUDE.local.md",
    "AGENTS.md",
    "AGENTS.override.md",
    "GEMINI.md",
)
AGENT_RULES = (".claude/CLAUDE.md", ".claude/rules", ".geminiignore")
"""Agents obey these and their instructions even where git ignores them."""
COMPILED = ("*.so", "*.so.[0-9]*", "*.dylib", "*.pyd")
INSTALLED = (*COMPILED, "*.egg-info", "_version.py")
"""What installing a project leaves in it."""


@dataclass(frozen=True)
class Checkout:
    repo: Path
    """What the user named, and what targets and reports are relative to."""
    top: Path
    """The top of the git repository, or else `repo`."""
    versioned: bool
    head: str | None
    uncommitted: tuple[str, ...] = ()

    @property
    def git(self) -> Git:
        return Git(self.top)


def find_checkout(repo: Path) -> Checkout:
    if not repo.is_dir():
        raise UsageError(f"{repo} is not a folder. Give the project's folder with --repo.")
    repo = repo.resolve()
    git = Git(repo)
    top = git.attempt("rev-parse", "--show-toplevel")
    # A folder of which git tracks nothing merely lies inside that repository.
    if top and (Path(top).resolve() == repo or git.paths("ls-files")):
        status = git.paths("status", "--porcelain", "--untracked-files=all", "--no-renames")
        uncommitted = tuple(line[3:] for line in status)
        return Checkout(repo, Path(top).resolve(), True, git.head(), uncommitted)
    return Checkout(repo, repo, False, None)


def list_files_to_copy(checkout: Checkout, include: Sequence[str], home: Path) -> list[str]:
    """List tracked and new files, and build products. No secrets, environments or bulk."""
    tracked, ignored = _list_tracked_and_ignored(checkout)
    nearest = (rebase(each, checkout.repo, checkout.top) for each in AGENT_RULES)
    include = [*include, *AGENT_RULES, *nearest]
    include = [*include, *(f"{pattern}/*" for pattern in include)]
    chosen, total = [], 0
    for count, (path, is_aside) in enumerate(_walk(checkout.top, tracked, ignored, include, home)):
        try:
            size = os.lstat(os.path.join(checkout.top, path)).st_size
        except OSError:
            continue  # deleted meanwhile
        is_seen = path in tracked or not is_aside
        is_copied = is_seen and _is_copied(checkout.top, path, size, tracked, ignored)
        if is_copied or _matches(path, include):
            chosen.append(path)
            total += size
        if count > MOST_FILES or total > MOST_BYTES:
            raise ScateError(
                f"{checkout.top} holds more than scate copies ({MOST_FILES:,} files or "
                f"{MOST_BYTES >> 30} GB). Give --repo one project, or have git ignore the data."
            )
    return sorted(chosen)


def list_ignored(checkout: Checkout, copied: Sequence[str]) -> list[str]:
    """List those of the copied files that a fresh clone would lack, even once it is installed."""
    tracked, ignored = _list_tracked_and_ignored(checkout)
    return [
        path
        for path in (copied if ignored else ())
        if path not in tracked
        and not ignored.isdisjoint(_with_folders({path}))
        and not any(_matches(part, INSTALLED) for part in path.split("/"))
        and not _matches(os.path.basename(path), AGENT_INSTRUCTIONS)
    ]


def rebase(path: str, old: Path, new: Path) -> str:
    """A path that starts from `old`, as seen from `new`."""
    return os.path.normpath(path) if old == new else os.path.relpath(os.path.join(old, path), new)


def folders_up_to(root: Path, top: Path) -> list[Path]:
    return [root, *(parent for parent in root.parents if parent.is_relative_to(top))]


def is_dotenv(name: str) -> bool:
    return _matches(name, DOTENV) and not _matches(name, DOTENV_SAMPLES)


def _list_tracked_and_ignored(checkout: Checkout) -> tuple[set[str], set[str]]:
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    if checkout.versioned:
        tracked = checkout.git.paths("ls-files", "--recurse-submodules")
        ignored = checkout.git.paths(*listing)
    else:
        with tempfile.TemporaryDirectory() as store:
            tracked, ignored = [], private_git(Path(store, "git"), checkout.top).paths(*listing)
    return set(tracked), {path.rstrip("/") for path in ignored}


def _walk(
    top: Path, tracked: set[str], ignored: set[str], include: Sequence[str], home: Path
) -> Iterator[tuple[str, bool]]:
    """Each file, and whether it lies in a folder that is entered only for named or tracked ones."""
    known = _with_folders(tracked)
    folders = [("", False)]
    while folders:
        prefix, is_aside = folders.pop()
        try:
            entries = list(os.scandir(top / prefix))
        except OSError:
            continue
        for entry in entries:
            path = prefix + entry.name
            if entry.name in NEVER_ENTERED or entry.path == str(home):
                continue
            is_bulk = entry.name in BULK or _is_environment(entry)
            if is_bulk and (path not in known or _has_interpreter(entry)):
                continue
            if not entry.is_dir(follow_symlinks=False):
                if entry.is_symlink() or entry.is_file():
                    yield path, is_aside
            elif (
                not is_aside
                and not is_bulk
                and (path not in ignored or _may_hold_products(Path(entry)))
            ):
                folders.append((path + "/", False))
            elif path in known or any(_may_match_below(path, pattern) for pattern in include):
                folders.append((path + "/", True))


def _with_folders(paths: set[str]) -> set[str]:
    found = set(paths)
    for path in paths:
        while (path := path.rpartition("/")[0]) and path not in found:
            found.add(path)
    return found


def _may_match_below(folder: str, pattern: str) -> bool:
    start = re.split(r"[*?[]", pattern)[0]
    return start.startswith(folder + "/") or (folder + "/").startswith(start)


def _is_environment(entry: os.DirEntry[str]) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    is_plain = entry.is_file(follow_symlinks=False)  # `is_dir` would raise on a loop of links
    return not is_plain and any(os.path.exists(os.path.join(entry, mark)) for mark in marks)


def _has_interpreter(entry: os.DirEntry[str]) -> bool:
    """Whether it is an environment that was committed by mistake, and not a test's fixture."""
    return os.path.lexists(os.path.join(entry, "bin/python"))


def _may_hold_products(folder: Path) -> bool:
    if folder.name in BUILD_FOLDERS or folder.name.startswith("."):
        return False
    return folder.name.endswith(".egg-info") or any(
        os.path.exists(each / "__init__.py") for each in (folder, folder.parent)
    )


def _is_copied(top: Path, path: str, size: int, tracked: set[str], ignored: set[str]) -> bool:
    name = os.path.basename(path)
    if is_dotenv(name):
        return False
    if path in tracked or name in AGENT_INSTRUCTIONS or _matches(name, COMPILED):
        return True
    if _matches(name, CACHES):
        return False
    file = PurePosixPath(path)
    secret = any(_matches(part.lower(), SECRETS) for part in file.parts)
    if not any(str(each) in ignored for each in (file, *file.parents)):
        is_code_or_fixture = file.suffix == ".py" or not {"test", "tests"}.isdisjoint(file.parts)
        return size <= LARGEST_UNTRACKED and (is_code_or_fixture or not secret)
    packaged = file.parent.suffix == ".egg-info" or any(
        os.path.exists(top / folder / "__init__.py") for folder in file.parents
    )
    return not secret and (file.suffix == ".py" or (packaged and size <= LARGEST_IGNORED))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return bool(patterns) and bool(_any_of(tuple(patterns)).match(name))


@cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, patterns)))
