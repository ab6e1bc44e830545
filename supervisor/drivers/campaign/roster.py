"""Which of the listed agents takes the next turn: the first that is neither resting nor out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from scate.adapters.base import Outcome
from scate.supervisor.drivers.campaign.clock import shown
from scate.supervisor.drivers.campaign.messages import WorkerResult
from scate.supervisor.engine.agent import AgentChoice, choose_agent
from scate.supervisor.model.job import Stop
from scate.supervisor.model.turn import LIMITS, UNAVAILABLE
from scate.supervisor.settings.model import Settings


def listed_agents(settings: Settings) -> tuple[AgentChoice, ...]:
    choices = [choose_agent(settings)]
    for each in settings.campaign.fallbacks:
        name, _, model = each.partition("@")
        update = {"agent": name, "model": model or None, "agent_cmd": None}
        choices.append(choose_agent(settings.model_copy(update=update)))
    return tuple(choices)


@dataclass
class Shift:
    agent: AgentChoice
    back_at: float = 0.0
    """Infinite for an agent that has been given up."""
    failures: int = 0
    stop: Stop = Stop.AGENT_FAILED
    why: str = ""


class Roster:
    def __init__(self, agents: Sequence[AgentChoice], settings: Settings) -> None:
        self._shifts = [Shift(agent) for agent in agents]
        self._retry, self._most = settings.retry, settings.campaign.failures

    def on_duty(self, now: float) -> AgentChoice | None:
        return next((each.agent for each in self._shifts if each.back_at <= now), None)

    @property
    def first_back(self) -> Shift:
        return min(self._shifts, key=lambda each: (each.back_at, each.stop is Stop.AGENT_FAILED))

    @property
    def excuses(self) -> str:
        return " ".join(each.why for each in self._shifts if each.why)

    def note(self, agent: AgentChoice, result: WorkerResult, now: float) -> str:
        """Returns why the agent is off duty, if this turn has put it there."""
        shift = next(each for each in self._shifts if each.agent == agent)
        # Turns that were under way together fail together, and that counts once.
        if result.outcome in (None, Outcome.INTERRUPTED) or shift.back_at > now:
            return ""
        has_failed = result.idle and result.outcome is not Outcome.DONE
        shift.failures, shift.why = shift.failures + 1 if has_failed else 0, ""
        shift.stop = Stop.USAGE_LIMIT if result.outcome in LIMITS else Stop.AGENT_FAILED
        shift.back_at = self._back_at(result, shift.failures, now)
        if shift.back_at > now:
            shift.why = f"{self._excuse(shift)} {result.detail or result.outcome}".strip()
        return shift.why

    def _back_at(self, result: WorkerResult, failures: int, now: float) -> float:
        if result.outcome in UNAVAILABLE and result.retry_at and result.retry_at > now:
            return result.retry_at + 1
        # With no time of reset, a usage limit means that the money has run out.
        is_spent = result.outcome is Outcome.USAGE_LIMIT and not result.retry_at
        if is_spent or (result.outcome and result.outcome.needs_the_user) or failures >= self._most:
            return math.inf
        if result.outcome not in UNAVAILABLE:
            return 0.0
        doublings = min(self._retry.attempts + failures - 1, 30)
        return now + min(self._retry.first_wait * 2.0**doublings, self._retry.longest_wait)

    def _excuse(self, shift: Shift) -> str:
        name = shift.agent.name
        if shift.back_at < math.inf:
            return f"The agent {name} can be tried again at {shown(shift.back_at)}."
        if shift.failures >= self._most:
            return f"The agent {name} failed {shift.failures} times running."
        return f"The agent {name} cannot go on."
