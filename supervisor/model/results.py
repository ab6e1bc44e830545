"""What one run of pytest showed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from scate.supervisor.model.coverage import FileCoverage


class CaseStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    SKIPPED = "skipped"
    XFAILED = "xfailed"
    XPASSED = "xpassed"
    CRASHED = "crashed"  # the interpreter ended, or ran out of time, during this test


@dataclass(frozen=True)
class Failure:
    kind: str
    """The exception's type."""
    place: str
    """`path:line` of the innermost frame in the project."""
    message: str


@dataclass(frozen=True)
class Difference:
    """What a test that passed before a change, and fails now, shows of it."""

    input: str
    old: str
    new: str


@dataclass(frozen=True)
class CaseResult:
    id: str
    """pytest's node id, with the path relative to the project's root."""
    status: CaseStatus
    seconds: float = 0.0
    failure: Failure | None = None
    reason: str = ""
    """What its `skip` or `xfail` says."""
    strict: bool = False
    fixtures: str = ""
    """A digest of which fixtures it used, and from which files."""
    difference: Difference | None = None
    """For a new test that fails, if it passes at the merge base of a change."""
    needs_change: bool = False
    """It is a new test that passes, but not at the merge base."""


@dataclass(frozen=True)
class FileChange:
    """What a file on trial did, or tried to do, to a file outside the temporary folders."""

    verb: str
    path: str
    """From `~`, from the project's root, or absolute."""
    key: str
    """What it has in common with changes of its kind, such as all those to one cache."""
    needs: str = ""
    """The file or folder for lack of which it came to nothing."""
    test: str = ""
    file: str = ""
    """With `line`, where it came from if no new test was running, and that is known."""
    line: int | None = None


@dataclass(frozen=True)
class Remark:
    """Something that the probe noticed, and that bears on the figures."""

    kind: str
    """`omitted` (by coverage.py's settings), `retried` (by a plugin), or a key of `REMARKS`."""
    about: str


@dataclass(frozen=True)
class SuiteRun:
    results: Mapping[str, CaseResult] = field(default_factory=dict)
    """By id, in the order in which they ran."""
    collected: tuple[str, ...] = ()
    """Every id as it was collected, before any was deselected or moved."""
    broken: Mapping[str, str] = field(default_factory=dict)
    """Files that could not be collected, with the error."""
    skipped_files: Mapping[str, str] = field(default_factory=dict)
    coverage: Mapping[str, FileCoverage] = field(default_factory=dict)
    unusable: Mapping[str, str] = field(default_factory=dict)
    """Source files that cannot be measured or imported from the copy, with the reason."""
    hooks: frozenset[tuple[str, str]] = frozenset()
    """The file and name of each pytest hook that the project implements."""
    fatal: str = ""
    """Why pytest did not get to the end, if it did not."""
    lingered: bool = False
    """A thread kept the interpreter from exiting after pytest had finished."""
    seconds: float = 0.0
    changes: tuple[FileChange, ...] = ()
    own_changes: frozenset[str] = frozenset()
    """The keys of the changes that the project's own tests made."""
    remarks: tuple[Remark, ...] = ()
    outside: tuple[str, ...] = ()
    """The modules' files that were loaded from elsewhere than the copy, if imports were proved."""


def describe_result(result: CaseResult | None) -> str:
    if result is None:
        return "it was not run"
    if result.failure is None:
        return f"it was {result.status}"
    place = f" at {result.failure.place}" if result.failure.place else ""
    return result.failure.message + place


def file_of(test: str) -> str:
    return test.partition("::")[0]


def group_by_file(tests: Iterable[str]) -> dict[str, list[str]]:
    files: dict[str, list[str]] = {}
    for test in tests:
        files.setdefault(file_of(test), []).append(test)
    return files


def function_of(test: str) -> str:
    """The id without its `parametrize` case."""
    path, separator, name = test.partition("::")
    return path + separator + name.partition("[")[0]
