"""What coverage has missed, as a few ranked paths through each function."""

import ast
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from scate.supervisor.model.coverage import Branch, FileCoverage, Item, start_of
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.quoting import code, count
from scate.supervisor.python.analysis.callers import Calls
from scate.supervisor.python.analysis.complexity import complexity
from scate.supervisor.python.analysis.definitions import (
    Clause,
    Definition,
    Outline,
    heading,
    is_text,
)
from scate.supervisor.python.analysis.paths import Loop, PathCondition, Paths, describe_conditions

_CANDIDATES = 150
"""Paths weighed at a time in one function. Weighing them all would take quadratic time."""


@dataclass(frozen=True, eq=False)
class Gap:
    """One path that no test takes."""

    line: int
    goal: Clause | None
    """The statement to reach. None if the goal is the outcome of the last condition."""
    conditions: tuple[PathCondition, ...]
    items: frozenset[Item]
    """All that is missed along it."""


@dataclass(frozen=True, eq=False)
class Shortfall:
    """What one function has missed. Without a function, it is the code that runs at import."""

    function: Definition | None
    items: tuple[Item, ...]
    entered: bool
    orphan: bool
    """It is private, and nothing public in its module leads to it."""
    through: str
    """For a private function, the public ones that lead to it."""

    @cached_property
    def weight(self) -> tuple[bool, bool, int, int]:
        """Its rank. Last come code that may be dead, and code that runs at import."""
        function = self.function
        in_reach = self.entered or not self.orphan
        return bool(function), in_reach, len(self.items), complexity(function) if function else 0

    @property
    def title(self) -> str:
        if not self.function:
            return "Code that runs at import"
        lines, branches = split_items(self.items)
        sizes = [count(len(s), noun) for s, noun in ((lines, "line"), (branches, "branch")) if s]
        state = f"{' and '.join(sizes)} missed" if self.entered else "never run"
        title = f"{code(self.function.name)} (line {self.function.node.lineno}, {state})"
        if self.orphan:
            return f"{title}, with no public caller in this module"
        return f"{title}, reached through {self.through}" if self.through else title


def split_items(items: Iterable[Item]) -> tuple[frozenset[int], frozenset[Branch]]:
    every = frozenset(items)
    lines = frozenset(item for item in every if isinstance(item, int))
    return lines, frozenset(item for item in every if isinstance(item, tuple))


def describe_missed(coverage: FileCoverage) -> str:
    """How much is missed, in words."""
    sizes = (
        (len(coverage.missed_lines), len(coverage.lines), "line"),
        (len(coverage.missed_branches), len(coverage.branches), "branch"),
    )
    parts = [f"{missed} of {count(total, noun)}" for missed, total, noun in sizes if missed]
    return f"no test reaches {' and '.join(parts)}" if parts else "every line and branch is reached"


class Gaps:
    def __init__(self, observation: Observation) -> None:
        self.outline = Outline(observation.target.tree, observation.target.text)
        self.paths = Paths(self.outline)
        self.calls = Calls(self.outline)
        coverage = observation.coverage
        self._coverage = observation.whole or coverage
        self._missed: frozenset[Item] = coverage.missed_lines | coverage.missed_branches
        self._outcomes = {b: self.paths.outcome(b) for b in coverage.missed_branches}
        self._branches = {(c.clause, c.holds): b for b, c in sorted(self._outcomes.items()) if c}

    def list_shortfalls(self) -> list[Shortfall]:
        """List what each function has missed, the most first."""
        missed: dict[Definition | None, list[Item]] = defaultdict(list)
        for item in sorted(self._missed, key=lambda item: (start_of(item), str(item))):
            missed[self._function_of(item)].append(item)
        covered: list[Item] = [*self._coverage.covered_lines, *self._coverage.covered_branches]
        entered = set(map(self._function_of, covered))
        found = [self._make_shortfall(f, items, f in entered) for f, items in missed.items()]
        return sorted(found, key=lambda shortfall: shortfall.weight, reverse=True)

    def choose_paths(self, shortfall: Shortfall, most: int, only: Sequence[Item] = ()) -> list[Gap]:
        """Paths to all its items, or `only` these. Each adds the most to those before it."""
        items = only or shortfall.items
        candidates = [self._make_gap(item) for item in items[:_CANDIDATES]]
        left, chosen = set(items), list[Gap]()
        while candidates and len(chosen) < most:
            best = max(candidates, key=lambda gap: (len(gap.items & left), bool(gap.goal)))
            chosen.append(best)
            left -= best.items
            candidates = [gap for gap in candidates if gap.items & left]
        return chosen

    def describe(self, gaps: Sequence[Gap], notes: Mapping[Gap, str] | None = None) -> list[str]:
        """A line for each, after one for the conditions that they all share."""
        columns = zip(*(gap.conditions[:-1] for gap in gaps), strict=False)
        shared = [column[0] for column in takewhile(lambda c: len(set(c)) == 1, columns)]
        shared = shared if len(gaps) > 1 else []
        lines = [f"for all of these: {describe_conditions(self.outline, shared)}"] if shared else []
        previous = ""
        for gap in gaps:
            note = notes.get(gap, "") if notes else ""
            ending = note and (". The same calls" if note == previous else f". {note}")
            lines.append(self._describe_one(gap, gap.conditions[len(shared) :]) + ending)
            previous = note
        return lines

    def _describe_one(self, gap: Gap, conditions: Sequence[PathCondition]) -> str:
        words = describe_conditions(self.outline, conditions)
        if not gap.goal:
            return f"past line {gap.line}: {words or 'its other way out'}"
        goal = f"line {gap.line} {code(heading(gap.goal), 60)}"
        return f"{goal}: {words or self._describe_plain_way(gap.goal)}"

    def _make_shortfall(
        self, function: Definition | None, items: list[Item], entered: bool
    ) -> Shortfall:
        through = self.calls.describe_ways_in(function)
        # A decorator may hand a function to a framework, which calls it.
        hidden = function and not function.is_public and not function.node.decorator_list
        return Shortfall(function, tuple(items), entered, bool(hidden and not through), through)

    def _describe_plain_way(self, goal: Clause) -> str:
        line = self.outline.line_of(goal)
        function = self.outline.function_at(line)
        if not function:
            return "the import gets this far"
        body = range(function.node.body[0].lineno, line)
        ran = [n for n in body if n in self._coverage.covered_lines]
        return f"line {ran[-1]} completes, which it never has" if ran else "whenever it is called"

    def _function_of(self, item: Item) -> Definition | None:
        function = self.outline.function_at(start_of(item))
        # The line of `def f(): ...` runs at import. Only its branch out of `f` needs a call.
        if function and self.outline.clause_at(start_of(item)) is function.node:
            called = isinstance(item, tuple) and -item[1] in function.span
            outer = (outer for outer in function.outwards() if not outer.is_class)
            return function if called else next(outer, None)
        return function

    def _make_gap(self, item: Item) -> Gap:
        line = start_of(item)
        clause = self.outline.clause_at(line)
        if clause is None:
            return Gap(line, None, (), frozenset({item}))
        function, conditions = self._function_of(item), self.paths.find_conditions(clause)
        goal: Clause | None = clause
        if isinstance(item, tuple) and (outcome := self._outcomes[item]):
            conditions.append(outcome)
            goal = _first_statement(outcome)
        elif function and clause is function.node:
            conditions, goal = [], function.node.body[-1]
        run = list(self.paths.walk_with(goal or clause, enter=bool(goal)))
        ended = (loop for loop in run if isinstance(loop, Loop) and not self.paths.can_leave(loop))
        along: set[Item | None] = {item, *map(self.outline.line_of, run)}
        along.update(self._branches.get((c.clause, c.holds)) for c in conditions)
        along.update(self._branches.get((loop, False)) for loop in ended)
        return Gap(
            self.outline.line_of(goal or clause),
            goal,
            (*self._list_conditions_to_define(function), *conditions),
            self._missed.intersection(along),
        )

    def _list_conditions_to_define(self, function: Definition | None) -> list[PathCondition]:
        """List what must hold for a function to exist, if its `def` has never run."""
        if function and function.node.lineno in self._missed:
            return [c for c in self.paths.find_conditions(function.node) if not c.guard]
        return []


def _first_statement(outcome: PathCondition) -> ast.stmt | None:
    block: list[ast.stmt] = getattr(outcome.clause, "body" if outcome.holds else "orelse", [])
    return next((statement for statement in block if not is_text(statement)), None)
