"""Any server of the Agent Client Protocol as an agent."""

import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from scate.adapters.base import (
    AgentOptions,
    AgentUnavailable,
    Command,
    Outcome,
    Reply,
    Request,
    Workplace,
)
from scate.adapters.cli_events import abridge
from scate.adapters.opencode_project import make_acp_variables, refuse_plugins
from scate.adapters.permissions import permits
from scate.adapters.program import make_environment, require_program, split_command
from scate.adapters.throwaway import ask_in_copy
from scate.adapters.transcript import Redactor, Transcript

if TYPE_CHECKING:
    from scate.adapters.acp_client import Permits
    from scate.adapters.acp_session import AcpSession

_CHECK_SECONDS = 90.0
_CAUSES = {
    Outcome.EMPTY: "The ACP server's reply was empty.",
    Outcome.TIMED_OUT: "The ACP server did not finish in time. Raise --turn-timeout.",
    Outcome.STALLED: "The ACP server fell silent.",
    Outcome.CAPPED: "The turn reached a limit of money, tokens or steps.",
    Outcome.BAD_KEY: "The ACP server has no valid key. Log in with the agent's own command.",
    Outcome.LOST_SESSION: "The ACP server has lost the session.",
    Outcome.INTERRUPTED: "",
}
# After these the server is idle and sound, so the session can stay open.
_SETTLED = (Outcome.DONE, Outcome.EMPTY, Outcome.RATE_LIMIT, Outcome.OUTAGE)


class AcpAgent:
    can_ask = True

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        options.refuse_extra("acp")
        if find_spec("acp") is None:
            raise AgentUnavailable(
                "The acp agent needs the package agent-client-protocol. "
                'In a clone of scate, run: pip install ".[acp]"'
            )
        self._words = (*split_command("acp", options.command, workplace.root), *options.args)
        self._model, self._workplace = options.model, workplace
        self._env = make_environment(options, workplace)
        self._redact = Redactor(self._env)
        self._live: AcpSession | None = None
        self._busy: set[AcpSession] = set()

    def check(self) -> str:
        if any("opencode" in Path(word).name for word in self._words):
            refuse_plugins(self._workplace.root)
        with closing(self._start(self._workplace.root, lambda _: False)) as session:
            turn = session.greet(_CHECK_SECONDS)
        if turn.outcome is Outcome.INTERRUPTED:
            raise KeyboardInterrupt
        if turn.outcome is not Outcome.DONE:
            raise AgentUnavailable(
                f"{self._words[0]} did not answer as an ACP server. Correct `command` in the "
                f"settings. {self._redact.last_words(turn.detail)}".strip()
            )
        if "opencode" in session.version.lower():  # A script may have hidden its name.
            refuse_plugins(self._workplace.root)
        return session.version or Path(self._words[0]).name

    def send(self, request: Request) -> Reply:
        spent, wanted = _read_token(request.session)
        if self._live and not _serves(self._live, wanted, request.mcp_server):
            self._end_live()
        try:
            allowed = partial(permits, workplace=self._workplace)
            live = self._live = self._live or self._start(self._workplace.root, allowed, wanted)
        except AgentUnavailable as error:
            return Reply(Outcome.CRASHED, session=request.session, detail=str(error))
        reply = self._take_turn(live, request, spent)
        if reply.outcome not in _SETTLED or not live.is_open():
            self._end_live()
        if live.id is None or reply.outcome is Outcome.LOST_SESSION:
            return reply
        total = spent if live.total_usd is None else live.total_usd
        return replace(reply, session=f"{total!r} {live.id}")

    def ask(self, request: Request) -> Reply:
        """Answer in a copy that is thrown away, since some servers never ask for permission."""

        def answer(copy: Path) -> Reply:
            with closing(self._start(copy, lambda _: False)) as session:
                return self._take_turn(session, request, spent=0.0)

        return ask_in_copy(self._workplace, answer)

    def close(self) -> None:
        """End the server. A session that is in a turn on another thread is ended by that thread."""
        busy = set(self._busy)
        for session in busy:
            session.closing = True
        if self._live not in busy:
            self._end_live()

    def _end_live(self) -> None:
        live, self._live = self._live, None
        if live:
            live.close()

    def _start(self, folder: Path, allowed: "Permits", resume: str | None = None) -> "AcpSession":
        from scate.adapters.acp_session import AcpSession

        program = require_program(self._words[0], self._env, self._workplace.root)
        for_opencode = make_acp_variables(self._workplace, self._env)  # Any server may be it.
        env = self._env | for_opencode | {"PWD": str(folder)}
        command = Command((program, *self._words[1:]), env, folder)
        try:
            return AcpSession(command, allowed, self._model, resume)
        except OSError as error:
            raise AgentUnavailable(f"The ACP server could not start: {error}.") from None

    def _take_turn(self, session: "AcpSession", request: Request, spent: float) -> Reply:
        started = time.monotonic()
        self._busy.add(session)
        try:
            with closing(Transcript(request.transcript, self._env)) as transcript:
                turn = session.take_turn(request, transcript, spent)
        finally:
            self._busy.discard(session)
        model = turn.model or session.model
        cause = _CAUSES.get(turn.outcome, "The ACP server failed.")
        failure = f"{cause} {self._redact.last_words(turn.detail)}"
        return Reply(
            turn.outcome,
            self._redact(turn.text).strip().encode(errors="replace").decode(),
            cost_usd=session.count_cost(spent),
            tokens={model or "unknown": turn.tokens} if turn.tokens else {},
            model=model,
            seconds=time.monotonic() - started,
            detail="" if turn.outcome is Outcome.DONE else failure.strip(),
            retry_at=turn.retry_at,
            denied=tuple(abridge(self._redact(each)) for each in dict.fromkeys(turn.denied)),
        )


def _read_token(token: str | None) -> tuple[float, str | None]:
    """Return a session's cost so far, and its id.

    A session's token holds its cost so far, since servers report only the running total.
    """
    spent, _, session_id = (token or "").partition(" ")
    try:
        return (float(spent), session_id) if session_id else (0.0, token)
    except ValueError:
        return 0.0, token


def _serves(live: "AcpSession", wanted: str | None, mcp_server: tuple[str, ...]) -> bool:
    """Whether the open session can take this turn.

    MCP servers are named when a session is opened, so a new one means loading it again.
    """
    needs_loading = live.can_load and mcp_server not in ((), live.mcp_server)
    return live.id == wanted and live.is_open() and not needs_loading
