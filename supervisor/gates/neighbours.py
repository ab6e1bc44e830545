"""New tests harm no other test, pass in any order, and leave nothing behind."""

from collections.abc import Iterator
from dataclasses import replace

from scate.supervisor.gates.blame import culprits, guilty_file, guilty_tests
from scate.supervisor.gates.soundness import describe_result, digest, same_way
from scate.supervisor.gates.trial import Attempt, Trial
from scate.supervisor.model.results import CaseResult, CaseStatus, file_of
from scate.supervisor.model.work import Rejection

WITH_SUSPECT = (False, False, True, True, False, True)
"""The runs that tell a victim from a flaky test. Uneven, since some flakes come in a rhythm."""


def spares_existing_tests(trial: Trial) -> Iterator[Rejection]:
    yield from _harm_in(trial, trial.together)


def gives_them_no_failing_cases(trial: Trial) -> Iterator[Rejection]:
    """An existing test may take its cases from a folder, and so from a new file in it."""
    baseline = trial.ground.baseline
    known = {*baseline.collected, *trial.standing, *trial.fresh}

    def failing(attempt: Attempt) -> list[str]:
        return [
            test
            for test, result in attempt.run.results.items()
            if result.status in (CaseStatus.FAILED, CaseStatus.CRASHED, CaseStatus.XPASSED)
            and test not in known
            and file_of(test) not in baseline.broken
        ]

    cases = failing(trial.together)
    if cases and (path := guilty_file(trial, trial.together, failing)):
        yield Rejection(path, f"it gives an existing test a case that fails: {cases[0]}")


def spares_them_when_first(trial: Trial) -> Iterator[Rejection]:
    for attempt in trial.shuffled[:1]:
        yield from _harm_in(trial, attempt)


def passes_in_any_order(trial: Trial) -> Iterator[Rejection]:
    for attempt in (trial.together, *trial.shuffled):
        unsteady = [test for test in trial.fresh if _differs(trial, test, attempt)]
        if not unsteady:
            continue
        polluters = _polluters(trial, attempt, unsteady[0])
        for test in polluters:
            yield Rejection(test, f"it leaves state behind that breaks {unsteady[0]}")
        if polluters:
            again = trial.run_only(attempt.plan, [*polluters, *unsteady])
            unsteady = [test for test in unsteady if not _differs(trial, test, again)]
        for test in unsteady:
            problem = "its result changes from run to run, or with the order or the hash seed"
            reason = f"{problem}: {describe_result(attempt.run.results.get(test))}"
            yield Rejection(test, reason, flaky=digest(trial, test))
        return


def leaves_no_files(trial: Trial) -> Iterator[Rejection]:
    for attempt in trial.shuffled[1:]:
        if attempt.litter:
            reason = f"it leaves files in the project ({attempt.litter[0]}): use tmp_path"
            yield from (Rejection(t, reason) for t in culprits(trial, attempt, lambda a: a.litter))
            return


def leaves_no_threads(trial: Trial) -> Iterator[Rejection]:
    for attempt in trial.shuffled[-1:]:
        if attempt.run.lingered:
            for test in culprits(trial, attempt, lambda each: each.run.lingered):
                yield Rejection(test, "it leaves a thread running, so that pytest never exits")


def _harm_in(trial: Trial, seen: Attempt) -> Iterator[Rejection]:
    suspected = _harmed(trial, seen)
    victims, plan = set(suspected), replace(seen.plan, cover=())
    for present in WITH_SUSPECT:
        if victims:
            files = trial.files if present else trial.ground.accepted.files
            harmed = _harmed(trial, trial.run(plan, files))
            victims = {test for test in victims if (test in harmed) == present}
    trial.ground.unreliable.update(suspected.keys() - victims)
    if victims:
        victim = min(victims)
        reason = f"it breaks {victim}, which {suspected[victim]}"
        guilty = culprits(trial, seen, lambda attempt: victims & _harmed(trial, attempt).keys())
        yield from (Rejection(each, reason) for each in guilty or trial.changed)


def _harmed(trial: Trial, attempt: Attempt) -> dict[str, str]:
    return {
        test: harm
        for test, before in trial.settled.items()
        if test not in trial.ground.unreliable
        and (harm := _harm(trial, before, attempt.run.results.get(test)))
    }


def _harm(trial: Trial, before: CaseResult, now: CaseResult | None) -> str:
    if now is None:
        return "no longer runs"
    if now.status is not before.status:
        return f"now ends otherwise: {describe_result(now)}"
    if now.fixtures != before.fixtures and before.id in trial.ground.baseline.results:
        return "now gets other fixtures: keep autouse fixtures in your own test files"
    return ""


def _differs(trial: Trial, test: str, attempt: Attempt) -> bool:
    return not same_way(trial.alone[test], attempt.run.results.get(test))


def _polluters(trial: Trial, seen: Attempt, victim: str) -> list[str]:
    """The new tests after which the victim always fails, if it never does without them."""

    def fails_after(tests: list[str]) -> bool:
        return _differs(trial, victim, trial.run_only(seen.plan, [*tests, victim]))

    ran = list(seen.run.results)
    before = set(ran[: ran.index(victim)]) if victim in ran else set()
    suspects = [test for test in trial.fresh if test in before]
    if not suspects or fails_after([]):
        return []
    found = guilty_tests(
        trial, seen, lambda each: _differs(trial, victim, each), suspects, [victim]
    )
    is_sure = all(fails_after(found if present else []) == present for present in WITH_SUSPECT)
    return found if is_sure else []
