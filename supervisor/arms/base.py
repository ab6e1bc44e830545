"""What an arm is shown, and what it answers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from structlog.typing import FilteringBoundLogger

from scate.supervisor.model.bugs import Claim, KnownBug
from scate.supervisor.model.coverage import FileCoverage
from scate.supervisor.model.observation import Observation
from scate.supervisor.model.reports import PlanReport
from scate.supervisor.model.requirements import Standing
from scate.supervisor.model.turn import Offer
from scate.supervisor.model.work import Work
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.model import Settings

__all__ = [
    "Arm",
    "Context",
    "Offer",
    "PlanReport",
    "Plans",
    "Preparation",
    "Prepared",
    "Prepares",
    "Questions",
    "Review",
    "Reviewed",
    "Reviews",
]


@dataclass(frozen=True)
class Context:
    observation: Observation
    """Only the shown mutants are in it, so that no arm can leak the others. What is out of reach
    or given up on is not in it either."""
    root: Path
    """The project in the private copy."""
    test_folders: tuple[str, ...]
    asked: Mapping[str, int] = field(default_factory=dict)
    """How often each of `Offer.items` was asked for in vain, by any arm."""
    equivalent: frozenset[str] = frozenset()
    """Mutants that the agent has called equivalent."""
    hidden_survivors: int = 0
    """How many of the hidden mutants survive, until general requests have stopped killing them."""
    state: Any = None
    """What this arm last stored for this target in this run, after a way through JSON."""
    claims: tuple[Claim, ...] = ()
    """The bugs that this target's turns have claimed, with their verdicts."""


class Arm(Protocol):
    """One kind of instruction. It may also be any of `Prepares`, `Reviews` and `Plans`."""

    @property
    def name(self) -> str: ...

    def offer(self, context: Context) -> Offer | None:
        """Say what it would ask for, at no cost. None when it has nothing to say."""


class Questions(Protocol):
    """Paid, read-only questions to the agent, each in a fresh session."""

    def ask(self, texts: Sequence[str], model: str | None = None) -> list[str]:
        """Return an answer to each, and "" where there is none. `model` names a cheaper one."""

    @property
    def cost_usd(self) -> float:
        """What this turn's have cost so far."""

    def spent(self, opening: str) -> tuple[int, float]:
        """Count the run's questions that began with these words, and add up their cost."""


@dataclass(frozen=True)
class Preparation:
    """What an arm has to hand once the policy has chosen it."""

    offer: Offer
    questions: Questions | None
    """None if the agent takes none."""
    render: Callable[[str, Mapping[str, object]], str]
    """Fills in a question's template, which the user may have replaced."""
    turns_taken: int
    observer: Observer
    coverage: FileCoverage
    """Of the whole file, with the new tests in `work`."""
    work: Work
    known_bugs: Callable[[], Sequence[KnownBug]] = tuple
    """Lists the target's bugs that are claimed, merged or dismissed, from any run."""


@dataclass(frozen=True)
class Prepared:
    offer: Offer | None
    """What to say. None gives the choice back to the policy."""
    state: object = None
    """None leaves it as it is, here and below."""
    requirements: tuple[Standing, ...] | None = None
    """The target's, if its questions have brought verdicts on them."""


@runtime_checkable
class Prepares(Protocol):
    def prepare(self, context: Context, preparation: Preparation) -> Prepared:
        """Pay for what the instruction needs.

        After a kill, and under `scate step`, it is called again from the top and gets the stored
        answers. So it must ask the same questions when it is given the same answers.
        """


@dataclass(frozen=True)
class Review:
    """What came of an arm's turn. The context beside it is as the turn left things."""

    before: Observation
    reply: str
    """The agent's last message."""
    kept: tuple[str, ...]
    """The ids of the new tests that passed the gates."""
    wrote: bool
    """Something that it wrote was kept, if only a fixture."""
    settings: Settings
    log: FilteringBoundLogger


@dataclass(frozen=True)
class Reviewed:
    state: object = None
    """None leaves it as it is."""
    continues: bool = False
    """It takes the next turn too. The policy learns from such turns as from one choice."""


@runtime_checkable
class Reviews(Protocol):
    def review(self, context: Context, review: Review) -> Reviewed:
        """Take note of one of its own turns. A turn that was lost to an outage is not shown."""


@runtime_checkable
class Plans(Protocol):
    def list_plans(self, state: Any) -> Sequence[PlanReport]:
        """Describe for reports what it has planned, and what came of that."""
