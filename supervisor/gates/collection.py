"""New files load, and take no part in how pytest runs."""

import re
from collections.abc import Iterator

from scate.supervisor.gates.trial import GateRun, GateTrial
from scate.supervisor.model.results import file_of
from scate.supervisor.model.work import Rejection
from scate.supervisor.python.edit.remove import has_tests
from scate.supervisor.python.source import decode, is_imported
from scate.supervisor.python.suite import summarise_error

HARMLESS_HOOKS = {"pytest_configure", "pytest_addoption", "pytest_generate_tests"}


def check_pytest_finishes(trial: GateTrial) -> Iterator[Rejection]:
    if fatal := trial.together.fatal:
        guilty = [path for path in trial.changed if find_line(path, fatal)][:1]
        guilty = guilty or trial.find_guilty_file(trial.together, lambda run: run.fatal)
        for path in guilty or trial.changed:
            yield _reject_broken(path, fatal, "pytest cannot run with it")


def check_imports(trial: GateTrial) -> Iterator[Rejection]:
    run = trial.together
    for path, error in run.broken.items():
        # A new helper's fault shows in the files that import it, a conftest's in its folder.
        helpers = [each for each in trial.changed if each != path and find_line(each, error)]
        if helpers or path in trial.changed:
            yield _reject_broken(helpers[-1] if helpers else path, error, "it cannot be imported")
    for path in trial.changed:
        if path in run.skipped_files:
            yield Rejection(path, "the whole file is skipped here, so it checks nothing")


def check_hooks(trial: GateTrial) -> Iterator[Rejection]:
    """Reject the hooks that pytest has found, and that no reading of the text could."""

    def find_new(run: GateRun) -> list[tuple[str, str]]:
        added = run.hooks - trial.context.baseline.hooks
        return sorted((path, hook) for path, hook in added if hook not in HARMLESS_HOOKS)

    for path, hook in find_new(trial.together)[:1]:
        guilty = [path] if path in trial.changed else trial.find_culprits(trial.together, find_new)
        for each in guilty:
            yield Rejection(each, f"its hook {hook} could change which tests run, or their results")


def check_tests_are_found(trial: GateTrial) -> Iterator[Rejection]:
    project, run = trial.project, trial.together
    seen = {*map(file_of, run.collected), *run.broken, *run.skipped_files}
    for path in trial.changed:
        if (
            path in seen
            or not path.endswith(".py")
            or trial.context.read_original(path) is not None
        ):
            continue
        is_meant_as_test = project.is_test_module(path) or has_tests(decode(trial.files[path]))
        if is_meant_as_test and not is_imported(path, trial.files):
            names = " or ".join(project.pytest.python_files)
            yield Rejection(path, f"pytest finds no test in it (it collects files named {names})")


def _reject_broken(path: str, error: str, problem: str) -> Rejection:
    return Rejection(path, f"{problem}: {summarise_error(error)}", line=find_line(path, error))


def find_line(path: str, error: str) -> int | None:
    found = re.search(rf'(?<![\w.-]){re.escape(path)}(?::|", line )(\d+)', error)
    return int(found[1]) if found else None
