"""What a run or a measurement found. The fields are the keys of `--json`."""

import shlex
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

from scate.supervisor.model.bugs import ID_LENGTH, BugVerdict, Intent, rank
from scate.supervisor.model.coverage import Branch
from scate.supervisor.model.mutants import Fate
from scate.supervisor.model.observation import Figures, Pair
from scate.supervisor.model.requirements import Requirement, Standing
from scate.supervisor.model.results import function_of
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.target import label_of

CHECKOUT_PATCH = "checkout.patch"


@dataclass(frozen=True)
class Rejected:
    what: str
    reason: str


@dataclass(frozen=True)
class TurnReport:
    arm: str
    probability: float
    reward: float
    cost_usd: float
    outcome: str
    kept: tuple[str, ...]
    rejected: tuple[Rejected, ...]
    denied: tuple[str, ...] = ()
    """The commands that the agent was not allowed to run."""
    reason: str = ""
    """Why it was chosen."""
    rung: str = ""
    rung_probability: float = 1.0
    """`probability` is the arm's, once the rung had been drawn."""


@dataclass(frozen=True)
class RungReport:
    """What one model of a ladder did, with its questions and its cut-off calls."""

    name: str
    turns: int
    cost_usd: float


@dataclass(frozen=True)
class SuspectedBug:
    test: str
    reason: str
    failure: str
    contradicts: tuple[Requirement, ...] = ()
    id: str = ""
    """The same for each test of one bug, in any run. The fields below are the bug's too."""
    verdict: BugVerdict = BugVerdict.UNREVIEWED
    score: float = 0.0
    where: str = ""
    fix: str | None = None
    """The path of a patch with which the test passes."""
    expected: str = ""
    basis: str = ""
    """The project's own words for what is expected, and where they stand."""
    opinion: str = ""
    reviewer: str | None = None
    """`fresh`, or `finder` if the opinion is from whoever wrote the test."""
    warnings: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.id:  # formats 1 and 2 stored none
            name = ascii((function_of(self.test), self.reason)).encode()
            object.__setattr__(self, "id", sha256(name).hexdigest()[:ID_LENGTH])


def group_bugs(cases: Iterable[SuspectedBug]) -> list[list[SuspectedBug]]:
    """Gather the cases of each bug. The best bug comes first."""
    groups = defaultdict(list)
    for bug in sorted(cases, key=lambda each: rank(each.verdict, each.score)):
        groups[bug.id].append(bug)
    return list(groups.values())


@dataclass(frozen=True)
class BehaviourChange:
    """A new test that passes at the merge base and fails now."""

    test: str
    failure: str
    input: str
    old: str
    new: str
    intent: Intent = Intent.UNREVIEWED
    reason: str = ""
    """What its `xfail` says, or why it could not be given one."""
    id: str | None = None
    """That of its bug, which has the fields below too. None if the test could not be kept."""
    score: float = 0.0
    where: str = ""
    fix: str | None = None
    opinion: str = ""


@dataclass(frozen=True)
class EquivalenceClaim:
    """The agent's word, which changes no score."""

    mutant: str
    line: int
    reason: str


@dataclass(frozen=True)
class ImpossibilityClaim:
    """The agent's word that no input reaches some lines or branches. It changes no score."""

    line: int
    last_line: int
    reason: str


@dataclass(frozen=True)
class PlanReport:
    """A plan of several turns: what it promised, and what came of it."""

    steps: tuple[str, ...]
    steps_taken: int
    ending: str
    """`finished`, `reached_its_aim`, `abandoned`, or `cut_short` by a limit."""
    scorer: str
    """bayesian, published, or static if the model gave no usable score."""
    unit: str
    """What the next four count."""
    immediate: float
    future: float
    q: float
    realised: int
    planning_usd: float
    fallback: str
    """Why the plan came from static analysis, if it did."""


@dataclass(frozen=True)
class TargetReport:
    path: str
    name: str | None
    """What follows `::` in the target."""
    stop_reason: str
    before: Figures
    after: Figures
    turns: tuple[TurnReport, ...] = ()
    suspected_bugs: tuple[SuspectedBug, ...] = ()
    claimed_equivalent: tuple[EquivalenceClaim, ...] = ()
    requirements: tuple[Standing, ...] = ()
    plans: tuple[PlanReport, ...] = ()
    refuted_bugs: tuple[SuspectedBug, ...] = ()
    """Unlike `suspected_bugs`, their tests are not delivered."""
    withdrawn: tuple[Rejected, ...] = ()
    """Sound tests that are not delivered: refuted, dismissed, repeated or pinning a bug."""
    why_stopped: str = ""
    """The policy's own words, where `stop_reason` is `policy`."""
    claimed_impossible: tuple[ImpossibilityClaim, ...] = ()
    is_sampled: bool = False
    """It has more mutants than were tried."""

    @property
    def label(self) -> str:
        return label_of(self.path, self.name)

    @property
    def distinct_bugs(self) -> list[list[SuspectedBug]]:
        return group_bugs(self.suspected_bugs)


def list_distinct(targets: Sequence[TargetReport]) -> list[TargetReport]:
    """List the targets that do not lie within another, so that no line counts twice."""
    labels = {each.label for each in targets}

    def list_outer(target: TargetReport) -> list[str]:
        names = target.name.split(".") if target.name else []
        return [label_of(target.path, ".".join(names[:n])) for n in range(len(names))]

    return [each for each in targets if labels.isdisjoint(list_outer(each))]


@dataclass(frozen=True)
class Skipped:
    path: str
    reason: str


@dataclass(frozen=True)
class ChangeReport:
    """What `--since` compared with."""

    since: str
    base: str
    """The merge base."""
    failures: Mapping[str, str] = field(default_factory=dict)
    """How each of `broken_tests` fails."""


def report_change(survey: Survey, spell: Callable[[str], str]) -> dict[str, Any]:
    """The `broken_tests` and the `change` of either report."""
    change, failures = survey.change, {spell(t): why for t, why in survey.broken_tests.items()}
    summary = change and ChangeReport(change.since, change.base, failures)
    return {"broken_tests": tuple(failures), "change": summary}


@dataclass(frozen=True)
class RunReport:
    run: str
    branch: str | None
    patch: str | None
    cost_usd: float
    targets: tuple[TargetReport, ...]
    repo: str = ""
    agent: str = ""
    cost_sources: Mapping[str, float] = field(default_factory=dict)
    """Dollars that were `reported` by the agent, or worked out from `tokens` or from `time`."""
    tests: tuple[str, ...] = ()
    """The delivered tests."""
    dropped: int = 0
    """Sound tests that added nothing. `all_tests_patch` has them."""
    all_tests_patch: str | None = None
    apply_command: str | None = None
    """A shell command that applies the patch, from any folder."""
    applied: bool = False
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    error: str | None = None
    """Why the run could not work, if it could not."""
    interrupted: bool = False
    in_checkout: bool = False
    """The tests were written in the checkout, under `scate step`, so no merge can take them."""
    built_on: tuple[str, ...] = ()
    """The unmerged branches of earlier runs whose tests counted as the project's own."""
    carried_tests: tuple[str, ...] = ()
    """Those tests. They are not among `tests`, but `branch` and `patch` hold them."""
    broken_tests: tuple[str, ...] = ()
    """With `--since`, the project's own tests that pass at the merge base and fail now."""
    change: ChangeReport | None = None
    behaviour_changes: tuple[BehaviourChange, ...] = ()
    """The unintended come first. Those that are delivered are among `suspected_bugs` too."""
    rungs: tuple[RungReport, ...] = ()
    """With a ladder of models, each rung, and then any agent that stood in for it."""
    is_mergeable: bool = True
    """False if uncommitted work would make git refuse `branch`. The patch then takes its place."""

    @cached_property
    def bugs(self) -> list[list[SuspectedBug]]:
        """Each delivered bug with its cases, the best first."""
        return group_bugs(bug for each in self.targets for bug in each.suspected_bugs)

    @cached_property
    def changes(self) -> list[list[BehaviourChange]]:
        """Each change of behaviour with the tests that show it."""
        groups = defaultdict(list)
        for each in self.behaviour_changes:
            groups[each.id or each.test, each.intent].append(each)
        return list(groups.values())

    @cached_property
    def plain_bugs(self) -> list[list[SuspectedBug]]:
        """Those of `bugs` that are not among `changes`."""
        changed = {each.id for each in self.behaviour_changes}
        return [cases for cases in self.bugs if cases[0].id not in changed]

    @cached_property
    def xfail_tests(self) -> list[str]:
        """Those of `tests` that fail today, and are marked so."""
        claims = {b.test for each in self.targets for b in each.suspected_bugs + each.refuted_bugs}
        return [test for test in self.tests if test in claims]

    @property
    def is_sampled(self) -> bool:
        return any(each.is_sampled for each in self.targets)

    @property
    def is_stopped(self) -> bool:
        """It is a campaign that the user stopped before it had finished."""
        return any(each.stop_reason == "stopped" for each in self.targets)

    @property
    def checkout_patch(self) -> str | None:
        """What turns the tests in the checkout into the delivered ones, if they differ."""
        file = Path(self.patch).with_name(CHECKOUT_PATCH) if self.patch else None
        return str(file) if file and file.exists() else None

    @property
    def checkout_command(self) -> str | None:
        """The shell command that applies `checkout_patch`."""
        if self.apply_command and self.patch and (patch := self.checkout_patch):
            return self.apply_command.replace(shlex.quote(self.patch), shlex.quote(patch))
        return None


@dataclass(frozen=True)
class Survivor:
    """A mutant that is not caught, though a test runs its line."""

    id: str
    line: int
    function: str
    operator: str
    before: str
    after: str
    fate: Fate


@dataclass(frozen=True)
class Measured:
    path: str
    name: str | None
    lines: Pair
    branches: Pair
    mutants: Pair
    features: Mapping[str, int | float]
    classes: Mapping[str, Mapping[str, int | float]]
    fates: Mapping[str, int]
    """How many mutants were killed, timed out, survived, were uncovered or met a runner error."""
    possible_mutants: int
    """More than were tried, if those are a sample."""
    requirements: tuple[Standing, ...] = ()
    evaluation_mutants: Pair = (0, 0)
    """Those of `mutants` that a run keeps out of instructions, reward and compaction."""
    missed_lines: tuple[int, ...] = ()
    missed_branches: tuple[Branch, ...] = ()
    survivors: tuple[Survivor, ...] = ()

    @property
    def is_sampled(self) -> bool:
        return self.possible_mutants > self.mutants[1]


@dataclass(frozen=True)
class MeasureReport:
    targets: tuple[Measured, ...]
    skipped: tuple[Skipped, ...] = ()
    notes: tuple[str, ...] = ()
    cost_usd: float = 0.0
    """Of judging requirements. Nothing else in a measurement costs anything."""
    cost_sources: Mapping[str, float] = field(default_factory=dict)
    broken_tests: tuple[str, ...] = ()
    """With `--since`, the project's own tests that pass at the merge base and fail now."""
    change: ChangeReport | None = None
