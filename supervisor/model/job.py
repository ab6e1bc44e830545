"""Where the work on one target stands. It is plain data, saved with every turn."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from scate.policies.base import Result
from scate.supervisor.arms.planner.model import PlanAttempt
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.mutants import Judgement
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.target import StoredTarget
from scate.supervisor.model.work import Rejection, Work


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

    @property
    def ends_run(self) -> bool:
        return self not in (Stop.NOTHING_LEFT, Stop.POLICY, Stop.NO_PROGRESS, Stop.MAX_TURNS)


@dataclass(frozen=True)
class JudgedTurn:
    result: Result
    probability: float
    reward: float
    outcome: str
    kept: tuple[str, ...] = ()
    rejected: tuple[Rejection, ...] = ()
    lost: bool = False
    """To an outage, a limit or a crash, so that it teaches nothing."""
    installed: tuple[str, ...] = ()
    """What changed meanwhile in the project's environment."""
    continues: bool = False
    """It is a later step of a plan, which the policy did not choose."""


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
    session: str | None = None
    asked: Mapping[str, int] = field(default_factory=dict)
    equivalent: Mapping[str, str] = field(default_factory=dict)
    """The mutants that the agent calls equivalent, with its reasons."""
    most_bugs: int = 0
    stop: Stop | None = None
    stop_detail: str = ""
    requirements: tuple[Standing, ...] = ()
    plans: tuple[PlanAttempt, ...] = ()
    caught_before: frozenset[str] | None = None
    """The mutants that the project's own tests catch. Format 1 did not keep them."""

    @property
    def work(self) -> Work:
        return self.earlier.plus(self.own)

    @property
    def mid_plan(self) -> bool:
        return any(each.is_under_way for each in self.plans[-1:])

    @property
    def results(self) -> tuple[Result, ...]:
        """One for each of the policy's choices that can be learned from."""
        results: list[Result] = []
        for turn in (each for each in self.turns if not each.lost):
            results.append(with_step(results.pop(), turn.result) if turn.continues else turn.result)
        return tuple(results)


def with_step(plan: Result, step: Result) -> Result:
    """A plan is one choice, so it is judged by the sum of its steps."""
    summed = (each.name for each in fields(Result) if each.name != "arm")
    return replace(plan, **{name: getattr(plan, name) + getattr(step, name) for name in summed})
