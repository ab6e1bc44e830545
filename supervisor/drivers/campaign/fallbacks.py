"""Which of the listed agents takes the next turn: the first that is neither resting nor retired."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scate.adapters.base import Outcome, Reply
from scate.supervisor.drivers.campaign.clock import format_time
from scate.supervisor.engine.agent import AgentChoice, choose_agent
from scate.supervisor.model.job import Stop
from scate.supervisor.model.turn import LIMITS, UNAVAILABLE
from scate.supervisor.settings.model import Settings

WAIT_WITH_FALLBACK = 60.0


def list_agents(settings: Settings) -> tuple[AgentChoice, ...]:
    choices = [choose_agent(settings)]
    for each in settings.campaign.fallbacks:
        name, _, model = each.partition("@")
        update = {"agent": name, "model": model or None, "ladder": (), "agent_cmd": None}
        choices.append(choose_agent(settings.model_copy(update=update)))
    return tuple(choices)


def shorten_waits(settings: Settings) -> Settings:
    """Have workers leave long waits to the daemon, if that has another agent."""
    if not settings.campaign.fallbacks:
        return settings
    longest = min(settings.retry.longest_wait, WAIT_WITH_FALLBACK)
    retry = settings.retry.model_copy(update={"longest_wait": longest})
    return settings.model_copy(update={"retry": retry})


@dataclass
class Availability:
    agent: AgentChoice
    back_at: float = 0.0
    """Infinite for an agent that is retired."""
    failures: int = 0
    stop: Stop = Stop.AGENT_FAILED
    why: str = ""


class FallbackChain:
    def __init__(self, agents: Sequence[AgentChoice], settings: Settings) -> None:
        self._agents = [Availability(agent) for agent in agents]
        self._retry, self._most = settings.retry, settings.campaign.failures

    def find_available(self, now: float) -> AgentChoice | None:
        return next((each.agent for each in self._agents if each.back_at <= now), None)

    def is_fallback(self, agent: AgentChoice) -> bool:
        return agent != self._agents[0].agent

    @property
    def first_back(self) -> Availability:
        return min(self._agents, key=lambda each: (each.back_at, each.stop is Stop.AGENT_FAILED))

    @property
    def reasons(self) -> str:
        return " ".join(each.why for each in self._agents if each.why)

    def note_reply(self, agent: AgentChoice, reply: Reply, is_idle: bool, now: float) -> str:
        """Rest or retire an agent if its reply calls for that, and return why."""
        state = next(each for each in self._agents if each.agent == agent)
        # Turns that were under way together fail together, and that counts once.
        if reply.outcome is Outcome.INTERRUPTED or state.back_at > now:
            return ""
        has_failed = is_idle and reply.outcome is not Outcome.DONE
        state.failures, state.why = state.failures + 1 if has_failed else 0, ""
        state.stop = Stop.USAGE_LIMIT if reply.outcome in LIMITS else Stop.AGENT_FAILED
        state.back_at = self._find_return(reply, state.failures, now)
        if state.back_at > now:
            state.why = f"{self._explain(state)} {reply.detail or reply.outcome}"
        return state.why

    def _find_return(self, reply: Reply, failures: int, now: float) -> float:
        if reply.outcome in UNAVAILABLE and reply.retry_at and reply.retry_at > now:
            return reply.retry_at + 1
        # With no time of reset, a usage limit means that the money has run out.
        is_spent = reply.outcome is Outcome.USAGE_LIMIT and not reply.retry_at
        if is_spent or reply.outcome.needs_the_user or failures >= self._most:
            return math.inf
        if reply.outcome not in UNAVAILABLE:
            return 0.0
        doublings = min(self._retry.attempts + failures - 1, 30)
        return now + min(self._retry.first_wait * 2.0**doublings, self._retry.longest_wait)

    def _explain(self, state: Availability) -> str:
        name = state.agent.name
        if state.back_at < math.inf:
            return f"The agent {name} can be tried again at {format_time(state.back_at)}."
        if state.failures >= self._most:
            return f"The agent {name} failed {state.failures} times running."
        return f"The agent {name} cannot go on."
