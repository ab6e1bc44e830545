"""The bugs that are not new: dismissed, in the project's tests, or claimed before."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from pathlib import Path

from scate.supervisor.model.bugs import (
    DISMISSED,
    ID_LENGTH,
    MERGED,
    NO_LONGER,
    Claim,
    KnownBug,
    find_leaders,
)
from scate.supervisor.model.job import Job
from scate.supervisor.model.results import CaseResult, CaseStatus, function_of, group_by_file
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
    fixed = {bug for bug, (_, gone) in store.read_bug_checks(project.checkout.repo).items() if gone}
    stored = (
        each for each in store.list_claims(project.checkout.repo, path) if each.id not in fixed
    )
    claims = [each for each in (*job.claims, *stored) if not each.unwanted]
    dismissed = (
        KnownBug(each.bug, each.what, each.keys, DISMISSED, is_near=each.module.endswith(path))
        for each in read_dismissals(project)
        if each.bug
    )
    deleted = find_deleted(project.root, {each.test: each.reason for each in claims})
    deleted.update(observer.workspace.carried.removed if observer.workspace.carried else ())
    leaders = find_leaders(claims)
    return [
        *dismissed,
        *_list_merged(observer, path, claims),
        *(KnownBug(e.id, e.reason, e.keys, DISMISSED) for e in claims if e.test in deleted),
        *(KnownBug(e.id, e.reason, e.keys, leaders[e.id].verdict, e) for e in claims),
    ]


def list_keys(result: CaseResult, read: Read) -> tuple[str, ...]:
    """Digest an `xfail` test in each way by which the same bug may be recognised."""
    path, _, name = result.id.partition("::")
    keys = [digest_test(read(path), name) or digest(function_of(result.id))]
    words = re.findall(r"\w+", result.reason.lower())
    if len(words) >= TELLING_REASON and not result.reason.startswith(NO_LONGER):
        keys.append(digest(*words))
    if (failure := result.failure) and (line := _read_line(failure.place, read)):
        is_deliberate = line.startswith(("raise", "assert")) or failure.place.startswith(f"{path}:")
        if not is_deliberate:  # one `raise` may refuse several inputs, each a bug of its own
            keys.append(digest(failure.message, line))
    return tuple(keys)


@lru_cache(maxsize=256)
def digest_test(content: bytes | None, name: str) -> str:
    """Digest what a test does, if its file has it. Each turn asks again, and parsing is slow."""
    excerpt = excerpt_test(decode(content), name)
    return digest_excerpt(excerpt) if excerpt else ""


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


def find_deleted(root: Path, reasons: Mapping[str, str]) -> set[str]:
    """Find which of these test functions the user once committed, and has since deleted."""
    git, deleted = Git(root), set[str]()
    for path, tests in group_by_file(reasons if root.is_dir() else ()).items():
        text = decode((root / path).read_bytes()) if (root / path).is_file() else ""
        names = {test: test.split("::")[-1] for test in tests}
        absent = [
            t for t, name in names.items() if not re.search(rf"def {re.escape(name)}\b", text)
        ]
        log = absent and git.attempt("log", "--format=", "--patch", "-U0", "--", path)
        committed = re.findall(r"(?m)^\+\s*(?:async )?def (\w+)", log or "")
        for test in (each for each in absent if names[each] in committed):
            # One that was only moved or renamed still gives its reason somewhere.
            words = max(re.split(r"[\"'\\\n]", reasons[test]), key=len)[:40]
            if git.attempt("grep", "--quiet", "--untracked", "-F", "-e", words) is None:
                deleted.add(test)
    return deleted
