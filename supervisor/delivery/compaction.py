"""Cutting the new files down to the kept tests."""

from collections import Counter
from collections.abc import Collection
from pathlib import PurePosixPath

from scate.supervisor.model.results import file_of, function_of, group_by_file
from scate.supervisor.model.work import Work
from scate.supervisor.python.edit.names import find_identifiers
from scate.supervisor.python.edit.prune import prune_unused
from scate.supervisor.python.edit.remove import has_tests, remove_tests
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode, encode, is_imported
from scate.supervisor.workspace.copy import Files
from scate.supervisor.workspace.workspace import Workspace


def compact(observer: Observer, work: Work, kept: Collection[str]) -> dict[str, bytes]:
    """Cut the files down to the `kept` tests and the suspected bugs."""
    return cut_tests(observer, work, work.tests.keys() - work.bugs.keys() - set(kept))


def find_second_cases(work: Work, kept: Collection[str]) -> set[str]:
    """Pick one more case of each test that is down to one. Nobody writes a table of one row."""
    sizes = Counter(map(function_of, kept))
    spare = [test for test in work.tests if sizes[function_of(test)] == 1 and test not in kept]
    return set({function_of(test): test for test in reversed(spare)}.values())


def cut_tests(observer: Observer, work: Work, doomed: set[str]) -> dict[str, bytes]:
    """Take these tests out of the files, with the helpers that only they use."""
    return _drop_unused_helpers(observer.workspace, _drop_tests(observer, work, doomed))


def _drop_unused_helpers(workspace: Workspace, files: Files) -> dict[str, bytes]:
    project, copy, files = workspace.project, workspace.copy, dict(files)
    helpers = [path for path in files if not project.is_test_module(path)]
    # Test modules may use a conftest.py, that a helper module, and that a data file.
    for path in sorted(
        helpers, key=lambda p: (not p.endswith("conftest.py"), not p.endswith(".py"))
    ):
        others = [decode(data) for p, data in files.items() if p != path and p.endswith(".py")]
        original, file = copy.original(path), PurePosixPath(path)
        if file.name == "__init__.py":
            continue
        if file.name != "conftest.py" and original is None:
            names = (file.stem, *(() if file.suffix == ".py" else [file.parent.name, file.suffix]))
            if not any(name and name in text for name in names for text in others):
                del files[path]
                continue
        if file.suffix == ".py":
            used = set().union(*map(find_identifiers, others))
            text = prune_unused(decode(files[path]), decode(original), used)
            files[path] = encode(text, like=files[path])
            if files[path] == original or not text.strip():
                del files[path]
    return files


def _drop_tests(observer: Observer, work: Work, doomed: set[str]) -> dict[str, bytes]:
    files, by_file = dict(work.files), group_by_file((*observer.baseline.collected, *work.tests))
    for path in set(map(file_of, doomed)):
        collected = [test.partition("::")[2] for test in by_file[path]]
        going = [name for name in collected if f"{path}::{name}" in doomed]
        original = decode(observer.workspace.copy.original(path))
        text = remove_tests(
            decode(files[path]), going, collected, original, hide_inherited=False
        ).text
        files[path] = encode(text, like=files[path])
        if text == original or not (has_tests(text) or is_imported(path, files)):
            del files[path]
    return files
