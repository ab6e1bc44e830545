"""Whether the new tests also pass on a commit, without the checkout's uncommitted work."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from scate.supervisor.gates.soundness import describe_result
from scate.supervisor.model.results import file_of
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.suite import PytestSelection, run_tests
from scate.supervisor.workspace.branch import Change, checked_out, on_commit


def caveats(observer: Observer, work: Work, changes: Mapping[str, Change]) -> Iterator[str]:
    checkout = observer.workspace.project.checkout
    start, now = checkout.head, checkout.git.head()
    if start is None:
        yield "The repository had no commit, so the branch holds the new tests and nothing else."
        return
    copy = observer.workspace.copy
    copied = set(map(copy.to_top, observer.workspace.project.files))
    # What was never copied, such as `.env` or a virtual environment, made no difference.
    uncommitted = {
        p for p in checkout.uncommitted if p in copied or not (checkout.top / p).exists()
    }
    problem = _failure_on(observer, work, changes, start, uncommitted)
    if problem:
        yield f"The new tests need your uncommitted work: on the branch alone, {problem}."
    if now and now != start:
        moved = checkout.git.paths("diff-tree", "-r", "--name-only", start, now)
        problem = _failure_on(observer, work, changes, now, {*uncommitted, *moved})
        result = f"no longer pass there: {problem}" if problem else "still pass there"
        yield f"HEAD has moved to {now[:10]} since the run began, and the new tests {result}."


def _failure_on(
    observer: Observer, work: Work, changes: Mapping[str, Change], commit: str, differing: set[str]
) -> str:
    workspace, git = observer.workspace, observer.workspace.project.checkout.git
    copy, limits = workspace.copy, workspace.settings.tests
    plain = [path for path in differing if not (git.cwd / path).is_dir()]
    if not plain:
        return ""
    files = {path: checked_out(git, commit, path) for path in plain}
    files |= {path: on_commit(git, commit, path, change) for path, change in changes.items()}
    copy.stage({copy.from_top(path): content for path, content in files.items()})
    plan = PytestSelection(sorted(set(map(file_of, work.tests))), only=list(work.tests))
    results = run_tests(workspace.launcher, replace(plan, test_timeout=2 * limits.timeout)).results
    failing = [
        test
        for test, before in work.tests.items()
        if test not in results or results[test].status is not before.status
    ]
    if not failing:
        return ""
    reason = describe_result(results.get(failing[0])).splitlines()[0][:200]
    return f"{len(failing)} of {len(work.tests)} do not pass, such as {failing[0]} ({reason})"
