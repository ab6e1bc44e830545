"""Which tests could tell each mutant from the original, by one instrumented run of them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.errors import ScateError
from scate.supervisor.model.coverage import IMPORT, FileCoverage
from scate.supervisor.model.mutants import Mutant
from scate.supervisor.model.results import CaseResult
from scate.supervisor.python.mutation.crew import Crew
from scate.supervisor.python.mutation.jobs import Jobs, early, site_of
from scate.supervisor.python.mutation.worker import Outcome, Step, Worker

FIX = "Run the tests by hand, and fix what stops them."


@dataclass
class Survey:
    direct: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """For each mutant, the tests that run it, and `IMPORT` if importing or collecting does."""
    indirect: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Tests that may see what it left in a module, a cache or a shared fixture."""
    seconds: dict[str, float] = field(default_factory=dict)
    """For each test that could be collected."""
    trouble: str = ""
    """Why none of these tests can judge a mutant, if that is so."""


def survey(
    crew: Crew,
    jobs: Jobs,
    mutants: Sequence[Mutant],
    coverage: FileCoverage,
    tests: Mapping[str, CaseResult],
) -> Survey:
    def scout(worker: Worker, share: list[str]) -> list[list[Step]]:
        passes = []
        while share:  # a test that crashes ends a pass
            passes.append(worker.run(jobs.scouting(mutants, early(tests), share)))
            _check_start(passes[-1][0])
            share = share[max(1, len(passes[-1]) - 1) :]
        return passes

    found = Survey()
    passes = [steps for share in crew.map(scout, _shares(tests, crew.size)) for steps in share]
    for steps in passes:
        jobs.learn(steps)
        _record(found, steps, mutants, coverage)
    found.trouble = _trouble(found, [step for steps in passes for step in steps], coverage)
    return found


def _check_start(step: Step) -> None:
    if step.outcome is not Outcome.PASSED:
        detail = step.facts.get("detail", "").strip() or step.outcome
        raise ScateError(f"pytest could not start, even with no mutant: {detail}\n{FIX}")


def _trouble(found: Survey, steps: Sequence[Step], coverage: FileCoverage) -> str:
    if not found.seconds:
        detail = steps[0].facts["detail"] or "their ids change from run to run"
        return f"pytest could not collect the tests to try mutants on: {detail}\n{FIX}"
    seen = any(step.facts.get("loaded") or step.facts.get("elsewhere") for step in steps)
    if not seen and coverage.lines_of(found.seconds):
        return (
            "The tests run the target without importing it (by `exec` or `runpy.run_path`, say), "
            "so mutants cannot reach them. Have the tests import it."
        )
    return ""


def _shares(tests: Mapping[str, CaseResult], count: int) -> Iterator[list[str]]:
    """Runs of neighbours, of about equal time."""
    weights = {test: result.seconds + 0.001 for test, result in tests.items()}
    total, spent = sum(weights.values()), 0.0
    shares = defaultdict(list)
    for test, weight in weights.items():
        shares[int(count * spent / total)].append(test)
        spent += weight
    yield from shares.values()


def _record(
    found: Survey, steps: Sequence[Step], mutants: Sequence[Mutant], coverage: FileCoverage
) -> None:
    steps = [step for step in steps if step.outcome is not Outcome.MISSING]
    blind = steps[0].facts["blind"]
    lasted: set[int] = set()
    for index, step in enumerate(steps):
        facts = step.facts
        hits, lasting = set(facts.get("hits", ())), set(facts.get("lasting", ()))
        if blind or facts.get("elsewhere") or step.outcome is not Outcome.PASSED:
            lines = coverage.lines_of([step.test])
            covered = {n for n, mutant in enumerate(mutants) if site_of(mutant).line in lines}
            hits |= covered
            if step.test == IMPORT or facts.get("lasting_elsewhere"):
                lasting |= covered
        for number in hits:
            found.direct[mutants[number].id].add(step.test)
        for number in lasting - lasted:
            found.indirect[mutants[number].id].update(later.test for later in steps[index + 1 :])
        lasted |= lasting
        if step.test != IMPORT:
            found.seconds[step.test] = facts.get("wall" if facts.get("elsewhere") else "cpu", 1.0)
