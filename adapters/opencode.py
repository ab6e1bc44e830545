"""opencode."""

import re
import time
from collections.abc import Mapping
from pathlib import PurePosixPath

from scate.adapters.api_errors import classify
from scate.adapters.base import Outcome, Tokens
from scate.adapters.cli_agent import CliAgent, CliTurn, Launch
from scate.adapters.cli_events import (
    UNNAMED_MODEL,
    Booking,
    CliSession,
    EventReader,
    Json,
    TurnEnd,
    Usage,
    add_usage,
)
from scate.adapters.opencode_project import find_denials, make_variables, refuse_plugins
from scate.adapters.permissions import COMPANIONS, MCP_NAME, spell_commands
from scate.adapters.process import Ended
from scate.adapters.project_settings import find_repository

_AGENT = "scate"
_DENIAL = re.compile("The user (has specified a rule|rejected permission)")
_MOST_OVERFLOWS = 3  # It would compact and retry for ever.


class OpencodeAgent(CliAgent):
    name = "opencode"
    package = "opencode-ai"
    login = "Run `opencode auth login`."
    install_script = "postinstall.mjs"

    @property
    def efforts(self) -> tuple[str, ...]:
        """The model's variants. It would pass over any other without a word."""
        provider, slash, _ = (model := self.options.model or "").partition("/")
        if not slash:
            return ()
        refuse_plugins(self.workplace.root)
        env = make_variables(self.workplace, self.env, {})
        lines: list[str] = []
        self.query(Launch(["models", provider, "--verbose"], env), lines.append)
        listed = "\n".join(line.rstrip() for line in lines)
        found = re.search(rf"(?ms)^{re.escape(model)}\n(\{{.*?^\}})", listed)
        return tuple(name for name, _ in Json.parse(found[1] if found else "")["variants"].items())

    def check_setup(self) -> None:
        refuse_plugins(self.workplace.root)
        find_denials(self.workplace, self.env)

    def launch(self, turn: CliTurn) -> Launch:
        config: dict[str, object] = {
            # An agent's own rules come after the user's general ones, and the last match wins.
            "agent": {_AGENT: {"mode": "primary", "permission": self._make_permissions(turn)}},
        }
        config |= {"snapshot": False, "share": "disabled", "lsp": False, "formatter": False}
        if server := turn.request.mcp_server:
            config["mcp"] = {MCP_NAME: {"type": "local", "command": server, "timeout": 60_000}}
        args = ["run", "--format", "json", "--agent", _AGENT, "--dir", str(self.workplace.root)]
        # Without a title, a new session spends a request on making one.
        args += ["--session", turn.session.id] if turn.session.id else ["--title", "scate"]
        args += ["--variant", self.options.effort] if self.options.effort else []
        env = make_variables(self.workplace, self.env, config)
        return Launch([*args, *self.list_shared_args()], env)

    def reader(self, turn: CliTurn) -> EventReader:
        return _OpencodeReader(turn, self.options.model or UNNAMED_MODEL)

    def _make_permissions(self, turn: CliTurn) -> dict[str, object]:
        theirs = find_denials(self.workplace, self.env)
        read = {"*": "allow"} | theirs["read"]
        reading = {"*": "deny", "read": read, "glob": "allow", "grep": "allow"}
        if turn.read_only:
            return {**reading}
        # It matches paths from the top of the git repository, or else of the file system.
        root = self.workplace.root.resolve()
        top = find_repository(root) or root.anchor
        folders = (PurePosixPath(root.relative_to(top), f) for f in self.workplace.test_folders)
        edits = {str(folder / "*"): "allow" for folder in folders}
        return {
            **reading,
            "edit": {"*": "deny"} | edits | theirs["edit"],
            "bash": self._permit_commands(read) | theirs["bash"],
            f"{MCP_NAME}_*": "allow",
        }

    def _permit_commands(self, read: Mapping[str, str]) -> dict[str, str]:
        """Return the rules for its shell. Each command of a line is matched alone."""
        ours = spell_commands(self.workplace)
        limits = (f"timeout {'?' * digits}" for digits in range(1, 5))
        allowed = [*COMPANIONS, *ours, *(f"{limit} {each}" for limit in limits for each in ours)]
        hidden = [path for path, action in read.items() if action == "deny" and path != "*"]
        denied = [f"{name} *{what}*" for name in COMPANIONS for what in (">", *hidden)]
        rules = {"*": "deny"} | {f"{command} *": "allow" for command in allowed}
        return rules | dict.fromkeys(denied, "deny")


class _OpencodeReader(EventReader):
    def __init__(self, turn: CliTurn, model: str) -> None:
        super().__init__(turn.session, turn.request.on_activity)
        self._model = model
        self._usage: Usage = {}
        self._cost = 0.0
        self._overflows = 0

    def read(self, event: Json) -> None:
        self.session_id = event["sessionID"].text or self.session_id
        part = event["part"]
        match event["type"].text:
            case "step_start" if not self.finished:
                self.verdict, self.seems_finished = None, False
            case "text":
                self.text = part["text"].text or self.text
            case "tool_use":
                given = part["state"]["input"]
                self.note_tool(part["tool"].text, given["filePath"].text or given["command"].text)
                if _DENIAL.match(part["state"]["error"].text):
                    self.note_denial(given["command"].text)
            case "step_finish":
                self._read_step(part)
            case "error" if not self.finished:
                self._read_error(event["error"])

    def verdict_at_exit(self, ended: Ended) -> TurnEnd | None:
        if not self.session_id and "Session not found" in ended.stderr:
            return TurnEnd(Outcome.LOST_SESSION)
        if not self.verdict and self._usage and ended.status == 0:
            return TurnEnd(Outcome.CAPPED, "It ended before the model had finished.")
        return self.verdict

    def book(self) -> Booking:
        # It reports a cost of 0 for a model whose price it does not know.
        cost = None if self._usage and not self._cost else self._cost
        return Booking(CliSession(self.session_id or self.session.id), self._usage, cost)

    def _read_step(self, step: Json) -> None:
        used, cache = step["tokens"], step["tokens"]["cache"]
        output = used["output"].count + used["reasoning"].count
        tokens = Tokens(used["input"].count, cache["read"].count, cache["write"].count, output)
        self._usage = add_usage(self._usage, {self._model: tokens})
        self._cost += step["cost"].number
        # The summary of a compaction stops too, and it goes on.
        if step["reason"].text == "stop" and not self.finished:
            self.verdict, self.seems_finished = TurnEnd(Outcome.DONE), True

    def _read_error(self, error: Json) -> None:
        data = error["data"]
        body = Json.parse(data["responseBody"].text)["error"]
        wait = Json.parse(data["responseHeaders"]["retry-after"].text).number
        self.verdict = classify(
            data["message"].text or error["name"].text,
            status=data["statusCode"].count,
            code=f"{error['name'].text} {body['type'].text} {body['code'].text}",
            retry_at=body["resets_at"].number or (wait and time.time() + wait),
        )
        overflowed = self.verdict.outcome is Outcome.CONTEXT_OVERFLOW
        self._overflows += overflowed
        self.finished = not overflowed or self._overflows >= _MOST_OVERFLOWS
