"""Under `--since`, new tests run at the merge base too. One that passes only there is a finding."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from scate.supervisor.gates import soundness
from scate.supervisor.gates.soundness import is_well_marked
from scate.supervisor.gates.trial import GateTrial
from scate.supervisor.model.bugs import NO_LONGER
from scate.supervisor.model.results import CaseResult, CaseStatus, Failure, file_of, function_of
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.contrast import contrast
from scate.supervisor.python.edit.marks import add_xfail, remove_xfail
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.reverting import list_passing, run_reverted
from scate.supervisor.python.source import decode, encode
from scate.supervisor.python.suite import PytestSelection
from scate.supervisor.workspace.copy import Files

LONGEST_REASON = 48
"""So that the mark of a case in a class fits in 79 columns."""
CHANGED = "it passed before the change and fails now"


def check_suspected_bugs(trial: GateTrial) -> Iterator[Rejection]:
    """Spare a well-marked change of behaviour, since what it misses may be a deleted name."""
    for each in soundness.check_suspected_bugs(trial):
        result = trial.together.results[each.what]
        if not (is_well_marked(result) and _passes_before(trial, each.what)):
            yield each


def mark_changes(trial: GateTrial, found: Sequence[Rejection]) -> tuple[Files, list[Rejection]]:
    """Mark as `xfail` the tests that only the change makes fail. Return what is still rejected."""
    files, results, rejected = dict(trial.files), trial.together.results, list(found)
    due = defaultdict(list)
    for each in () if trial.context.is_last_check else found:
        result = results.get(each.what)
        is_ill_marked = (
            result and result.status is CaseStatus.XFAILED and not is_well_marked(result)
        )
        if (each.source or is_ill_marked) and _passes_before(trial, each.what):
            due[function_of(each.what)].append(each.what)
    for function, tests in due.items():
        path, _, name = function.partition("::")
        text = decode(files[path])
        if (first := results[tests[0]]).status is CaseStatus.XFAILED:
            text = remove_xfail(text, name, first.reason)
        cases = (test for test in trial.fresh if function_of(test) == function)
        chosen, every = ([test.partition("::")[2] for test in each] for each in (tests, cases))
        marked = add_xfail(text, chosen, every, first.reason or _write_reason(name))
        if marked not in (text, decode(files[path])):
            files[path] = encode(marked, like=files[path])
            rejected = [each for each in rejected if each.what not in tests]
    return files, rejected


def explain_changes(trial: GateTrial, undone: Iterable[Rejection]) -> list[Rejection]:
    """Keep the finding where the test cannot be kept: it hangs, or cannot be imported or marked.

    Cutting cases out may renumber the others, so what is known of their functions is forgotten.
    """
    known, explained = trial.context.passed_before, list[Rejection]()
    for each in undone:
        cases = [] if trial.context.is_last_check else _list_failing(trial, each)
        changed = [_add_difference(trial, case) for case in cases if _passes_before(trial, case.id)]
        explained += [Rejection(e.id, f"{CHANGED}, {_advise(e)}", changed=e) for e in changed]
        explained.append(each)
    cut = {function_of(each.what) for each in explained if "[" in each.what}
    for test in [test for test in known if function_of(test) in cut]:
        del known[test]
    return explained


def compare_sides(trial: GateTrial) -> dict[str, CaseResult]:
    """Give the results of the tests on trial, with what each does at the merge base."""

    def compare(result: CaseResult) -> CaseResult:
        if result.status is CaseStatus.PASSED:
            return replace(result, needs_change=not _passes_before(trial, result.id))
        return _add_difference(trial, result) if _passes_before(trial, result.id) else result

    results = (trial.together.results[test] for test in trial.fresh)
    is_due = trial.context.old_side and not trial.context.is_last_check
    return {each.id: compare(each) if is_due else each for each in results}


def _passes_before(trial: GateTrial, test: str) -> bool:
    if trial.context.old_side and test not in trial.context.passed_before:
        trial.context.passed_before.update({test: False} | _run_old_side(trial))
    return trial.context.passed_before.get(test, False)


def _run_old_side(trial: GateTrial) -> dict[str, bool]:
    """Run all the tests on trial at once. Those that differ must pass again, each alone."""
    context, now = trial.context, trial.together.results
    selection = PytestSelection(
        sorted({*map(file_of, trial.fresh), *trial.together.broken.keys() & set(trial.changed)}),
        skip={*context.baseline.collected, *trial.standing},
    ).limit_time(context.workspace.settings.tests)

    def run(selection: PytestSelection) -> Mapping[str, CaseResult]:
        return run_reverted(context.workspace, context.old_side, trial.files, selection)

    results = run(selection)
    passed = list_passing(results)
    holding = {test for test in now if now[test].status is CaseStatus.PASSED}
    if differing := sorted(passed - holding):
        again = run(replace(selection, only=differing, alone=True, hash_seed=1))
        passed -= again.keys() - list_passing(again)
    return {test: test in passed for test in (*trial.fresh, *results)}


def _list_failing(trial: GateTrial, rejection: Rejection) -> list[CaseResult]:
    """List the cases that went with this rejection for no other fault than that they fail."""
    run, what, path = trial.together, rejection.what, file_of(rejection.what)
    if result := run.results.get(what):
        return [result] if rejection.source or result.status is CaseStatus.CRASHED else []
    if path not in run.broken or not trial.context.old_side:
        return []
    _passes_before(trial, what)  # only the old side can say which tests the file has
    cause = rejection.reason.partition(": ")[2].replace(f"{trial.context.workspace.copy.root}/", "")
    failure = Failure("CollectError", "", cause)
    lost = (t for t in trial.context.passed_before if what in (file_of(t), function_of(t)))
    users = decode(trial.context.read_original(path))
    new = (test for test in lost if not extract_test(users, test.partition("::")[2]))
    return [CaseResult(test, CaseStatus.FAILED, failure=failure) for test in new]


def _add_difference(trial: GateTrial, result: CaseResult) -> CaseResult:
    assert result.failure
    text = decode(trial.files[file_of(result.id)])
    return replace(result, difference=contrast(text, result.id, result.failure))


def _advise(result: CaseResult) -> str:
    if result.status is CaseStatus.CRASHED:
        return "and it cannot be kept since it never finishes"
    if result.failure and result.failure.kind == "CollectError":
        return "but it can be kept only if it imports what is gone inside its own body"
    return "but it can be kept only as a plain test function, marked xfail"


def _write_reason(name: str) -> str:
    words = re.sub(r"^test|_|(?<=[a-z])(?=[A-Z])", " ", name.split("::")[-1]).lower()
    return textwrap.shorten(NO_LONGER + words.strip(), LONGEST_REASON, placeholder="...")
