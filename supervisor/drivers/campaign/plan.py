"""A campaign's survey: which code it is about, and what each part promises. No mutant is made."""

import ast
import hashlib
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from scate.policies.base import CONTINUE, Option, Situation
from scate.supervisor.delivery.carrying import carry_earlier
from scate.supervisor.engine import reward
from scate.supervisor.engine.setup import NewWorkspace
from scate.supervisor.errors import UsageError
from scate.supervisor.model.campaign import FINISHED_BEFORE, QueuedTarget
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.gain import BUG_SCORE_A_LINE, Gain
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.python.analysis.complexity import complexity_by_line
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.settings.campaign import CampaignSettings
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import FinishedTarget, read_finished
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.checkout import rebase
from scate.supervisor.workspace.project import Project, matches_path

RECENT_COMMITS = 1000
MUTANTS_A_LINE = 1.5
SURVIVING = 0.25
"""A guess at the share of the mutants on covered lines that the project's tests miss."""


def choose_scope(new: NewWorkspace, store: Store, *, commits: bool = True) -> NewWorkspace:
    """Keep the targets that the campaign is about, and build on the branches for them."""
    chosen = _select_targets(new.workspace.project, new.targets, new.workspace.settings.campaign)
    return carry_earlier(replace(new, targets=chosen), store, commits=commits)


def make_plan(new: NewWorkspace, store: Store) -> tuple[Survey, list[QueuedTarget]]:
    """Survey the project with one coverage run, one reading of each file and one git log."""
    project, settings = new.workspace.project, new.workspace.settings
    found, observer = new.survey()
    is_again = settings.campaign.again or settings.afresh
    finished = {} if is_again else read_finished(store, project.root)
    commits, queue, skipped = _count_commits(project), list[QueuedTarget](), dict(found.skipped)
    for number, each in enumerate(found.targets, 1):
        new.log.debug("working", doing=f"Ranking module {number} of {len(found.targets)}")
        target, coverage = observer.target(each), found.baseline.coverage[each.path]
        for queued in _list_parts(each, target, coverage, settings):
            if earlier := _find_finisher(queued, finished, settings):
                skipped[project.spell(queued.target.label)] = f"{FINISHED_BEFORE} {earlier}"
            else:
                queue.append(replace(queued, commits=commits.get(each.path, 0)))
    unique = {queued.target.label: queued for queued in queue}.values()
    targets = tuple(queued.target for queued in unique)
    return replace(found, targets=targets, skipped=skipped), list(unique)


def _list_parts(
    spec: TargetSpec, target: Target, coverage: FileCoverage, settings: Settings
) -> Iterator[QueuedTarget]:
    parts = {} if spec.name else _split_module(target, settings.campaign.split_lines)
    spans = {replace(spec, name=name): span for name, span in parts.items()}
    complexity, lines = complexity_by_line(target), target.text.split("\n")
    for each, span in (spans or {spec: target.span}).items():
        if each == spec or target.touches(span):
            counted = replace(target, span=span).lines
            text = "\n".join(lines[span.start - 1 : span.stop - 1])
            # What was finished for one goal is not finished for the other.
            text += "" if settings.goal == "both" else settings.goal
            if target.is_change or target.excluded:  # nor for other lines
                text += str(sorted(counted))
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
            headroom = _estimate_headroom(coverage.within(counted), complexity, settings)
            situation = Situation({}, (Option(CONTINUE, headroom),), (), settings.reward.worth_usd)
            yield QueuedTarget(each, digest, situation)


def _split_module(target: Target, most_lines: int) -> dict[str, range]:
    """Return the classes and functions of a long module, unless it is mostly functions or data."""
    if not 0 < most_lines < len(target.span):
        return {}
    if target.change and 0 in target.change.touched and len(target.lines) <= most_lines:
        return {}  # the parts would leave out what has changed between them
    spans = {
        name: span
        for name, span in Outline(target.tree, target.text).spans.items()
        if "." not in name
    }
    classes = {node.name for node in target.tree.body if isinstance(node, ast.ClassDef)}
    in_classes = sum(len(spans[name]) for name in classes)
    return spans if len(classes) > 1 and 2 * in_classes >= len(target.span) else {}


def _estimate_headroom(
    coverage: FileCoverage, complexity: Mapping[int, int], settings: Settings
) -> float:
    """Add up the points that are left, with a guess for the mutants."""

    def weigh(lines: Sequence[int]) -> float:
        return math.fsum(reward.weight(complexity.get(line, 1)) for line in lines)

    missed, covered = weigh([*coverage.missed_lines]), weigh([*coverage.covered_lines])
    hidden, limit = settings.mutation.hidden_share, settings.mutation.limit
    a_line = min(MUTANTS_A_LINE, limit / max(len(coverage.lines), 1))
    survivors = a_line * (missed + SURVIVING * covered)
    branches = weigh([start for start, _ in coverage.missed_branches])
    bugs = BUG_SCORE_A_LINE * len(coverage.lines) * settings.reward.bug_points
    gain = Gain(missed, branches, (1 - hidden) * survivors, hidden * survivors, bug_points=bugs)
    return gain.within(settings.goal).points


def _find_finisher(
    queued: QueuedTarget, finished: Mapping[str, FinishedTarget], settings: Settings
) -> str | None:
    """Return the campaign that finished a target, unless a lower limit of turns stopped it."""
    earlier = finished.get(queued.target.label)
    if not earlier or earlier.digest != queued.digest:
        return None
    return earlier.run if settings.max_turns <= (earlier.turn_limit or math.inf) else None


def _select_targets(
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


def _count_commits(project: Project) -> Mapping[str, int]:
    """Count for each file the last year's commits that changed it, without the first."""
    checkout = project.checkout
    if not checkout.head:
        return {}
    recent = (f"--max-count={RECENT_COMMITS}", "--since=1.year", "--min-parents=1", "--no-merges")
    listing = ("--format=", "--name-only", "--no-renames", "--no-show-signature")
    counts = Counter(checkout.git.paths("log", *recent, *listing, checkout.head, "--"))
    return {rebase(path, checkout.top, project.root): n for path, n in counts.items() if path}
