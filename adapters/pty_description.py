"""How to talk to an agent that lives in a terminal, and the descriptions that ship with scate."""

import re
from dataclasses import dataclass, field
from typing import Literal

from pydantic import BaseModel, Field

from scate.adapters.base import AgentOptions, AgentUnavailable
from scate.adapters.extras import read_extras


class TerminalDescription(BaseModel):
    """The `extra` options of the `pty` agent."""

    preset: str = ""
    ready: re.Pattern[str] | None = None
    """In the last lines that it prints, with or without control codes, when it waits for input."""
    quiet_seconds: float = Field(default=0.5, gt=0, le=60)
    """How long it must then stay silent."""
    send: Literal["paste", "delimiters", "file"] = "paste"
    begin: str = ""
    end: str = ""
    """The lines that go before and after the instruction, for `delimiters`."""
    file_message: str = "Follow the instructions in {path}"
    """What is typed in place of the instruction, for `file`."""
    confirm: re.Pattern[str] | None = None
    answer: str = "y"
    """Typed whenever it stops at `confirm`."""
    show_source: str = ""
    show_tests: str = ""
    """Commands that show it the file `{path}`, for an agent that does not open files itself."""
    resumes: bool = False
    """Whether it finds its history again when started with the same folder `{session}`."""
    cost: re.Pattern[str] | None = None
    """Its first group is the dollars spent since it was started."""
    answered: re.Pattern[str] | None = None
    """Printed only after the model has answered. Without it, the patterns below decide."""
    bad_key: re.Pattern[str] | None = None
    rate_limit: re.Pattern[str] | None = None
    context_overflow: re.Pattern[str] | None = None
    outage: re.Pattern[str] | None = None


@dataclass(frozen=True)
class Preset:
    command: str = ""
    args: tuple[str, ...] = ()
    model_flag: str = ""
    version_flag: str = ""
    env: dict[str, str] = field(default_factory=dict)
    description: dict[str, object] = field(default_factory=dict)


_AIDER = Preset(
    command="aider",
    args=(
        # This says yes to edits. aider takes it as a no to running a shell command.
        "--yes-always",
        "--no-suggest-shell-commands",
        "--no-auto-lint",
        "--no-auto-test",
        "--no-detect-urls",
        "--no-git",
        "--no-analytics",
        "--no-check-update",
        "--no-show-release-notes",
        "--no-show-model-warnings",
        "--restore-chat-history",
        "--chat-history-file={session}/chat.md",
        "--input-history-file={session}/input",
    ),
    model_flag="--model",
    version_flag="--version",
    env={"BROWSER": "true"},  # After an error it offers to open a web page.
    description={
        # It switches bracketed paste on at each prompt. `> ` alone also begins a model's quotation.
        "ready": r"\x1b\[\?2004h",
        "show_source": '/read-only "{path}"',
        "show_tests": '/add "{path}"',
        "resumes": True,
        "cost": r"\$([\d.]+) session\.",
        "answered": r"Tokens: \S+ sent",
        "bad_key": r"litellm\.AuthenticationError",
        "rate_limit": r"litellm\.RateLimitError",
        "context_overflow": r"Model \S+ has hit a token limit",
        "outage": r"litellm\.(APIConnection|InternalServer|ServiceUnavailable|Timeout)",
    },
)
_PRESETS = {"aider": _AIDER}


def describe(options: AgentOptions) -> tuple[Preset, TerminalDescription]:
    """Return the chosen preset, and its description with the user's options on top."""
    name = str(options.extra.get("preset", ""))
    if name and name not in _PRESETS:
        raise AgentUnavailable(
            f"The pty agent has no preset {name!r}. It has: {', '.join(_PRESETS)}."
        )
    preset = _PRESETS.get(name, Preset())
    description = read_extras("pty", options, TerminalDescription, preset.description)
    if description.ready is None:
        raise AgentUnavailable(
            "The pty agent needs the option ready, a pattern that matches the agent's prompt, "
            f"or a preset: {', '.join(_PRESETS)}."
        )
    if description.send == "delimiters" and not description.end:
        raise AgentUnavailable("With send: delimiters, the pty agent needs the option end.")
    if description.cost and not description.cost.groups:
        raise AgentUnavailable("The pty agent's option cost needs a group around the number.")
    return preset, description
