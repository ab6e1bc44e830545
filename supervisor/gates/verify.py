"""Runs the gates on a draft, undoing what they reject, until what is left passes them all."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from scate.supervisor.gates import collection, neighbours, soundness, writes
from scate.supervisor.gates.additions import only_additions
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.installs import blame_installs
from scate.supervisor.gates.trial import Trial
from scate.supervisor.gates.undo import undo
from scate.supervisor.model.work import Rejection, Verdict, Work
from scate.supervisor.workspace.copy import Files

Gate = Callable[[Trial], Iterable[Rejection]]

MOST_ROUNDS = 12
STAGES: tuple[tuple[Gate, ...], ...] = (
    (collection.files_are_portable,),
    (writes.check_writes_at_import,),
    (collection.pytest_finishes,),
    (collection.files_load, collection.no_new_hooks),
    (collection.tests_are_found,),
    (
        writes.check_writes_alone,
        soundness.can_fail,
        soundness.was_not_flaky,
        soundness.bugs_are_founded,
        soundness.passes_alone,
    ),
    (neighbours.spares_existing_tests, neighbours.gives_them_no_failing_cases),
    (writes.check_writes_in_company,),
    (neighbours.passes_in_any_order,),
    (neighbours.spares_them_when_first,),
    (neighbours.leaves_no_files, neighbours.leaves_no_threads),
)
"""Each stage may assume that the earlier ones found nothing."""


def verify(ground: GateContext, draft: Files) -> Verdict:
    """Leaves the private copy holding exactly what stands."""
    verdict = _sift(ground, draft)
    ground.workspace.copy.stage(verdict.work.files)
    rejected = (blame_installs(each, ground.installed) for each in verdict.rejected)
    return replace(verdict, rejected=tuple(rejected))


def _sift(ground: GateContext, files: Files) -> Verdict:
    rejected: list[Rejection] = []
    for _ in range(MOST_ROUNDS):
        files, undone = only_additions(ground, files)
        rejected += undone
        if files == ground.accepted.files:
            return Verdict(ground.accepted, once_each(rejected))
        trial = Trial(ground, files)
        if not (found := _first_objections(trial)):
            run = trial.together.run
            tests = trial.standing | {test: run.results[test] for test in trial.fresh}
            return Verdict(Work(files, tests), once_each(rejected), run.coverage)
        files, undone = undo(trial, found)
        rejected += undone
    reason = f"it was still unsound after {MOST_ROUNDS} rounds of removing what was wrong"
    rejected += (Rejection(path, reason) for path in Trial(ground, files).changed)
    return Verdict(ground.accepted, once_each(rejected))


def _first_objections(trial: Trial) -> tuple[Rejection, ...]:
    stages = (once_each(each for gate in stage for each in gate(trial)) for stage in STAGES)
    return next(filter(None, stages), ())


def once_each(rejections: Iterable[Rejection]) -> tuple[Rejection, ...]:
    """The first reason for each test, and every distinct reason for a file."""
    first: dict[tuple[str, str], Rejection] = {}
    for each in rejections:
        first.setdefault((each.what, "" if "::" in each.what else each.reason), each)
    return tuple(first.values())
