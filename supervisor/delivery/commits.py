"""The delivered tests as one commit a target, each of which passes without the later ones."""

from collections.abc import Sequence
from dataclasses import replace

from scate.supervisor.delivery.compaction import compacted
from scate.supervisor.model.job import Job
from scate.supervisor.model.results import CaseStatus, file_of, function_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.workspace.branch import Change, Commit
from scate.supervisor.workspace.copy import Files


def commits(observer: Observer, jobs: Sequence[Job], work: Work, agent: str) -> list[Commit]:
    """A file that several targets added to grows with each of them."""
    delivered = set(map(function_of, work.tests))
    authors = [job for job in jobs if delivered & set(map(function_of, job.own.tests))]
    authors = authors or list(jobs[:1])
    touched = [job.own.files.keys() & work.files.keys() for job in authors]
    touched[0] |= work.files.keys() - set().union(*touched)
    made, tree = [], dict[str, bytes]()
    for number, job in enumerate(authors):
        files = {path: work.files[path] for path in touched[number]}
        if shared := files.keys() & set().union(*touched[number + 1 :]):
            so_far = _without_tests_of(observer, work, tree | files, authors[number + 1 :])
            files = {path: files[path] for path in files.keys() - shared}
            files |= {path: so_far[path] for path in shared & so_far.keys()}
        files = {path: data for path, data in files.items() if tree.get(path) != data}
        tree |= files
        if files:
            made.append(Commit(_message(observer, job, agent), changes_of(observer, files)))
    return made


def changes_of(observer: Observer, files: Files) -> dict[str, Change]:
    copy = observer.workspace.copy
    return {copy.to_top(path): Change(copy.original(path), data) for path, data in files.items()}


def signature(run: str) -> str:
    return f"checked by scate in run {run}."


def _without_tests_of(observer: Observer, work: Work, paths: Files, later: Sequence[Job]) -> Files:
    """The delivered text of these files, less the later tests and the helpers only they use."""
    theirs = {function_of(test) for job in later for test in job.own.tests}
    # As if they passed, since compaction would spare a suspected bug.
    tests = {
        test: replace(result, status=CaseStatus.PASSED)
        for test, result in work.tests.items()
        if file_of(test) in paths
    }
    kept = [test for test in tests if function_of(test) not in theirs]
    return compacted(observer, Work({path: work.files[path] for path in paths}, tests), kept)


def _message(observer: Observer, job: Job, agent: str) -> str:
    subject = f"Add tests for {observer.workspace.project.shown(job.target.label)}"
    return f"{subject}\n\nWritten by {agent}, and {signature(observer.workspace.run)}"
