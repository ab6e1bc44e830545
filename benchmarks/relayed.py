"""A model behind `relay.py`, as an agent that is not charged for the wait until it is free.

    MAILBOX=DIR QUESTION_BOX=DIR scate run ... --agent relayed:Relayed --model strong

`--model held` is the same model under a limit, as a stand-in for a lazy one. `--model dear` is
the strong one at four times the price.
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
MODELS = {"strong": ("", 12.0), "held": (HELD, 12.0), "dear": ("", 48.0)}
"""What is added to each instruction, and an assumed price for an hour: the relay sees no tokens."""


class Relayed:
    can_ask = True

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._limit, self._usd_an_hour = MODELS[options.model or "strong"]
        self._workplace = workplace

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
        cost = seconds / 3600 * self._usd_an_hour
        return Reply(Outcome.DONE, said, session="relayed", cost_usd=cost, seconds=seconds)
