"""Claude Code."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

from scate.adapters.api_errors import classify
from scate.adapters.base import Outcome, Tokens
from scate.adapters.cli_agent import CliAgent, CliTurn, Launch
from scate.adapters.cli_events import (
    Allowance,
    Booking,
    CliSession,
    EventReader,
    Json,
    TurnEnd,
    Usage,
    add_usage,
    subtract_usage,
    total,
)
from scate.adapters.permissions import MCP_NAME, spell_commands
from scate.adapters.project_settings import (
    find_original,
    list_folders,
    read_project_settings,
    read_settings,
)

_CUMULATIVE_FROM = (2, 1, 277)  # From this version, a resumed session's totals include its past.
_SMALLEST_CAP = 0.0001
_PATH_RULE = re.compile(r"(Read|Edit|Write)\((.+)\)")
_SWITCHED_OFF = ("BACKGROUND_TASKS", "AUTO_MEMORY", "FILE_MENTIONS")
_FEWER_EFFORTS = {
    r"claude-3|haiku-4|sonnet-4-5": (),
    r"opus-4-5": ("low", "medium", "high"),
    r"(sonnet|opus)-4-6": ("low", "medium", "high", "max"),
}


class ClaudeAgent(CliAgent):
    name = "claude"
    package = "@anthropic-ai/claude-code"
    login = "Run `claude auth login`, or set ANTHROPIC_API_KEY."
    install_script = "install.cjs"
    grace = 5.0  # It answers SIGINT with a result that holds the turn's cost.

    @property
    def efforts(self) -> tuple[str, ...]:
        """Those that the model takes. It would drop or lower any other without a word."""
        model = self.options.model or ""
        taken = (efforts for older, efforts in _FEWER_EFFORTS.items() if re.search(older, model))
        return next(taken, ("low", "medium", "high", "xhigh", "max"))

    def check_setup(self) -> None:
        self._make_settings(read_only=True)

    def lacks_login(self) -> bool:
        if self.options.args:  # They may name other settings, and with them another login.
            return False
        ended = self.query(Launch(["--setting-sources", "user", "auth", "status"]))
        return Json.parse(ended.stdout)["loggedIn"].value is False

    def launch(self, turn: CliTurn) -> Launch:
        request = turn.request
        settings = self._make_settings(turn.read_only)
        args = [
            *("-p", "--output-format", "stream-json", "--verbose", "--include-partial-messages"),
            *("--permission-mode", "dontAsk", "--strict-mcp-config"),
            *("--setting-sources", "user", "--settings", json.dumps(settings)),
            *("--tools", "Read,Glob,Grep" + ("" if turn.read_only else ",Write,Edit,Bash")),
        ]
        # With the variable below, this loads the project's CLAUDE.md and rules, and no settings.
        args += [f"--add-dir={folder}" for folder in list_folders(self.workplace.root)]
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
        env["CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD"] = "1"
        if self.options.effort:  # This outranks an --effort among the user's `args`.
            env["CLAUDE_CODE_EFFORT_LEVEL"] = self.options.effort
        return Launch([*args, *self.list_shared_args()], env)

    def reader(self, turn: CliTurn) -> EventReader:
        return _ClaudeReader(turn.session, turn.request.on_activity)

    def _make_settings(self, read_only: bool) -> dict[str, object]:
        names = (".claude/settings.json", ".claude/settings.local.json")
        project = list(read_project_settings(self.workplace, *names))
        home = self.env.get("CLAUDE_CONFIG_DIR") or Path(self.env.get("HOME", "/"), ".claude")
        # The user's own rules hold anyway, except those that name the checkout by its path.
        personal = (None, Json(read_settings(Path(home, "settings.json"))))
        denied = [
            moved
            for folder, settings in [*project, personal]
            for kind in ("deny", "ask")  # Nobody is there to be asked.
            for rule in settings["permissions"][kind]
            if kind == "deny" or rule.text.startswith("Read(")
            for moved in self._move_rule(rule.text, folder)
        ]
        plugins = {name: False for _, each in project for name, _ in each["enabledPlugins"].items()}
        permissions = {"allow": [] if read_only else self._list_allowed(), "deny": denied}
        return {"disableAllHooks": True, "enabledPlugins": plugins, "permissions": permissions}

    def _move_rule(self, rule: str, folder: Path | None) -> Iterator[str]:
        """Yield a rule of the settings in `folder` as it must read in the private copy."""
        if folder:
            yield rule
        if not (found := _PATH_RULE.fullmatch(rule)):
            return
        tool, path = found.groups()
        path = re.sub("^~(?=/)", lambda _: f"/{self.env.get('HOME', '')}", path)
        top = list_folders(self.workplace.root)[0]
        checkout = f"/{find_original(top, self.workplace)}/"
        if path.startswith(checkout):
            yield f"{tool}(/{_escape(str(top))}/{path.removeprefix(checkout)})"
        elif folder and not path.startswith("//"):
            yield f"{tool}(/{_escape(str(folder))}/{path.removeprefix('./').lstrip('/')})"

    def _list_allowed(self) -> list[str]:
        """Return the rules that allow edits and commands.

        It lets through `timeout`, `cd` and filters by itself.
        """
        folders = map(_escape, self.workplace.test_folders)
        edits = [f"Edit(./{PurePosixPath(folder, '**')})" for folder in folders]
        commands = [f"Bash({command} *)" for command in spell_commands(self.workplace)]
        return [*edits, *commands, f"mcp__{MCP_NAME}"]


def _escape(path: str) -> str:
    return re.sub(r"[][*?\\]", r"\\\g<0>", path)


class _ClaudeReader(EventReader):
    def __init__(self, session: CliSession, on_activity: Callable[[str], None] | None) -> None:
        super().__init__(session, on_activity)
        self._cumulative = True
        self._resets_at = 0.0
        self._result = Json()
        self._commands: dict[str, str] = {}
        """Those of the latest message, by the id of their call."""
        self._message_id = ""
        self._message: Usage = {}
        self._earlier_messages: Usage = {}

    def read(self, event: Json) -> None:
        self.session_id = event["session_id"].text or self.session_id
        match event["type"].text, event["subtype"].text:
            case "system", "init":
                version = re.findall(r"\d{1,9}", event["claude_code_version"].text)
                self._cumulative = tuple(map(int, version)) >= _CUMULATIVE_FROM
            case "system", "api_retry":
                # Without a status, the request never reached the provider.
                self.note_retry(
                    classify(event["error"].text, status=event["error_status"].count or 503)
                )
            case "system", "permission_denied":
                self.note_denial(self._commands.pop(event["tool_use_id"].text, ""))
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
        streamed = add_usage(self._earlier_messages, self._message)
        totals = _read_usage(self._result["modelUsage"])
        if not totals:
            behind = before.behind or bool(streamed)
            session = replace(before, id=self.session_id or before.id, behind=behind)
            return Booking(session, streamed, None if streamed else 0.0)
        cost = self._result["total_cost_usd"].number
        session = CliSession(self.session_id, cost, totals)
        if not (self._cumulative and before.id):
            return Booking(session, totals, cost)
        if (exact := self._result["model_usage_since_last_result"]).value is not None:
            cost = sum(used["costUSD"].number for _, used in exact.items())
            return Booking(session, _read_usage(exact), cost)
        usage, cost = subtract_usage(before.usage, totals), max(0.0, cost - before.cost_usd)
        if before.behind and total(usage) > total(streamed):
            return Booking(session, streamed, cost * total(streamed) / total(usage))
        return Booking(session, usage, cost)

    def book_so_far(self) -> Booking:
        """Book nothing: it keeps to its own cap, and an interrupt would lose a request's cost."""
        return Booking(self.session, {})

    def _read_limits(self, limits: Json) -> None:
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

    def _read_partial(self, event: Json) -> None:
        if event["type"].text == "message_start":
            self._read_message(event["message"])
        elif event["type"].text == "message_delta":
            # A whole message's own count of output is a placeholder.
            output = event["usage"]["output_tokens"].count
            self._message = {m: replace(used, output=output) for m, used in self._message.items()}

    def _read_message(self, message: Json) -> None:
        if not self.finished:
            self.verdict = None
        if message["id"].text != self._message_id:
            self._message_id, self._commands = message["id"].text, {}
            self._earlier_messages = add_usage(self._earlier_messages, self._message)
            names = ("input", "cache_read_input", "cache_creation_input", "output")
            counts = (message["usage"][f"{name}_tokens"].count for name in names)
            self._message = {message["model"].text: Tokens(*counts)}
        for block in message["content"]:
            self.text = block["text"].text or self.text
            if block["type"].text == "tool_use":
                given = block["input"]
                self._commands[block["id"].text] = given["command"].text
                self.note_tool(block["name"].text, given["file_path"].text or given["command"].text)

    def _read_result(self, result: Json) -> None:
        self._result = result
        for denial in result["permission_denials"]:
            self.note_denial(denial["tool_input"]["command"].text)
        reason, subtype = result["terminal_reason"].text, result["subtype"].text
        message = result["result"].text or " ".join(error.text for error in result["errors"])
        if reason.startswith("aborted"):
            self.finish(self.verdict or TurnEnd(Outcome.INTERRUPTED))
        elif subtype.startswith("error_max"):
            self.finish(TurnEnd(Outcome.CAPPED, message))
        elif subtype == "success" and not result["is_error"]:
            self.text = message or self.text
            self.finish(TurnEnd(Outcome.DONE))
        elif message.startswith("No conversation found"):
            self.finish(TurnEnd(Outcome.LOST_SESSION))
        else:
            code = f"{reason} {result['api_error'].text}"
            status = result["api_error_status"].count
            self.finish(classify(message, status=status, code=code, retry_at=self._resets_at))


def _read_usage(by_model: Json) -> Usage:
    names = ("input", "cacheReadInput", "cacheCreationInput", "output")
    return {
        model: Tokens(*(used[f"{name}Tokens"].count for name in names))
        for model, used in by_model.items()
    }
