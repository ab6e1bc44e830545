"""A module's withheld tests, with what each was measured to reach and kill."""

import ast
import random
from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from scate.supervisor.model.coverage import Branch, FileCoverage
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.python.analysis.definitions import Outline
from scate.supervisor.python.analysis.quality import rate_assertions
from scate.supervisor.python.edit.remove import remove_tests

Finding = int | Branch | str
"""A line, a branch or a mutant's id."""


@dataclass(frozen=True)
class Pool:
    """A test is a function, which an agent writes with all its `parametrize` cases."""

    path: str
    source: str
    files: Mapping[str, str]
    """The test files, cut down to the pool."""
    cases: tuple[str, ...]
    """Every node id, in pytest's order. All have passed the gates."""
    before: FileCoverage
    """With no test at all."""
    coverage: FileCoverage
    killers: Mapping[str, tuple[str, ...]]
    """For each sampled mutant, every case that kills it."""

    @cached_property
    def findings(self) -> dict[str, frozenset[Finding]]:
        """What each test reaches and kills, beyond what importing does."""
        found: dict[str, set[Finding]] = defaultdict(set)
        for case in self.cases:
            found[function_of(case)] |= self.coverage.lines_of([case]) - self.before.covered_lines
            found[function_of(case)] |= self.coverage.branches_of([case])
        for mutant, cases in self.killers.items():
            for case in cases:
                found[function_of(case)].add(mutant)
        return {test: frozenset(each) for test, each in found.items()}

    @cached_property
    def longest(self) -> frozenset[str]:
        """A third of the tests. Length stands for the set-up that a test needs."""
        lines = {
            f"{path}::{name}": quality.lines
            for path, text in self.files.items()
            for name, quality in rate_assertions(text).items()
        }
        ranked = sorted(self.findings, key=lambda test: -lines.get(test, 0))
        return frozenset(ranked[: len(ranked) // 3])

    def lines_in(self, function: str) -> Collection[int]:
        definition = self._outline.find(function)
        return definition.span if definition else ()

    def cases_of(self, tests: Collection[str]) -> list[str]:
        return [case for case in self.cases if function_of(case) in tests]

    def trim(self, beyond: float) -> "Pool":
        """Keep about this share of what no withheld test reaches or kills, and drop the rest."""
        reached = sorted(self.coverage.covered_lines)

        def is_dropped(name: object) -> bool:
            return random.Random(f"{self.path} {name}").random() >= beyond

        # The missed lines that follow one reached line go together, with their branches.
        lines = {n for n in self.coverage.missed_lines if is_dropped(bisect(reached, n))}
        branches = {
            branch
            for branch in self.coverage.missed_branches
            if not lines.isdisjoint(branch)
            or (self.coverage.missed_lines.isdisjoint(branch) and is_dropped(branch))
        }
        return replace(
            self,
            before=self.before.leave_out(lines | branches),
            coverage=self.coverage.leave_out(lines | branches),
            killers={name: by for name, by in self.killers.items() if by or not is_dropped(name)},
        )

    @cached_property
    def _outline(self) -> Outline:
        return Outline(ast.parse(self.source), self.source)


def only(files: Mapping[str, str], cases: Sequence[str], tests: Collection[str]) -> dict[str, str]:
    """The files that hold these tests, without their others."""
    trimmed = {}
    for path in sorted(set(map(file_of, tests))):
        own = [case for case in cases if file_of(case) == path]
        doomed = [name_of(case) for case in own if function_of(case) not in tests]
        trimmed[path] = remove_tests(files[path], doomed, list(map(name_of, own))).text
    return trimmed


def name_of(test: str) -> str:
    """Its id within its file."""
    return test.partition("::")[2]
