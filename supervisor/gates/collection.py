"""New files load, and take no part in how pytest runs."""

import re
from collections.abc import Iterator

from scate.supervisor.gates.blame import culprits, guilty_file
from scate.supervisor.gates.trial import Attempt, Trial
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.remove import has_tests
from scate.supervisor.python.source import decode, is_imported

HARMLESS_HOOKS = {"pytest_configure", "pytest_addoption", "pytest_generate_tests"}


def files_are_portable(trial: Trial) -> Iterator[Rejection]:
    place = bytes(trial.ground.workspace.folder)
    for path in trial.changed:
        before, found, _ = trial.files[path].partition(place)
        if found:
            reason = "it names this copy's own folder: build the path from __file__"
            line = before.count(b"\n") + 1 if path.endswith(".py") else None
            yield Rejection(path, reason, line=line)


def pytest_finishes(trial: Trial) -> Iterator[Rejection]:
    seen = trial.together
    if seen.run.fatal:
        named = (path for path in trial.changed if _line(path, seen.run.fatal))
        path = next(named, None) or guilty_file(trial, seen, lambda each: each.run.fatal)
        for each in [path] if path else trial.changed:
            yield _broken(each, seen.run.fatal, "pytest cannot run with it")


def files_load(trial: Trial) -> Iterator[Rejection]:
    run = trial.together.run
    for path, error in run.broken.items():
        # A new helper's fault shows in the files that import it, a conftest's in its folder.
        helpers = [each for each in trial.changed if each != path and _line(each, error)]
        if helpers or path in trial.changed:
            yield _broken(helpers[-1] if helpers else path, error, "it cannot be imported")
    for path in trial.changed:
        if path in run.skipped_files:
            yield Rejection(path, "the whole file is skipped here, so it checks nothing")


def no_new_hooks(trial: Trial) -> Iterator[Rejection]:
    """The last word on hooks, for those that no reading of the text can find."""

    def new_hooks(attempt: Attempt) -> list[tuple[str, str]]:
        added = attempt.run.hooks - trial.ground.baseline.hooks
        return sorted((path, hook) for path, hook in added if hook not in HARMLESS_HOOKS)

    for path, hook in new_hooks(trial.together)[:1]:
        for each in [path] if path in trial.changed else culprits(trial, trial.together, new_hooks):
            yield Rejection(each, f"its hook {hook} could change which tests run, or their results")


def tests_are_found(trial: Trial) -> Iterator[Rejection]:
    project, run = trial.ground.workspace.project, trial.together.run
    seen = {test.partition("::")[0] for test in run.collected} | {*run.broken, *run.skipped_files}
    for path in trial.changed:
        if path in seen or not path.endswith(".py") or trial.ground.original(path) is not None:
            continue
        is_meant_as_test = project.is_test_module(path) or has_tests(decode(trial.files[path]))
        if is_meant_as_test and not is_imported(path, trial.files):
            names = " or ".join(project.pytest.python_files)
            yield Rejection(path, f"pytest finds no test in it (it collects files named {names})")


def _broken(path: str, error: str, problem: str) -> Rejection:
    marked = re.findall(r"(?m)^E +(\w*(?:Error|Exception|Warning)\b.*)", error)
    cause = marked[-1] if marked else " ".join(error.split())
    return Rejection(path, f"{problem}: {cause[-400:]}", line=_line(path, error))


def _line(path: str, error: str) -> int | None:
    found = re.search(rf'(?<![\w.-]){re.escape(path)}(?::|", line )(\d+)', error)
    return int(found[1]) if found else None
