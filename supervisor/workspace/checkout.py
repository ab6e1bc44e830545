"""The user's checkout, which scate only reads, and which of its files a copy should hold."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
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
NEVER_ENTERED = {".git", ".hg", ".svn", ".tox", ".nox", ".direnv", "node_modules", *CACHES}
BUILD_FOLDERS = {"build", "dist", "htmlcov", "site-packages"}
DOTENV = (".env", ".env.*", "*.env", ".envrc")
DOTENV_SAMPLES = ("*.example", "*.sample", "*.template", "*.dist")
SECRETS = (
    *("*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ed25519*", "id_ecdsa*", "*.tfstate"),
    *("*secret*", "*credential*", ".netrc", ".pypirc", ".npmrc", ".pgpass", "token*.json"),
    *(".aws", ".ssh", ".gnupg", "*.local.json", "local_settings.py"),
)
COMPILED = (".so", ".dylib", ".pyd")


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


def files_to_copy(checkout: Checkout, include: Sequence[str], home: Path) -> list[str]:
    """Tracked and new files, and ignored build products. No secrets, environments or bulk."""
    tracked, ignored = _git_view(checkout)
    chosen, total = [], 0
    for count, path in enumerate(_walk(checkout.top, ignored, home)):
        try:
            size = (checkout.top / path).lstat().st_size
        except OSError:
            continue  # deleted meanwhile
        if _matches(path, include) or _is_wanted(checkout.top, path, size, tracked, ignored):
            chosen.append(path)
            total += size
        if count > MOST_FILES or total > MOST_BYTES:
            raise ScateError(
                f"{checkout.top} holds more than scate copies ({MOST_FILES:,} files or "
                f"{MOST_BYTES >> 30} GB). Give --repo one project, or have git ignore the data."
            )
    return sorted(chosen)


def is_dotenv(name: str) -> bool:
    return _matches(name, DOTENV) and not _matches(name, DOTENV_SAMPLES)


def _git_view(checkout: Checkout) -> tuple[set[str], set[str]]:
    listing = ("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")
    if checkout.versioned:
        tracked = checkout.git.paths("ls-files", "--recurse-submodules")
        ignored = checkout.git.paths(*listing)
    else:
        with tempfile.TemporaryDirectory() as store:
            tracked, ignored = [], private_git(Path(store, "git"), checkout.top).paths(*listing)
    return set(tracked), {path.rstrip("/") for path in ignored}


def _walk(top: Path, ignored: set[str], home: Path) -> Iterator[str]:
    folders = [""]
    while folders:
        prefix = folders.pop()
        try:
            entries = list(os.scandir(top / prefix))
        except OSError:
            continue
        for entry in entries:
            path = prefix + entry.name
            if entry.name in NEVER_ENTERED or _is_environment(entry) or Path(entry) == home:
                continue
            if not entry.is_dir(follow_symlinks=False):
                if entry.is_symlink() or entry.is_file():
                    yield path
            elif path not in ignored or _may_hold_products(Path(entry)):
                folders.append(path + "/")


def _is_environment(entry: os.DirEntry[str]) -> bool:
    marks = ("pyvenv.cfg", "conda-meta")
    return entry.is_dir() and any(os.path.exists(os.path.join(entry, mark)) for mark in marks)


def _may_hold_products(folder: Path) -> bool:
    if folder.name in BUILD_FOLDERS or folder.name.startswith("."):
        return False
    return folder.name.endswith(".egg-info") or any(
        os.path.exists(each / "__init__.py") for each in (folder, folder.parent)
    )


def _is_wanted(top: Path, path: str, size: int, tracked: set[str], ignored: set[str]) -> bool:
    file = PurePosixPath(path)
    if is_dotenv(file.name):
        return False
    if path in tracked or file.suffix in COMPILED:
        return True
    if _matches(file.name, CACHES):
        return False
    secret = any(_matches(part.lower(), SECRETS) for part in file.parts)
    if not any(str(each) in ignored for each in (file, *file.parents)):
        is_code_or_fixture = file.suffix == ".py" or not {"test", "tests"}.isdisjoint(file.parts)
        return size <= LARGEST_UNTRACKED and (is_code_or_fixture or not secret)
    packaged = file.parent.suffix == ".egg-info" or any(
        os.path.exists(top / folder / "__init__.py") for folder in file.parents
    )
    return not secret and (file.suffix == ".py" or (packaged and size <= LARGEST_IGNORED))


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)
