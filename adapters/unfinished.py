"""How a wait on a long-lived agent is cut short."""

from scate.adapters.base import Outcome


class Unfinished(Exception):
    def __init__(self, outcome: Outcome, detail: str = "") -> None:
        self.outcome, self.detail = outcome, detail
