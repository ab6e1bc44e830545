"""Why each delivered test has its place, from what it was measured to reach and catch."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from scate.supervisor.model.coverage import Branch, FileCoverage
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.quoting import count, list_ranges, some
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.results import function_of
from scate.supervisor.model.work import Work

MOST_RANGES = 5
KINDS = ("lines", "branches", "mutants", "requirement", "bug", "witness", "shared", "case", "none")


@dataclass(frozen=True)
class TargetEvidence:
    """What is known of one target."""

    path: str
    before: FileCoverage
    after: FileCoverage
    mutants: Sequence[Judgement]
    caught_before: frozenset[str] | None
    requirements: Sequence[Standing]


@dataclass(frozen=True)
class KeepReason:
    kind: str
    """One of `KINDS`."""
    text: str
    """scate's own words, with nothing from the project or the agent."""
    path: str | None = None
    """The file whose lines it speaks of."""
    quote: str | None = None
    """The requirement, or what the agent suspects."""


def find_reasons(
    work: Work, targets: Sequence[TargetEvidence], compacted: bool
) -> dict[str, list[KeepReason]]:
    """Give each test at least one reason, which may lie in another target than its own."""
    found: dict[str, list[KeepReason]] = {test: [] for test in work.tests}
    for test, bug in work.bugs.items():
        found[test].append(KeepReason("bug", "Points at a suspected bug", quote=bug.reason))
    for target in targets:
        for test, reason in (
            *_explain_reach(target),
            *_explain_kills(target),
            *_explain_requirements(target),
        ):
            if test in found:
                found[test].append(reason)
    others = {test for test, own in found.items() if not own}
    shared = _explain_sharing(targets, others, compacted)
    needed = {function_of(test) for test in found.keys() - others}

    def lesser(test: str) -> KeepReason:
        if test in shared:
            return shared[test]
        if function_of(test) in needed:
            return KeepReason(
                "case", "Comes with other cases of the same test, which earn its place"
            )
        return KeepReason("none", "Passed every check, with no gain of its own on record")

    return {test: own or [lesser(test)] for test, own in found.items()}


def _new_reach(target: TargetEvidence) -> Mapping[str, int]:
    """Each test's mask, without what the project's own tests reach."""
    old = 0
    for mask in target.before.reach.values():
        old |= mask
    return {test: new for test, mask in target.after.reach.items() if (new := mask & ~old)}


def _explain_reach(target: TargetEvidence) -> Iterator[tuple[str, KeepReason]]:
    places: list[int | Branch] = [*target.after.lines, *target.after.branches]
    reach, seen, shared = _new_reach(target), 0, 0
    for mask in reach.values():
        shared |= seen & mask
        seen |= mask
    for test, mask in reach.items():
        own = [places[bit] for bit in _bits(mask & ~shared)]
        if lines := {each for each in own if isinstance(each, int)}:
            yield (
                test,
                KeepReason("lines", f"The only test that runs {_name_lines(lines)}", target.path),
            )
        # A branch into or out of such a line goes without saying.
        if starts := [b[0] for b in own if isinstance(b, tuple) and lines.isdisjoint(b)]:
            branches = count(len(starts), "branch")
            text = f"The only test that takes {branches} at {_name_lines(starts)}"
            yield test, KeepReason("branches", text, target.path)


def _explain_kills(target: TargetEvidence) -> Iterator[tuple[str, KeepReason]]:
    """Credit each kill to the first test that made it, which need not be the only one."""
    caught = defaultdict(list)
    for each in target.mutants:
        if each.caught and each.killer and each.mutant.id not in (target.caught_before or ()):
            caught[each.killer].append(each.mutant.line)
    new = "" if target.caught_before is None else " that the project's own tests miss,"
    for test, lines in caught.items():
        text = f"Catches {count(len(lines), 'mutant')}{new} at {_name_lines(lines)}"
        yield test, KeepReason("mutants", text, target.path)


def _explain_requirements(target: TargetEvidence) -> Iterator[tuple[str, KeepReason]]:
    for each in target.requirements:
        quote = each.requirement.text
        for test in each.tests if each.is_covered else ():
            yield test, KeepReason("requirement", "Checks a requirement", quote=quote)
        for test in each.named_by if each.is_claimed else ():
            yield test, KeepReason("requirement", "Is said by the agent to check", quote=quote)


def _explain_sharing(
    targets: Sequence[TargetEvidence], tests: set[str], compacted: bool
) -> dict[str, KeepReason]:
    """For each test, the newly covered place that it shares with the fewest others."""
    rarest: dict[str, tuple[int, str, str]] = {}
    for target in targets:
        reach = _new_reach(target)
        if tests.isdisjoint(reach):
            continue
        places = [f"run line {line}" for line in target.after.lines]
        places += [f"take a branch at line {start}" for start, _ in target.after.branches]
        bits = {test: list(_bits(mask)) for test, mask in reach.items()}
        holders = Counter(bit for own in bits.values() for bit in own)
        for test in tests.intersection(reach):
            bit = min(bits[test], key=holders.__getitem__)
            found = holders[bit], places[bit], target.path
            rarest[test] = min(found, rarest.get(test, found))
    kind, opening = ("witness", "A second witness: one") if compacted else ("shared", "One")
    return {
        test: KeepReason(kind, f"{opening} of {number} new tests that {place}", path)
        for test, (number, place, path) in rarest.items()
    }


def _bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def _name_lines(numbers: Iterable[int]) -> str:
    lines = set(numbers)
    return f"{'lines' if len(lines) > 1 else 'line'} {some(list_ranges(lines), MOST_RANGES)}"
