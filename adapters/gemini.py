"""Gemini CLI."""

import os
import re
import tempfile
from collections import deque
from functools import reduce
from pathlib import Path

from scate.adapters.api_errors import classify
from scate.adapters.base import AgentOptions, Outcome, Tokens, Workplace
from scate.adapters.cli_agent import CliAgent, CliTurn, Launch
from scate.adapters.cli_events import (
    UNNAMED_MODEL,
    Booking,
    CliSession,
    EventReader,
    Json,
    SessionFile,
    TurnEnd,
    Usage,
    add_usage,
    is_session_id,
)
from scate.adapters.gemini_home import make_home, make_policy
from scate.adapters.process import TAIL_BYTES, Ended

_NO_LOGIN, _BAD_INPUT = 41, 42
# It exits with the provider's HTTP status, modulo 256.
_HTTP_STATUSES = {status % 256: status for status in (401, 403, 429, 500, 502, 503, 504)}
_CALLS_IN_A_LOOP = 4
_THINKING_BUDGETS = {"low": 1024, "medium": 8192, "high": 24576}
"""The tokens that Google gives Gemini 2.5 for each effort. Later models take the word itself."""
_LOOP = TurnEnd(Outcome.CAPPED, "The model made the same call again and again.")
_MENTION = re.compile(r"""(?<!\\)@(?="([^"\n]*)"|([^\s,;!?()[\]{}"'`]+))""")


class GeminiAgent(CliAgent):
    name = "gemini"
    package = "@google/gemini-cli"
    login = "Set GEMINI_API_KEY, or run `gemini` once to log in with an enterprise licence."

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        super().__init__(options, workplace)
        self.env.pop("GEMINI_CLI_TRUST_WORKSPACE", None)  # It would load the project's settings.
        self.env.setdefault("GEMINI_CLI_NO_RELAUNCH", "true")

    @property
    def efforts(self) -> tuple[str, ...]:
        """Those that the model takes. An alias takes none, since it hides how to ask for one."""
        return tuple(_THINKING_BUDGETS) if re.match(r"gemini-\d", self.options.model or "") else ()

    @property
    def _thinking(self) -> dict[str, object]:
        if not (effort := self.options.effort):
            return {}
        if (self.options.model or "").startswith("gemini-2"):
            return {"thinkingBudget": _THINKING_BUDGETS[effort]}
        return {"thinkingLevel": effort.upper()}

    def lacks_login(self) -> bool:
        """Whether it has no login. With nothing on its input, it checks the login and leaves."""
        self.workplace.state.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.workplace.state) as home:
            env = make_home(Path(home), self.workplace, self.env)
            return self.query(Launch(["--skip-trust"], env)).status == _NO_LOGIN

    def as_text(self, prompt: str) -> str:
        """Keep mentions in the prompt as text.

        It would put a file in the place of `@path`. Decorators are left as they are.
        """

        def escape(mention: re.Match[str]) -> str:
            name = re.split("[:#]", (mention[1] or mention[2] or "").replace("\\", ""))[0]
            return r"\@" if name and os.path.lexists(root / name.rstrip(".")) else "@"

        root = self.workplace.root
        return _MENTION.sub(escape, super().as_text(prompt))

    def launch(self, turn: CliTurn) -> Launch:
        rules = turn.folder / "policy.toml"
        rules.write_text(make_policy(self.workplace, turn.read_only), encoding="utf-8")
        args = ["--output-format", "stream-json", "--approval-mode", "default"]
        # Unlike the variable, this flag trusts the folder only after the settings have been read.
        args += ["--skip-trust", f"--policy={os.path.relpath(rules, self.workplace.root)}"]
        if turn.session.id:
            args += ["--resume", turn.session.id]
        server = turn.request.mcp_server
        env = make_home(self._locate_home(turn), self.workplace, self.env, server, self._thinking)
        return Launch([*args, *self.list_shared_args()], env)

    def reader(self, turn: CliTurn) -> EventReader:
        return _GeminiReader(turn, self._locate_home(turn))

    def _locate_home(self, turn: CliTurn) -> Path:
        return (turn.folder if turn.read_only else self.workplace.state) / "gemini"


class _GeminiReader(EventReader):
    def __init__(self, turn: CliTurn, home: Path) -> None:
        super().__init__(turn.session, turn.request.on_activity)
        self._home = home
        self._chat: SessionFile | None = None
        self._replies: dict[str, Usage] = {}
        self._usage: Usage = {}
        self._commands: dict[str, str] = {}
        self._calls: deque[object] = deque(maxlen=_CALLS_IN_A_LOOP)
        self._looped = self._after_tool = False

    def read(self, event: Json) -> None:
        match event["type"].text:
            case "init":
                self.session_id = event["session_id"].text
            case "message" if event["role"].text == "assistant":
                earlier = "" if self._after_tool else self.text
                self.text = (earlier + event["content"].text)[-TAIL_BYTES:]
                self._after_tool = False
            case "tool_use":
                self._after_tool, given = True, event["parameters"]
                subject = given["file_path"].text or given["command"].text
                self.note_tool(event["tool_name"].text, subject)
                self._watch_for_loop((event["tool_name"], given))
                self._commands[event["tool_id"].text] = given["command"].text
            case "tool_result":
                command = self._commands.pop(event["tool_id"].text, "")
                if event["error"]["type"].text == "policy_violation":
                    self.note_denial(command)
            case "result":
                stats = event["stats"]
                models = stats["models"].items() or [(UNNAMED_MODEL, stats)]
                self._usage = add_usage(
                    {}, {model: _read_tokens(used, "_tokens") for model, used in models}
                )
                self.finish(self._judge_result(event))

    def verdict_at_exit(self, ended: Ended) -> TurnEnd | None:
        verdict = self.verdict
        if verdict and verdict.outcome is Outcome.CRASHED and ended.status in _HTTP_STATUSES:
            return classify(verdict.message, status=_HTTP_STATUSES[ended.status])
        if not verdict and ended.status == _NO_LOGIN:
            return TurnEnd(Outcome.BAD_KEY, ended.stderr)
        if not verdict and ended.status == _BAD_INPUT and "Error resuming session" in ended.stderr:
            return TurnEnd(Outcome.LOST_SESSION)
        return verdict

    def book(self) -> Booking:
        usage = self._usage or self._read_chat()
        # A session in which the model has never answered cannot be resumed.
        answered = usage and self.session_id
        return Booking(CliSession(self.session_id) if answered else self.session, usage)

    def _watch_for_loop(self, call: object) -> None:
        self._calls.append(call)
        if self._calls.count(call) == _CALLS_IN_A_LOOP:
            self._looped = True
            self.finish(_LOOP)

    def _judge_result(self, result: Json) -> TurnEnd:
        error = result["error"]
        if error["type"].text == "FatalTurnLimitedError":
            return TurnEnd(Outcome.CAPPED, error["message"].text)
        if error:
            return classify(error["message"].text)
        if self._looped:
            return _LOOP
        if result["status"].text != "success":
            return TurnEnd(Outcome.EMPTY)
        # It reports success, with no request made, for a prompt that it judges too large.
        return TurnEnd(Outcome.DONE if self._usage or self.text else Outcome.CONTEXT_OVERFLOW)

    def _read_chat(self) -> Usage:
        """Return the turn's tokens so far from its chat file. It streams them only at the end."""
        if not is_session_id(self.session_id):
            return {}
        pattern = f".gemini/tmp/*/chats/session-*-{self.session_id[:8]}.jsonl"
        self._chat = self._chat or SessionFile(self._home, pattern)
        for message in self._chat.read_new():
            if message["tokens"] and message["timestamp"].text >= self.started:
                used = _read_tokens(message["tokens"], "")
                self._replies[message["id"].text] = {message["model"].text: used}
        return reduce(add_usage, self._replies.values(), {})


def _read_tokens(used: Json, suffix: str) -> Tokens:
    prompt, cached = used[f"input{suffix}"].count, used["cached"].count
    # Thoughts are billed as output, and only the total includes them.
    output = max(used[f"output{suffix}"].count, used[f"total{suffix}"].count - prompt)
    return Tokens(input=max(0, prompt - cached), cached=cached, output=output)
