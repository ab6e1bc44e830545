"""Which targets can be measured, going by a run of the project's own tests."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from scate.supervisor.errors import ScateError
from scate.supervisor.model.change import Change
from scate.supervisor.model.survey import EXCLUDED, NO_BASELINE, Baseline, Survey
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.baseline import measure_baseline, suggest_fix
from scate.supervisor.python.broken import OldSideUnrunnable, compare_whole_suite, find_broken_tests
from scate.supervisor.python.observer import Unmeasurable, read_target
from scate.supervisor.workspace.workspace import Workspace

Skip = Callable[[TargetSpec, str, str], None]
"""Sets a target aside, with the reason and the fix."""


def survey(workspace: Workspace, specs: Sequence[TargetSpec]) -> Survey:
    """Run the project's own suite, and set aside the files that cannot be measured."""
    skipped: dict[str, str] = {}

    def skip(each: TargetSpec, reason: str, fix: str) -> None:
        shown = workspace.project.spell(each.path)
        skipped[shown] = reason
        if each.named or len(skipped) == len({each.path for each in specs}):
            raise ScateError(f"Cannot measure {shown}: {reason}. {fix}")

    readable = _list_readable(workspace, specs, skip)
    baseline = measure_baseline(workspace, _list_paths(readable))
    kept = _drop_omitted(baseline, readable)
    # A folder of which all is omitted can only have been named for the sake of those files.
    readable = kept if any(_has_code(baseline, each) for each in kept) else readable
    targets = _list_usable(workspace, baseline, readable, skip)
    return Survey(baseline, targets, skipped, remaining=_map_remaining(workspace, targets))


def survey_change(
    workspace: Workspace, specs: Sequence[TargetSpec], change: Change, *, is_check: bool = False
) -> Survey:
    """Survey what a change has edited of these targets, and find the tests that it broke.

    A file that cannot be measured is no error here, since the change may be what broke it.
    """
    if not change.files:
        return Survey(NO_BASELINE, (), {}, change)
    skipped: dict[str, str] = {}

    def skip(each: TargetSpec, reason: str, fix: str = "") -> None:
        skipped[workspace.project.spell(each.label)] = reason

    meant = [each for each in specs if each.named or change.file(each.path).touched]
    edited = []
    for each in _list_readable(workspace, meant, skip):
        file, target = change.file(each.path), read_target(workspace, each)
        places = {n for n in (*file.lines, *file.touched) if n in target.span or not each.name}
        if not (places and file.touched):
            skip(each, f"its code has not changed since {change.since}")
        elif places <= target.excluded:
            skip(each, EXCLUDED)
        else:
            edited.append(each)
    try:
        baseline = measure_baseline(workspace, _list_paths(edited), is_check=is_check)
    except ScateError:
        with suppress(OldSideUnrunnable):
            if broken := compare_whole_suite(workspace, change):
                for each in edited:
                    skip(each, "pytest cannot run the project's tests after the change")
                return Survey(NO_BASELINE, (), skipped, change, broken)
        raise
    targets = _list_usable(workspace, baseline, _drop_omitted(baseline, edited), skip)
    found = Survey(baseline, targets, skipped, change, remaining=_map_remaining(workspace, targets))
    try:
        return replace(found, broken_tests=find_broken_tests(workspace, change, baseline))
    except OldSideUnrunnable as error:
        warning = (
            "pytest cannot run at the merge base, so it is not known whether the change broke "
            f"the tests that fail: {' '.join(str(error).split())[-300:]}"
        )
        return replace(found, baseline=replace(baseline, warnings=(*baseline.warnings, warning)))


def _list_readable(
    workspace: Workspace, specs: Sequence[TargetSpec], skip: Skip
) -> list[TargetSpec]:
    readable = []
    for each in specs:
        try:
            if read_target(workspace, each).lines:
                readable.append(each)
            else:
                skip(each, EXCLUDED, "Narrow `exclude`, or name another target.")
        except Unmeasurable as error:
            skip(each, str(error), "Fix the file, or name another target.")
    return readable


def _list_usable(
    workspace: Workspace, baseline: Baseline, specs: Sequence[TargetSpec], skip: Skip
) -> tuple[TargetSpec, ...]:
    for each in specs:
        if reason := baseline.unusable.get(each.path):
            skip(each, reason, suggest_fix(workspace, reason))
    usable = (each for each in specs if each.path not in baseline.unusable)
    return tuple(each for each in usable if each.named or _has_code(baseline, each))


def _map_remaining(workspace: Workspace, specs: Sequence[TargetSpec]) -> dict[str, frozenset[int]]:
    paths = _list_paths(specs) if workspace.settings.exclude else []
    targets = (read_target(workspace, TargetSpec(path)) for path in paths)
    return {each.path: frozenset(each.lines) for each in targets if each.excluded}


def _list_paths(specs: Sequence[TargetSpec]) -> list[str]:
    return list(dict.fromkeys(each.path for each in specs))


def _drop_omitted(baseline: Baseline, specs: Sequence[TargetSpec]) -> list[TargetSpec]:
    omitted = set(baseline.list_remarked("omitted"))
    return [each for each in specs if each.named or each.path not in omitted]


def _has_code(baseline: Baseline, spec: TargetSpec) -> bool:
    return spec.path in baseline.coverage and bool(baseline.coverage[spec.path].lines)
