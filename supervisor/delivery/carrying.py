"""Building on earlier runs' unmerged branches, so that their tests count as the project's own."""

import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePosixPath

from scate.supervisor.delivery.messages import count_tests, one_line, read_style
from scate.supervisor.delivery.unmerged import Merged, list_tests, merge_earlier, merge_uncommitted
from scate.supervisor.engine.setup import NewWorkspace
from scate.supervisor.model.quoting import clip, some
from scate.supervisor.model.results import (
    CaseResult,
    CaseStatus,
    describe_result,
    file_of,
    function_of,
)
from scate.supervisor.model.run import Carried
from scate.supervisor.model.survey import list_some
from scate.supervisor.model.work import Work
from scate.supervisor.python.edit.marks import remove_xfail
from scate.supervisor.python.edit.remove import has_tests, remove_tests
from scate.supervisor.python.reverting import StandIns
from scate.supervisor.python.source import decode, encode, is_imported
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.branch import (
    SIGNATURE,
    Commit,
    FileEdit,
    is_ancestor,
    make_commits,
    read_checked_out,
    sign,
)
from scate.supervisor.workspace.checkout import NEVER_ENTERED, is_dotenv
from scate.supervisor.workspace.git import GitError
from scate.supervisor.workspace.workspace import Workspace


def carry_earlier(new: NewWorkspace, store: Store, *, commits: bool = True) -> NewWorkspace:
    """Make the branches for these targets part of the copy's start, and say so.

    Without `commits` nothing is written to the user's repository, and no branch can follow.
    """
    workspace, copy, project = new.workspace, new.workspace.copy, new.workspace.project
    if not (merged := _find_earlier(new, store)).branches:
        return new
    new.log.debug("working", doing="Running the tests of earlier branches")
    origin, files = str(copy.git.head()), _fit_to_checkout(workspace, merged)
    mended, outcomes, tests = _mend(new, merged, files)
    copy.adopt(files)
    joined = str(copy.git.head())
    changes = {copy.to_top(path): FileEdit(files[path], mended[path]) for path in mended}
    if mended:
        copy.adopt(mended)
    base = None
    with suppress(GitError):  # then no branch can be made either, which the run says
        base = _commit(workspace, merged, changes, outcomes) if commits else None
    files = {**files, **mended}
    carried = Carried(
        {each.name: each.tip for each in merged.branches},
        *(base, origin, joined, tuple(files), tuple(tests), tuple(sorted(merged.removed))),
        is_altered=bool(mended or merged.copied or merged.conflicts),
        notes=tuple(_write_notes(workspace, merged, Work(tests=tests), outcomes)),
    )
    for note in carried.notes:
        new.log.warning("said", text=note)
    present = sorted(path for path in {*project.files, *files} if files.get(path, b"") is not None)
    project = replace(project, files=tuple(present))
    return replace(new, workspace=replace(workspace, project=project, carried=carried))


def point_to_earlier(new: NewWorkspace, store: Store) -> str:
    """Say which branches to merge, to an agent that writes in the checkout and cannot see them."""
    merged, copy = _find_earlier(new, store), new.workspace.copy
    held = {path: list_tests(copy.original(path)) for path in set(map(file_of, merged.tests))}
    if all(test.partition("::")[2] in held[file_of(test)] for test in merged.tests):
        return ""
    names = [each.name for each in merged.branches]
    return (
        f"There are unmerged tests for these targets on {list_some(names)}. Do not write them "
        f"again. To build on them: `scate step --finish`, `{say_merge(new.workspace, names)}`, "
        "and then start anew."
    )


def say_merge(workspace: Workspace, branches: Sequence[str]) -> str:
    git = ["git", "-C", str(workspace.project.checkout.top)]
    return " && ".join(shlex.join([*git, "merge", name]) for name in branches)


def _find_earlier(new: NewWorkspace, store: Store) -> Merged:
    if new.workspace.settings.afresh:
        return Merged()
    paths = {e.path for e in new.targets if not new.change or new.change.file(e.path).touched}
    # A change's lines are those of the checkout, so no branch may move them.
    return merge_earlier(new.workspace.project, store, sorted(paths), tests_only=bool(new.change))


def _fit_to_checkout(workspace: Workspace, merged: Merged) -> StandIns:
    """Work out the merged files with the user's uncommitted work, less those never copied."""
    checkout, copy = workspace.project.checkout, workspace.copy
    files = {}
    for path, content in merged.files.items():
        if is_dotenv(os.path.basename(path)) or NEVER_ENTERED & set(PurePosixPath(path).parts):
            continue
        if copy.to_top(path) in checkout.uncommitted:
            committed = read_checked_out(checkout.git, str(checkout.head), copy.to_top(path))
            content = merge_uncommitted(path, committed, copy.original(path), content)
        files[path] = content
    return files


def _mend(
    new: NewWorkspace, merged: Merged, files: StandIns
) -> tuple[StandIns, dict[str, str], dict[str, CaseResult]]:
    """Run the branches' tests, and take out those of scate's that no longer hold.

    Returns the files that this changes, what became of each such test, and the tests that stay.
    """
    workspace, paths = new.workspace, sorted(set(map(file_of, merged.tests)))
    copy, selection = workspace.copy, PytestSelection(paths).allow_time(workspace.settings.tests)
    originals = {path: copy.original(path) for path in files}
    copy.stage(files)
    run = run_tests(workspace.launcher, selection)
    if run.fatal:
        cause = f"left out for stopping pytest: {run.fatal.splitlines()[-1]}"
        tests = [path for path in files if workspace.project.is_test_side(path)]
        return {path: originals[path] for path in tests}, dict.fromkeys(tests, cause), {}
    mended, outcomes, gone = dict[str, bytes | None](), dict[str, str](), set[str]()
    spared = _list_passing_before(new, files, selection)
    for path in filter(files.get, paths):
        if (error := run.broken.get(path)) and path not in map(file_of, spared):
            mended[path], cause = originals[path], error.strip().splitlines()[-1]
            outcomes[path] = f"left out for failing to import now: {cause}"
            continue
        cases = [each for test, each in run.results.items() if file_of(test) == path]
        own = [
            each
            for each in cases
            if merged.tests.get(function_of(each.id)) and each.id not in spared
        ]
        before, names = decode(files[path]), [each.id.partition("::")[2] for each in cases]
        text, changed, cut = _mend_file(before, decode(originals[path]), own, names)
        outcomes, gone = outcomes | changed, gone | {f"{path}::{name}" for name in cut}
        if text != before:
            others = {each: data for each, data in files.items() if data}
            is_needed = originals[path] or has_tests(text) or is_imported(path, others)
            mended[path] = encode(text, like=files[path] or b"") if is_needed else None
    staying = (t for t in run.results if function_of(t) in merged.tests and t not in gone)
    return mended, outcomes, {test: run.results[test] for test in staying}


def _list_passing_before(
    new: NewWorkspace, files: StandIns, selection: PytestSelection
) -> set[str]:
    """Under `--since`, a carried test that the change has broken stays, to be reported."""
    if not new.change:
        return set()
    new.workspace.copy.stage({**files, **new.change.undo(keep=new.workspace.project.is_test_side)})
    results = run_tests(new.workspace.launcher, selection).results
    return {test for test, each in results.items() if each.status is CaseStatus.PASSED}


def _mend_file(
    text: str, original: str, cases: Sequence[CaseResult], collected: Sequence[str]
) -> tuple[str, dict[str, str], set[str]]:
    """Unmark the `xfail`s whose bugs are fixed, and cut the failing cases, whose names follow."""
    failing = {(function_of(e.id), e.reason) for e in cases if e.status is CaseStatus.XFAILED}
    outcomes, doomed, marked = {}, dict[str, CaseResult](), text
    for case in cases:
        name, is_fixed = case.id.partition("::")[2], case.status is CaseStatus.XPASSED
        can_unmark = is_fixed and remove_xfail(marked, name, case.reason) != marked
        if can_unmark and (function_of(case.id), case.reason) not in failing:
            text = remove_xfail(text, name, case.reason)
            outcomes[case.id] = "no longer marked xfail, since the bug is fixed"
        elif is_fixed or case.status in (CaseStatus.FAILED, CaseStatus.CRASHED):
            doomed[name] = case
    removal = remove_tests(text, doomed, collected, original)
    if not removal.removed.issuperset(doomed):  # a case may not come apart from the others
        functions = {name.partition("[")[0] for name in doomed}
        going = [name for name in collected if name.partition("[")[0] in functions]
        removal = remove_tests(text, going, collected, original)
    for name in filter(removal.removed.__contains__, doomed):
        outcomes[doomed[name].id] = f"left out for failing now: {describe_result(doomed[name])}"
    return removal.text, outcomes, set(removal.removed)


def _commit(
    workspace: Workspace,
    merged: Merged,
    mended: Mapping[str, FileEdit],
    outcomes: Mapping[str, str],
) -> str:
    """Make the commit on which the new branch will lie. No branch points to it until then."""
    checkout, copy, parents = workspace.project.checkout, workspace.copy, merged.parents
    style, signature, head = read_style(checkout), sign(workspace.run), str(checkout.head)
    is_ahead = len(merged.branches) == 1 and parents and is_ancestor(checkout.git, head, parents[0])
    if not is_ahead:
        names = one_line(some([each.name for each in merged.branches], 2))
        subject = f"Merge {names}" if parents else style(f"Take the tests of {names}")
        said = [each.strip() for b in merged.copied for each in b.messages if SIGNATURE in each]
        changes = {copy.to_top(path): FileEdit(None, data) for path, data in merged.files.items()}
        commit = Commit("\n\n".join([subject, *reversed(said), signature]), changes)
        parents = [make_commits(checkout, [commit], [head, *parents])]
    if not mended:
        return parents[0]
    spell = workspace.project.spell
    lines = (one_line(f"- {spell(test)}: {outcome}") for test, outcome in outcomes.items())
    listed = "\n".join(clip(line, 300) for line in lines)
    message = f"{style('Bring the earlier tests up to date')}\n\n{listed}\n\n{signature}"
    return make_commits(replace(checkout, head=parents[0]), [Commit(message, mended)], parents)


def _write_notes(
    workspace: Workspace, merged: Merged, work: Work, outcomes: Mapping[str, str]
) -> Iterator[str]:
    project = workspace.project
    names = list_some([each.name for each in merged.branches])
    yield (
        f"This run builds on the unmerged {names}, from which it carries "
        f"{count_tests(work) or 'no test'}. They count as the project's own, also in the figures "
        "for before. --afresh starts without them."
    )
    if copied := [each.name for each in merged.copied]:
        yield (
            f"Only the tests of {list_some(copied)} are copied, since the rest of it does not fit "
            "HEAD. Merge the new branch in its place."
        )
    if conflicts := [project.spell(path) for path in merged.conflicts]:
        yield (
            f"git can no longer merge {names}, for conflicts in {list_some(conflicts)}. The new "
            "branch keeps your lines there and adds the tests, so merge only that."
        )
    if others := [project.spell(path) for path in merged.files if not project.is_test_side(path)]:
        yield (
            f"That brings changes that are not tests, to {list_some(others)}. The figures are for "
            "the code with them, and the new branch and patch hold them."
        )
    kinds = defaultdict(list)
    for test, outcome in outcomes.items():
        kind, _, cause = outcome.partition(": ")
        kinds[kind].append(project.spell(test) + (f" ({clip(one_line(cause), 120)})" * bool(cause)))
    for kind, listed in kinds.items():
        yield f"Of the carried tests, {kind}: {list_some(listed)}."
