"""Every test that the agent wrote, with what became of it and why."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from scate.supervisor.model.coverage import IMPORT
from scate.supervisor.model.job import Job
from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.report.details import RunDetails, TargetDetails
from scate.supervisor.report.failures import tidy_failure
from scate.supervisor.report.reasons import KINDS, KeepReason

NUMBERED_CASE = re.compile(r"\[(.*-)?[A-Za-z_]\w*\d[]-]")
"""An id such as `test_x[args2]`, which pytest gives anew once an earlier case is cut."""


@dataclass(frozen=True)
class ListedTest:
    test: str
    """As the user knows it. For a rejection, it may be a file."""
    fate: str
    """A key of `words.TEST_FATES`."""
    reasons: Sequence[KeepReason] = ()
    """Why it was kept."""
    why_not: str = ""
    turn: int | None = None
    """That in which it was rejected."""


@dataclass(frozen=True)
class DroppedTest:
    """The sound cases of one function that were left out. The fields are keys of JSON."""

    test: str
    cases: int
    of: int
    reasons: Mapping[str, str] = field(default_factory=dict)
    """For each of those cases, by its id as written. Or for them all, if no id is on record."""


def list_tests(details: RunDetails) -> dict[str, list[ListedTest]]:
    """List each target's tests by its label: the most needed first, and the rejected last."""
    listed, dropped = _list_kept(details), list_dropped_tests(details)
    for target in details.targets:
        listed[target.label] += (
            ListedTest(test, "dropped", why_not=why)
            for each in dropped[target.label]
            for test, why in each.reasons.items()
        )
        listed[target.label] += _list_refused(details, target.job) if target.job else ()
    return listed


def list_dropped_tests(details: RunDetails) -> dict[str, list[DroppedTest]]:
    """List the sound tests that compaction left out, by their target's label."""
    delivered = _group_cases(details.final.work.tests)
    unsound = {each.what for each in (*details.final.rejected, *details.final.withdrawn)}
    dropped: dict[str, list[DroppedTest]] = {each.label: [] for each in details.targets}
    for target in details.targets if details.report.dropped else ():
        written = target.job.own.tests if target.job else ()
        sound = (t for t in written if not unsound or unsound.isdisjoint(_list_holders(t)))
        for function, cases in _group_cases(sound).items():
            if (number := len(cases) - len(delivered[function])) <= 0:
                continue
            names = _name_dropped(cases, delivered[function], details.final.dropped)
            reasons = {details.spell(t): _explain_drop(details, target, t) for t in names}
            if len(names) != number:
                unknown = f"{number} of its {len(cases)} cases. Which ones is not on record."
                reasons = {details.spell(function): unknown}
            dropped[target.label].append(
                DroppedTest(details.spell(function), number, len(cases), reasons)
            )
    return dropped


def _list_kept(details: RunDetails) -> dict[str, list[ListedTest]]:
    owners = {
        function_of(test): each.label
        for each in reversed(details.targets)
        for test in (each.job.own.tests if each.job else ())
    }
    kept: dict[str, list[ListedTest]] = {each.label: [] for each in details.targets}
    xfails = set(details.report.xfail_tests)
    for test, reasons in details.earned.items():
        # The last check, with the whole suite, may collect a test that no turn saw.
        owner, name = owners.get(function_of(test), details.targets[0].label), details.spell(test)
        kept[owner].append(ListedTest(name, "xfail" if name in xfails else "kept", reasons))
    for own in kept.values():
        own.sort(key=lambda each: KINDS.index(each.reasons[0].kind))
    return kept


def _list_refused(details: RunDetails, job: Job) -> Iterator[ListedTest]:
    """Yield what was withdrawn or rejected, at the end and then turn by turn."""
    final, own = details.final, {*job.own.tests}
    for each in (each for each in final.withdrawn if each.what in own):
        yield ListedTest(details.spell(each.what), "withdrawn", why_not=each.reason)
    holders = {name for test in own for name in _list_holders(test)} if final.rejected else ()
    for each in (each for each in final.rejected if each.what in holders):
        why = f"With the whole suite, {tidy_failure(each.reason)}"
        yield ListedTest(details.spell(each.what), "rejected", why_not=why)
    known = own | {each.what for turn in job.turns for each in turn.rejected}
    for number, turn in enumerate(job.turns, 1):
        for each in turn.rejected:
            why = tidy_failure(each.reason)
            yield ListedTest(details.spell(each.what), "rejected", why_not=why, turn=number)
        for test in (each for each in turn.kept if each not in known):
            why = f"It was accepted in turn {number}, and no test has that name in the end."
            yield ListedTest(details.spell(test), "replaced", why_not=why)


def _list_holders(test: str) -> tuple[str, str, str]:
    """List the names by which a rejection may mean this case."""
    return test, function_of(test), file_of(test)


def _group_cases(tests: Iterable[str]) -> defaultdict[str, list[str]]:
    functions = defaultdict(list)
    for test in tests:
        functions[function_of(test)].append(test)
    return functions


def _name_dropped(written: list[str], kept: list[str], dropped: Collection[str]) -> list[str]:
    """Name a function's dropped cases. An older store has no `dropped`, and its ids may mislead."""
    if dropped:
        return [test for test in written if test in dropped]
    is_renumbered = kept and any(map(NUMBERED_CASE.search, written))
    return [] if is_renumbered else [test for test in written if test not in kept]


def _explain_drop(details: RunDetails, target: TargetDetails, test: str) -> str:
    """Name the test that stands in for this one best, from what each was measured to run."""
    assert target.job
    reach, staying = target.job.coverage.reach.get(test, 0), target.after.reach
    is_new = details.final.work.tests.__contains__

    def fit(other: str) -> tuple[int, bool, bool, int]:
        is_sibling = function_of(other) == function_of(test)
        shared = (reach & staying[other]).bit_count()
        return shared, is_sibling, is_new(other), -staying[other].bit_count()

    nearest = max((each for each in staying if each != IMPORT), key=fit, default=IMPORT)
    name = details.spell(nearest).removeprefix(f"{details.spell(file_of(test))}::")
    if nearest == IMPORT or not reach & staying[nearest]:
        runs = "It runs nothing in this target that the other tests miss"
    elif reach & ~staying[nearest]:
        runs = f"Other tests run the same code, most of all {name}"
    else:
        runs = f"The same code is run by {name}"
    mutants = "mutant in the sample" if target.summary.is_sampled else "mutant"
    catches = f"It catches no {mutants} that the other tests miss."
    renumbered = " pytest has since given its id to a case that stays." * is_new(test)
    return f"{runs}. {catches if target.mutants else 'No mutant was tried.'}{renumbered}"
