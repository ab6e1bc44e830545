"""The patch, the branch and, when asked, the checkout itself."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

from scate.supervisor.delivery.compaction import compact
from scate.supervisor.delivery.messages import Messages
from scate.supervisor.delivery.unmerged import list_clashes
from scate.supervisor.model.job import Job
from scate.supervisor.model.reports import RunReport
from scate.supervisor.model.results import CaseStatus, describe_result, file_of, function_of
from scate.supervisor.model.run import Carried
from scate.supervisor.model.survey import list_some
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.branch import (
    SIGNATURE,
    Commit,
    FileEdit,
    apply_to_commit,
    is_ancestor,
    make_branch,
    name_branch,
    read_checked_out,
)
from scate.supervisor.workspace.checkout import Checkout
from scate.supervisor.workspace.copy import Files, PrivateCopy
from scate.supervisor.workspace.git import GitError, private_git
from scate.supervisor.workspace.workspace import Workspace

TIP = "delivered"
"""A file in the run's folder, with the commit that was last handed over."""
PATCH, ALL_TESTS, ADDED = "tests.patch", "all-tests.patch", "added.patch"


@dataclass(frozen=True)
class Handover:
    patch: str | None = None
    all_tests_patch: str | None = None
    """With the tests that compaction dropped."""
    branch: str | None = None
    applied: bool = False
    notes: tuple[str, ...] = ()
    apply_command: str | None = None
    is_mergeable: bool = True

    def add_to(self, report: RunReport) -> RunReport:
        fields: dict[str, Any] = {**vars(self), "notes": (*self.notes, *report.notes)}
        return replace(report, **fields)


def hand_over(messages: Messages, *, apply: bool, check: bool) -> Handover:
    """Write the patch and the branch. `check` also tries the tests on the commits themselves."""
    workspace, jobs, work = messages.observer.workspace, messages.jobs, messages.final.work
    checkout = workspace.project.checkout
    earlier = workspace.folder / PATCH
    applied = earlier.read_bytes() if earlier.exists() else b""
    accepted = jobs[-1].work if jobs else Work()
    is_compacted = len(accepted.tests) > len(work.tests)
    carried, since = workspace.carried, _find_start(workspace)
    everything = _write_patch(workspace, ALL_TESTS, accepted, since) if is_compacted else None
    notes = [*carried.notes, *_explain_carried(workspace, carried, work, since)] if carried else []
    if not (work.tests or (carried and carried.is_altered)):
        return Handover(all_tests_patch=everything, notes=tuple(notes))
    patch, branch = _write_patch(workspace, PATCH, work, since), None
    if checkout.versioned:
        try:
            branch = _replace_branch(messages)
        except GitError as error:
            notes.append(f"No branch could be made ({error}). The patch has the tests.")
    if branch:
        notes += _find_clashes(workspace, branch)
    if branch and check and work.tests:
        notes += _try_on_commits(workspace, work, since)
    problem = _apply(workspace, patch, applied) if apply else None
    if problem:
        notes.append(f"The checkout has changed, so the tests were not written to it: {problem}")
    command, is_applied = _write_apply_command(checkout, patch), apply and not problem
    is_mergeable = not branch or _is_mergeable(workspace, work)
    return Handover(patch, everything, branch, is_applied, tuple(notes), command, is_mergeable)


def _is_mergeable(workspace: Workspace, work: Work) -> bool:
    """Tell whether git would merge the branch: not over uncommitted work in one of its files."""
    checkout, carried = workspace.project.checkout, workspace.carried
    paths = map(workspace.copy.to_top, (*work.files, *(carried.paths if carried else ())))
    return checkout.head is not None and set(checkout.uncommitted).isdisjoint(paths)


def _find_start(workspace: Workspace) -> str:
    """Find the commit of the copy's history that is most like the checkout, for patches."""
    git, carried = workspace.project.checkout.git, workspace.carried
    if not carried:
        return "HEAD"
    is_merged = all(is_ancestor(git, tip, "HEAD") for tip in carried.branches.values())
    return carried.joined if is_merged else carried.origin


def _explain_carried(
    workspace: Workspace, carried: Carried, work: Work, since: str
) -> Iterator[str]:
    """Say how the carried tests are to be taken, now that the run is over."""
    git = workspace.project.checkout.git
    if since != carried.origin:
        return
    for name, tip in carried.branches.items():
        if git.attempt("rev-parse", "--verify", "--quiet", f"refs/heads/{name}") != tip:
            yield f"{name} was changed or deleted during the run, which carries it as it was."
    if added := workspace.copy.patch(work.files, carried.joined):
        (workspace.folder / ADDED).write_bytes(added)
        yield (
            "The new branch and its patch hold the carried tests too. "
            f"For a checkout that has them already, the rest is in {workspace.folder / ADDED}"
        )


def _find_clashes(workspace: Workspace, branch: str) -> Iterator[str]:
    """Warn of the other runs' branches that cannot be merged beside this one."""
    known = workspace.carried.branches if workspace.carried else {}
    for other, paths in list_clashes(workspace.project, branch, known):
        files = list_some([workspace.project.spell(path) for path in paths])
        yield f"The unmerged {other} also changes {files}. Merging both will give a conflict there."


def _write_apply_command(checkout: Checkout, patch: str) -> str:
    command = shlex.join(["git", "-C", str(checkout.top), "apply", patch])
    # In a folder that merely lies inside some repository, git would skip every path in silence.
    if checkout.versioned or checkout.git.attempt("rev-parse", "--show-toplevel") is None:
        return command
    return f"GIT_CEILING_DIRECTORIES={shlex.quote(str(checkout.top.parent))} {command}"


def _replace_branch(messages: Messages) -> str:
    """Make the branch. A resumed run replaces its earlier one, or adds to it if that was taken."""
    workspace, work = messages.observer.workspace, messages.final.work
    checkout, noted = _find_base(workspace), workspace.folder / TIP
    git, name = checkout.git, name_branch(workspace.run)
    earlier = noted.read_text() if noted.exists() else ""  # a kill may have come before it
    last = git.attempt("log", "-1", "--format=%H %B", f"refs/heads/{name}", "--")
    is_ours = last and f"{SIGNATURE} {workspace.run}." in last and last.startswith(earlier)
    holders = is_ours and git.text("branch", "--list", "--contains", name, name_branch("*"))
    is_ours = is_ours and len(str(holders).splitlines()) == 1  # or a later run has built on it
    # git spares a branch that is checked out.
    is_in_use = last and not (is_ours and git.attempt("branch", "-D", name) is not None)
    is_merged = earlier and is_ancestor(git, earlier, "HEAD")
    authors = _list_authors(messages.jobs, work)
    if parent := earlier if is_in_use or is_merged else "":
        changes = _list_edits(workspace.copy, work.files)
        message = messages.write(authors, is_update=True, is_last=True)
        commits = [Commit(message, changes)] if changes else []
    else:
        commits = _make_commits(messages, authors) if work.tests else []
    if is_in_use:
        taken = git.text("branch", "--list", "--format=%(refname:short)", f"{name}-*").split()
        name = next(each for n in count(2) if (each := f"{name}-{n}") not in taken)
    make_branch(checkout, name, commits, parent)
    noted.write_text(git.text("rev-parse", name))
    return name


def _find_base(workspace: Workspace) -> Checkout:
    """The checkout, as if its HEAD were the commit on which the branch lies."""
    checkout, carried = workspace.project.checkout, workspace.carried
    if carried and not carried.base:
        raise GitError("the earlier branches could not be merged with HEAD")
    return replace(checkout, head=carried.base) if carried else checkout


def _write_patch(workspace: Workspace, name: str, work: Work, since: str) -> str:
    file = workspace.folder / name
    file.write_bytes(workspace.copy.patch(work.files, since))
    return str(file)


def _apply(workspace: Workspace, patch: str, earlier: bytes) -> str | None:
    """Write the tests into the checkout, in place of an `earlier` patch's. Return any fault."""
    git = private_git(workspace.copy.history, workspace.project.checkout.top)
    undone = b""
    with suppress(GitError):  # it was never applied, or has been edited since
        git.raw("apply", "--reverse", stdin=earlier)
        undone = earlier
    try:
        git.raw("apply", "--whitespace=nowarn", patch)
    except GitError as error:
        if undone:
            git.raw("apply", "--whitespace=nowarn", stdin=undone)
        return str(error)
    return None


def _list_authors(jobs: Sequence[Job], work: Work) -> Sequence[Job]:
    delivered = set(map(function_of, work.tests))
    return [job for job in jobs if delivered & set(map(function_of, job.own.tests))] or jobs[:1]


def _make_commits(messages: Messages, authors: Sequence[Job]) -> list[Commit]:
    """Make one commit a target, each of which passes without the later ones."""
    observer, work = messages.observer, messages.final.work
    touched = [job.own.files.keys() & work.files.keys() for job in authors]
    touched[0] |= work.files.keys() - set().union(*touched)
    made, tree = list[tuple[Job, dict[str, FileEdit]]](), dict[str, bytes]()
    for number, job in enumerate(authors):
        files = {path: work.files[path] for path in touched[number]}
        if shared := files.keys() & set().union(*touched[number + 1 :]):
            so_far = _drop_later_tests(observer, work, tree | files, authors[number + 1 :])
            files = {path: files[path] for path in files.keys() - shared}
            files |= {path: so_far[path] for path in shared & so_far.keys()}
        files = {path: data for path, data in files.items() if tree.get(path) != data}
        tree |= files
        if files:
            made.append((job, _list_edits(observer.workspace.copy, files)))
    return [Commit(messages.write([job], is_last=job is made[-1][0]), own) for job, own in made]


def _list_edits(copy: PrivateCopy, files: Files) -> dict[str, FileEdit]:
    return {copy.to_top(path): FileEdit(copy.original(path), data) for path, data in files.items()}


def _drop_later_tests(observer: Observer, work: Work, paths: Files, later: Sequence[Job]) -> Files:
    """The delivered text of these files, less the later tests and the helpers only they use."""
    theirs = {function_of(test) for job in later for test in job.own.tests}
    # As if they passed, since compaction would spare a suspected bug.
    tests = {
        test: replace(result, status=CaseStatus.PASSED)
        for test, result in work.tests.items()
        if file_of(test) in paths
    }
    kept = [test for test in tests if function_of(test) not in theirs]
    return compact(observer, Work({path: work.files[path] for path in paths}, tests), kept)


def _try_on_commits(workspace: Workspace, work: Work, since: str) -> Iterator[str]:
    """Yield a note if the tests need uncommitted work, or if HEAD has moved."""
    checkout = workspace.project.checkout
    start, now = checkout.head, checkout.git.head()
    if start is None:
        yield "The repository had no commit, so the branch holds the new tests and nothing else."
        return
    copy = workspace.copy
    copied = set(map(copy.to_top, workspace.project.files))
    # What was never copied, such as `.env` or a virtual environment, made no difference.
    uncommitted = {
        p for p in checkout.uncommitted if p in copied or not (checkout.top / p).exists()
    }
    changes, base = _list_edits(copy, work.files), _find_base(workspace).head or start
    problem = _try_on_commit(workspace, work, changes, base, uncommitted)
    if problem:
        yield f"The new tests need your uncommitted work: on the branch alone, {problem}."
    if now and now != start:
        moved = checkout.git.paths("diff-tree", "-r", "--name-only", start, now)
        for path in workspace.carried.paths if workspace.carried else ():
            before = copy.git.file(since, copy.to_top(path))
            changes[copy.to_top(path)] = FileEdit(before, work.files.get(path, copy.original(path)))
        problem = _try_on_commit(workspace, work, changes, now, {*uncommitted, *moved})
        result = f"no longer pass there: {problem}" if problem else "still pass there"
        yield f"HEAD has moved to {now[:10]} since the run began, and the new tests {result}."


def _try_on_commit(
    workspace: Workspace,
    work: Work,
    changes: Mapping[str, FileEdit],
    commit: str,
    differing: set[str],
) -> str:
    git = workspace.project.checkout.git
    copy, limits = workspace.copy, workspace.settings.tests
    plain = [path for path in differing if not (git.cwd / path).is_dir()]
    if not plain:
        return ""
    files = {path: read_checked_out(git, commit, path) for path in plain}
    files |= {path: apply_to_commit(git, commit, path, change) for path, change in changes.items()}
    copy.stage({copy.from_top(path): content for path, content in files.items()})
    selection = PytestSelection(sorted(set(map(file_of, work.tests))), only=list(work.tests))
    results = run_tests(
        workspace.launcher, replace(selection, test_timeout=2 * limits.timeout)
    ).results
    failing = [
        test
        for test, before in work.tests.items()
        if test not in results or results[test].status is not before.status
    ]
    if not failing:
        return ""
    reason = describe_result(results.get(failing[0])).splitlines()[0][:200]
    return f"{len(failing)} of {len(work.tests)} do not pass, such as {failing[0]} ({reason})"
