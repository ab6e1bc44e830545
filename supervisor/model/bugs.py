"""A claim that the code has a bug, what checking it has shown, and what it is worth."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from scate.supervisor.model.results import CaseResult, file_of, function_of
from scate.supervisor.model.work import Work

ID_LENGTH = 7
TOP_MARK = 4
WITHOUT_A_FIX = 0.7
"""What is left of the score if nobody could make the test pass."""
IN_DOUBT = 0.5
NO_LONGER = "no longer true: "
"""How a reason begins that scate has made of a test's name."""


class BugVerdict(StrEnum):
    """In the order in which bugs are listed."""

    CONFIRMED = "confirmed"
    DOUBTED = "doubted"
    UNREVIEWED = "unreviewed"
    REFUTED = "refuted"


class Intent(StrEnum):
    """Whether a change of behaviour was meant, in the order in which they are listed."""

    UNINTENDED = "unintended"
    UNCLEAR = "unclear"
    UNREVIEWED = "unreviewed"
    INTENDED = "intended"
    HARMLESS = "harmless"

    @property
    def is_settled(self) -> bool:
        """Nothing is left for the user to decide."""
        return self in (Intent.INTENDED, Intent.HARMLESS)


VERDICTS = {
    Intent.UNINTENDED: BugVerdict.CONFIRMED,
    Intent.UNCLEAR: BugVerdict.DOUBTED,
    Intent.UNREVIEWED: BugVerdict.UNREVIEWED,
    Intent.INTENDED: BugVerdict.REFUTED,
    Intent.HARMLESS: BugVerdict.REFUTED,
}


@dataclass(frozen=True)
class Replacement:
    """One edit of a trial fix. It finds its place by text, so it outlasts other changes."""

    path: str
    old: str
    new: str


@dataclass(frozen=True)
class Opinion:
    """A second opinion, from a session that saw the test and its failure but no argument."""

    verdict: BugVerdict
    validity: int
    """Of the test's input. Like the next two, it is a mark from 0 to `TOP_MARK`."""
    basis: int
    harm: int
    acceptance: float
    """The chance that the maintainers would take a fix."""
    why: str = ""
    expected: str = ""
    quotation: str = ""
    """The project's own words for the right behaviour, if they were found there."""
    quoted_from: str = ""
    is_finders: bool = False
    """Under `scate step`, whoever wrote the test may answer too."""
    is_harmless: bool = False
    """Of a change of behaviour that it refutes: nobody meant it, and nobody would mind."""
    new_test: str = ""
    """For one that is intended, a module that tests the new behaviour."""


@dataclass(frozen=True)
class TrialFix:
    """A change to the source, and what the tests did with it."""

    edits: tuple[Replacement, ...]
    problem: str = ""
    """Why it does not cure its claim, if it does not."""
    patch: bytes = b""
    where: str = ""
    cures: tuple[str, ...] = ()
    """The `xfail` tests that pass with it."""
    breaks: tuple[str, ...] = ()
    """The project's own tests that fail with it."""


@dataclass(frozen=True)
class Claim:
    """A test that fails on today's code and says what should happen, with all its cases."""

    id: str
    """That of its bug, which other claims may share."""
    test: str
    reason: str
    keys: tuple[str, ...]
    """Digests by which it is known under another name. The first is of its test."""
    where: str
    arm: str = ""
    objections: tuple[str, ...] = ()
    """What the mechanical checks found."""
    opinion: Opinion | None = None
    fix: TrialFix | None = None
    is_new: bool = True
    """No earlier run or target has been paid for its bug."""
    unwanted: str = ""
    """Why it stays off the branch whatever its verdict: it is dismissed, or merged already."""
    is_change: bool = False
    """Its test passes at the merge base, so the question is whether the change means it."""

    def has_case(self, result: CaseResult) -> bool:
        return (function_of(result.id), result.reason) == (self.test, self.reason)

    def list_cases(self, work: Work) -> set[str]:
        return {test for test, result in work.bugs.items() if self.has_case(result)}

    @property
    def working_fix(self) -> TrialFix | None:
        return self.fix if self.fix and not self.fix.problem else None

    @property
    def verdict(self) -> BugVerdict:
        if not self.opinion:
            return BugVerdict.UNREVIEWED
        is_questioned = self.objections or (self.working_fix and self.working_fix.breaks)
        is_lowered = is_questioned and self.opinion.verdict is BugVerdict.CONFIRMED
        return BugVerdict.DOUBTED if is_lowered else self.opinion.verdict

    @property
    def intent(self) -> Intent:
        """The verdict, as it reads for a change of behaviour."""
        if self.opinion and self.opinion.is_harmless:
            return Intent.HARMLESS
        return next(each for each in Intent if VERDICTS[each] is self.verdict)

    @property
    def score(self) -> float:
        """From 0 to 1. It ranks the bugs, and a confirmed one earns by it."""
        if not (opinion := self.opinion) or self.verdict is BugVerdict.REFUTED:
            return 0.0
        marks = (opinion.validity + opinion.basis + opinion.harm) / (3 * TOP_MARK)
        score = marks * opinion.acceptance * (1 if self.working_fix else WITHOUT_A_FIX)
        return round(score * (1 if self.verdict is BugVerdict.CONFIRMED else IN_DOUBT), 3)


@dataclass(frozen=True)
class KnownBug:
    """One that a hunter need not find again."""

    id: str
    reason: str
    keys: tuple[str, ...]
    standing: str
    """Its verdict, `DISMISSED` or `MERGED`."""
    claim: Claim | None = None
    is_near: bool = True
    """It lies in the target's file, and so is worth telling of."""


DISMISSED, MERGED = "dismissed", "in the project's tests"


def find_crash(result: CaseResult) -> str:
    """Give the `path:line` at which a claim's test fails, unless that is in the test's file."""
    place = result.failure.place if result.failure else ""
    return "" if place.startswith(f"{file_of(result.id)}:") else place


def describe_failure(result: CaseResult) -> str:
    """Say how a claim's test fails, and where, unless that is in the test itself."""
    message, place = result.failure.message if result.failure else "", find_crash(result)
    return f"{message}\nat {place}" if place else message


def rank(verdict: BugVerdict, score: float) -> tuple[int, float]:
    """Give the key that sorts the best bug first."""
    return list(BugVerdict).index(verdict), -score


def find_leaders(claims: Iterable[Claim]) -> dict[str, Claim]:
    """Map each bug's id to the best of its claims, which speaks for them all. Best first."""
    leaders: dict[str, Claim] = {}
    for claim in sorted(claims, key=lambda each: rank(each.verdict, each.score)):
        leaders.setdefault(claim.id, claim)
    return leaders
