"""Taking what was rejected out of a draft, and as little else as can be."""

from collections import defaultdict
from collections.abc import Sequence

from scate.supervisor.gates.installs import find_missed_install
from scate.supervisor.gates.trial import Trial
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.remove import has_tests, remove_tests
from scate.supervisor.python.edit.salvage import salvage
from scate.supervisor.python.source import decode, encode, is_imported


def undo(trial: Trial, found: Sequence[Rejection]) -> tuple[dict[str, bytes], list[Rejection]]:
    """The draft that is left, and the rejections with whatever had to go along with them."""
    files, rejected, by_file = dict(trial.files), [], defaultdict(list)
    for rejection in found:
        by_file[file_of(rejection.what)].append(rejection)
    for path, rejections in by_file.items():
        whole = next((each for each in rejections if each.what == path), None)
        text, gone = _salvaged(trial, whole) if whole else _without(trial, path, rejections)
        rejected += gone
        if text is not None:
            files[path] = encode(text, like=files[path])
        elif path in trial.ground.accepted.files:
            files[path] = trial.ground.accepted.files[path]
        else:
            del files[path]
    return files, rejected


def _salvaged(trial: Trial, fault: Rejection) -> tuple[str | None, list[Rejection]]:
    path, text = fault.what, decode(trial.files[fault.what])
    original = trial.ground.original_text(path)
    saved = fault.line and salvage(text, fault.line, error=fault.reason, original=original)
    if not saved or saved[0] == text or (has_tests(text) and not has_tests(saved[0])):
        return None, [fault]
    names = [name for name in saved[1] if name.lower().startswith("test")]
    if not names and find_missed_install(fault, trial.ground.installed):
        return None, [fault]  # no test names it, so it is imported for its effect on all of them
    return saved[0], [Rejection(f"{path}::{name}", fault.reason) for name in names] or [fault]


def _without(
    trial: Trial, path: str, rejections: list[Rejection]
) -> tuple[str | None, list[Rejection]]:
    text, original = decode(trial.files[path]), trial.ground.original_text(path)
    collected = [test for test in trial.together.run.collected if file_of(test) == path]
    fresh = [test for test in trial.fresh if file_of(test) == path]
    doomed = {each.what for each in rejections}
    functions = set(map(function_of, doomed))
    siblings = [test for test in fresh if function_of(test) in functions]
    for going in (doomed, siblings):
        removal = remove_tests(text, _names(going), _names(collected), original)
        if set(_names(going)) <= removal.removed:
            along = [test for test in going if test not in doomed]
            is_needed = has_tests(removal.text) or is_imported(path, trial.files)
            return removal.text if is_needed else None, rejections + _along(along)
    return None, rejections + _along([test for test in fresh if test not in doomed])


def _names(tests: Sequence[str] | set[str]) -> list[str]:
    return [test.partition("::")[2] for test in tests]


def _along(tests: list[str]) -> list[Rejection]:
    return [Rejection(test, "it cannot be parted from a rejected test") for test in tests]
