"""Every key that a run knows of, and an agent that repeats none of them."""

import os
import re
from dataclasses import replace

from scate.adapters.base import Agent, Reply, Request
from scate.adapters.transcript import Redactor
from scate.supervisor.settings.model import Settings

NAMED_VALUE = re.compile(r"""(?=(?<![\w-])(?:-+([\w-]+)[= ]+|(\w+)=)["']?([^\s"'$]+))""")
"""`--name value`, `--name=value` or `NAME=value`. One may begin inside another."""
KEY_SHAPES = re.compile(
    r"(?i)\bbearer\s|\b(sk|gh[a-z]|xox[a-z])[-_]\w|\bAIza|https?://[^/\s]+/\S{20}"
)
"""A long address counts, since that of a webhook is its key."""


def redactor_for(settings: Settings) -> Redactor:
    """Gather the keys in the environment, in the agents' settings and on their command lines."""
    named = list(os.environ.items())
    commands = [settings.agent_cmd or ""]
    for agent in settings.agents.values():
        named += [
            (name, str(value)) for name, value in (*agent.env.items(), *agent.options.items())
        ]
        commands.append(" ".join([agent.command or "", *agent.args]))
    for flag, variable, value in NAMED_VALUE.findall("\n".join(commands)):
        named.append((flag or variable, value))
    return Redactor(named)


def may_hold_a_key(command: str, settings: Settings) -> bool:
    redact = redactor_for(settings.model_copy(update={"agent_cmd": command}))
    return redact(command) != command or bool(KEY_SHAPES.search(command))


class RedactingAgent:
    """Any agent, with the keys taken out of what it says. A plugin need not think of them."""

    def __init__(self, agent: Agent, redact: Redactor) -> None:
        self._agent, self._redact = agent, redact

    @property
    def can_ask(self) -> bool:
        return self._agent.can_ask

    def check(self) -> str:
        return self._redact(self._agent.check())

    def send(self, request: Request) -> Reply:
        return self._without_keys(self._agent.send(request))

    def ask(self, request: Request) -> Reply:
        """Ask, and take out only what is surely a key: an answer may hold code that has to run."""
        reply = self._agent.ask(request)
        return replace(self._without_keys(reply), text=self._redact.in_code(reply.text))

    def close(self) -> None:
        self._agent.close()

    def _without_keys(self, reply: Reply) -> Reply:
        text, detail, *denied = map(self._redact, (reply.text, reply.detail, *reply.denied))
        return replace(reply, text=text, detail=detail, denied=tuple(denied))
