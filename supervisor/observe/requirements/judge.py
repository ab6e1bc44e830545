"""What a judge of requirements is shown, and what it must do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from scate.supervisor.gates.texts import decode
from scate.supervisor.gates.verdict import Work
from scate.supervisor.observe.coverage import FileCoverage
from scate.supervisor.observe.definitions import Definition, Outline
from scate.supervisor.observe.observer import Observer
from scate.supervisor.observe.requirements.model import Requirement, Standing
from scate.supervisor.observe.requirements.naming import sources_in
from scate.supervisor.observe.results import Result, file_of, function_of
from scate.supervisor.observe.target import Target
from scate.supervisor.questions import Ask


@dataclass(frozen=True)
class Hearing:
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
    def passing(self) -> dict[str, Result]:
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
        self, standings: Sequence[Standing], hearing: Hearing, ask: Ask | None
    ) -> list[Standing]:
        """Give each a verdict, whatever that takes."""

    def review(self, standings: Sequence[Standing], hearing: Hearing) -> list[Standing]:
        """The tests have changed. Pay nothing, and leave unjudged what would take long."""
