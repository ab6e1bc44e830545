"""The scout's run, which learns for each mutant the tests that could tell it from the original."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.results import CaseResult
from scate.supervisor.python.mutation.generate import site_of
from scate.supervisor.python.mutation.jobs import WorkerJobs, early_route
from scate.supervisor.python.mutation.workers import (
    MutationPool,
    MutationWorker,
    StepOutcome,
    TrialStep,
)

QUICK_CPU_SECONDS, QUICK_SECONDS = 0.012, 0.1
"""For a slower test, a control after each kill costs more than a fork."""
FIX = "Run the tests by hand, and fix what stops them."

CallSets = Mapping[str, set[str] | None]
"""What each test calls, as `path::name`, and the files that its run loads, where that is known."""


@dataclass
class Reach:
    direct: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each mutant, the tests in which it differs, and `IMPORT` if it does in collection."""
    indirect: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Tests that may see what it left in a module, a cache or a shared fixture."""
    latent: set[str] = field(default_factory=set)
    """Mutants that a test met only when it ran again, so that the order of tests matters."""
    has_lasting: bool = False
    """Some mutant ran in an import, or behind a cache or a shared fixture."""
    unread: set[str] = field(default_factory=set)
    """Mutants in a constant that importing works out, and that only tests read."""
    seconds: dict[str, float] = field(default_factory=dict)
    """For each test that could be collected."""
    quick: set[str] = field(default_factory=set)
    """Tests that are quick, stay in one thread, and do the same when they run again."""
    failed: set[str] = field(default_factory=set)
    """Tests that did not pass, which may be for want of their neighbours."""
    covering: set[str] = field(default_factory=set)
    """Tests that run some of the target."""
    trouble: str = ""
    """Why none of these tests can judge a mutant, if that is so."""


def find_reach(
    pool: MutationPool,
    jobs: WorkerJobs,
    mutants: Sequence[Mutant],
    coverage: FileCoverage,
    tests: Mapping[str, CaseResult],
) -> Reach:
    """Run the tests with the target instrumented, to learn which mutants each meets."""
    reach = Reach(covering=set(coverage.reach))
    passes = _scout(pool, jobs, mutants, tests, coverage.reach)
    for steps in passes:
        jobs.learn(steps)
        found = [step for step in steps if step.outcome is not StepOutcome.MISSING]
        _record_hits(reach, found, mutants, coverage, jobs)
        for step in found[1:]:
            _record_test(reach, step)
    reach.trouble = _find_trouble(reach, [step for steps in passes for step in steps], coverage)
    return reach


def find_calls(pool: MutationPool, jobs: WorkerJobs, tests: Mapping[str, CaseResult]) -> CallSets:
    """Run the tests under a profiler, to learn what each may depend on."""
    calls: dict[str, set[str] | None] = dict.fromkeys(tests)
    steps = [step for steps in _scout(pool, jobs, (), tests) for step in steps]
    files = {file for step in steps for file in step.facts.get("files", ())}
    for step in steps:
        functions = None if step.facts.get("elsewhere") else step.facts.get("functions")
        if step.outcome is StepOutcome.PASSED and functions is not None:
            calls[step.test] = files | {name.partition(".<locals>")[0] for name in functions}
    return calls


def _scout(
    pool: MutationPool,
    jobs: WorkerJobs,
    mutants: Sequence[Mutant],
    tests: Mapping[str, CaseResult],
    covering: Container[str] = (),
) -> list[list[TrialStep]]:
    def scout(worker: MutationWorker, share: list[str]) -> list[list[TrialStep]]:
        passes = []
        while share:  # a test that crashes ends a pass
            job = jobs.write_scout(mutants, early_route(tests), share, covering)
            passes.append(worker.run(job))
            _check_start(passes[-1][0])
            share = share[max(1, len(passes[-1]) - 1) :]
        return passes

    shares = share_out({test: result.seconds for test, result in tests.items()}, pool.size)
    return [steps for share in pool.map(scout, shares) for steps in share]


def share_out(seconds: Mapping[str, float], count: int) -> list[list[str]]:
    """Split tests into runs of neighbours, of about equal time."""
    weights = {test: each + 0.001 for test, each in seconds.items()}
    total, spent = sum(weights.values()), 0.0
    shares = defaultdict(list)
    for test, weight in weights.items():
        shares[int(count * spent / total)].append(test)
        spent += weight
    return list(shares.values())


def _check_start(step: TrialStep) -> None:
    if step.outcome is not StepOutcome.PASSED:
        detail = step.facts.get("detail", "").strip() or step.outcome
        raise ScateError(f"pytest could not start, even with no mutant: {detail}\n{FIX}")


def _find_trouble(reach: Reach, steps: Sequence[TrialStep], coverage: FileCoverage) -> str:
    if not reach.seconds:
        detail = steps[0].facts["detail"] or "their ids change from run to run"
        return f"pytest could not collect the tests to try mutants on: {detail}\n{FIX}"
    seen = any(step.facts.get("loaded") or step.facts.get("elsewhere") for step in steps)
    if not seen and coverage.lines_of(reach.seconds.keys() - reach.failed):
        return (
            "The tests run the target without importing it (by `exec` or `runpy.run_path`, say), "
            "so mutants cannot reach them. Have the tests import it."
        )
    return ""


def _record_hits(
    reach: Reach,
    steps: Sequence[TrialStep],
    mutants: Sequence[Mutant],
    coverage: FileCoverage,
    jobs: WorkerJobs,
) -> None:
    at_import = {n for n, mutant in enumerate(mutants) if not jobs.is_in_body(mutant)}
    lasted: set[int] = set()
    is_blind = False
    for index, step in enumerate(steps):
        first = set(step.facts.get("hits", ()))
        if step.test == IMPORT:
            first -= set(step.facts["unread"])
            reach.unread.update(mutants[number].id for number in step.facts["unread"])
        again = set(step.facts.get("again", {}).get("hits", ()))
        hits, lasting = first | again, first - again
        is_blind |= bool(step.facts.get("blind"))
        if is_blind or step.outcome is not StepOutcome.PASSED:
            lines = coverage.lines_of([step.test])
            hits |= at_import | {n for n, each in enumerate(mutants) if site_of(each).line in lines}
            lasting = hits if step.test == IMPORT else lasting
        for number in hits:
            reach.direct[mutants[number].id].add(step.test)
        for number in lasting - lasted:
            reach.indirect[mutants[number].id].update(later.test for later in steps[index + 1 :])
        reach.latent.update(mutants[number].id for number in again - first)
        lasted |= lasting
    reach.has_lasting |= bool(lasted)


def _record_test(reach: Reach, step: TrialStep) -> None:
    test, facts = step.test, step.facts
    again, is_elsewhere = facts.get("again", facts), facts.get("elsewhere")
    reach.seconds[test] = again.get("wall" if is_elsewhere else "cpu", 1.0)
    if step.outcome is not StepOutcome.PASSED:
        reach.failed.add(test)
    is_repeatable = again.get("passed") and again["hits"] == facts["hits"] and not is_elsewhere
    if is_repeatable and again["cpu"] < QUICK_CPU_SECONDS and again["wall"] < QUICK_SECONDS:
        reach.quick.add(test)
