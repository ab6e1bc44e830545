"""The bugs that are not new: dismissed, in the project's tests, or claimed before."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from scate.supervisor.model.bugs import DISMISSED, ID_LENGTH, MERGED, Claim, KnownBug, find_leaders
from scate.supervisor.model.job import Job
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of, function_of
from scate.supervisor.python.excerpt import digest, digest_excerpt, excerpt_test
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.source import decode, split_lines
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.dismissals import read_dismissals
from scate.supervisor.workspace.git import Git

Read = Callable[[str], bytes | None]
TELLING_REASON = 5
"""Words. A shorter reason, such as "known bug", may be given for different bugs."""


def list_known_bugs(observer: Observer, store: Store, job: Job) -> list[KnownBug]:
    """List what is known of a target's bugs. The unwanted come first, so that they prevail."""
    project, path = observer.workspace.project, job.target.path
    fixed = {bug for bug, (_, gone) in store.bug_checks(project.checkout.repo).items() if gone}
    stored = (each for each in store.claims(project.checkout.repo, path) if each.id not in fixed)
    claims = [each for each in (*job.claims, *stored) if not each.unwanted]
    dismissed = (
        KnownBug(each.bug, each.what, each.keys, DISMISSED, is_near=each.module.endswith(path))
        for each in read_dismissals(project.checkout)
        if each.bug
    )
    deleted, leaders = find_deleted(project.root, [e.test for e in claims]), find_leaders(claims)
    return [
        *dismissed,
        *_list_merged(observer, path, claims),
        *(
            KnownBug(each.id, each.reason, each.keys, DISMISSED)
            for each in claims
            if each.test in deleted
        ),
        *(KnownBug(e.id, e.reason, e.keys, leaders[e.id].verdict, e) for e in claims),
    ]


def list_keys(result: CaseResult, read: Read) -> tuple[str, ...]:
    """Digest an `xfail` test in each way by which the same bug may be recognised."""
    path, _, name = result.id.partition("::")
    excerpt = excerpt_test(decode(read(path)), name)
    keys = [digest_excerpt(excerpt) if excerpt else digest(function_of(result.id))]
    if len(words := re.findall(r"\w+", result.reason.lower())) >= TELLING_REASON:
        keys.append(digest(*words))
    if (failure := result.failure) and (line := _read_line(failure.place, read)):
        is_deliberate = line.startswith(("raise", "assert")) or failure.place.startswith(f"{path}:")
        if not is_deliberate:  # one `raise` may refuse several inputs, each a bug of its own
            keys.append(digest(failure.message, line))
    return tuple(keys)


def _read_line(place: str, read: Read) -> str:
    path, _, number = place.rpartition(":")
    lines = split_lines(decode(read(path))) if path and number.isdigit() else []
    return lines[int(number) - 1].strip() if lines and 0 < int(number) <= len(lines) else ""


def _list_merged(observer: Observer, path: str, claims: Sequence[Claim]) -> Iterator[KnownBug]:
    """List the project's own `xfail` tests that run this file."""
    results, seen = observer.baseline.results, set[tuple[str, str]]()
    for test in observer.baseline.coverage[path].reach:
        result = results.get(test)
        if not result or result.status is not CaseStatus.XFAILED:
            continue
        if (name := (function_of(test), result.reason)) not in seen:
            seen.add(name)
            keys = list_keys(result, observer.workspace.copy.original)
            ids = (each.id for each in claims if not set(keys).isdisjoint(each.keys))
            yield KnownBug(next(ids, keys[0][:ID_LENGTH]), result.reason or test, keys, MERGED)


def find_deleted(root: Path, tests: Collection[str]) -> set[str]:
    """Find the test functions that the user once committed, and has since deleted."""
    files = sorted(set(map(file_of, tests)))
    log = (
        files and root.is_dir() and Git(root).attempt("log", "--format=", "-p", "-U0", "--", *files)
    )
    committed = set(re.findall(r"(?m)^\+\s*(?:async )?def (\w+)", log or ""))

    def is_gone(file: Path, name: str) -> bool:
        text = decode(file.read_bytes()) if name in committed and file.is_file() else ""
        return name in committed and not re.search(rf"def {re.escape(name)}\b", text)

    return {test for test in tests if is_gone(root / file_of(test), test.split("::")[-1])}
