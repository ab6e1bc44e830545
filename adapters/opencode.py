"""opencode."""

import json
import time
from pathlib import PurePosixPath

from scate.adapters.api_errors import classify
from scate.adapters.base import Outcome, Tokens
from scate.adapters.cli_agent import MCP_NAME, CliAgent, Launch, Turn
from scate.adapters.cli_events import (
    UNNAMED_MODEL,
    Booking,
    Event,
    Reader,
    Session,
    Usage,
    Verdict,
    added,
)
from scate.adapters.opencode_project import WITHOUT_PROJECT_SETTINGS, refuse_plugins, repository_of
from scate.adapters.process import Ended

_AGENT = "scate"
_CONFIG = "OPENCODE_CONFIG_CONTENT"
_MOST_OVERFLOWS = 3  # It would compact and retry for ever.


class OpencodeAgent(CliAgent):
    name = "opencode"
    package = "opencode-ai"
    login = "Run `opencode auth login`."

    def check(self) -> str:
        refuse_plugins(self.workplace.root)
        return super().check()

    def launch(self, turn: Turn) -> Launch:
        config = {key: part.value for key, part in Event.parse(self.env.get(_CONFIG, "")).items()}
        # An agent's own rules come after the user's general ones, and the last match wins.
        config["agent"] = {_AGENT: {"mode": "primary", "permission": self._permissions(turn)}}
        config |= {"snapshot": False, "share": "disabled", "lsp": False, "formatter": False}
        if server := turn.request.mcp_server:
            config["mcp"] = {MCP_NAME: {"type": "local", "command": server, "timeout": 60_000}}
        args = ["run", "--format", "json", "--agent", _AGENT, "--dir", str(self.workplace.root)]
        # Without a title, a new session spends a request on making one.
        args += ["--session", turn.session.id] if turn.session.id else ["--title", "scate"]
        env = {_CONFIG: json.dumps(config), **WITHOUT_PROJECT_SETTINGS}
        return Launch([*args, *self.shared_args()], env)

    def reader(self, turn: Turn) -> Reader:
        return _OpencodeReader(turn, self.options.model or UNNAMED_MODEL)

    def _permissions(self, turn: Turn) -> dict[str, object]:
        reading = {"*": "deny", "read": "allow", "glob": "allow", "grep": "allow"}
        if turn.read_only:
            return {**reading}
        # It matches paths from the top of the git repository, or else of the file system.
        root = self.workplace.root.resolve()
        top = repository_of(root) or root.anchor
        folders = (PurePosixPath(root.relative_to(top), f) for f in self.workplace.test_folders)
        return {
            **reading,
            "edit": {"*": "deny"} | {str(folder / "*"): "allow" for folder in folders},
            "bash": {"*": "deny", f"{self.workplace.test_command} *": "allow"},
            f"{MCP_NAME}_*": "allow",
        }


class _OpencodeReader(Reader):
    def __init__(self, turn: Turn, model: str) -> None:
        super().__init__(turn.session, turn.request.on_activity)
        self._model = model
        self._usage: Usage = {}
        self._cost = 0.0
        self._overflows = 0

    def read(self, event: Event) -> None:
        self.session_id = event["sessionID"].text or self.session_id
        part = event["part"]
        match event["type"].text:
            case "step_start" if not self.finished:
                self.verdict, self.seems_finished = None, False
            case "text":
                self.text = part["text"].text or self.text
            case "tool_use":
                given = part["state"]["input"]
                self.used_tool(part["tool"].text, given["filePath"].text or given["command"].text)
            case "step_finish":
                self._read_step(part)
            case "error" if not self.finished:
                self._read_error(event["error"])

    def verdict_at_exit(self, ended: Ended) -> Verdict | None:
        if not self.session_id and "Session not found" in ended.stderr:
            return Verdict(Outcome.LOST_SESSION)
        if not self.verdict and self._usage and ended.status == 0:
            return Verdict(Outcome.CAPPED, "It ended before the model had finished.")
        return self.verdict

    def book(self) -> Booking:
        # It reports a cost of 0 for a model whose price it does not know.
        cost = None if self._usage and not self._cost else self._cost
        return Booking(Session(self.session_id or self.session.id), self._usage, cost)

    def _read_step(self, step: Event) -> None:
        used, cache = step["tokens"], step["tokens"]["cache"]
        output = used["output"].count + used["reasoning"].count
        tokens = Tokens(used["input"].count, cache["read"].count, cache["write"].count, output)
        self._usage = added(self._usage, {self._model: tokens})
        self._cost += step["cost"].number
        # The summary of a compaction stops too, and it goes on.
        if step["reason"].text == "stop" and not self.finished:
            self.verdict, self.seems_finished = Verdict(Outcome.DONE), True

    def _read_error(self, error: Event) -> None:
        data = error["data"]
        body = Event.parse(data["responseBody"].text)["error"]
        wait = Event.parse(data["responseHeaders"]["retry-after"].text).number
        self.verdict = classify(
            data["message"].text or error["name"].text,
            status=data["statusCode"].count,
            code=f"{error['name'].text} {body['type'].text} {body['code'].text}",
            retry_at=body["resets_at"].number or (wait and time.time() + wait),
        )
        overflowed = self.verdict.outcome is Outcome.CONTEXT_OVERFLOW
        self._overflows += overflowed
        self.finished = not overflowed or self._overflows >= _MOST_OVERFLOWS
