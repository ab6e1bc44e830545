"""Which agent a run uses, and under what name its turns are learned from."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from scate.adapters import registry
from scate.adapters.base import Agent, AgentOptions, AgentUnavailable, Workplace
from scate.supervisor.engine.spending import Capped
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.plugins import find_agent, make_agent
from scate.supervisor.settings.keys import RedactingAgent, redactor_for
from scate.supervisor.settings.model import AgentSettings, Settings
from scate.supervisor.workspace.workspace import (
    CHECK_COMMAND,
    PYTHON_COMMAND,
    REMOVE_COMMAND,
    TEST_COMMAND,
    Workspace,
)


@dataclass(frozen=True)
class AgentChoice:
    name: str
    options: AgentOptions
    why: str = ""
    """How it came to be chosen, if the user did not name it."""

    @property
    def learner(self) -> str:
        """A digest stands for a command, which may hold a key."""
        if self.name in ("command", "acp", "pty") and self.options.command:
            digest = hashlib.sha256(self.options.command.encode(errors="replace")).hexdigest()
            return f"{self.name} {digest[:12]}/{self.options.model or 'default'}"
        return f"{self.name}/{self.options.model or 'default'}"


def choose_agent(settings: Settings) -> AgentChoice:
    name, why = "command" if settings.agent_cmd is not None else settings.agent, ""
    if name is None:
        name = registry.find_on_path()
        name, why = (name, "found on PATH") if name else ("pynguin", "no agent CLI is on PATH")
    find_agent(name)
    own = settings.agents.get(name, AgentSettings())
    command = own.command if settings.agent_cmd is None else settings.agent_cmd
    return AgentChoice(
        name, AgentOptions(settings.model, command, own.args, own.env, own.options), why
    )


def require_same_command(settings: Settings, learner: str) -> None:
    """Refuse to resume without the `agent_cmd` that the work began with."""
    if not settings.agent_cmd or choose_agent(settings).learner != learner:
        raise UsageError(
            "The agent's command was not kept, as it may hold a key. "
            "Give it again with --agent-cmd."
        )


@contextmanager
def start_agent(choice: AgentChoice, workspace: Workspace) -> Iterator[tuple[Agent, str]]:
    """The agent and its version, once it is known to be there. It keeps to its budget."""
    workplace = Workplace(
        workspace.copy.root,
        workspace.folder / "agent",
        workspace.project.test_folders,
        TEST_COMMAND,
        workspace.python_with,
        (PYTHON_COMMAND, REMOVE_COMMAND, CHECK_COMMAND),
        workspace.project.root,
    )
    with _explain_unavailable():
        agent = make_agent(choice.name, choice.options, workplace)
    try:
        with _explain_unavailable():
            version = agent.check()
        capped = Capped(agent, choice.name, choice.options, workspace.settings)
        yield RedactingAgent(capped, redactor_for(workspace.settings)), version
    finally:
        agent.close()


@contextmanager
def _explain_unavailable() -> Iterator[None]:
    try:
        yield
    except AgentUnavailable as error:
        raise ScateError(str(error)) from None
