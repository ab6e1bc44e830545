"""What the gates are given, and what they decide."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from scate.supervisor.observe.coverage import FileCoverage
from scate.supervisor.observe.results import Result, Status


@dataclass(frozen=True)
class Work:
    """Files that differ from the user's, and the new tests in them."""

    files: Mapping[str, bytes] = field(default_factory=dict)
    tests: Mapping[str, Result] = field(default_factory=dict)

    @property
    def bugs(self) -> dict[str, Result]:
        return {test: each for test, each in self.tests.items() if each.status is Status.XFAILED}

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


@dataclass(frozen=True)
class Verdict:
    work: Work
    """Everything that now stands, from earlier turns too."""
    rejected: tuple[Rejection, ...] = ()
    coverage: Mapping[str, FileCoverage] = field(default_factory=dict)
    """Of the tests that were run. Empty if nothing new stands."""
