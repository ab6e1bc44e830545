"""A bug's life across a project's runs: open, then dismissed or fixed."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from scate.supervisor.drivers.lookup import find_repo
from scate.supervisor.engine.bugs.known import find_deleted, list_keys
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import temporary_workspace
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.bugs import BugVerdict, Replacement, rank
from scate.supervisor.model.quoting import some
from scate.supervisor.model.reports import group_bugs
from scate.supervisor.model.results import CaseStatus, file_of, function_of
from scate.supervisor.python.edit.marks import remove_xfail
from scate.supervisor.python.edit.remove import extract_test
from scate.supervisor.python.excerpt import digest_excerpt, excerpt_test
from scate.supervisor.python.fixing import Misfit, apply_edits, has_status, run_with
from scate.supervisor.python.source import decode, encode
from scate.supervisor.report.bug_file import BugFile
from scate.supervisor.report.bugs import Bug, BugState, open_bug_file
from scate.supervisor.report.details import RunDetails, load_details
from scate.supervisor.settings.home import scate_home
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.reading import find_run, list_run_ids, read_entry
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.branch import find_other_branch
from scate.supervisor.workspace.checkout import find_checkout, list_files_to_copy
from scate.supervisor.workspace.dismissals import FILE, Dismissal, add_dismissal, read_above
from scate.supervisor.workspace.git import Git

SHORTEST_ID = 4


def list_bugs(store: Store, here: Path, run: str | None = None) -> list[Bug]:
    """List one run's bugs, or the latest verdict on each bug of the project, best first."""
    bugs: dict[str, Bug] = {}

    @cache  # many runs begin at one commit
    def find_branch(repo: Path, head: str | None) -> str:
        return find_other_branch(Git(repo), head) if head and repo.is_dir() else ""

    for entry in (read_entry(store, each) for each in _find_runs(store, here, run)):
        report = entry.report or load_details(store, entry.id).report
        cases = (
            bug for each in report.targets for bug in (*each.suspected_bugs, *each.refuted_bugs)
        )
        for group in group_bugs(cases):
            alike = tuple(each for each in group if each.verdict is group[0].verdict)
            later = bugs.get(group[0].id)
            if not later or (group[0].reviewer and not later.first.reviewer):
                other = find_branch(repo := Path(entry.repo), entry.header.head)
                bugs[group[0].id] = Bug(alike, entry.id, repo, entry.started, other_branch=other)
    return _rank([*_add_states(store, list(bugs.values()))])


def notice_fixes(store: Store, bugs: Sequence[Bug], listener: Listener) -> list[Bug]:
    """Run the bugs' tests on the checkout, where its source has changed since they last ran."""
    due, changed = defaultdict[str, list[Bug]](list), dict[Path, float]()
    for bug in (each for each in bugs if each.repo.is_dir()):
        if bug.repo not in changed:
            changed[bug.repo] = _find_last_change(bug.repo)
        if changed[bug.repo] > bug.checked and bug.first.verdict is not BugVerdict.REFUTED:
            due[bug.run].append(bug)
    for run, own in due.items():
        try:
            _run_tests_again(store, own)
        except ScateError as error:
            words = (
                f"The bugs of run {run} were not tried on today's code, and may be fixed: {error}"
            )
            listener({"level": "info", "event": "said", "text": words})
    return _rank([*_add_states(store, bugs)]) if due else list(bugs)


def find_bug(store: Store, here: Path, given: str) -> Bug:
    """Find a bug of this project by its id, or by the start of that."""
    bugs = list_bugs(store, here)
    found = [e for e in bugs if len(given) >= SHORTEST_ID and e.first.id.startswith(given.lower())]
    if not found:
        raise UsageError(f"This project has no bug {given!r}. `scate bugs` lists them.")
    if found[1:]:
        raise UsageError(
            f"{given!r} could be {some([e.first.id for e in found], 4)}. Give all of it."
        )
    return found[0]


def fix_bug(store: Store, bug: Bug) -> list[str]:
    """Write a bug's trial fix into the checkout, and unmark its tests. Say what was done."""
    file = open_bug_file(store, bug)
    changes = {} if bug.state is BugState.FIXED else _edit_source(bug, file)
    lines = [f"Fixed {os.path.relpath(path)}." for path in changes] or ["It is fixed already."]
    passing = {bug.first.test, *map(file.details.spell, file.fix.cures if file.fix else ())}
    if changes and file.fix and any(each.test not in passing for each in bug.cases):
        # A later turn may have written a test after the fix was tried.
        passing |= _find_passing(file.details, bug.repo, file.fix.edits)
    cured = [each for each in bug.cases if bug.state is BugState.FIXED or each.test in passing]
    lines += [f"{each.test} still fails with that fix." for each in bug.cases if each not in cured]
    for test, reason in dict.fromkeys((function_of(each.test), each.reason) for each in cured):
        path, name = bug.repo / file_of(test), test.partition("::")[2]
        content = changes.get(path) or (path.read_bytes() if path.is_file() else b"")
        if not extract_test(text := decode(content), name):
            lines.append(
                f"{test} is not in your checkout. Once you have taken the tests of run {bug.run}, "
                f"`scate bugs fix {bug.first.id}` removes its xfail mark."
            )
        elif (unmarked := remove_xfail(text, name, reason)) != text:
            changes[path] = encode(unmarked, like=content)
            lines.append(f"Removed the xfail mark from {test}.")
        elif reason in text:
            lines.append(f"{test} has its xfail mark from elsewhere in its file. Remove that.")
    for path, content in changes.items():
        path.write_bytes(content)
    store.note_bug_check(bug.repo, bug.first.id, is_fixed=len(cured) == len(bug.cases))
    return [*lines, *bug.first.warnings]


def dismiss(store: Store, here: Path, given: str, why: str) -> tuple[Dismissal, Path | None]:
    """Record a bug or a test as unwanted. Return the entry, and its file unless it was there."""
    repo = find_repo(store, here)
    if "::" in given:
        path, _, name = function_of(given).partition("::")
        entry = _describe_test(
            store, repo, [f"{os.path.relpath(here / path, repo)}::{name}", f"{path}::{name}"]
        )
    else:
        entry = _describe_bug(store, find_bug(store, here, given))
    if any((each.bug, each.keys) == (entry.bug, entry.keys) for each in _read_dismissals(repo)):
        return entry, None
    add_dismissal(repo / FILE, replace(entry, why=why))
    return entry, repo / FILE


def _find_runs(store: Store, here: Path, run: str | None) -> list[str]:
    """The named run, or else those of the project that `here` lies in, the latest first."""
    if run is None:
        return list_run_ids(store, str(find_repo(store, here)))
    try:
        return [find_run(store, run)]
    except UsageError:
        if any(each.id == run for each in store.list_claims(find_repo(store, here))):
            raise UsageError(f"{run} is a bug, not a run. Use `scate bugs show {run}`.") from None
        raise


def _add_states(store: Store, bugs: Sequence[Bug]) -> Iterator[Bug]:
    for repo in dict.fromkeys(each.repo for each in bugs):
        own, checks = [each for each in bugs if each.repo == repo], store.read_bug_checks(repo)
        dismissed = {each.bug: each.why for each in _read_dismissals(repo)}
        deleted = find_deleted(repo, {function_of(e.first.test): e.first.reason for e in own})
        for bug in own:
            checked, is_fixed = checks.get(bug.first.id, (0.0, False))
            state, why = BugState.OPEN, ""
            if bug.first.id in dismissed:
                state, why = BugState.DISMISSED, dismissed[bug.first.id]
            elif is_fixed and checked >= bug.checked:
                state = BugState.FIXED
            elif function_of(bug.first.test) in deleted:
                state, why = BugState.DISMISSED, "its test was committed, and then deleted"
            yield replace(bug, state=state, why=why, checked=max(checked, bug.checked))


def _read_dismissals(repo: Path) -> list[Dismissal]:
    return read_above(find_checkout(repo).top, repo) if repo.is_dir() else []


def _rank(bugs: list[Bug]) -> list[Bug]:
    def place(bug: Bug) -> tuple[object, ...]:
        return list(BugState).index(bug.state), rank(bug.first.verdict, bug.first.score)

    return sorted(bugs, key=place)


def _find_last_change(repo: Path) -> float:
    checkout = find_checkout(repo)
    files = (checkout.top / path for path in list_files_to_copy(checkout, (), scate_home()))
    return max((each.lstat().st_ctime for each in files if each.suffix == ".py"), default=0)


def _run_tests_again(store: Store, bugs: Sequence[Bug]) -> None:
    """Note which of these bugs, all of one run, are fixed in today's checkout."""
    passing = _find_passing(load_details(store, bugs[0].run), bugs[0].repo)
    for bug in bugs:
        is_fixed = all(each.test in passing for each in bug.cases)
        if not is_fixed and bug.other_branch and bug.state is BugState.FIXED:
            # Here its test may fail only for lack of the code that it is about.
            is_fixed = not _has_code_to_fix(store, bug)
        store.note_bug_check(bug.repo, bug.first.id, is_fixed=is_fixed)


def _has_code_to_fix(store: Store, bug: Bug) -> bool:
    try:
        return bool(_edit_source(bug, open_bug_file(store, bug)))
    except ScateError:
        return False


def _find_passing(details: RunDetails, repo: Path, edits: Sequence[Replacement] = ()) -> set[str]:
    """Run a run's `xfail` tests, as it wrote them, on a copy of the checkout with these edits."""
    # The run's base branch and its specs may be gone by now, and running tests needs neither.
    unneeded = {"since": None, "description": None, "requirements": {"judge": "none"}}
    settings = Settings.model_validate({**details.entry.header.settings, **unneeded})
    work = details.final.work
    targets = sorted({each.path for each in details.report.targets if (repo / each.path).exists()})
    with temporary_workspace(repo, targets, settings, None) as new:
        files = {**work.files, **apply_edits(edits, new.workspace.copy.original)}
        results = run_with(new.workspace, files, list(work.bugs), work.tests)
    return {details.spell(t) for t in work.bugs if has_status(results, t, CaseStatus.XPASSED)}


def _edit_source(bug: Bug, file: BugFile) -> dict[Path, bytes]:
    if not (fix := file.fix):
        lack = "that works" if bug.first.reviewer else "since nobody has reviewed it"
        raise ScateError(
            f"The bug {bug.first.id} has no trial fix {lack}. "
            f"`scate bugs show {bug.first.id}` has what is known of it."
        )

    def read(path: str) -> bytes | None:
        return found.read_bytes() if (found := bug.repo / path).is_file() else None

    try:
        edits = (replace(each, path=file.details.spell(each.path)) for each in fix.edits)
        return {bug.repo / path: content for path, content in apply_edits(edits, read).items()}
    except Misfit as error:
        raise ScateError(
            f"The code has changed since the fix was tried: {error}. Nothing was written. "
            f"Make the change that `scate bugs show {bug.first.id}` gives by hand."
        ) from None


def _describe_bug(store: Store, bug: Bug) -> Dismissal:
    file = open_bug_file(store, bug)
    keys = [
        key for each in store.list_claims(bug.repo) if each.id == bug.first.id for key in each.keys
    ]
    keys = keys or [*list_keys(file.result, file.files.get)]
    test, unique = function_of(bug.first.test), tuple(dict.fromkeys(keys))
    return Dismissal(bug.first.id, test, bug.first.reason, file.target.summary.path, keys=unique)


def _describe_test(store: Store, repo: Path, names: Sequence[str]) -> Dismissal:
    """Find the bug that a test claims, or its code in the checkout or in a run's branch."""
    for bug in list_bugs(store, repo):
        if any(function_of(each.test) in names for each in bug.cases):
            return _describe_bug(store, bug)

    def list_versions(path: str) -> Iterator[bytes]:
        if (repo / path).is_file():
            yield (repo / path).read_bytes()
        for details in (load_details(store, run) for run in list_run_ids(store, str(repo))):
            yield from (v for k, v in details.final.work.files.items() if details.spell(k) == path)

    for test in names:
        for content in list_versions(file_of(test)):
            if excerpt := excerpt_test(decode(content), test.partition("::")[2]):
                return Dismissal(test=test, keys=(digest_excerpt(excerpt),))
    raise UsageError(
        f"There is no test {names[-1]} in the checkout or among those that scate has delivered. "
        "Give its node id, as in tests/test_cart.py::test_total."
    )
