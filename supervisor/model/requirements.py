"""A requirement, and where it stands."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum


@dataclass(frozen=True)
class Requirement:
    id: str
    """Short, safe to quote, and unchanged by rewrapping it or by edits elsewhere."""
    text: str
    """On one line. An entry of a section starts with its place: `Raises ValueError: if ...`."""
    path: str
    """The file in which it is written."""
    line: int
    function: str | None = None
    """The dotted name, within its module, of the function or class that it describes."""
    heading: str = ""
    """What it stands under in a spec file."""


class RequirementStatus(StrEnum):
    UNJUDGED = "unjudged"
    UNKNOWN = "unknown"
    UNCOVERED = "uncovered"
    COVERED = "covered"


@dataclass(frozen=True)
class Variant:
    """A version of one function that has been seen to break one requirement."""

    function: str
    before: str
    """The function's lines from its `def` on, as they are."""
    after: str
    breach: str
    """A test that passes as the code is, and fails with `after`."""


@dataclass(frozen=True)
class Standing:
    requirement: Requirement
    status: RequirementStatus = RequirementStatus.UNJUDGED
    tests: tuple[str, ...] = ()
    """Some of those that cover it, the project's own first."""
    why: str = ""
    """The judge's reason, or why no judge has seen it, for a reader."""
    doubted: bool = False
    """The code as it is failed the judge's check of it."""
    named_by: tuple[str, ...] = ()
    """Passing tests that carry its id and run its code. That is their author's word only."""
    bugs: tuple[str, ...] = ()
    """Suspected-bug tests that carry its id: the code contradicts it."""
    variant: Variant | None = None
    awaits_judge: bool = False
    """A judge is at hand, and would look at it before it is listed."""
    is_untestable: bool = False
    """The judge says that no test could check it."""

    @property
    def is_covered(self) -> bool:
        return self.status is RequirementStatus.COVERED

    @property
    def is_claimed(self) -> bool:
        """A test is said to check it, and no judge has said otherwise."""
        return bool(self.named_by) and self.status in (
            RequirementStatus.UNJUDGED,
            RequirementStatus.UNKNOWN,
        )

    @property
    def is_open(self) -> bool:
        return not (self.is_covered or self.is_claimed or self.bugs or self.is_untestable)


def verdict(standing: Standing) -> str:
    if standing.bugs:
        return "contradicted"
    if standing.doubted:
        return "doubted"
    return "claimed" if standing.is_claimed else standing.status.value


def explain_unjudged(standings: Sequence[Standing], why: str) -> tuple[Standing, ...]:
    """Give this reason to each that no judge has seen."""
    return tuple(
        replace(each, why=why) if each.status is RequirementStatus.UNJUDGED else each
        for each in standings
    )


def count_without_verdict(standings: Iterable[Standing]) -> Counter[str]:
    """Count those that have no verdict, by the reason in plain words."""

    def explain(each: Standing) -> str:
        if verdict(each) != "unknown":
            return each.why if verdict(each) == "unjudged" else ""
        if each.is_untestable:
            return "the judge says that no test could check the sentence"
        return "the judge's evidence did not hold up (the page and --json say why for each)"

    return Counter(filter(None, map(explain, standings)))


def spell_paths(standings: Sequence[Standing], spell: Callable[[str], str]) -> tuple[Standing, ...]:
    """Spell their paths as the user knows them."""

    def spell_one(each: Standing) -> Standing:
        path = each.requirement.path
        return replace(
            each,
            requirement=replace(
                each.requirement, path=path if os.path.isabs(path) else spell(path)
            ),
            tests=tuple(map(spell, each.tests)),
            named_by=tuple(map(spell, each.named_by)),
            bugs=tuple(map(spell, each.bugs)),
        )

    return tuple(map(spell_one, standings))
