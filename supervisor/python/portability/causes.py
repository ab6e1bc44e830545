"""Naming the condition that a test fails under."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from scate.supervisor.model.results import CaseStatus, SuiteRun, describe_result, file_of
from scate.supervisor.python.portability.conditions import (
    ADVICE,
    CLOCK,
    Conditions,
    with_clock_nudged,
)
from scate.supervisor.python.suite import summarise_error
from scate.supervisor.workspace.project import is_within

Failures = Mapping[str, str]
"""What went wrong, by test."""
Attempt = Callable[[Conditions, Collection[str]], Failures]
"""Runs these tests under these conditions."""


@dataclass(frozen=True)
class Cause:
    conditions: Conditions
    """One, unless it takes several together."""
    failure: str

    @property
    def kinds(self) -> tuple[str, ...]:
        return tuple(each.kind for each in self.conditions)

    @property
    def description(self) -> str:
        return " and ".join(each.description for each in self.conditions)

    def explain(self) -> str:
        advice = "; ".join(ADVICE[kind] for kind in dict.fromkeys(self.kinds))
        return f"it fails {self.description} ({advice}): {self.failure}"


def find_causes(
    attempt: Attempt,
    conditions: Conditions,
    tests: Collection[str],
    is_fair: Callable[[Cause], bool] = lambda cause: True,
) -> dict[str, Cause | None]:
    """Find why each of these tests has failed under all these conditions together.

    None clears a test, since no cause of its failure is fair. One that is left out has not failed
    steadily.
    """
    causes: dict[str, Cause | None] = {}
    failing = attempt(conditions, tests) if conditions and tests else {}
    for found, some in _narrow(attempt, conditions, failing) if failing else ():
        # Without it and with it once more, so that failing by chance is not put down to it.
        steady = some.keys() - attempt((), some).keys()
        failures = attempt(found, steady) if steady else {}
        blamed = {test: Cause(found, text) for test, text in failures.items()}
        cleared = [test for test in blamed if not is_fair(blamed[test])]
        if len(cleared) < len(blamed) and any(each.kind == CLOCK for each in found):
            # These compare Python's clock with one that cannot be moved, such as a database's.
            cleared += attempt((with_clock_nudged(datetime.now(UTC)),), blamed)
        others = tuple(each for each in conditions if each not in found)
        causes |= blamed | dict.fromkeys(cleared) | find_causes(attempt, others, cleared, is_fair)
    return causes


def _narrow(
    attempt: Attempt, suspects: Conditions, failing: Failures, beside: Conditions = ()
) -> Iterator[tuple[Conditions, Failures]]:
    """Group tests that fail under the suspects and `beside` by the suspects that it takes."""
    if len(suspects) == 1:
        yield suspects, failing
        return
    first, second = _split(suspects, failing)
    for half in (first, second):
        if failing and (found := attempt(beside + half, failing)):
            yield from _narrow(attempt, half, found, beside)
            failing = {test: text for test, text in failing.items() if test not in found}
    for late, some in _narrow(attempt, second, failing, beside + first) if failing else ():
        for early, fewer in _narrow(attempt, first, some, beside + late):
            yield early + late, fewer


def _split(suspects: Conditions, failing: Failures) -> tuple[Conditions, Conditions]:
    """Part what the failures name from the rest, or else halve the kinds, or else the one kind."""
    words = set(re.findall(r"\w+", " ".join(failing.values())))
    named = tuple(
        each
        for each in suspects
        if words & {*each.absent_modules, *(Path(file).stem for file in each.absent_files)}
    )
    if 0 < len(named) < len(suspects):
        return named, tuple(each for each in suspects if each not in named)
    kinds = [each.kind for each in suspects]
    starts = sorted(set(map(kinds.index, kinds)))
    middle = starts[len(starts) // 2] or len(suspects) // 2
    return suspects[:middle], suspects[middle:]


def list_failures(run: SuiteRun, tests: Collection[str]) -> dict[str, str]:
    """Say how each of these tests would turn pytest red, or that it is gone. A skip is no fault."""
    failures = {}
    for test in tests:
        path, result = file_of(test), run.results.get(test)
        if result is None and not any(is_within(path, each) for each in run.skipped_files):
            errors = (text for each, text in run.broken.items() if is_within(path, each))
            error = next(errors, run.fatal or "its id is not the same")
            places = re.findall(r"(?m)^(\w[^:\n]*\.py:\d+): in ", error)
            failures[test] = " at ".join([summarise_error(error), *places[::-1]])
        elif result and (
            result.status in (CaseStatus.FAILED, CaseStatus.CRASHED)
            or (result.status is CaseStatus.XPASSED and result.strict)
        ):
            failures[test] = describe_result(result)
    return failures
