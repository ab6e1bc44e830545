"""Holds any agent to its budget while it works, and refuses spending that the budget cannot see."""

import math
import re
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace

from scate.adapters.base import Agent, AgentOptions, Outcome, Reply, Request, Tokens
from scate.supervisor.engine.cost import cost_of, price_of
from scate.supervisor.errors import ScateError
from scate.supervisor.settings.model import Settings

SHORTEST_TIMED_TURN = 60.0
"""Seconds that a turn limited by the clock always gets, since a shorter one would buy nothing."""

_CHARGED_BY_TIME = ("command", "pty", "pynguin")
_LIMITING_THEMSELVES = ("claude", "openai")
"""The first has a cap of its own, and the second makes one request a turn."""
_REPORTING_ONLY_TOKENS = ("codex", "gemini", "openai")
_REPORTING_MONEY = ("claude", "opencode")
_ALIASES = {
    "gemini": r"(auto|pro|flash).*",
    "claude": r"(default|best|haiku|sonnet|opus|opusplan|fable)(\[\w+\])?",
}
"""The names for which a CLI picks a model itself."""
_AT_THE_BUDGET = "The turn was ended at the budget."
_OVERAGE = (
    "The subscription's allowance is all but used up, and more would be paid overage. "
    "Wait for it to reset, or set allow_overage: true."
)


class Capped:
    """An agent whose turns end at `Request.budget_usd`, at a model with no price, or at overage."""

    def __init__(self, agent: Agent, name: str, options: AgentOptions, settings: Settings) -> None:
        """Raises `ScateError` if the model is known to have no price."""
        self._agent, self._settings = agent, settings
        self._limits_itself = name in _LIMITING_THEMSELVES
        rate = settings.reward.usd_per_hour / 3600 if name in _CHARGED_BY_TIME else 0.0
        self._rates = defaultdict[str, float](lambda: rate)
        """Dollars a second on each rung, for an agent that tells nothing until its turn is over."""
        self._refusal: Reply | None = None
        self._needs_price = name != "claude" and _is_billed(name, options, settings)
        require_price(name, options, settings)

    @property
    def can_ask(self) -> bool:
        return self._agent.can_ask

    def check(self) -> str:
        return self._agent.check()

    def send(self, request: Request) -> Reply:
        return self._call(self._agent.send, request)

    def ask(self, request: Request) -> Reply:
        return self._call(self._agent.ask, request)

    def close(self) -> None:
        self._agent.close()

    def _call(self, call: Callable[[Request], Reply], request: Request) -> Reply:
        if refusal := self._refusal:
            if time.time() < (refusal.retry_at or math.inf):
                return replace(refusal, session=request.session)
            self._refusal = None
        gauge, timeout = _Gauge(request.budget_usd), self._limit_time(request)

        def must_end(so_far: Reply) -> bool:
            if refusal := self._find_refusal(so_far):
                self._refusal = refusal
                return True
            has_usage = so_far.cost_usd is not None or so_far.tokens
            return bool(has_usage) and gauge.is_full(cost_of(so_far, self._settings.reward).usd)

        reply = call(replace(request, timeout=timeout, on_spend=must_end))
        self._refusal = self._find_refusal(reply) or self._refusal
        if reply.outcome is Outcome.DONE and reply.seconds and not self._limits_itself:
            cost = cost_of(reply, self._settings.reward).usd
            self._rates[request.rung] = 0.0 if gauge.spent else cost / reply.seconds
        return self._judge(reply, gauge.was_full, timeout < request.timeout)

    def _judge(self, reply: Reply, was_full: bool, was_hurried: bool) -> Reply:
        """Name the true cause of a turn's end. One that finished short of overage stands."""
        refusal, outcome = self._refusal, reply.outcome
        if outcome is Outcome.INTERRUPTED:
            return reply
        if refusal and not (refusal.overage and outcome is Outcome.DONE):
            cause, detail, retry_at = refusal.outcome, refusal.detail, refusal.retry_at
            return replace(reply, outcome=cause, detail=detail, retry_at=retry_at)
        ran_out_of_time = was_hurried and outcome is Outcome.TIMED_OUT
        if ran_out_of_time or (was_full and outcome is Outcome.CAPPED):
            return replace(reply, outcome=Outcome.CAPPED, detail=_AT_THE_BUDGET)
        return reply

    def _limit_time(self, request: Request) -> float:
        rate = self._rates[request.rung]
        affordable = request.budget_usd / rate if rate else math.inf
        return min(request.timeout, max(affordable, SHORTEST_TIMED_TURN))

    def _find_refusal(self, reply: Reply) -> Reply | None:
        """The answer to this turn and to every later one, until its `retry_at`."""
        if reply.overage and not self._settings.allow_overage:
            limit = Reply(Outcome.USAGE_LIMIT, cost_usd=0.0, detail=_OVERAGE, overage=True)
            return replace(limit, retry_at=reply.allowance_resets_at, allowance=reply.allowance)
        if self._needs_price and reply.cost_usd is None:
            for model, tokens in reply.tokens.items():
                if tokens != Tokens() and not price_of(model, self._settings.reward.prices):
                    return Reply(Outcome.REFUSED, cost_usd=0.0, detail=_ask_for_price(model))
        return None


def require_price(
    name: str, options: AgentOptions, settings: Settings, *, is_rung: bool = False
) -> None:
    """Refuse a model that is known to have no price.

    A CLI that reports money needs none, but a misspelt rung would fail only after much was spent.
    """
    if name not in (*_REPORTING_ONLY_TOKENS, *(_REPORTING_MONEY if is_rung else ())):
        return
    model = options.model or ""
    price = price_of(model, settings.reward.prices)  # Loads them before a turn needs them.
    is_known = model and not re.fullmatch(_ALIASES.get(name, ""), model)
    if is_known and not price and _is_billed(name, options, settings):
        hint = " In a ladder, an effort follows a plus, as in opus+high." if is_rung else ""
        raise ScateError(_ask_for_price(model) + hint)


def _is_billed(name: str, options: AgentOptions, settings: Settings) -> bool:
    """Whether its tokens cost money. A server that gets no key has nobody to bill."""
    is_keyless = name == "openai" and not options.extra.get("api_key_env")
    return not (settings.reward.charges_time or is_keyless)


@dataclass
class _Gauge:
    """Follows one turn's spending."""

    budget: float
    spent: float = 0.0
    was_full: bool = False

    def is_full(self, spent: float) -> bool:
        """Whether one more request like the last would pass the budget."""
        self.was_full |= spent + max(0.0, spent - self.spent) > self.budget
        self.spent = spent
        return self.was_full


def _ask_for_price(model: str) -> str:
    return (
        f"scate knows no price for the model {model!r}, so it cannot keep to the budget. Give "
        "its dollars for a million tokens in reward.prices, as `NAME: {input: 3, output: 15}`, "
        "or set reward.charge_time: true to charge the agent's time instead."
    )
