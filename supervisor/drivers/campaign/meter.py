"""An agent that writes down what it may have cost while it works, in case it never answers."""

import sqlite3
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from scate.adapters.base import Agent, Reply, Request
from scate.supervisor.engine.cost import cost_of
from scate.supervisor.engine.instruct import NOT_THE_AGENTS_DOING
from scate.supervisor.errors import ScateError
from scate.supervisor.settings.model import RewardSettings

BEAT_SECONDS = 2.0


def unanswered_usd(usual_usd: float, seconds: float, reward: RewardSettings) -> float:
    """Nobody knows what a killed turn cost, so it is charged as a whole one, or by its time."""
    return max(usual_usd, seconds / 3600 * reward.usd_per_hour)


@dataclass
class Meter:
    """For one order."""

    agent: Agent
    reward: RewardSettings
    usual_usd: float
    owe: Callable[[float], None]
    """Records the dollars so far. It is called from any thread, by one at a time."""
    last: Reply | None = None
    """The answer to the latest instruction, once it has come."""
    answered_at: float | None = None
    _known: float = 0.0
    _open: list[float] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def can_ask(self) -> bool:
        return self.agent.can_ask

    def check(self) -> str:
        return self.agent.check()

    def send(self, request: Request) -> Reply:
        self.last = None
        self.last = self._call(self.agent.send, request)
        self.answered_at = time.monotonic()
        return self.last

    def ask(self, request: Request) -> Reply:
        return self._call(self.agent.ask, request)

    def close(self) -> None:
        self.agent.close()

    def _call(self, call: Callable[[Request], Reply], request: Request) -> Reply:
        started, over = time.monotonic(), threading.Event()
        self._open.append(started)
        self._record()  # if this fails, nothing is spent
        beat = threading.Thread(target=self._beat, args=[over], daemon=True)
        beat.start()
        try:
            reply = call(request)
        finally:
            over.set()
            beat.join()
        cost = cost_of(reply, self.reward)
        is_free = cost.source == "time" and reply.outcome in NOT_THE_AGENTS_DOING
        with self._lock:
            self._known += 0.0 if is_free else cost.usd
            self._open.remove(started)
        self._record_if_possible()
        return reply

    def _beat(self, over: threading.Event) -> None:
        while not over.wait(BEAT_SECONDS):
            self._record_if_possible()

    def _record_if_possible(self) -> None:
        with suppress(sqlite3.Error, ScateError):  # on a full disk, the last estimate stands
            self._record()

    def _record(self) -> None:
        with self._lock:
            owed = self._known
            if self._open:
                seconds = time.monotonic() + BEAT_SECONDS - self._open[0]
                owed += unanswered_usd(self.usual_usd, seconds, self.reward)
            self.owe(owed)
