"""Cutting the new tests down to some of them, and to the helpers that those use."""

from collections.abc import Collection
from pathlib import PurePosixPath

from scate.supervisor.edit.names import identifiers
from scate.supervisor.edit.prune import prune_unused
from scate.supervisor.edit.remove import has_tests, remove_tests
from scate.supervisor.gates.texts import decode, encode, is_imported
from scate.supervisor.gates.verdict import Work
from scate.supervisor.observe.results import file_of
from scate.supervisor.run import Run
from scate.supervisor.workspace.copy import Files


def compacted(run: Run, work: Work, kept: Collection[str]) -> dict[str, bytes]:
    """Suspected bugs stay too."""
    doomed = work.tests.keys() - work.bugs.keys() - set(kept)
    return _without_unused_helpers(run, _without(run, work, doomed))


def _without_unused_helpers(run: Run, files: Files) -> dict[str, bytes]:
    project, copy, files = run.workspace.project, run.workspace.copy, dict(files)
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
            used = set().union(*map(identifiers, others))
            text = prune_unused(decode(files[path]), decode(original), used)
            files[path] = encode(text, like=files[path])
            if files[path] == original or not text.strip():
                del files[path]
    return files


def _without(run: Run, work: Work, doomed: set[str]) -> dict[str, bytes]:
    files, existing = dict(work.files), run.observer.baseline.collected
    for path in set(map(file_of, doomed)):
        collected = [t.partition("::")[2] for t in (*existing, *work.tests) if file_of(t) == path]
        going = [name for name in collected if f"{path}::{name}" in doomed]
        original = decode(run.workspace.copy.original(path))
        text = remove_tests(
            decode(files[path]), going, collected, original, hide_inherited=False
        ).text
        files[path] = encode(text, like=files[path])
        if text == original or not (has_tests(text) or is_imported(path, files)):
            del files[path]
    return files
