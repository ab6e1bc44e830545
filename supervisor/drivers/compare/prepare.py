"""From a request to a plan and its snapshot: those of an earlier comparison, or new ones."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from scate.supervisor.drivers.compare.request import ComparisonRequest
from scate.supervisor.drivers.remote.snapshot import Snapshot, take_snapshot
from scate.supervisor.engine.agent import choose_agent, start_agent
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.errors import UsageError
from scate.supervisor.model.comparison import ComparisonPlan, learns
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.settings.home import comparison_folder, scate_home
from scate.supervisor.store.comparisons import find_latest_plan
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.copy import write_whole
from scate.supervisor.workspace.project import Project, find_project
from scate.supervisor.workspace.targets import expand

MOST_CELLS = 5000
SNAPSHOT = "snapshot.json"
CHANGED = "Your code has changed since this comparison began. It is of the code as it was then."


@dataclass(frozen=True)
class PreparedComparison:
    plan: ComparisonPlan
    snapshot: Snapshot

    def keep_snapshot(self) -> None:
        if not (file := comparison_folder(self.plan.id) / SNAPSHOT).exists():
            write_whole(file, to_json(self.snapshot))

    def drop_snapshot(self) -> None:
        (comparison_folder(self.plan.id) / SNAPSHOT).unlink(missing_ok=True)


def prepare(
    request: ComparisonRequest,
    store: Store,
    listener: Listener | None,
    *,
    fresh: bool,
    is_local: bool,
) -> PreparedComparison:
    specs = [*request.targets, *request.training]
    project = find_project(request.repo, specs, request.settings, scate_home())
    snapshot = take_snapshot(project)
    if not fresh and (earlier := find_latest_plan(store, request.digest)):
        plan, has_ended = earlier
        file, is_same = comparison_folder(plan.id) / SNAPSHOT, plan.code == snapshot.code
        if is_same or (file.exists() and not has_ended):
            kept = from_json(Snapshot, file.read_text("utf-8")) if file.exists() else snapshot
            return PreparedComparison(
                plan if is_same else replace(plan, notes=(*plan.notes, CHANGED)), kept
            )
    return PreparedComparison(_make_plan(request, project, snapshot, listener, is_local), snapshot)


def _make_plan(
    request: ComparisonRequest,
    project: Project,
    snapshot: Snapshot,
    listener: Listener | None,
    is_local: bool,
) -> ComparisonPlan:
    """Plan the cells. The project's tests run once, to leave out what cannot be measured."""
    settings = request.settings
    specs = request.targets or (os.path.relpath(project.root, project.checkout.repo),)
    training = expand(project, request.training) if request.training else []
    targets = _exclude_training(training, expand(project, specs))
    cells = len(request.agents) * len(request.policies) * len(targets + training) * request.seeds
    if cells > MOST_CELLS:
        raise UsageError(f"That is {cells:,} cells, and the most is {MOST_CELLS:,}. Ask for fewer.")
    with temporary_workspace(request.repo, [*specs, *request.training], settings, listener) as new:
        for each in request.agents.values() if is_local else ():
            with start_agent(choose_agent(each), new.workspace):
                pass  # it is there, and takes its options
        found, _ = replace(new, change=None).survey()

    def measurable(listed: Sequence[TargetSpec]) -> tuple[str, ...]:
        labels = {each.label for each in found.targets}
        return tuple(project.spell(each.label) for each in listed if each.label in labels)

    if not measurable(targets):
        raise UsageError("No target is left to evaluate on. Name one that has code to test.")
    notes = [f"Skipped {path}: {reason}" for path, reason in found.skipped.items()]
    if training and not any(map(learns, request.policies)):
        notes.append("None of these policies learns from other targets, so none is trained.")
    return ComparisonPlan(
        new.workspace.folder.name,
        str(project.checkout.repo),
        snapshot.code,
        tuple(request.agents),
        request.policies,
        measurable(targets),
        measurable(training),
        tuple(range(settings.seed, settings.seed + request.seeds)),
        settings.budget,
        settings.max_turns,
        (*notes, *found.baseline.notes()),
    )


def _exclude_training(
    training: Sequence[TargetSpec], targets: Sequence[TargetSpec]
) -> list[TargetSpec]:
    def overlap(one: TargetSpec, other: TargetSpec) -> bool:
        inner, outer = (f"{each.name}." if each.name else "" for each in (one, other))
        return one.path == other.path and (inner.startswith(outer) or outer.startswith(inner))

    apart = [each for each in targets if not any(overlap(each, other) for other in training)]
    if both := [each.label for each in targets if each.named and each not in apart]:
        raise UsageError(f"{both[0]} is a target and is also trained on. Keep the two apart.")
    return apart
