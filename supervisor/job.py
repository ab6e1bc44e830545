"""Where the work on one target stands. It is plain data, saved with every turn."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from scate.policies.base import Result
from scate.supervisor.gates.verdict import Rejection, Work
from scate.supervisor.observe.coverage import FileCoverage
from scate.supervisor.observe.figures import Figures
from scate.supervisor.observe.mutation.model import Judgement
from scate.supervisor.workspace.targets import Wanted


class Stop(StrEnum):
    NOTHING_LEFT = "nothing_left"
    POLICY = "policy"
    NO_PROGRESS = "no_progress"
    MAX_TURNS = "max_turns"
    BUDGET = "budget"
    USAGE_LIMIT = "usage_limit"
    AGENT_FAILED = "agent_failed"
    ENDED_EARLY = "ended_early"
    INTERRUPTED = "interrupted"
    ERROR = "error"

    @property
    def ends_run(self) -> bool:
        return self not in (Stop.NOTHING_LEFT, Stop.POLICY, Stop.NO_PROGRESS, Stop.MAX_TURNS)


@dataclass(frozen=True)
class Turn:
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


@dataclass(frozen=True)
class Job:
    wanted: Wanted
    test_file: str
    before: Figures
    coverage: FileCoverage
    """Of the whole file, without the suspected-bug tests."""
    mutants: tuple[Judgement, ...]
    earlier: Annotated[Work, Field(exclude=True)] = field(default_factory=Work)
    """What the run's earlier targets left. Their own jobs save it."""
    own: Work = field(default_factory=Work)
    turns: tuple[Turn, ...] = ()
    session: str | None = None
    asked: Mapping[str, int] = field(default_factory=dict)
    equivalent: Mapping[str, str] = field(default_factory=dict)
    """The mutants that the agent calls equivalent, with its reasons."""
    most_bugs: int = 0
    stop: Stop | None = None
    stop_detail: str = ""

    @property
    def work(self) -> Work:
        return self.earlier.plus(self.own)
