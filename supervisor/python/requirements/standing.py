"""Bringing requirements up to date with the tests, at no cost."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from scate.supervisor.model.requirements import Requirement, Standing
from scate.supervisor.model.results import CaseStatus, file_of
from scate.supervisor.python.requirements.judge import Judge, JudgeContext
from scate.supervisor.python.requirements.naming import ids_in
from scate.supervisor.python.requirements.variant import body_of


def up_to_date(
    standings: Sequence[Standing], hearing: JudgeContext, judge: Judge | None
) -> tuple[Standing, ...]:
    if not standings:
        return ()
    naming, bugs = defaultdict(list), defaultdict(list)
    for test, status, ids in _naming(hearing):
        if status is CaseStatus.XFAILED:
            for each in dict.fromkeys(ids):
                bugs[each].append(test)
        elif test in hearing.passing:
            naming[ids[0]].append(test)  # or one test could lay claim to a whole list
    named = [
        replace(
            each,
            named_by=_reaching(naming[each.requirement.id], each.requirement, hearing),
            bugs=tuple(bugs[each.requirement.id]),
        )
        for each in standings
    ]
    return tuple(judge.review(named, hearing) if judge else named)


def _naming(hearing: JudgeContext) -> Iterator[tuple[str, CaseStatus, list[str]]]:
    known = {each.id for each in hearing.requirements}
    tests = {**hearing.observer.baseline.results, **hearing.work.tests}
    files = set(map(file_of, tests))
    files = {path for path in files if not known.isdisjoint(ids_in(hearing.text_of(path)))}
    for test, result in tests.items():
        if file_of(test) in files:
            named = ids_in(f"{hearing.source_of(test)} {result.reason}")
            if ids := [each for each in named if each in known]:
                yield test, result.status, ids


def _reaching(tests: list[str], requirement: Requirement, hearing: JudgeContext) -> tuple[str, ...]:
    """What a spec's sentence is about is a guess, and a class may have no code of its own."""
    subject = hearing.subject(requirement)
    if tests and subject and not subject.is_class and requirement.path == hearing.target.path:
        running = set(hearing.running(body_of(subject)))
        return tuple(test for test in tests if test in running)
    return tuple(tests)
