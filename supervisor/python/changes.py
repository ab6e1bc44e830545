"""Working out a change from git's diff."""

from scate.supervisor.model.change import Change, ChangedFile
from scate.supervisor.python.edits import Edits, find_edits
from scate.supervisor.workspace.changes import (
    FileDiff,
    diff_checkout,
    find_merge_base,
    list_messages,
)
from scate.supervisor.workspace.project import Project

LARGEST_OLD = 10 << 20
LONGEST_DIFF = 50_000
LONGEST_MESSAGE = 10_000


def find_change(project: Project, since: str, description: str = "") -> Change:
    """Compare the checkout, with its uncommitted work, to where it parted from a revision."""
    base = find_merge_base(project.checkout, since)
    diffs = diff_checkout(project, base)
    source = [each for each in diffs if each.hunks and _is_source(project, each.path)]
    edits = dict(zip((each.path for each in source), find_edits(source), strict=True))
    return Change(
        since,
        base,
        tuple(_describe(each, edits.get(each.path, Edits())) for each in diffs),
        tuple(each[:LONGEST_MESSAGE] for each in list_messages(project.checkout, base)),
        description,
    )


def _is_source(project: Project, path: str) -> bool:
    return path.endswith(".py") and not project.is_test_side(path)


def _describe(diff: FileDiff, edits: Edits) -> ChangedFile:
    old = diff.old if len(diff.old or b"") <= LARGEST_OLD else None
    patch, is_deleted = diff.patch[:LONGEST_DIFF], diff.new is None
    return ChangedFile(diff.path, diff.old_path, old, patch, is_deleted, edits.lines, edits.touched)
