"""Claude Code."""

import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from scate.adapters.api_errors import classify
from scate.adapters.base import Outcome, Tokens
from scate.adapters.cli_agent import MCP_NAME, CliAgent, Launch, Turn
from scate.adapters.cli_events import (
    Allowance,
    Booking,
    Event,
    Reader,
    Session,
    Usage,
    Verdict,
    added,
    since,
    total,
)

_CUMULATIVE_FROM = (2, 1, 277)  # From this version, a resumed session's totals include its past.
_SMALLEST_CAP = 0.0001
_SWITCHED_OFF = ("BACKGROUND_TASKS", "AUTO_MEMORY", "FILE_MENTIONS")


class ClaudeAgent(CliAgent):
    name = "claude"
    package = "@anthropic-ai/claude-code"
    login = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
    grace = 5.0  # It answers SIGINT with a result that holds the turn's cost.

    def lacks_login(self) -> bool:
        if self.options.args:  # They may name other settings, and with them another login.
            return False
        ended = self.query(Launch(["--setting-sources", "user", "auth", "status"]))
        return Event.parse(ended.stdout)["loggedIn"].value is False

    def launch(self, turn: Turn) -> Launch:
        request = turn.request
        settings = {"disableAllHooks": True, "permissions": {"allow": self._allowed(turn)}}
        args = [
            *("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
            *("--permission-mode", "dontAsk", "--strict-mcp-config"),
            *("--setting-sources", "user", "--settings", json.dumps(settings)),
            *("--tools", "Read,Glob,Grep" + ("" if turn.read_only else ",Write,Edit,Bash")),
        ]
        if math.isfinite(request.budget_usd):
            args += ["--max-budget-usd", f"{max(request.budget_usd, _SMALLEST_CAP):.4f}"]
        if request.mcp_server:
            server = {"command": request.mcp_server[0], "args": request.mcp_server[1:]}
            args += ["--mcp-config", json.dumps({"mcpServers": {MCP_NAME: server}})]
        if turn.session.id:
            args += ["--resume", turn.session.id]
        if turn.read_only:
            args.append("--no-session-persistence")
        env = {f"CLAUDE_CODE_DISABLE_{switch}": "1" for switch in _SWITCHED_OFF}
        return Launch([*args, *self.shared_args()], env)

    def reader(self, turn: Turn) -> Reader:
        return _ClaudeReader(turn.session, turn.request.on_activity)

    def _allowed(self, turn: Turn) -> list[str]:
        if turn.read_only:
            return []
        folders = (re.sub(r"[][*?\\]", r"\\\g<0>", name) for name in self.workplace.test_folders)
        edits = [f"Edit(./{PurePosixPath(folder, '**')})" for folder in folders]
        return [*edits, f"Bash({self.workplace.test_command} *)", f"mcp__{MCP_NAME}"]


class _ClaudeReader(Reader):
    def __init__(self, session: Session, on_activity: Callable[[str], None] | None) -> None:
        super().__init__(session, on_activity)
        self._cumulative = True
        self._resets_at = 0.0
        self._result = Event()
        self._message_id = ""
        self._message: Usage = {}
        self._earlier_messages: Usage = {}

    def read(self, event: Event) -> None:
        self.session_id = event["session_id"].text or self.session_id
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                version = re.findall(r"\d{1,9}", event["claude_code_version"].text)
                self._cumulative = tuple(map(int, version)) >= _CUMULATIVE_FROM
            case "system", "api_retry":
                # Without a status, the request never reached the provider.
                self.retrying(
                    classify(event["error"].text, status=event["error_status"].count or 503)
                )
            case "rate_limit_event", _:
                self._read_limits(event["rate_limit_info"])
            case "stream_event", _:
                self._read_partial(event["event"])
            case "assistant", _ if event["message"]["model"].text != "<synthetic>":
                self._read_message(event["message"])
            case "result", _:
                self._read_result(event)

    def book(self) -> Booking:
        before = self.session
        streamed = added(self._earlier_messages, self._message)
        totals = _usage(self._result["modelUsage"])
        if not totals:
            behind = before.behind or bool(streamed)
            session = replace(before, id=self.session_id or before.id, behind=behind)
            return Booking(session, streamed, None if streamed else 0.0)
        cost = self._result["total_cost_usd"].number
        session = Session(self.session_id, cost, totals)
        if not (self._cumulative and before.id):
            return Booking(session, totals, cost)
        if (exact := self._result["model_usage_since_last_result"]).value is not None:
            cost = sum(used["costUSD"].number for _, used in exact.items())
            return Booking(session, _usage(exact), cost)
        usage, cost = since(before.usage, totals), max(0.0, cost - before.cost_usd)
        if before.behind and total(usage) > total(streamed):
            return Booking(session, streamed, cost * total(streamed) / total(usage))
        return Booking(session, usage, cost)

    def book_so_far(self) -> Booking:
        """Nothing: it keeps to its own cap, and an interrupt would lose a request's cost."""
        return Booking(self.session, {})

    def _read_limits(self, limits: Event) -> None:
        is_spent = limits["status"].text == "rejected"
        is_paying = bool(limits["isUsingOverage"] or limits["overageInUse"])
        can_pay = is_paying or limits["overageStatus"].text.startswith("allowed")
        windows = [
            Allowance(window["utilization"].number, window["resetsAt"].number, can_pay)
            for window in (limits, *(each for _, each in limits["unifiedWindows"].items()))
            if window["utilization"].value is not None
        ]
        if is_spent or is_paying:
            self._resets_at = limits["resetsAt"].number
            windows = [Allowance(1.0, self._resets_at, can_pay)]
        self.allowance = max(windows, default=self.allowance)

    def _read_partial(self, event: Event) -> None:
        if event["type"].text == "message_start":
            self._read_message(event["message"])
        elif event["type"].text == "message_delta":
            # A whole message's own count of output is a placeholder.
            output = event["usage"]["output_tokens"].count
            self._message = {m: replace(used, output=output) for m, used in self._message.items()}

    def _read_message(self, message: Event) -> None:
        if not self.finished:
            self.verdict = None
        if message["id"].text != self._message_id:
            self._message_id = message["id"].text
            self._earlier_messages = added(self._earlier_messages, self._message)
            names = ("input", "cache_read_input", "cache_creation_input", "output")
            counts = (message["usage"][f"{name}_tokens"].count for name in names)
            self._message = {message["model"].text: Tokens(*counts)}
        for block in message["content"]:
            self.text = block["text"].text or self.text
            if block["type"].text == "tool_use":
                given = block["input"]
                self.used_tool(block["name"].text, given["file_path"].text or given["command"].text)

    def _read_result(self, result: Event) -> None:
        self._result = result
        reason, subtype = result["terminal_reason"].text, result["subtype"].text
        message = result["result"].text or " ".join(error.text for error in result["errors"])
        if reason.startswith("aborted"):
            self.finish(self.verdict or Verdict(Outcome.INTERRUPTED))
        elif subtype.startswith("error_max"):
            self.finish(Verdict(Outcome.CAPPED, message))
        elif subtype == "success" and not result["is_error"]:
            self.text = message or self.text
            self.finish(Verdict(Outcome.DONE))
        elif message.startswith("No conversation found"):
            self.finish(Verdict(Outcome.LOST_SESSION))
        else:
            code = f"{reason} {result['api_error'].text}"
            status = result["api_error_status"].count
            self.finish(classify(message, status=status, code=code, retry_at=self._resets_at))


def _usage(by_model: Event) -> Usage:
    names = ("input", "cacheReadInput", "cacheCreationInput", "output")
    return {
        model: Tokens(*(used[f"{name}Tokens"].count for name in names))
        for model, used in by_model.items()
    }
