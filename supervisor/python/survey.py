"""Which targets can be measured, going by a run of the project's own tests."""

from collections.abc import Sequence

from scate.supervisor.errors import ScateError
from scate.supervisor.model.survey import Baseline, Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.baseline import advice, measure_baseline
from scate.supervisor.python.observer import Unmeasurable, read_target
from scate.supervisor.workspace.workspace import Workspace


def survey(workspace: Workspace, specs: Sequence[TargetSpec]) -> Survey:
    """Runs the project's own suite once, and sets aside the files that cannot be measured."""
    skipped: dict[str, str] = {}

    def skip(each: TargetSpec, reason: str, fix: str) -> None:
        shown = workspace.project.shown(each.path)
        skipped[shown] = reason
        if each.named or len(skipped) == len({each.path for each in specs}):
            raise ScateError(f"Cannot measure {shown}: {reason}. {fix}")

    readable = []
    for each in specs:
        try:
            read_target(workspace, each)
            readable.append(each)
        except Unmeasurable as error:
            skip(each, str(error), "Fix the file, or name another target.")
    baseline = measure_baseline(workspace, list(dict.fromkeys(each.path for each in readable)))
    omitted = set(baseline.list_remarked("omitted"))
    kept = [each for each in readable if each.named or each.path not in omitted]
    # A folder of which all is omitted can only have been named for the sake of those files.
    readable = kept if any(_has_code(baseline, each) for each in kept) else readable
    for each in readable:
        if reason := baseline.unusable.get(each.path):
            skip(each, reason, advice(workspace, reason))
    usable = (each for each in readable if each.path not in baseline.unusable)
    targets = tuple(each for each in usable if each.named or baseline.coverage[each.path].lines)
    return Survey(baseline, targets, skipped)


def _has_code(baseline: Baseline, spec: TargetSpec) -> bool:
    return spec.path in baseline.coverage and bool(baseline.coverage[spec.path].lines)
