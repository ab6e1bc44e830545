"""Which agent a run uses, and under what name its turns are learned from."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from scate.adapters import registry
from scate.adapters.base import Agent, AgentOptions, AgentUnavailable, Reply, Request, Workplace
from scate.supervisor.engine.spending import Capped, require_price
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.plugins import find_agent, make_agent
from scate.supervisor.settings.keys import RedactingAgent, redactor_for
from scate.supervisor.settings.ladder import split_rung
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
    ladder: tuple[str, ...] = ()
    """With one, `options` and `learner` are those of its first rung."""

    @property
    def learner(self) -> str:
        """A digest stands for a command, which may hold a key."""
        model, effort = self.options.model or "default", self.options.effort
        model += f"+{effort}" if effort else ""
        if self.name in ("command", "acp", "pty") and self.options.command:
            digest = hashlib.sha256(self.options.command.encode(errors="replace")).hexdigest()
            return f"{self.name} {digest[:12]}/{model}"
        return f"{self.name}/{model}"

    @property
    def rungs(self) -> dict[str, str]:
        """Each rung's learner."""
        return {rung: self.on_rung(rung).learner for rung in self.ladder}

    def on_rung(self, rung: str) -> "AgentChoice":
        return self.with_model(*split_rung(rung))

    def with_model(self, model: str | None, effort: str | None = None) -> "AgentChoice":
        return replace(self, options=replace(self.options, model=model, effort=effort), ladder=())


def choose_agent(settings: Settings) -> AgentChoice:
    name, why = "command" if settings.agent_cmd is not None else settings.agent, ""
    if name is None:
        name = registry.find_on_path()
        name, why = (name, "found on PATH") if name else ("pynguin", "no agent CLI is on PATH")
    find_agent(name)
    own = settings.agents.get(name, AgentSettings())
    command = own.command if settings.agent_cmd is None else settings.agent_cmd
    model, effort = split_rung(settings.ladder[0]) if settings.ladder else (settings.model, None)
    options = AgentOptions(model, command, own.args, own.env, own.options, effort)
    return AgentChoice(name, options, why, settings.ladder)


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
        agent = make_agents(choice, workplace, workspace.settings)
    try:
        with _explain_unavailable():
            version = agent.check()
        capped = Capped(agent, choice.name, choice.options, workspace.settings)
        yield RedactingAgent(capped, redactor_for(workspace.settings)), version
    finally:
        agent.close()


def warn_of_no_review(agent: Agent, choice: AgentChoice, settings: Settings) -> str:
    """Say how to have bugs checked, if that is wanted and one setting away."""
    is_wanted = settings.goal != "tests" or settings.since
    if agent.can_ask or choice.name != "command" or not is_wanted:
        return ""
    return (
        "This command is asked no questions, so its claims of bugs will get no second opinion and "
        "no fix. If it can answer a question that it reads, add the setting "
        "agents.command.options.answers_questions = true."
    )


def make_agents(choice: AgentChoice, workplace: Workplace, settings: Settings) -> Agent:
    """Make the agent, or one for each rung. The last may not be needed for hours, so check now."""
    if not choice.ladder:
        return make_agent(choice.name, choice.options, workplace)
    with ExitStack() as stack:
        agents = {}
        for rung in choice.ladder:
            options = choice.on_rung(rung).options
            agents[rung] = make_agent(choice.name, options, workplace)
            stack.callback(agents[rung].close)
            _check_rung(agents[rung], choice.name, options)
            require_price(choice.name, options, settings, is_rung=True)
        stack.pop_all()
    return _LadderAgent(agents, checks_each=choice.name not in registry.CLIS)


def _check_rung(agent: Agent, name: str, options: AgentOptions) -> None:
    if not getattr(agent, "takes_model", True):
        raise UsageError(f"scate cannot choose the model of the agent {name}. Remove the ladder.")
    if options.effort and options.effort not in (known := getattr(agent, "efforts", ())):
        fix = f"Use one of {', '.join(known)}." if known else f"Remove +{options.effort}."
        model = options.model or "its default model"
        raise UsageError(f"The agent {name} takes no effort {options.effort!r} for {model}. {fix}")


class _LadderAgent:
    """An agent for each rung. A request that names none goes to the first."""

    def __init__(self, agents: Mapping[str, Agent], *, checks_each: bool) -> None:
        """A CLI's check takes seconds and is the same for any model, so there one is enough."""
        self._agents, self._first = agents, next(iter(agents.values()))
        self._checked = list(agents.values()) if checks_each else [self._first]

    @property
    def can_ask(self) -> bool:
        return self._first.can_ask

    def check(self) -> str:
        version, *_ = (agent.check() for agent in self._checked)
        return version

    def send(self, request: Request) -> Reply:
        return self._agents.get(request.rung, self._first).send(request)

    def ask(self, request: Request) -> Reply:
        return self._agents.get(request.rung, self._first).ask(request)

    def close(self) -> None:
        with ExitStack() as stack:
            for agent in self._agents.values():
                stack.callback(agent.close)


@contextmanager
def _explain_unavailable() -> Iterator[None]:
    try:
        yield
    except AgentUnavailable as error:
        raise ScateError(str(error)) from None
