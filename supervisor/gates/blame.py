"""Finding, by bisection, which new test or file causes a fault."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import replace

from scate.supervisor.gates.trial import Attempt, Trial

Fault = Callable[[Attempt], object]
"""True of an attempt that shows the fault."""


def guilty_tests(
    trial: Trial, seen: Attempt, fault: Fault, suspects: Sequence[str], beside: Sequence[str] = ()
) -> list[str]:
    """The suspects that each cause a fault which all of them together are known to cause."""
    if len(suspects) <= 1:
        return list(suspects)
    halves = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
    guilty = [half for half in halves if fault(trial.run_only(seen.plan, [*half, *beside]))]
    if not guilty:  # it takes tests from both halves, so one half's share is enough to remove
        return guilty_tests(trial, seen, fault, halves[1], [*beside, *halves[0]])
    return [test for half in guilty for test in guilty_tests(trial, seen, fault, half, beside)]


def guilty_file(trial: Trial, seen: Attempt, fault: Fault) -> str | None:
    """The first new file with which the fault appears. None if it needs none of them."""

    def appears(count: int) -> bool:
        files = {
            **trial.ground.accepted.files,
            **{p: trial.files[p] for p in trial.changed[:count]},
        }
        plan = replace(seen.plan, cover=(), skip={*seen.plan.skip, *trial.fresh})
        return bool(fault(trial.run(plan, files)))

    count = bisect_left(range(len(trial.changed)), True, key=appears)
    return trial.changed[count - 1] if count else None


def culprits(trial: Trial, seen: Attempt, fault: Fault) -> list[str]:
    """Tests, or else a file whose mere import is to blame."""
    if trial.fresh and not fault(trial.run_only(seen.plan, [])):
        return guilty_tests(trial, seen, fault, trial.fresh)
    return [path] if (path := guilty_file(trial, seen, fault)) else []
