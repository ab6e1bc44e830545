"""Which cells a comparison has."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product

from scate.policies.registry import FIXED
from scate.supervisor.model.observation import Figures
from scate.supervisor.model.reports import RungReport

UNLEARNING = ("rule", "random", "once")
"""Like `fixed:<arm>`, they read no history, so to train them would only cost money."""


@dataclass(frozen=True)
class Cell:
    """One run on one target."""

    agent: str
    policy: str
    target: str
    seed: int
    training: bool = False

    def __str__(self) -> str:
        verb = "training on" if self.training else "on"
        return f"{self.agent}, {self.policy} {verb} {self.target}, seed {self.seed}"


@dataclass(frozen=True)
class ComparisonPlan:
    id: str
    repo: str
    code: str
    """A digest of the Python files that every cell starts from."""
    agents: tuple[str, ...]
    policies: tuple[str, ...]
    targets: tuple[str, ...]
    training: tuple[str, ...]
    seeds: tuple[int, ...]
    budget_usd: float
    """For each cell."""
    max_turns: int
    notes: tuple[str, ...] = ()

    def cells(self) -> Iterator[Cell]:
        """Cells that are paired come together, so that a comparison cut short still has pairs."""
        targets = [*self.training, *self.targets]
        for seed, target, agent, policy in product(self.seeds, targets, self.agents, self.policies):
            if target not in self.training or learns(policy):
                yield Cell(agent, policy, target, seed, target in self.training)

    def teacher(self, cell: Cell) -> Cell | None:
        """The training cell whose history this one starts from."""
        earlier = self.training[: self.training.index(cell.target) if cell.training else None]
        has_one = earlier and learns(cell.policy)
        return replace(cell, target=earlier[-1], training=True) if has_one else None


def learns(policy: str) -> bool:
    return policy not in UNLEARNING and not policy.startswith(FIXED)


@dataclass(frozen=True)
class Point:
    cost_usd: float
    """So far."""
    figures: Figures


@dataclass(frozen=True)
class CellScore:
    before: Figures
    after: Figures
    """With the delivered tests."""
    judged: int
    """How many of the requirements got a verdict."""
    tests: int
    suspected_bugs: int
    turns: int
    cost_usd: float
    cost_sources: Mapping[str, float]
    gain: float
    """In the reward's points."""
    stop_reason: str
    arms: Mapping[str, int]
    """How many turns each took."""
    curve: tuple[Point, ...]
    """The start, and then each turn. The last is for the delivered tests."""
    rungs: tuple[RungReport, ...] = ()
