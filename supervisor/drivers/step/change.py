"""A session on a change that is still being written, and so is worked out again as it grows."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from hashlib import sha256

from scate.supervisor.arms.change import list_broken
from scate.supervisor.model.change import Change, ChangedFile
from scate.supervisor.model.job import Job
from scate.supervisor.model.quoting import count
from scate.supervisor.model.survey import Survey
from scate.supervisor.python.changes import find_change
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.survey import survey_change
from scate.supervisor.workspace.checkout import find_checkout
from scate.supervisor.workspace.project import Project
from scate.supervisor.workspace.targets import expand
from scate.supervisor.workspace.workspace import Workspace

PROSE = (".md", ".rst", ".log")
"""Editing such a file is no reason to measure again."""
MOST_BROKEN = 200


def list_new_work(observer: Observer, changed: Sequence[str]) -> list[str]:
    """List the changed paths that belong to the change itself, and are not new tests of it.

    Rewriting the project's own tests is part of a change only if there is a reason for it.
    """
    project, copy = observer.workspace.project, observer.workspace.copy

    def is_rewritten(path: str) -> bool:
        if (old := copy.original(path)) is None or path in observer.baseline.broken:
            return old is not None
        file = project.root / path
        now = iter(file.read_bytes().splitlines() if file.is_file() else [])
        kept = (line for line in old.splitlines() if not line.startswith((b"from ", b"import ")))
        return not all(line in now for line in kept)

    source = [path for path in changed if not project.is_test_side(path)]
    tests = filter(project.is_test_side, changed) if source or observer.survey.broken_tests else ()
    return [*source, *filter(is_rewritten, tests)]


def survey_afresh(workspace: Workspace, targets: Sequence[str], earlier: Change) -> Survey:
    """Survey the change as it now stands in the checkout, which the copy must hold too."""
    project = replace(workspace.project, checkout=find_checkout(workspace.project.checkout.repo))
    change = find_change(project, earlier.since, earlier.description)
    return survey_change(workspace, expand(project, targets), change)


def reopen_edited(jobs: Sequence[Job], before: Survey, now: Survey) -> list[Job]:
    """Keep the jobs whose targets are still changed, and reopen those that are edited anew."""

    def is_edited(job: Job) -> bool:
        old, new = (e.change and e.change.file(job.target.path).diff for e in (before, now))
        return old != new

    kept = (job for job in jobs if job.target in now.targets)
    return [replace(job, stop=None, passed=()) if is_edited(job) else job for job in kept]


def digest_change(project: Project, change: Change) -> str:
    """Identify what a change does to the code. New tests, prose and litter make no difference."""

    def matters(file: ChangedFile) -> bool:
        if file.path.endswith(".py"):
            return bool(file.touched) or file.is_deleted or file.old_path not in (None, file.path)
        return bool(file.old_path) and not file.path.endswith(PROSE)

    files = (each for each in change.files if matters(each) and not project.is_test_side(each.path))
    return sha256(ascii([each.diff for each in files]).encode()).hexdigest()[:16]


def say_broken(broken: Mapping[str, str]) -> str:
    """Tell whoever is making a change of the tests that it broke, if any."""
    heading = (
        f"The change broke {count(len(broken), 'test')} of the project's own, which passed at the "
        "merge base. Mend the source, or the test if the new behaviour is meant."
    )
    return "\n".join([heading, *list_broken(broken, MOST_BROKEN)]) if broken else ""
