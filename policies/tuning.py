"""The constants that a user may want to set."""

import math
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Tuning:
    exploration: float = 0.02
    """The share of the bandit's probability that is spread evenly over the arms on offer."""
    optimism: float = 1.0
    """How much benefit of the doubt an arm gets before stopping. Higher stops later."""
    half_life_turns: float = 150.0
    """A logged turn counts half after this many later turns."""
    half_life_days: float = 14.0
    """A logged turn counts half after this many days."""
    credit_discount: float = 0.3
    """The share of the next turn's extra gain that is credited to the turn that set it up."""
    linucb_alpha: float = 0.3
    """The width of LinUCB's confidence bound."""
    linucb_omega: float = 0.5
    """What a dollar subtracts from LinUCB's reward."""

    def __post_init__(self) -> None:
        for field in fields(self):
            self._require(field.name, 0 <= getattr(self, field.name) < math.inf, "0 or more")
        self._require("exploration", 0 < self.exploration <= 1, "above 0 and at most 1")
        self._require("half_life_turns", self.half_life_turns > 0, "above 0")
        self._require("half_life_days", self.half_life_days > 0, "above 0")
        self._require("credit_discount", self.credit_discount < 1, "below 1")

    def _require(self, name: str, holds: bool, allowed: str) -> None:
        if not holds:
            raise ValueError(f"{name} must be {allowed}, not {getattr(self, name)}")
