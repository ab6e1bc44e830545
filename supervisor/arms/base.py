"""What an arm is shown, and what it offers."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from scate.supervisor.arms.planner.model import PlanAttempt
from scate.supervisor.model.coverage import Branch
from scate.supervisor.model.observation import Observation


@dataclass(frozen=True)
class Context:
    observation: Observation
    """Only the shown mutants are in it, so that no arm can leak the others."""
    root: Path
    """The project in the private copy."""
    test_folders: tuple[str, ...]
    asked: Mapping[str, int] = field(default_factory=dict)
    """How often each of `Offer.items` was listed in a turn that closed nothing of its list."""
    equivalent: frozenset[str] = frozenset()
    """Mutants that the agent has called equivalent."""
    hidden_survivors: int = 0
    """How many of the hidden mutants survive."""
    plans: tuple[PlanAttempt, ...] = ()
    """The planner's earlier plans for this target."""


@dataclass(frozen=True)
class Offer:
    """What an arm would say, and what it would gain if the agent did all of it."""

    template: str
    """The name of a file in `templates/`, or in the user's folder of templates."""
    values: Mapping[str, object]
    lines: frozenset[int] = frozenset()
    branches: frozenset[Branch] = frozenset()
    mutants: frozenset[str] = frozenset()
    items: tuple[str, ...] = ()
    """A stable key for each thing that it lists."""
    aims_at_all: bool = False
    """It asks for whatever is left, so it may kill hidden mutants too."""
    requirements: frozenset[str] = frozenset()


class Arm(Protocol):
    @property
    def name(self) -> str: ...

    def offer(self, context: Context) -> Offer | None:
        """None when it has nothing to say."""
