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

    def touch(self, path: str) -> bool:
        return path in self.edited or path in self.new

    def lines(self, path: str) -> list[range] | None:
        """None if the whole file is new. A deletion counts as the line before it."""
        if path in self.new:
            return None
        diff = self.git.text("diff", "-U0", "--no-ext-diff", "--no-color", self.base, "--", path)
        return [range(int(at), int(at) + max(int(n or 1), 1)) for at, n in HUNK.findall(diff)]


def changes_since(project: Project, revision: str) -> Changes:
    """From where that revision and HEAD parted, so that others' later work does not count."""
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


def in_scope(
    project: Project,
    wanted: Sequence[TargetSpec],
    settings: CampaignSettings,
    changes: Changes | None,
) -> list[TargetSpec]:
    def is_named(each: TargetSpec, patterns: Sequence[str]) -> bool:
        return any(matches(project.shown(each.path), pattern) for pattern in patterns)

    chosen = [
        each
        for each in wanted
        if is_named(each, settings.include or ["*"]) and not is_named(each, settings.exclude)
    ]
    if not chosen:
        raise UsageError(
            f"--include and --exclude leave none of the {len(wanted)} source files. Patterns are "
            f"matched against paths such as {project.shown(wanted[0].path)}."
        )
    return [each for each in chosen if changes is None or changes.touch(each.path)]


def matches(path: str, pattern: str) -> bool:
    """A pattern names files or folders from the repo. One with no slash does so at any depth."""
    file, pattern = PurePosixPath(path), pattern.removeprefix("./").rstrip("/")
    places = map(str, (file, *file.parents[:-1])) if "/" in pattern else file.parts
    forms = {pattern, pattern.replace("**/", "")}
    return any(fnmatchcase(place, form) for place in places for form in forms)


def churn(project: Project) -> Mapping[str, int]:
    """For each file, how many of the last year's commits changed it. The first does not count."""
    checkout = project.checkout
    if not checkout.head:
        return {}
    recent = (f"--max-count={RECENT_COMMITS}", "--since=1.year", "--min-parents=1", "--no-merges")
    listing = ("--format=", "--name-only", "--no-renames", "--no-show-signature")
    counts = Counter(checkout.git.paths("log", *recent, *listing, checkout.head, "--"))
    return {rebase(path, checkout.top, project.root): n for path, n in counts.items() if path}
