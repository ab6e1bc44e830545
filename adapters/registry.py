"""Finds an agent by its short name, an entry point or a dotted path."""

import difflib
import pkgutil
import shutil
from collections.abc import Callable
from importlib.metadata import entry_points

from scate.adapters.base import Agent, AgentOptions, AgentUnavailable, Workplace

Factory = Callable[[AgentOptions, Workplace], Agent]

ENTRY_POINT_GROUP = "scate.agents"
CLIS = ("claude", "gemini", "codex", "opencode")

_BUILT_IN = {
    "claude": "scate.adapters.claude:ClaudeAgent",
    "gemini": "scate.adapters.gemini:GeminiAgent",
    "codex": "scate.adapters.codex:CodexAgent",
    "opencode": "scate.adapters.opencode:OpencodeAgent",
    "command": "scate.adapters.command:CommandAgent",
    "acp": "scate.adapters.acp:AcpAgent",
    "pty": "scate.adapters.pty:PtyAgent",
    "openai": "scate.adapters.openai:OpenAIAgent",
    "pynguin": "scate.adapters.pynguin:PynguinAgent",
}


class UnknownAgent(ValueError):
    """The name is not an agent's. The message names the nearest one."""


def make_agent(name: str, options: AgentOptions, workplace: Workplace) -> Agent:
    return resolve(name)(options, workplace)


def resolve(name: str) -> Factory:
    """Return an agent's factory. Raises `AgentUnavailable` if a known agent fails to load."""
    if ":" in name:
        return _load(name, name, UnknownAgent)
    if name in _BUILT_IN:
        return _load(name, _BUILT_IN[name], AgentUnavailable)
    plugins = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    if name in plugins:
        return _load(name, plugins[name], AgentUnavailable)
    names = [*_BUILT_IN, *plugins]
    nearest = difflib.get_close_matches(name.lower(), names, n=1)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise UnknownAgent(
        f"There is no agent named {name!r}.{hint} "
        f"Choose from {', '.join(names)}, or give package.module:Factory."
    )


def find_on_path() -> str | None:
    """Return the name of the first agent CLI that is installed."""
    return next((name for name in CLIS if shutil.which(name)), None)


def _load(name: str, path: str, failure: type[Exception]) -> Factory:
    try:
        factory: Factory = pkgutil.resolve_name(path)
    except (ImportError, AttributeError, ValueError, SyntaxError) as error:
        raise failure(
            f"The agent {name!r} cannot be loaded: {error}. "
            "Check the name, and that its package is installed beside scate."
        ) from error
    if not callable(factory):
        raise failure(f"The agent {name!r} cannot be called. Name a class or a function.")
    return factory
