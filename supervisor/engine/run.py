"""What the steps of a run share."""

from dataclasses import dataclass

from structlog.typing import FilteringBoundLogger

from scate.policies.base import Policy
from scate.supervisor.arms.base import Arm
from scate.supervisor.model.job import Job
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.run import RunHeader
from scate.supervisor.model.survey import Survey
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.workspace import Workspace


@dataclass(frozen=True)
class Run:
    id: str
    header: RunHeader
    survey: Survey
    observer: Observer
    store: Store
    policy: Policy
    arms: tuple[Arm, ...]

    @property
    def workspace(self) -> Workspace:
        return self.observer.workspace

    @property
    def settings(self) -> Settings:
        return self.workspace.settings

    @property
    def log(self) -> FilteringBoundLogger:
        return self.observer.log

    @property
    def seat(self) -> str:
        """What the MCP tools attach to. In a campaign it also names the worker."""
        return self.id

    @property
    def spent(self) -> float:
        return sum(self.store.costs(self.id).values())

    @property
    def left(self) -> float:
        """The dollars that the next call may spend."""
        return self.settings.budget - self.spent

    @property
    def can_afford_a_turn(self) -> bool:
        """Whether the budget has room for one more turn of this run's mean cost."""
        spent, turns = self.spent, self.store.turns_taken(self.id)
        return spent + spent / max(turns, 1) <= self.settings.budget

    def observe(self, job: Job) -> Observation:
        target = self.observer.target(job.target)
        return Observation(target, job.coverage.within(target.span), job.mutants, job.requirements)
