"""Which code a campaign is about, and how often it changes."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from scate.supervisor.errors import UsageError
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.settings.campaign import CampaignSettings
from scate.supervisor.workspace.checkout import rebase
from scate.supervisor.workspace.git import Git
from scate.supervisor.workspace.project import Project

RECENT_COMMITS = 1000
HUNK = re.compile(r"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class Changes:
    """What differs between a commit and the checkout. Paths are from the project's root."""

    git: Git
    base: str
    edited: frozenset[str]
    new: frozenset[str]

    def touches(self, path: str) -> bool:
        return path in self.edited or path in self.new

    def read_lines(self, path: str) -> list[range] | None:
        """List the changed lines, or None for a new file. A deletion is the line before it."""
        if path in self.new:
            return None
        diff = self.git.text("diff", "-U0", "--no-ext-diff", "--no-color", self.base, "--", path)
        return [range(int(at), int(at) + max(int(n or 1), 1)) for at, n in HUNK.findall(diff)]


def find_changes(project: Project, revision: str) -> Changes:
    """Compare with where a revision and HEAD parted, so others' later work does not count."""
    git = Git(project.root)
    found = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{revision}^{{commit}}")
    commit = git.attempt(*found) if project.checkout.versioned else None
    if not commit:
        raise UsageError(
            f"--since: {project.checkout.top} has no commit {revision}. "
            "Name a branch, a tag or a commit, and in CI fetch the whole history."
        )
    base = git.attempt("merge-base", commit, "HEAD") or commit
    edited = git.paths("diff", "--name-only", "--relative", "--no-renames", base, "--")
    new = git.paths("ls-files", "--others", "--exclude-standard")
    return Changes(git, base, frozenset(edited), frozenset(new))


def select_targets(
    project: Project,
    targets: Sequence[TargetSpec],
    settings: CampaignSettings,
    changes: Changes | None,
) -> list[TargetSpec]:
    def is_named(each: TargetSpec, patterns: Sequence[str]) -> bool:
        return any(matches(project.shown(each.path), pattern) for pattern in patterns)

    chosen = [
        each
        for each in targets
        if is_named(each, settings.include or ["*"]) and not is_named(each, settings.exclude)
    ]
    if not chosen:
        raise UsageError(
            f"--include and --exclude leave none of the {len(targets)} source files. Patterns are "
            f"matched against paths such as {project.shown(targets[0].path)}."
        )
    return [each for each in chosen if changes is None or changes.touches(each.path)]


def matches(path: str, pattern: str) -> bool:
    """Whether a pattern names a file or a folder above it. With no slash, at any depth."""
    file, pattern = PurePosixPath(path), pattern.removeprefix("./").rstrip("/")
    places = map(str, (file, *file.parents[:-1])) if "/" in pattern else file.parts
    forms = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(place, form) for place in places for form in forms)


def count_commits(project: Project) -> Mapping[str, int]:
    """Count for each file the last year's commits that changed it, without the first."""
    checkout = project.checkout
    if not checkout.head:
        return {}
    recent = (f"--max-count={RECENT_COMMITS}", "--since=1.year", "--min-parents=1", "--no-merges")
    listing = ("--format=", "--name-only", "--no-renames", "--no-show-signature")
    counts = Counter(checkout.git.paths("log", *recent, *listing, checkout.head, "--"))
    return {rebase(path, checkout.top, project.root): n for path, n in counts.items() if path}
