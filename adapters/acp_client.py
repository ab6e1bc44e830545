"""What an ACP server tells scate: events, requests for permission, usage and errors."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import acp
from acp import schema

from scate.adapters.api_errors import classify
from scate.adapters.base import Outcome, Tokens
from scate.adapters.cli_events import MOST_DENIALS, Json, TurnEnd
from scate.adapters.permissions import read_command

Permits = Callable[[dict[str, Any]], bool]

_TEXT_CHARACTERS = 2**18
_REMEMBERED_CALLS = 16
_AUTHENTICATION_REQUIRED = -32000
# Servers name an error's kind in `data`, each under a key and in a spelling of its own.
_KIND_KEYS = ("errorKind", "codexErrorInfo", "errorName")


@dataclass
class AcpTurn:
    """What is known of a turn so far."""

    outcome: Outcome = Outcome.DONE
    text: str = ""
    detail: str = ""
    retry_at: float | None = None
    tokens: Tokens | None = None
    model: str | None = None
    denied: list[str] = field(default_factory=list)
    used_tools: bool = False
    on_activity: Callable[[str], None] | None = None
    calls: dict[str, dict[str, Any]] = field(default_factory=dict)


class AcpClient:
    """What the server may call."""

    def __init__(self, permits: Permits) -> None:
        self.turn = AcpTurn()
        self.total_usd: float | None = None
        self._permits = permits

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        turn = self.turn
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                turn.text = (turn.text + text)[-_TEXT_CHARACTERS:]
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                self.total_usd = amount
            case schema.ToolCallStart():
                self._merge(update)
                turn.text, turn.used_tools = "", True
                if turn.on_activity:
                    turn.on_activity(update.title[:80])
            case schema.ToolCallProgress():
                self._merge(update)

    async def request_permission(
        self,
        session_id: str,
        tool_call: schema.ToolCallUpdate,
        options: list[schema.PermissionOption],
        **_: Any,
    ) -> schema.RequestPermissionResponse:
        self.turn.used_tools = True
        call, denied = self._merge(tool_call), self.turn.denied
        wanted = "allow_once" if self._permits(call) else "reject_once"
        if wanted == "reject_once" and call.get("kind") == "execute" and len(denied) < MOST_DENIALS:
            denied.append(read_command(call))
        for option in options:
            if option.kind == wanted:
                chosen = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
                return schema.RequestPermissionResponse(outcome=chosen)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))

    def _merge(self, update: Any) -> dict[str, Any]:
        """Return all that is known of a tool call, with this update.

        A request for permission may hold no more than the id of a call announced before.
        """
        calls = self.turn.calls
        known = calls.pop(update.tool_call_id, {})
        known |= update.model_dump(by_alias=True, exclude_none=True, exclude={"raw_output"})
        calls[update.tool_call_id] = known
        if len(calls) > _REMEMBERED_CALLS:
            del calls[next(iter(calls))]
        return known


def classify_error(error: acp.RequestError) -> TurnEnd:
    """Return how a server's error ends the turn.

    Gemini CLI gives the provider's HTTP status as the error's code.
    """
    data = error.data if isinstance(error.data, dict) else {}
    kinds = " ".join(str(data[key]) for key in _KIND_KEYS if key in data)
    status = 401 if error.code == _AUTHENTICATION_REQUIRED else max(0, error.code)
    # The protocol's own words for any fault must not pass for a provider's outage.
    message = f"{error} {error.data or ''}".removeprefix("Internal error").strip(": ")
    return classify(message, status=status, code=re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kinds))


def find_main_model(response: schema.PromptResponse) -> str | None:
    """Return the model that read the most in this turn, if the server says.

    Gemini CLI chooses models as it goes, and names them only in a field of its own.
    """
    used = Json(response.field_meta)["quota"]["model_usage"]
    most = max(used, key=lambda each: each["token_count"]["input_tokens"].count, default=Json())
    return most["model"].text or None


def count_tokens(usage: schema.Usage) -> Tokens:
    """Return a turn's tokens, each counted once.

    Some servers count cached tokens as input too. The total tells which.
    """
    cached, written = usage.cached_read_tokens or 0, usage.cached_write_tokens or 0
    thought = usage.thought_tokens or 0
    read, said, total = usage.input_tokens or 0, usage.output_tokens or 0, usage.total_tokens or 0
    fresh = max(0, read - cached - written) if total <= read + said + thought else read
    output = max(said, total - fresh - cached - written)
    return Tokens(fresh, cached, written, output)
