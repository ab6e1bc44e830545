"""New tests harm no other test and no file, pass in any order, and leave nothing behind."""

import os
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

from scate.supervisor.gates.soundness import digest_test
from scate.supervisor.gates.trial import GateRun, GateTrial, bisect_tests, summarise
from scate.supervisor.model.results import (
    CaseStatus,
    FileChange,
    describe_result,
    file_of,
)
from scate.supervisor.model.work import Rejection

WITH_SUSPECT = (False, False, True, True, False, True)
"""The runs that tell a victim from a flaky test. Uneven, since some flakes come in a rhythm."""


def check_writes_at_import(trial: GateTrial) -> list[Rejection]:
    """Reject the statements that change the user's files outside any new test."""
    return [each for each in _reject_writers(trial, trial.together) if each.line]


def check_writes_alone(trial: GateTrial) -> Iterator[Rejection]:
    """Reject the tests that change the user's files by themselves, or through their fixtures."""
    for run in {id(run): run for run in trial.alone.values()}.values():
        yield from _reject_writers(trial, run)


def check_existing_tests(trial: GateTrial) -> Iterator[Rejection]:
    return _blame_for_harm(trial, trial.together)


def check_existing_tests_run_last(trial: GateTrial) -> Iterator[Rejection]:
    for run in islice(trial.run_shuffled(), 0 if trial.context.is_last_check else 1):
        yield from _blame_for_harm(trial, run)


def check_existing_cases(trial: GateTrial) -> Iterator[Rejection]:
    """Reject a file that gives a failing case to a test that takes its cases from a folder."""
    baseline = trial.context.baseline
    known = {*baseline.collected, *trial.standing, *trial.fresh}

    def find_failing(run: GateRun) -> list[str]:
        bad = (CaseStatus.FAILED, CaseStatus.CRASHED, CaseStatus.XPASSED)
        new = (test for test in run.results if test not in known)
        return [
            t for t in new if run.results[t].status in bad and file_of(t) not in baseline.broken
        ]

    if cases := find_failing(trial.together):
        for path in trial.find_guilty_file(trial.together, find_failing):
            yield Rejection(path, f"it gives an existing test a case that fails: {cases[0]}")


def check_existing_fixtures(trial: GateTrial) -> list[Rejection]:
    def explain(run: GateRun) -> str:
        for test, before in trial.context.baseline.results.items():
            if test in trial.settled and run.results.get(test, before).fixtures != before.fixtures:
                fix = "keep autouse fixtures in your own test files"
                return f"it breaks {test}, which now gets other fixtures: {fix}"
        return ""

    return trial.blame([trial.together], explain)


def check_every_order(trial: GateTrial) -> list[Rejection]:
    """Reject the tests that do in company what they did not do alone, or what makes them."""

    def explain_write(run: GateRun) -> str:
        return next(map(_explain_write, _find_writes(trial, run)), "")

    for run in chain([trial.together], trial.run_shuffled()):
        found = _reject_writers(trial, run) or trial.blame([run], explain_write)
        if found := found or list(_reject_unsteady(trial, run)):
            return found
    return []


def check_litter(trial: GateTrial) -> list[Rejection]:
    def explain(run: GateRun) -> str:
        return (
            f"it leaves files in the project ({run.litter[0]}): use tmp_path" if run.litter else ""
        )

    return trial.blame(islice(trial.run_shuffled(), 1, None), explain)


def check_threads(trial: GateTrial) -> list[Rejection]:
    reason = "it leaves a thread running, so that pytest never exits"
    return trial.blame([*trial.run_shuffled()][-1:], lambda run: reason if run.lingered else "")


def _reject_writers(trial: GateTrial, run: GateRun) -> list[Rejection]:
    # Of a test's changes the first is shown, and a file says more than the folder made for it.
    changes = sorted(_find_writes(trial, run), key=lambda each: each.verb == "creates")
    placed = (each for each in changes if each.file or each.test in trial.fresh)
    return [Rejection(c.file or c.test, _explain_write(c), line=c.line) for c in placed]


def _find_writes(trial: GateTrial, run: GateRun) -> list[FileChange]:
    return [
        change
        for change in run.changes
        if change.key not in trial.together.own_changes
        and (not change.needs or _may_exist(change.needs, trial.project.root))
    ]


def _may_exist(path: str, root: Path) -> bool:
    """Whether the user may have what a test did not find: at home, in /tmp, or ignored by git."""
    return os.path.lexists(root / path) or path.startswith(os.path.expanduser("~/"))


def _explain_write(change: FileChange) -> str:
    path = change.path.encode(errors="replace").decode()
    fix = "point HOME, or the path itself, at tmp_path" if path[0] == "~" else "use tmp_path"
    return f"it changes the user's files (it {change.verb} {path}): {fix}"


def _blame_for_harm(trial: GateTrial, seen: GateRun) -> Iterator[Rejection]:
    """Reject what breaks an existing test, and set aside those that break by themselves."""
    unreliable = trial.context.unreliable

    def find_harmed(run: GateRun) -> set[str]:
        ended = {(test, result.status) for test, result in run.results.items()}
        return {t for t, before in trial.settled.items() if (t, before.status) not in ended}

    victims = suspected = find_harmed(seen) - unreliable
    varied: set[str] = set()
    for present in WITH_SUSPECT:
        if victims:
            files = trial.files if present else trial.context.accepted.files
            harmed = find_harmed(trial.rerun(seen, trial.fresh, files))
            varied |= victims - harmed
            victims = {test for test in victims if (test in harmed) == present}
    # In a part of the suite, one that fails every time may only lack its neighbours.
    is_whole = trial.context.related is None and seen.selection.only is None
    unreliable.update((suspected if is_whole else varied) - victims)
    if victims:
        now = seen.results.get(victim := min(victims))
        harm = f"now ends otherwise: {describe_result(now)}" if now else "no longer runs"
        guilty = trial.find_culprits(seen, lambda run: victims & find_harmed(run)) or trial.changed
        yield from (Rejection(each, f"it breaks {victim}, which {harm}") for each in guilty)


def _reject_unsteady(trial: GateTrial, run: GateRun) -> Iterator[Rejection]:
    unsteady = [test for test in trial.fresh if _differs(trial, test, run)]
    if unsteady and (polluters := _find_polluters(trial, run, unsteady[0])):
        reason = f"it leaves state behind that breaks {unsteady[0]}"
        yield from (Rejection(test, reason) for test in polluters)
        again = trial.rerun(run, [*polluters, *unsteady])
        unsteady = [test for test in unsteady if not _differs(trial, test, again)]
    for test in unsteady:
        problem = "its result changes from run to run, or with the order"
        reason = f"{problem}: {describe_result(run.results.get(test))}"
        yield Rejection(test, reason, flaky=digest_test(trial, test))


def _differs(trial: GateTrial, test: str, run: GateRun) -> bool:
    """Whether a test ended otherwise than alone, or with another exception or at another place."""
    return summarise(trial.alone[test].results.get(test)) != summarise(run.results.get(test))


def _find_polluters(trial: GateTrial, seen: GateRun, victim: str) -> list[str]:
    """Find the new tests after which the victim always fails, if it never does without them."""

    def fails_after(tests: list[str]) -> bool:
        return _differs(trial, victim, trial.rerun(seen, [*tests, victim]))

    ran = list(seen.results)
    before = set(ran[: ran.index(victim)]) if victim in ran else set()
    suspects = [test for test in trial.fresh if test in before]
    if not suspects or fails_after([]):
        return []
    found = bisect_tests(fails_after, suspects)
    is_sure = all(fails_after(found if present else []) == present for present in WITH_SUSPECT)
    return found if is_sure else []
