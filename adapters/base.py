"""What every agent is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Protocol

COMMON_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")
"""For an agent that only passes the effort on."""


class AgentUnavailable(Exception):
    """The agent cannot start. The message names the cause and the fix."""


class Outcome(StrEnum):
    """How a turn ended, read from the agent's structured events."""

    DONE = "done"
    EMPTY = "empty_reply"
    TIMED_OUT = "timed_out"
    STALLED = "stalled"
    CAPPED = "capped"  # by the agent's own limit of money or steps
    CRASHED = "crashed"
    INTERRUPTED = "interrupted"
    RATE_LIMIT = "rate_limit"
    USAGE_LIMIT = "usage_limit"
    BAD_KEY = "bad_key"
    OUTAGE = "outage"
    CONTEXT_OVERFLOW = "context_overflow"
    LOST_SESSION = "lost_session"
    REFUSED = "refused"  # by scate, until the user has mended what `Reply.detail` names

    @property
    def needs_the_user(self) -> bool:
        """Whether it is not the agent's doing, and no later attempt could end otherwise."""
        return self in (Outcome.BAD_KEY, Outcome.REFUSED)


@dataclass(frozen=True)
class Tokens:
    """Tokens of one turn on one model. `input` leaves out the cached ones."""

    input: int = 0
    cached: int = 0
    cache_write: int = 0
    output: int = 0


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    env: Mapping[str, str]
    cwd: Path


@dataclass(frozen=True)
class Workplace:
    """Where an agent works. It is the same for every turn of a run."""

    root: Path
    """The project in the private copy, and the agent's working directory."""
    state: Path
    """A folder outside the copy for the adapter's own files."""
    test_folders: tuple[str, ...]
    """The only folders in which the agent needs to write, relative to `root`."""
    test_command: str
    """The command that runs the tests. It has no spaces and takes pytest's arguments."""
    python: Callable[[Sequence[str]], Command]
    """The project's interpreter, contained, with these extra requirements importable."""
    helper_commands: tuple[str, ...] = ()
    """The only other commands that it needs. They are contained as the tests are."""
    origin: Path | None = None
    """The project in the user's checkout, for settings that are not copied. Never write there."""


@dataclass(frozen=True)
class Focus:
    """What an instruction is about, for agents that cannot read it or cannot open files."""

    arm: str
    path: str
    module: str
    test_file: str
    lines: frozenset[int] = frozenset()
    seed: int = 0
    aims_at_all: bool = False
    """It asks for whatever is left, so `lines` is no list to keep to."""
    builds_state: bool = False
    """The lines are out of reach until objects are in the right state."""


@dataclass(frozen=True)
class Request:
    text: str
    transcript: Path
    """The adapter writes what the agent printed here, up to a limit of size."""
    timeout: float
    idle_timeout: float
    budget_usd: float
    """What is left to spend, for agents that take a cap."""
    session: str | None = None
    """The last reply's `session`, or None to start afresh."""
    focus: Focus | None = None
    mcp_server: tuple[str, ...] = ()
    """The command line of an MCP server to offer in this turn."""
    on_activity: Callable[[str], None] | None = None
    """Called with a few words each time the agent uses a tool."""
    on_spend: Callable[["Reply"], bool] | None = None
    """Call it during the turn with what has been used so far. If it is true, end as `CAPPED`."""
    rung: str = ""
    """With a ladder of models, the one that is meant. Each has an agent of its own."""


@dataclass(frozen=True)
class Reply:
    outcome: Outcome
    text: str = ""
    session: str | None = None
    """Opaque text from which any process can resume the session."""
    cost_usd: float | None = None
    """For this turn alone. None when the agent reports no money."""
    tokens: Mapping[str, Tokens] = field(default_factory=dict)
    """For this turn alone, by the model that answered."""
    model: str | None = None
    seconds: float = 0.0
    detail: str = ""
    """For a failure: its cause and its fix, in words for the user."""
    retry_at: float | None = None
    """When a limit resets, in seconds since the epoch."""
    denied: tuple[str, ...] = ()
    """The commands that the agent was not allowed to run."""
    allowance: float | None = None
    """On a subscription, the share of its allowance that is used up, from 0 to 1."""
    allowance_resets_at: float | None = None
    overage: bool = False
    """The allowance is all but used up, and more would be charged for."""


@dataclass(frozen=True)
class AgentOptions:
    """What the user chose for an agent."""

    model: str | None = None
    command: str | None = None
    """The whole command for `--agent-cmd`, `acp` and `pty`; the executable for the named CLIs."""
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    extra: Mapping[str, str | float | bool] = field(default_factory=dict)
    """Options that only one adapter knows. It refuses the ones that it does not."""
    effort: str | None = None
    """How hard the model is to think. An agent lists those that it takes in `efforts`."""

    def refuse_extra(self, agent: str, known: Sequence[str] = ()) -> None:
        """Raise `AgentUnavailable` if `extra` holds an option that this agent does not know."""
        if unknown := sorted(self.extra.keys() - set(known)):
            fix = f"It takes: {', '.join(known)}." if known else "Remove it from the settings."
            raise AgentUnavailable(f"The agent {agent} has no option {unknown[0]!r}. {fix}")


class Agent(Protocol):
    """An agent is made by calling its factory with `AgentOptions` and a `Workplace`."""

    @property
    def can_ask(self) -> bool:
        """Whether it can answer side questions."""

    def check(self) -> str:
        """Return its version or else its name, at no cost, or raise `AgentUnavailable`."""

    def send(self, request: Request) -> Reply:
        """Take one turn. Failures, Ctrl-C among them, come back as outcomes with their cost."""

    def ask(self, request: Request) -> Reply:
        """Answer a question, leaving the files and the main session untouched. Thread-safe."""

    def close(self) -> None:
        """End every process that it still has."""
