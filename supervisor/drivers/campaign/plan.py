"""The survey: one coverage run, one reading of each file and one git log. No mutant is made."""

import ast
import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from scate.policies.base import CONTINUE, Option, Situation
from scate.supervisor.drivers.campaign.scope import Changes, changes_since, churn, in_scope
from scate.supervisor.engine import reward
from scate.supervisor.engine.setup import NewWorkspace
from scate.supervisor.model.campaign import FINISHED_BEFORE, QueuedTarget
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.gain import Gain
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import Target, TargetSpec
from scate.supervisor.python.analysis.complexity import complexity_by_line
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.campaigns import Finished, finished_in
from scate.supervisor.store.store import Store

MUTANTS_A_LINE = 1.5
SURVIVING = 0.25
"""A guess at the share of the mutants on covered lines that the project's tests miss."""


@dataclass(frozen=True)
class CampaignPlan:
    survey: Survey
    entries: tuple[QueuedTarget, ...]


def make_plan(new: NewWorkspace, store: Store) -> CampaignPlan:
    project, settings = new.workspace.project, new.workspace.settings
    since = settings.campaign.since
    changes = changes_since(project, since) if since else None
    wanted = in_scope(project, new.targets, settings.campaign, changes)
    found, observer = replace(new, targets=wanted).survey()
    finished = {} if settings.campaign.again else finished_in(store, project.root)
    commits, entries, skipped = churn(project), list[QueuedTarget](), dict(found.skipped)
    for number, each in enumerate(found.targets, 1):
        new.log.debug("working", doing=f"Ranking module {number} of {len(found.targets)}")
        target, coverage = observer.target(each), found.baseline.coverage[each.path]
        for entry in _entries(each, target, coverage, settings, changes):
            if earlier := _finished_by(entry, finished, settings):
                skipped[project.shown(entry.target.label)] = f"{FINISHED_BEFORE} {earlier}"
            else:
                entries.append(replace(entry, commits=commits.get(each.path, 0)))
    unique = {entry.target.label: entry for entry in entries}.values()
    targets = tuple(entry.target for entry in unique)
    return CampaignPlan(replace(found, targets=targets, skipped=skipped), tuple(unique))


def _entries(
    wanted: TargetSpec,
    target: Target,
    coverage: FileCoverage,
    settings: Settings,
    changes: Changes | None,
) -> Iterator[QueuedTarget]:
    parts = {} if wanted.name else _parts(target, settings.campaign.split_lines)
    changed = changes.lines(wanted.path) if changes and (parts or wanted.name) else None
    spans = {replace(wanted, name=name): span for name, span in parts.items()}
    complexity, lines = complexity_by_line(target), target.text.split("\n")
    for each, span in (spans or {wanted: target.span}).items():
        if changed is None or any(r.start < span.stop and span.start < r.stop for r in changed):
            text = "\n".join(lines[span.start - 1 : span.stop - 1])
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
            option = Option(CONTINUE, _headroom(coverage.within(span), complexity, settings))
            yield QueuedTarget(
                each, digest, Situation({}, (option,), (), settings.reward.worth_usd)
            )


def _parts(target: Target, most_lines: int) -> dict[str, range]:
    """The classes and functions of a long module, unless it is mostly functions or data."""
    if not 0 < most_lines < len(target.span):
        return {}
    spans = {
        name: span
        for name, span in Outline(target.tree, target.text).spans.items()
        if "." not in name
    }
    classes = {node.name for node in target.tree.body if isinstance(node, ast.ClassDef)}
    in_classes = sum(len(spans[name]) for name in classes)
    return spans if len(classes) > 1 and 2 * in_classes >= len(target.span) else {}


def _headroom(coverage: FileCoverage, complexity: Mapping[int, int], settings: Settings) -> float:
    """The points that are left, with a guess for the mutants."""

    def weighed(lines: Sequence[int]) -> float:
        return math.fsum(reward.weight(complexity.get(line, 1)) for line in lines)

    missed, covered = weighed([*coverage.missed_lines]), weighed([*coverage.covered_lines])
    hidden, limit = settings.mutation.hidden_share, settings.mutation.limit
    a_line = min(MUTANTS_A_LINE, limit / max(len(coverage.lines), 1))
    survivors = a_line * (missed + SURVIVING * covered)
    branches = weighed([start for start, _ in coverage.missed_branches])
    return Gain(missed, branches, (1 - hidden) * survivors, hidden * survivors).points


def _finished_by(
    entry: QueuedTarget, finished: Mapping[str, Finished], settings: Settings
) -> str | None:
    """A target that ran into its limit of turns is taken up again under a higher one."""
    earlier = finished.get(entry.target.label)
    if not earlier or earlier.digest != entry.digest:
        return None
    return earlier.run if settings.max_turns <= (earlier.turn_limit or math.inf) else None
