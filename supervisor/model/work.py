"""What the gates are given, and what they decide."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from scate.supervisor.model.coverage import Coverages, FileCoverage
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.quoting import clip
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.results import CaseResult, CaseStatus


@dataclass(frozen=True)
class Work:
    """Files that differ from the user's, and the new tests in them."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    tests: Mapping[str, CaseResult] = field(default_factory=dict)

    @cached_property
    def bugs(self) -> dict[str, CaseResult]:
        return {
            test: each for test, each in self.tests.items() if each.status is CaseStatus.XFAILED
        }

    def plus(self, later: "Work") -> "Work":
        return Work({**self.files, **later.files}, {**self.tests, **later.tests})

    def beyond(self, earlier: "Work") -> "Work":
        return Work(
            {path: data for path, data in self.files.items() if earlier.files.get(path) != data},
            {test: result for test, result in self.tests.items() if test not in earlier.tests},
        )


@dataclass(frozen=True)
class Rejection:
    what: str
    """A test's id or a file's path."""
    reason: str
    line: int | None = None
    """For a file that is broken at one statement, so that the rest may be saved."""
    source: str = ""
    """For a test that simply fails, so that it can go back to the agent."""
    flaky: str = ""
    """For a test whose result varied, a digest of it, so that it gets no second throw."""
    changed: CaseResult | None = None
    """For a test that shows a change of behaviour, and cannot be kept as an `xfail`."""


@dataclass(frozen=True)
class Finding:
    """What one of the project's own checks says of new code."""

    check: str
    path: str
    message: str
    code: str = ""
    """The line itself. Its number would be that of the file after formatting."""
    tests: tuple[str, ...] = ()
    """The test functions that are left out if it stays."""

    @property
    def reason(self) -> str:
        return f"the project's check {self.check} objects ({clip(self.message, 200)})"


@dataclass(frozen=True)
class Verdict:
    work: Work
    """Everything that now stands, from earlier turns too."""
    rejected: tuple[Rejection, ...] = ()
    coverage: Mapping[str, FileCoverage] = field(default_factory=dict)
    """Of the tests that were run. Empty if nothing new stands."""
    findings: tuple[Finding, ...] = ()
    """What the project's own checks say of the files on trial."""


@dataclass(frozen=True)
class FinalTests:
    work: Work
    coverage: Coverages
    mutants: Mapping[str, tuple[Judgement, ...]]
    """By the target's label."""
    rejected: tuple[Rejection, ...] = ()
    """What the whole suite showed to be unsound."""
    requirements: Mapping[str, tuple[Standing, ...]] = field(default_factory=dict)
    """By the target's label."""
    withdrawn: tuple[Rejection, ...] = ()
    """Sound tests that are refuted, unwanted or pin a bug."""
    notes: tuple[str, ...] = ()
    """Where compaction had to yield, and why."""
    dropped: frozenset[str] = frozenset()
    """The cases that compaction cut, by their ids before it. pytest may renumber the rest."""
