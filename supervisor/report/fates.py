"""What became of the tests that were written for a target."""

from collections import Counter
from dataclasses import dataclass

from scate.supervisor.model.results import file_of, function_of
from scate.supervisor.report.account import Account
from scate.supervisor.report.earned import KINDS, Reason


@dataclass(frozen=True)
class Kept:
    test: str
    reasons: list[Reason]


@dataclass(frozen=True)
class Dropped:
    """By function, since pytest numbers some cases afresh when others are taken out."""

    test: str
    cases: int
    of: int


def kept_tests(account: Account) -> dict[str, list[Kept]]:
    """By the label of the target that each was written for, the most needed first."""
    owners = {
        function_of(test): each.label
        for each in reversed(account.targets)
        for test in (each.job.own.tests if each.job else ())
    }
    kept: dict[str, list[Kept]] = {each.label: [] for each in account.targets}
    for test, reasons in account.earned.items():
        # The last check, with the whole suite, may collect a test that no turn saw.
        owner = owners.get(function_of(test), account.targets[0].label)
        kept[owner].append(Kept(account.shown(test), reasons))
    for own in kept.values():
        own.sort(key=lambda each: KINDS.index(each.reasons[0].kind))
    return kept


def dropped_tests(account: Account) -> dict[str, list[Dropped]]:
    """Sound tests that were left out for adding nothing, by their target's label."""
    delivered = Counter(map(function_of, account.final.work.tests))
    unsound = {each.what for each in account.final.rejected}
    dropped: dict[str, list[Dropped]] = {each.label: [] for each in account.targets}
    for each in account.targets if account.report.dropped else ():
        written = Counter(
            function_of(test)
            for test in (each.job.own.tests if each.job else ())
            if not unsound or unsound.isdisjoint((test, function_of(test), file_of(test)))
        )
        for function, cases in written.items():
            if (gone := cases - delivered[function]) > 0:
                dropped[each.label].append(Dropped(account.shown(function), gone, cases))
    return dropped
