"""Which code a campaign is about, and how often it changes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from scate.supervisor.errors import UsageError
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.settings.campaign import CampaignSettings
from scate.supervisor.workspace.checkout import rebase
from scate.supervisor.workspace.project import Project, matches_path

RECENT_COMMITS = 1000


def select_targets(
    project: Project, targets: Sequence[TargetSpec], settings: CampaignSettings
) -> list[TargetSpec]:
    def is_named(each: TargetSpec, patterns: Sequence[str]) -> bool:
        return any(matches_path(project.spell(each.path), pattern) for pattern in patterns)

    chosen = [
        each
        for each in targets
        if is_named(each, settings.include or ["*"]) and not is_named(each, settings.exclude)
    ]
    if not chosen:
        raise UsageError(
            f"--include and --exclude leave none of the {len(targets)} source files. Patterns are "
            f"matched against paths such as {project.spell(targets[0].path)}."
        )
    return chosen


def count_commits(project: Project) -> Mapping[str, int]:
    """Count for each file the last year's commits that changed it, without the first."""
    checkout = project.checkout
    if not checkout.head:
        return {}
    recent = (f"--max-count={RECENT_COMMITS}", "--since=1.year", "--min-parents=1", "--no-merges")
    listing = ("--format=", "--name-only", "--no-renames", "--no-show-signature")
    counts = Counter(checkout.git.paths("log", *recent, *listing, checkout.head, "--"))
    return {rebase(path, checkout.top, project.root): n for path, n in counts.items() if path}
