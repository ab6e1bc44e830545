"""What a judge of requirements is shown, and what it must do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.questions import Ask
from scate.supervisor.model.requirements import Requirement, Standing
from scate.supervisor.model.results import CaseResult, file_of, function_of
from scate.supervisor.model.target import Target
from scate.supervisor.model.work import Work
from scate.supervisor.python.analysis.definitions import Definition, Outline
from scate.supervisor.python.observer import Observer
from scate.supervisor.python.requirements.naming import sources_in
from scate.supervisor.python.source import decode


@dataclass(frozen=True)
class JudgeContext:
    """One target with all its requirements, and the tests as they now stand."""

    observer: Observer
    target: Target
    requirements: tuple[Requirement, ...]
    coverage: FileCoverage
    """Of the whole file."""
    work: Work

    @cached_property
    def outline(self) -> Outline:
        return Outline(self.target.tree, self.target.text)

    @cached_property
    def passing(self) -> dict[str, CaseResult]:
        """The project's own tests, then the new ones."""
        return self.observer.killers({**self.observer.baseline.results, **self.work.tests})

    def subject(self, requirement: Requirement) -> Definition | None:
        """None for the module as a whole."""
        return self.outline.named(requirement.function or "")

    def running(self, span: range) -> list[str]:
        """The passing tests that run a statement on these lines."""
        reach = self.coverage.within(span).reach
        return [test for test in self.passing if test in reach]

    def tests_of(self, requirement: Requirement) -> list[str]:
        """The passing tests that run the code which it describes."""
        subject = self.subject(requirement)
        return self.running(subject.span if subject else self.target.span)

    def source_of(self, test: str) -> str:
        """Its function, with decorators. Empty for a doctest, or a test that is inherited."""
        path = file_of(test)
        if path not in self._sources:
            self._sources[path] = sources_in(self.text_of(path))
        return self._sources[path].get(function_of(test).partition("::")[2], "")

    def text_of(self, path: str) -> str:
        return decode(self.work.files.get(path) or self.observer.workspace.copy.read(path))

    def passage(self, requirement: Requirement) -> list[Requirement]:
        """It and its neighbours in the same docstring or under the same heading, in order."""

        def place(each: Requirement) -> tuple[str, str | None]:
            return each.path, each.function if each.path == self.target.path else each.heading

        return [each for each in self.requirements if place(each) == place(requirement)]

    @cached_property
    def _sources(self) -> dict[str, dict[str, str]]:
        return {}


class Judge(Protocol):
    """Each method returns the standings in order, with `status`, `tests` and `why` brought up."""

    @property
    def asks(self) -> bool:
        """Whether `judge` needs an agent, and so costs money."""

    def judge(
        self, standings: Sequence[Standing], hearing: JudgeContext, ask: Ask | None
    ) -> list[Standing]:
        """Give each a verdict, whatever that takes."""

    def review(self, standings: Sequence[Standing], hearing: JudgeContext) -> list[Standing]:
        """The tests have changed. Pay nothing, and leave unjudged what would take long."""
