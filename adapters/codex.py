"""Codex CLI."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from scate.adapters.api_errors import classify
from scate.adapters.base import COMMON_EFFORTS, AgentUnavailable, Outcome, Tokens
from scate.adapters.cli_agent import CliAgent, CliTurn, Launch
from scate.adapters.cli_events import (
    UNNAMED_MODEL,
    Allowance,
    Booking,
    CliSession,
    EventReader,
    Json,
    SessionFile,
    TurnEnd,
    is_session_id,
    subtract_usage,
)
from scate.adapters.permissions import MCP_NAME
from scate.adapters.process import Ended
from scate.adapters.project_settings import read_project_settings

_SETTINGS = {
    "approval_policy": "never",
    "allow_login_shell": False,  # A login shell resets PATH.
    "web_search": "disabled",
    "features.hooks": False,
    "features.multi_agent": False,
    "agents.enabled": False,  # Subagents would spend in sessions that nobody watches.
    "features.unbounded_connection_retries": False,
    "shell_environment_policy.ignore_default_excludes": False,  # Hides keys from its shell.
    "default_permissions": "scate",
}
_ALL_MODELS = "*"
# Not `execvp`: that says only that its helpers are missing, as in a home under /tmp.
_SANDBOX_FAILURE = re.compile(r"^(bwrap|sandbox-exec): (?!execvp).*", re.MULTILINE)


class CodexAgent(CliAgent):
    name = "codex"
    package = "@openai/codex"
    login = "Run `codex login`, or set CODEX_API_KEY."
    efforts = COMMON_EFFORTS

    def check_setup(self) -> None:
        """Refuse a Codex whose sandbox cannot start.

        Without its sandbox it can neither write nor run anything, yet its turns end well.
        """
        settings = {"default_permissions": "scate", **self._make_permissions(read_only=True)}
        if any("danger" in arg for arg in self.options.args):  # The user has turned it off.
            return
        ended = self.query(Launch(["sandbox", *_as_flags(settings), "--", "true"]))
        if ended.status and (failure := _SANDBOX_FAILURE.search(ended.stderr)):
            raise AgentUnavailable(
                f"codex cannot start its sandbox here, so it could run nothing ({failure[0]}). "
                "Allow user namespaces, or choose another agent. In a throwaway container, set "
                "agents.codex.args to [--dangerously-bypass-approvals-and-sandbox]."
            )

    def lacks_login(self) -> bool:
        """Whether it surely has no login.

        Its login status says nothing of a key in the environment or of another provider.
        """
        config = self._locate_home() / "config.toml"
        has_provider = config.is_file() and b"provider" in config.read_bytes()
        has_key = self.env.keys() & {"CODEX_API_KEY", "OPENAI_API_KEY"}
        if has_provider or has_key or self.options.args:
            return False
        return "Not logged in" in self.query(Launch(["login", "status"])).stderr

    def launch(self, turn: CliTurn) -> Launch:
        settings = {**_SETTINGS, **self._make_permissions(turn.read_only)}
        if self.options.effort:
            settings["model_reasoning_effort"] = self.options.effort
        if server := turn.request.mcp_server:
            settings[f"mcp_servers.{MCP_NAME}"] = {
                "command": server[0],
                "args": server[1:],
                "required": True,  # Otherwise the turn may start before the server is up.
                "startup_timeout_sec": 60,
                "tool_timeout_sec": 600,  # A tool may run the project's tests.
                "default_tools_approval_mode": "approve",
                "omit_tools_from": ["deferred"],  # Otherwise the model must search for them.
            }
        args = ["exec", "--json", "--skip-git-repo-check", "--ignore-rules", *_as_flags(settings)]
        resume = ["resume", turn.session.id] if turn.session.id else []
        return Launch([*args, *self.list_shared_args(), *resume, "-"])

    def reader(self, turn: CliTurn) -> EventReader:
        return _CodexReader(turn, self._locate_home(), self.options.model or UNNAMED_MODEL)

    def _make_permissions(self, read_only: bool) -> dict[str, object]:
        access = {":root": "read"} | self._find_denials()
        if read_only:
            return {"permissions.scate.filesystem": access}
        scratch = self.workplace.state.parent / "scratch"
        folders = [scratch, *(self.workplace.root / name for name in self.workplace.test_folders)]
        for folder in folders:  # The sandbox opens only what exists.
            folder.mkdir(parents=True, exist_ok=True)
        access = {str(folder.resolve()): "write" for folder in folders} | access
        return {
            "permissions.scate.filesystem": access,
            "shell_environment_policy.set.TMPDIR": str(scratch),
        }

    def _find_denials(self) -> dict[str, str]:
        """Return the paths that the project's own profile of permissions hides."""
        denials = {}
        for folder, config in read_project_settings(self.workplace, ".codex/config.toml"):
            files = config["permissions"][config["default_permissions"].text]["filesystem"]
            rules = [(str(folder / p), rule) for p, rule in files[":workspace_roots"].items()]
            for path, rule in [*files.items(), *rules]:
                if rule.text in ("deny", "none") and not path.startswith(":"):
                    denials[path] = rule.text
        return denials

    def _locate_home(self) -> Path:
        return Path(self.env.get("CODEX_HOME") or Path(self.env.get("HOME", "/"), ".codex"))


class _CodexReader(EventReader):
    def __init__(self, turn: CliTurn, home: Path, model: str) -> None:
        super().__init__(turn.session, turn.request.on_activity)
        self._home, self._model = home, model
        self._totals = self._recorded = Json()
        self._rollout: SessionFile | None = None

    def read(self, event: Json) -> None:
        match event["type"].text:
            case "thread.started":
                self.session_id = event["thread_id"].text
            case "item.started" | "item.completed" if event["item"]["type"].text != "error":
                self._read_item(event["item"], event["type"].text == "item.started")
            case "error":
                self.note_retry(classify(event["message"].text.removeprefix("Reconnecting")))
            case "turn.failed":
                self.finish(classify(event["error"]["message"].text))
            case "turn.completed":
                self._totals = event["usage"]
                self.finish(TurnEnd(Outcome.DONE))

    def verdict_at_exit(self, ended: Ended) -> TurnEnd | None:
        if not self.session_id and "no rollout found" in ended.stderr:
            return TurnEnd(Outcome.LOST_SESSION)
        return self.verdict

    def book(self) -> Booking:
        """Return what this turn added to the totals.

        Its totals are for the whole session, whichever model answered.
        """
        if not is_session_id(self.session_id):
            return Booking(self.session, {})
        before = self.session if self.session.id == self.session_id else CliSession(self.session_id)
        self._read_rollout()
        if not (totals := self._totals or self._recorded):
            return Booking(before, {})
        now = {_ALL_MODELS: _read_tokens(totals)}
        used = subtract_usage(before.usage, now).get(_ALL_MODELS)
        return Booking(replace(before, usage=now), {self._model: used} if used else {})

    def _read_item(self, item: Json, is_new: bool) -> None:
        if not self.finished:
            self.verdict = None
        if item["type"].text == "agent_message":
            self.text = item["text"].text
        elif is_new:
            paths = " ".join(change["path"].text for change in item["changes"])
            self.note_tool(item["type"].text, item["command"].text or item["tool"].text or paths)

    def _read_rollout(self) -> None:
        """Follow its own record, which alone has the model, the limits and the tokens so far."""
        pattern = f"sessions/*/*/*/rollout-*-{self.session_id}.jsonl"
        self._rollout = self._rollout or SessionFile(self._home, pattern)
        for entry in self._rollout.read_new():
            payload = entry["payload"]
            if entry["type"].text == "turn_context":
                self._model = payload["model"].text or self._model
            # The first is written as soon as the model has answered, the second after its tools.
            totals = payload["thread_token_usage"] or payload["info"]["total_token_usage"]
            self._recorded = totals or self._recorded
            if entry["timestamp"].text >= self.started:
                self._read_limits(payload["rate_limits"])

    def _read_limits(self, limits: Json) -> None:
        has_credits = bool(limits["credits"]["has_credits"])
        windows = [
            Allowance(window["used_percent"].number / 100, window["resets_at"].number, has_credits)
            for window in (limits["primary"], limits["secondary"])
            if window
        ]
        self.allowance = max(windows, default=self.allowance)


def _read_tokens(used: Json) -> Tokens:
    cached, written = used["cached_input_tokens"].count, used["cache_write_input_tokens"].count
    fresh = max(0, used["input_tokens"].count - cached - written)
    return Tokens(fresh, cached, written, used["output_tokens"].count)


def _as_flags(settings: Mapping[str, object]) -> list[str]:
    return [word for key, value in settings.items() for word in ("-c", f"{key}={_as_toml(value)}")]


def _as_toml(value: object) -> str:
    if isinstance(value, Mapping):
        return (
            "{" + ",".join(f"{_as_toml(key)}={_as_toml(item)}" for key, item in value.items()) + "}"
        )
    return json.dumps(value, ensure_ascii=False)
