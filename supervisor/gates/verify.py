"""Runs the gates on a draft, undoing what they reject, until what is left passes them all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from scate.supervisor.gates import both_sides, collection, portability, side_effects, soundness
from scate.supervisor.gates.additions import keep_harmless_additions
from scate.supervisor.gates.context import GateContext
from scate.supervisor.gates.installs import blame_installs, find_missed_install
from scate.supervisor.gates.interface import keep_public
from scate.supervisor.gates.project_checks import check_beside, keep_clean
from scate.supervisor.gates.trial import GateTrial
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.model.work import Rejection, Verdict, Work
from scate.supervisor.python.edit.remove import has_tests, remove_tests
from scate.supervisor.python.edit.salvage import salvage
from scate.supervisor.python.source import decode, encode, is_imported
from scate.supervisor.workspace.copy import Files

Gate = Callable[[GateTrial], Iterable[Rejection]]
Remainder = tuple[str | None, list[Rejection]]
"""What is left of a file's text, if anything, and the rejections of all that went."""

MOST_ROUNDS = 12
STAGES: tuple[tuple[Gate, ...], ...] = (
    (portability.check_paths,),
    (side_effects.check_writes_at_import,),
    (collection.check_pytest_finishes,),
    (collection.check_imports, collection.check_hooks),
    (collection.check_tests_are_found,),
    (
        side_effects.check_writes_alone,
        soundness.check_can_fail,
        soundness.check_earlier_flakes,
        both_sides.check_suspected_bugs,
        soundness.check_passes_alone,
        portability.check_conditions_alone,
        portability.check_python_versions,
    ),
    (side_effects.check_existing_tests, side_effects.check_existing_cases),
    (side_effects.check_existing_fixtures,),
    (portability.check_conditions, side_effects.check_every_order),
    (portability.check_xdist_can_collect,),
    (side_effects.check_existing_tests_run_last,),
    (side_effects.check_litter, side_effects.check_threads),
)
"""Each stage may assume that the earlier ones found nothing."""


def verify(context: GateContext, draft: Files) -> Verdict:
    """Judge a draft, and leave the private copy holding exactly what stands."""
    rejected: list[Rejection] = []
    work, coverage, findings = context.accepted, {}, []
    for _ in range(MOST_ROUNDS):
        for keep in (keep_harmless_additions, keep_clean if context.is_last_check else keep_public):
            draft, undone = keep(context, draft)
            rejected += undone
        if draft == context.accepted.files:
            break
        trial = GateTrial(context, draft)
        stages = (_deduplicate(each for gate in stage for each in gate(trial)) for stage in STAGES)
        with check_beside(context, draft) as wait_for_findings:
            found = next(filter(None, stages), ())
            findings = [] if found else wait_for_findings()
        if not found:
            tests = trial.standing | both_sides.compare_sides(trial)
            work, coverage = Work(draft, tests), dict(trial.together.coverage)
            break
        draft, undone = _undo(trial, *both_sides.mark_changes(trial, found))
        rejected += both_sides.explain_changes(trial, undone)
    else:
        reason = f"it was still unsound after {MOST_ROUNDS} rounds of removing what was wrong"
        rejected += (Rejection(path, reason) for path in GateTrial(context, draft).changed)
    context.workspace.copy.stage(work.files)
    explained = (blame_installs(each, context.installed) for each in rejected)
    return Verdict(work, _deduplicate(explained), coverage, tuple(findings))


def _deduplicate(rejections: Iterable[Rejection]) -> tuple[Rejection, ...]:
    """Keep the first reason for each test, and every distinct reason for a file."""
    first: dict[tuple[str, str], Rejection] = {}
    for each in rejections:
        first.setdefault((each.what, "" if "::" in each.what else each.reason), each)
    return tuple(first.values())


def _undo(
    trial: GateTrial, draft: Files, found: Sequence[Rejection]
) -> tuple[Files, list[Rejection]]:
    """Take what was rejected out of a draft, and as little else as can be."""
    files, rejected, by_file = dict(draft), [], defaultdict(list)
    for rejection in found:
        by_file[file_of(rejection.what)].append(rejection)
    for path, rejections in by_file.items():
        whole = next((each for each in rejections if each.what == path), None)
        if whole:
            text, gone = _cut_line(trial, whole)
        else:
            text, gone = _cut_tests(trial, path, decode(files[path]), rejections)
        rejected += gone
        if text is not None:
            files[path] = encode(text, like=files[path])
        elif path in trial.context.accepted.files:
            files[path] = trial.context.accepted.files[path]
        else:
            del files[path]
    return files, rejected


def _cut_line(trial: GateTrial, fault: Rejection) -> Remainder:
    path, text = fault.what, decode(trial.files[fault.what])
    original = decode(trial.context.read_original(path))
    saved = fault.line and salvage(text, fault.line, error=fault.reason, original=original)
    if not saved or saved[0] == text or (has_tests(text) and not has_tests(saved[0])):
        return None, [fault]
    names = [name for name in saved[1] if name.lower().startswith("test")]
    if not names and find_missed_install(fault, trial.context.installed):
        return None, [fault]  # no test names it, so it is imported for its effect on all of them
    return saved[0], [Rejection(f"{path}::{name}", fault.reason) for name in names] or [fault]


def _cut_tests(trial: GateTrial, path: str, text: str, rejections: list[Rejection]) -> Remainder:
    def list_names(tests: Iterable[str]) -> list[str]:
        return [test.partition("::")[2] for test in tests if file_of(test) == path]

    def reject_others(names: list[str]) -> list[Rejection]:
        reason = "it cannot be parted from a rejected test"
        return rejections + [Rejection(f"{path}::{n}", reason) for n in names if n not in doomed]

    original = decode(trial.context.read_original(path))
    doomed = list_names(each.what for each in rejections)
    functions = {function_of(each.what) for each in rejections}
    siblings = list_names(test for test in trial.fresh if function_of(test) in functions)
    for going in (doomed, siblings):
        removal = remove_tests(text, going, list_names(trial.together.collected), original)
        if removal.removed.issuperset(going):
            is_needed = has_tests(removal.text) or is_imported(path, trial.files)
            return removal.text if is_needed else None, reject_others(going)
    return None, reject_others(list_names(trial.fresh))
