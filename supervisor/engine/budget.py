"""One budget for every driver: it reserves a call's cost, books it, and refuses the next."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from scate.adapters.base import Reply
from scate.supervisor.engine.cost import charge_time, cost_of
from scate.supervisor.errors import ScateError
from scate.supervisor.model.turn import NOT_THE_AGENTS_DOING, Cost
from scate.supervisor.settings.keys import redactor_for
from scate.supervisor.settings.model import RewardSettings, Settings
from scate.supervisor.store.store import Store

BEAT_SECONDS = 2.0
LEAST_GUESS_USD = 1.0


@dataclass(frozen=True)
class Budget:
    store: Store
    run: str
    settings: Settings
    limit: float
    target: str | None = None
    """For one of several workers: `limit` is then what this target may have cost in all."""
    granted_turns: int = 0
    """So many of the run's turns need not fit, since a campaign's budget has allowed them."""
    is_share: bool = False
    """It is one target of a campaign, run on a cluster."""

    @property
    def left(self) -> float:
        """The dollars that the next call may spend."""
        return self.limit - self.store.sum_spent(self.run, self.target)

    def allows_a_turn(self, usual_usd: float | None = None) -> bool:
        """Whether one more turn fits, by default at the run's mean. A worker's was granted."""
        spent, turns = self.store.sum_spent(self.run), self.store.count_turns(self.run)
        if usual_usd is None or not turns:
            usual_usd = spent / max(turns, 1)
        return bool(self.target) or turns < self.granted_turns or self.affords(usual_usd)

    def affords(self, usd: float) -> bool:
        """Whether the whole run has so much left."""
        return self.store.sum_spent(self.run) + usd <= self.settings.budget

    def awaits_a_new_share(self) -> bool:
        """Whether it has drawn on its share of a campaign's budget, which may have more."""
        return self.is_share and self.store.count_turns(self.run) >= self.granted_turns

    @contextmanager
    def reserve(
        self, label: str, texts: Sequence[str], usual_usd: float, *, is_question: bool = False
    ) -> Iterator[list[int]]:
        """Charge calls before they are made, and yield their ids for `book`.

        Nobody knows what a killed call cost. So it is on record from its start, as a usual one or
        by its time, and that estimate stands unless its reply comes.
        """
        usd = max(usual_usd, charge_time(BEAT_SECONDS, self.settings.reward))
        with self.store.atomically():
            calls = [self.open_call(label, text, usd, is_question=is_question) for text in texts]
        over = threading.Event()
        threading.Thread(target=self._raise_estimates, args=(calls, over), daemon=True).start()
        try:
            yield calls
        finally:
            over.set()

    def open_call(self, label: str, text: str, usd: float = 0.0, *, is_question: bool) -> int:
        quoted = redactor_for(self.settings).in_code(text)  # it quotes the project's source
        return self.store.open_call(self.run, label, quoted, usd, is_question=is_question)

    def book(
        self, call: int, reply: Reply, transcript: Path | None = None, *, is_answer: bool = False
    ) -> None:
        """Put a reply and its true cost in place of a call's estimate."""
        redact, said = redactor_for(self.settings), ""
        if transcript and transcript.exists():
            said = redact(transcript.read_text(errors="replace"))
            transcript.unlink()
        # An answer is read back from the store, and may hold code that has to run.
        stored = replace(reply, text=(redact.in_code if is_answer else redact)(reply.text))
        self.store.close_call(call, stored, charge(reply, self.settings.reward), said)

    def _raise_estimates(self, calls: Sequence[int], over: threading.Event) -> None:
        started = time.monotonic()
        while not over.wait(BEAT_SECONDS):
            usd = charge_time(time.monotonic() + BEAT_SECONDS - started, self.settings.reward)
            # A connection serves only its own thread. On a full disk, the last estimate stands.
            with suppress(sqlite3.Error, ScateError), closing(Store(self.store.home)) as store:
                for call in calls:
                    store.raise_estimate(call, usd)


def charge(reply: Reply, settings: RewardSettings) -> Cost:
    """Work out what a reply cost. Time that was spent on being refused buys nothing."""
    was_refused = reply.outcome in NOT_THE_AGENTS_DOING
    return cost_of(replace(reply, seconds=0.0) if was_refused else reply, settings)


def guess_dearest_turn(settings: Settings) -> float:
    """Guess for an agent with no record. One that is charged by its time can cost no more."""
    return max(charge_time(settings.turn_timeout, settings.reward), LEAST_GUESS_USD)


def share_out(
    left: float, reserved: Collection[float], takers: int, mean: float, dearest: float
) -> float:
    """Return the dollars for the next of several turns at once, or 0 if it must not start.

    `left` is the budget less what has been spent, and `takers` is how many turns could start
    now. No dollar is reserved twice, so the cap holds while each turn keeps to its own share.
    """
    free = left - sum(reserved)
    if free <= 0 or free < (dearest if reserved else mean):
        return 0.0
    return free / (takers if dearest * takers <= free else max(1, int(free / dearest)))
