"""Where the work on one target stands. It is plain data, saved at every stage of a turn."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Annotated, Any

from pydantic import Field

from scate.policies.base import Result
from scate.supervisor.model.bugs import Claim, find_leaders
from scate.supervisor.model.coverage import FileCoverage, Item
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.reports import PlanReport
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.results import CaseResult, function_of
from scate.supervisor.model.target import StoredTarget
from scate.supervisor.model.turn import JudgedTurn, Stage, Turn
from scate.supervisor.model.work import Finding, Rejection, Work


class Stop(StrEnum):
    NOTHING_LEFT = "nothing_left"
    POLICY = "policy"
    NO_PROGRESS = "no_progress"
    MAX_TURNS = "max_turns"
    BUDGET = "budget"
    USAGE_LIMIT = "usage_limit"
    AGENT_FAILED = "agent_failed"
    ENDED_EARLY = "ended_early"
    DEADLINE = "deadline"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    ERROR = "error"
    RUNG_BUDGET = "rung_budget"
    """The budget would pay for a turn on the ladder's first rung, but not on this target's."""

    @property
    def ends_run(self) -> bool:
        own = (Stop.NOTHING_LEFT, Stop.POLICY, Stop.NO_PROGRESS, Stop.MAX_TURNS, Stop.RUNG_BUDGET)
        return self not in own


@dataclass(frozen=True)
class ArmState:
    data: Any = None
    """JSON that only the arm reads."""
    plans: tuple[PlanReport, ...] = ()
    """What reports show of it, so that they need not load the arm."""


@dataclass(frozen=True)
class ImpossiblePath:
    """A line or a branch that the agent says no input can reach."""

    item: Item
    reason: str


@dataclass(frozen=True)
class Job:
    target: StoredTarget
    test_file: str
    before: Figures
    coverage: FileCoverage
    """Of the whole file, without the suspected-bug tests."""
    mutants: tuple[Judgement, ...]
    earlier: Annotated[Work, Field(exclude=True)] = field(default_factory=Work)
    """What the run's earlier targets left. Their own jobs save it."""
    own: Work = field(default_factory=Work)
    turns: tuple[JudgedTurn, ...] = ()
    pending: Turn | None = None
    session: str | None = None
    asked: Mapping[str, int] = field(default_factory=dict)
    equivalent: Mapping[str, str] = field(default_factory=dict)
    """The mutants that the agent calls equivalent, with its reasons."""
    stop: Stop | None = None
    stop_detail: str = ""
    requirements: tuple[Standing, ...] = ()
    arms: Mapping[str, ArmState] = field(default_factory=dict)
    continuing: str | None = None
    """The arm that is part of the way through a plan, and so takes the next turn unchosen."""
    passed: tuple[str, ...] = ()
    """Arms that were chosen since the last turn, and had nothing to say after all."""
    caught_before: frozenset[str] | None = None
    """The mutants that the project's own tests catch. Format 1 did not keep them."""
    regressions: frozenset[str] = frozenset()
    """Tests that failed until the user changed the source. Compaction keeps them."""
    claims: tuple[Claim, ...] = ()
    """One for each `xfail` test of its own."""
    paid_score: float = 0.0
    """How much of its bugs' score has been rewarded."""
    dismissed: Mapping[str, str] = field(default_factory=dict)
    """Passing test functions of its own that the user has dismissed, each with the reason.

    They are stored for the report of an unfinished run, which reads no checkout.
    """
    untried: int = 0
    """How many mutants of the sample are left out until the first turn has been answered."""
    findings: tuple[Finding, ...] = ()
    """What the project's own checks say of its tests as they stand."""
    uncalled: tuple[str, ...] = ()
    """Private definitions that a test could only call by name, so that no arm asks for them."""
    lost_changes: Mapping[str, CaseResult] = field(default_factory=dict)
    """Tests that showed a change of behaviour, and could not be kept or were rewritten."""
    settled: Mapping[int, bool] = field(default_factory=dict)
    """The lines of the conditions that go only one way under the project's Python, and which."""
    impossible: tuple[ImpossiblePath, ...] = ()
    sent: frozenset[str] = frozenset()
    """The digests of the requests that the agent has answered. None is sent again."""
    rung: str = ""
    """How far up a ladder of models it has come."""
    why_stopped: str = ""
    """The policy's reason, if it stopped the job and gave one."""
    undrawn: int = 0
    """How many of the target's mutants are not in the sample."""

    @property
    def work(self) -> Work:
        return self.earlier.plus(self.own)

    @property
    def is_sampled(self) -> bool:
        """Whether the target has more mutants than have been tried."""
        return bool(self.undrawn or self.untried)

    @property
    def standing_claims(self) -> list[Claim]:
        """The claims that are wanted, and whose tests still stand."""
        cases = {(function_of(test), each.reason) for test, each in self.own.bugs.items()}
        return [e for e in self.claims if not e.unwanted and (e.test, e.reason) in cases]

    @property
    def unmended_bugs(self) -> list[CaseResult]:
        """Wanted claims that the project's checks keep off the branch. They are still reported."""
        tests = {test for each in self.findings for test in each.tests}
        tests &= {each.test for each in self.standing_claims}
        return [bug for test, bug in self.own.bugs.items() if function_of(test) in tests]

    @property
    def turn(self) -> Turn:
        """The pending turn, where there must be one."""
        assert self.pending
        return self.pending

    @property
    def stage(self) -> Stage | None:
        """None between turns."""
        return self.pending.stage if self.pending else None

    @property
    def results(self) -> tuple[Result, ...]:
        """One for each of the policy's choices that can be learned from."""
        results: list[Result] = []
        for turn in (each for each in self.turns if not each.lost):
            results.append(add_step(results.pop(), turn.result) if turn.continues else turn.result)
        return tuple(results)

    @property
    def to_repair(self) -> list[Rejection]:
        """The last turn's failing tests, unless they have gone back to the agent once already."""
        seen = {function_of(e.what) for turn in self.turns[:-1] for e in turn.rejected if e.source}
        failing = [each for turn in self.turns[-1:] for each in turn.rejected if each.source]
        first = {function_of(each.what): each for each in reversed(failing)}
        return [each for name, each in reversed(first.items()) if name not in seen]

    def with_turn(self, **changes: Any) -> "Job":
        return replace(self, pending=replace(self.turn, **changes))

    def climb(self, rung: str) -> "Job":
        """Hand the job to another model, which may be asked all that the last one gave up on."""
        forgotten = replace(self, asked={}, sent=frozenset(), equivalent={}, impossible=())
        return replace(forgotten, rung=rung, session=None, passed=(), continuing=None)

    def reopen(self) -> "Job":
        """Take back a stop that was the run's, such as the budget's, and not the target's own."""
        return (
            replace(self, stop=None, stop_detail="") if self.stop and self.stop.ends_run else self
        )


def find_bugs(jobs: Iterable[Job]) -> dict[str, Claim]:
    """Map each bug that stands in these jobs to its best claim, by its id. Best first."""
    return find_leaders(claim for job in jobs for claim in job.standing_claims)


def add_step(plan: Result, step: Result) -> Result:
    """Add up a plan's steps. It is one choice, so it is judged by their sum."""
    summed = (each.name for each in fields(Result) if each.name not in ("arm", "rung"))
    return replace(plan, **{name: getattr(plan, name) + getattr(step, name) for name in summed})
