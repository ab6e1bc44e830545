"""A turn as the store keeps it, from the policy's choice until it has been learned from."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Cost:
    usd: float
    source: Literal["reported", "tokens", "time", "estimated"]
