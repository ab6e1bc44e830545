"""New tests change no file outside their temporary folders."""

import os
from collections.abc import Iterator

from scate.supervisor.gates.blame import culprits
from scate.supervisor.gates.trial import Attempt, Trial
from scate.supervisor.model.results import FileChange
from scate.supervisor.model.work import Rejection


def check_writes_at_import(trial: Trial) -> Iterator[Rejection]:
    """Reject the statements that change a file outside any new test, as an import may."""
    for change in _find_offences(trial, trial.together):
        if change.file:
            yield Rejection(change.file, _explain(change), line=change.line)


def check_writes_alone(trial: Trial) -> Iterator[Rejection]:
    """Reject the tests that change a file by themselves, or through their fixtures."""
    for attempt in trial.runs_alone:
        yield from _blame_tests(trial, attempt)


def check_writes_in_company(trial: Trial) -> Iterator[Rejection]:
    """Reject what changes a file only after another test, or as the interpreter exits."""
    for attempt in (trial.together, *trial.shuffled):
        found = list(_blame_tests(trial, attempt))
        if not found and (offences := _find_offences(trial, attempt)):
            guilty = culprits(trial, attempt, lambda each: _find_offences(trial, each))
            found = [Rejection(each, _explain(offences[0])) for each in guilty]
        if found:
            yield from found
            return


def _blame_tests(trial: Trial, attempt: Attempt) -> Iterator[Rejection]:
    # Of a test's changes the first is shown, and a file says more than the folder made for it.
    for change in sorted(_find_offences(trial, attempt), key=lambda each: each.verb == "creates"):
        if change.test in trial.fresh:
            yield Rejection(change.test, _explain(change))


def _find_offences(trial: Trial, attempt: Attempt) -> list[FileChange]:
    root = trial.ground.workspace.project.root
    return [
        change
        for change in attempt.run.changes
        if change.key not in trial.together.run.own_changes
        # What a test did not find, the user may have: in /tmp, or ignored by git.
        and (not change.needs or os.path.lexists(root / change.needs))
    ]


def _explain(change: FileChange) -> str:
    path = change.path.encode(errors="replace").decode()
    fix = "point HOME, or the path itself, at tmp_path" if path[0] == "~" else "use tmp_path"
    return f"it changes the user's files (it {change.verb} {path}): {fix}"
