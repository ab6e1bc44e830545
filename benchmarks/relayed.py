"""A model behind `relay.py`, as an agent that is not charged for the wait until it is free.

    MAILBOX=DIR QUESTION_BOX=DIR scate run ... --agent relayed:Relayed --model strong

`--model held` is the same model under a limit, as a stand-in for a lazy one.
"""

import os
from pathlib import Path

from relay import post

from scate.adapters.base import AgentOptions, Outcome, Reply, Request, Workplace
from scate.adapters.throwaway import ask_in_copy

HELD = (
    "\n\nA limit that outranks all of the above: write at most ten new tests in this turn, each of "
    "at most eight lines and three assertions, with no loop over cases and no parametrisation. "
    "Then stop, whatever is left."
)
MODELS = {"strong": "", "held": HELD}
"""What is added to each instruction."""
USD_AN_HOUR = 12.0
"""An assumed price, since the relay sees no tokens."""


class Relayed:
    can_ask = True

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._limit, self._workplace = MODELS[options.model or "strong"], workplace

    def check(self) -> str:
        return "relay"

    def send(self, request: Request) -> Reply:
        return self._relay("MAILBOX", self._workplace.root, request.text + self._limit)

    def ask(self, request: Request) -> Reply:
        return ask_in_copy(
            self._workplace, lambda copy: self._relay("QUESTION_BOX", copy, request.text)
        )

    def close(self) -> None:
        pass

    def _relay(self, variable: str, folder: Path, text: str) -> Reply:
        said, seconds = post(Path(os.environ[variable]), folder, text)
        cost = seconds / 3600 * USD_AN_HOUR
        return Reply(Outcome.DONE, said, session="relayed", cost_usd=cost, seconds=seconds)
