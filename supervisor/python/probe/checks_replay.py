"""Works an assertion out again, with other values in place of those that the project gave."""

from __future__ import annotations

import random
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from types import GeneratorType, ModuleType
from typing import Any

OTHERS: tuple[object, ...] = (
    *(None, True, False, 0, -1, 0.5, 1e18, -1e18),
    *("", "?", [], [0], [1, 0, 1], {}, set(), int),
)
LONGEST_LIST = 100_000
COMBINATIONS = 200


class Origin(Enum):
    OWN = auto()
    """It follows from the test's own text."""
    GIVEN = auto()
    """The project returned it, or may have had a hand in it."""
    DEFINED = auto()
    """It is a function, class or module that is not the test's, and was merely looked up."""
    DERIVED = auto()
    """It was worked out from other values, by an operation that is safe to repeat."""


@dataclass(eq=False)
class Value:
    held: Any
    origin: Origin
    key: Hashable
    """The same for values that must change together, such as the results of two equal calls."""
    epoch: int = 0
    """How many statements with an effect had run by then."""
    parts: Sequence[Value] = ()
    compute: Callable[[list[Any]], Any] | None = None
    is_new: bool = False
    """It came from calling a class. That two such objects are equal is the class's doing."""

    @property
    def is_own(self) -> bool:
        return self.origin is Origin.OWN

    @property
    def group(self) -> Hashable:
        return id(self.held) if self.is_new else self.key

    def walk(self) -> Iterator[Value]:
        seen, pending = {self}, [self]
        while pending:
            yield (value := pending.pop())
            pending += (new := [part for part in value.parts if part not in seen])
            seen.update(new)

    def list_inputs(self) -> list[Value]:
        return [each for each in self.walk() if each.origin in (Origin.GIVEN, Origin.DEFINED)]


def can_turn(condition: Value, truth: bool) -> bool:
    """Whether other inputs would change a condition's truth. Crashing on them does not count."""
    seen = [each.held for each in condition.walk()]
    choices = {each.group: _list_others(each, seen) for each in condition.list_inputs()}
    singles = [{group: other} for group, others in choices.items() for other in others]
    pick = random.Random(0).choice
    mixes = (
        {group: pick(others) for group, others in choices.items()} for _ in range(COMBINATIONS)
    )
    always_crashed = bool(choices)
    for changes in (singles, mixes if len(choices) > 1 else ()):
        for change in changes:
            with suppress(Exception):
                if bool(_replay(condition, change, {})) != truth:
                    return True
                always_crashed = False
    return always_crashed


def _replay(value: Value, change: dict[Hashable, Any], done: dict[Value, Any]) -> Any:
    if value not in done:
        if value.compute:
            done[value] = value.compute([_replay(part, change, done) for part in value.parts])
        elif not value.is_own and value.group in change:
            other = change[value.group]
            # Each call gives a list of its own, so that `f() is f()` is found to check caching.
            done[value] = other[:] if type(other) is list else other
        else:
            done[value] = value.held
    return done[value]


def _list_others(value: Value, seen: list[Any]) -> list[Any]:
    """What might have come in a value's place. `seen` has what it is compared with."""
    held, kind = value.held, type(value.held)
    classes = [each for each in seen if issubclass(type(each), type)]
    if value.origin is Origin.DEFINED:  # it would still exist, and be of its kind
        if issubclass(kind, type):
            return [type("Other", (), {}), object, *classes]
        alike = [each for each in seen if type(each) is kind]
        return [ModuleType("other") if kind is ModuleType else lambda: None, *alike]
    others: list[Any] = [*OTHERS, *seen, *([each] for each in seen)]
    if kind is GeneratorType:
        return [other for other in others if type(other) is list and other]
    for each in seen:
        if type(each) is int:
            others += [each + 1, *([0] * n for n in (each, each + 1) if n < LONGEST_LIST)]
        elif type(each) is kind and kind in (str, bytes, list, tuple, float):
            others.append(held + each)
    for each in classes:
        with suppress(Exception):
            others.append(each.__new__(each))
    return others
