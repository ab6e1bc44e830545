"""scate reads a module afresh at each turn, which is nothing beside pytest but is most of a replay.

Each key holds all that its answer depends on. A test compares replays with and without them.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cache
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.target import Target
from scate.supervisor.python.analysis import testability
from scate.supervisor.python.analysis.complexity import complexity
from scate.supervisor.python.analysis.definitions import Outline

_KEYS: dict[str, Callable[..., Hashable] | None] = {
    "arms.add_mutants.Calls": None,
    "arms.add_mutants.Outline": None,
    "arms.add_mutants._write_diff": None,
    "arms.add_mutants._write_title": None,
    "arms.deepen_setup.Setups": lambda target, root, gaps: gaps.outline,
    "engine.headroom.Outline": None,
    "engine.headroom.find_unreachable": lambda outline, coverage, settled, impossible: (
        (outline, coverage.missed_lines, coverage.missed_branches, *impossible)
    ),
    "python.analysis.unreachable._is_marker": None,
    "python.analysis.unreachable.Paths": None,
    "arms.instruction._make_environment": None,
    "python.analysis.callers.Calls.describe_outside_uses": None,
    "python.analysis.callers.Calls.describe_ways_in": None,
    "python.analysis.gaps.Calls": None,
    "python.analysis.gaps.Gaps.describe": lambda self, gaps, notes=None: (
        *gaps,
        *(notes or {}).items(),
    ),
    "python.analysis.gaps.Gaps.list_shortfalls": lambda self: (self.outline, self._missed),
    "python.analysis.gaps.Gaps.choose_paths": lambda self, missed, most, only: (
        (self.outline, missed.function, missed.items, most, *only)
    ),
    "python.analysis.gaps.Outline": None,
    "python.analysis.gaps.Paths": None,
    "python.analysis.gaps.complexity": None,
    "python.analysis.gaps.describe_conditions": lambda outline, conditions: (outline, *conditions),
    "python.analysis.gaps.heading": None,
    "python.analysis.paths.Paths.outcome": None,
    "model.quoting.printable": None,
    "python.analysis.setup.Setups.describe": lambda self, function, gaps: (self, function, *gaps),
    "python.analysis.setup._describe_build": lambda lineage, *name: (*lineage, *name),
    "engine.reward.complexity_by_line": None,
    "engine.ranking.rate_assertions": None,
}
"""For each name, what its answer depends on. None stands for all its arguments."""


@contextmanager
def remembering() -> Iterator[None]:
    with ExitStack() as stack:
        for short, key in _KEYS.items():
            name = f"scate.supervisor.{short}"
            function = resolve_name(name)
            stack.enter_context(patch(name, _by(key, function) if key else cache(function)))
        stack.enter_context(
            patch("scate.supervisor.engine.choose.measure_testability", _Testability())
        )
        yield


def _by(key: Callable[..., Hashable], function: Callable[..., Any]) -> Callable[..., Any]:
    answers: dict[Hashable, Any] = {}

    def remembered(*args: Any) -> Any:
        if (found := key(*args)) not in answers:
            answers[found] = function(*args)
        return answers[found]

    return remembered


class _Testability:
    """Of its measures, only the missed complexity moves."""

    def __init__(self) -> None:
        self._outline = cache(lambda target: Outline(target.tree, target.text))
        self._fixed = _by(lambda target, coverage: target, testability.measure_testability)
        self._complexity = cache(complexity)

    def __call__(self, target: Target, coverage: FileCoverage) -> testability.Testability:
        fixed, outline = self._fixed(target, coverage), self._outline(target)
        weights = {
            each: self._complexity(each) for each in outline.definitions if not each.is_class
        }
        weights[None] = fixed.wmc - sum(weights.values())
        missed = testability._find_missed_shares(outline, coverage)
        left = sum(weights[function] * share for function, share in missed.items())
        return replace(fixed, missed_complexity=left)
