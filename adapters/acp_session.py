"""One conversation with an ACP server."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, cast

import acp
from acp import schema
from acp.client.connection import ClientSideConnection
from pydantic import ValidationError

from scate.adapters.acp_client import (
    AcpClient,
    AcpTurn,
    Permits,
    classify_error,
    count_tokens,
    find_main_model,
)
from scate.adapters.acp_connection import AcpServer
from scate.adapters.base import Command, Outcome, Reply, Request
from scate.adapters.permissions import MCP_NAME
from scate.adapters.process import TurnCutShort
from scate.adapters.transcript import Transcript

_GRACE_SECONDS = 2.0
_CAPS = ("max_tokens", "max_turn_requests")


class AcpSession:
    """Takes turns with a server, from one thread at a time. Its loop runs only in its methods."""

    def __init__(
        self, command: Command, permits: Permits, model: str | None, resume: str | None = None
    ) -> None:
        self.id, self.model, self.version = resume, model, ""
        self.can_load = False
        self.mcp_server: tuple[str, ...] = ()
        self.closing = False
        """Another thread may set this to end the turn."""
        self._cwd = str(command.cwd)
        self._client = AcpClient(permits)
        self._server = AcpServer(command)
        self._runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._connection: ClientSideConnection | None = None
        self._opened = False
        # The library logs a traceback for each event that it does not know.
        logger = logging.getLogger("acp")
        logger.handlers, logger.propagate = [logging.NullHandler()], False

    @property
    def total_usd(self) -> float | None:
        return self._client.total_usd

    def count_cost(self, spent: float) -> float | None:
        """The cost beyond `spent`. A server that has loaded a session may count from 0 again."""
        total = self.total_usd
        return total if total is None or total < spent else total - spent

    def is_open(self) -> bool:
        return self._opened and self._server.is_alive()

    def greet(self, timeout: float) -> AcpTurn:
        """Only shake hands, which costs nothing."""
        return self._run(self._initialize, time.monotonic() + timeout, timeout)

    def take_turn(self, request: Request, transcript: Transcript, spent: float) -> AcpTurn:
        """Send an instruction and wait for the end of its turn.

        `spent` is the session's cost before this turn.
        """

        def interruption() -> Outcome | None:
            if self.closing:
                return Outcome.INTERRUPTED
            so_far = Reply(Outcome.CAPPED, cost_usd=self.count_cost(spent))
            return Outcome.CAPPED if request.on_spend and request.on_spend(so_far) else None

        self._server.transcript = transcript
        try:
            deadline = time.monotonic() + request.timeout
            return self._run(
                lambda: self._prompt(request), deadline, request.idle_timeout, interruption
            )
        finally:
            self._server.transcript = None

    def close(self) -> None:
        self._server.end()
        self._runner.run(self._connection.close() if self._connection else self._server.close())
        self._runner.close()

    def _run(
        self,
        work: Callable[[], Any],
        deadline: float,
        idle_timeout: float,
        interruption: Callable[[], Outcome | None] = lambda: None,
    ) -> AcpTurn:
        self._client.turn = AcpTurn()
        task = self._runner.get_loop().create_task(self._record_failure(work))
        try:
            self._runner.run(self._server.watch(task, deadline, idle_timeout, interruption))
        except (TurnCutShort, KeyboardInterrupt) as error:
            stop = error if isinstance(error, TurnCutShort) else TurnCutShort(Outcome.INTERRUPTED)
            with suppress(KeyboardInterrupt, TurnCutShort):
                self._runner.run(self._cancel(task))
            self._client.turn.outcome, self._client.turn.detail = stop.outcome, stop.detail
        return self._client.turn

    async def _cancel(self, task: "asyncio.Task[None]") -> None:
        """Give the server a moment to stop and say what the turn cost."""
        if self._connection and self.id:
            with suppress(ConnectionError):
                await self._connection.cancel(session_id=self.id)
            await self._server.watch(task, time.monotonic() + _GRACE_SECONDS)

    async def _record_failure(self, work: Callable[[], Any]) -> None:
        try:
            await work()
        except TurnCutShort as stop:
            outcome, detail = stop.outcome, stop.detail
        except acp.RequestError as error:
            verdict = classify_error(error)
            outcome, detail = verdict.outcome, verdict.message
            self._client.turn.retry_at = verdict.retry_at
        except ConnectionError:
            outcome, detail = Outcome.CRASHED, self._server.last_words
        except ValidationError as error:
            outcome, detail = Outcome.CRASHED, f"Its {error.title} breaks the protocol."
        else:
            return
        self._client.turn.outcome, self._client.turn.detail = outcome, detail

    async def _initialize(self) -> ClientSideConnection:
        await self._server.connect()
        self._connection = ClientSideConnection(cast(acp.Client, self._client), self._server)
        greeting = await self._connection.initialize(protocol_version=acp.PROTOCOL_VERSION)
        capabilities = greeting.agent_capabilities
        self.can_load = bool(capabilities and capabilities.load_session)
        if greeting.agent_info:
            self.version = f"{greeting.agent_info.name} {greeting.agent_info.version}"
        return self._connection

    async def _open(self, mcp_server: tuple[str, ...]) -> ClientSideConnection:
        connection = await self._initialize()
        self.mcp_server = mcp_server
        servers: list[Any] = []
        if mcp_server:
            program, *args = mcp_server
            servers = [schema.McpServerStdio(name=MCP_NAME, command=program, args=args, env=[])]
        opened: schema.NewSessionResponse | schema.LoadSessionResponse
        if self.id is None:
            opened = await connection.new_session(cwd=self._cwd, mcp_servers=servers)
            self.id = opened.session_id
        elif not self.can_load:
            raise TurnCutShort(Outcome.LOST_SESSION, "It cannot load an earlier session.")
        else:
            try:
                opened = await connection.load_session(self._cwd, self.id, servers)
            except acp.RequestError as error:
                raise TurnCutShort(Outcome.LOST_SESSION, str(error)) from None
        await self._choose_model(connection, self.id, opened.config_options or [])
        self._opened = True
        return connection

    async def _choose_model(
        self, connection: ClientSideConnection, session_id: str, options: list[Any]
    ) -> None:
        choice = next((option for option in options if option.category == "model"), None)
        if self.model is None:
            self.model = str(choice.current_value) if choice else None
        elif choice is None:
            raise TurnCutShort(
                Outcome.CRASHED,
                "It offers no choice of model. Name the model in its command, without --model.",
            )
        elif choice.current_value != self.model:
            await connection.set_config_option(
                config_id=choice.id, session_id=session_id, value=self.model
            )

    async def _prompt(self, request: Request) -> None:
        connection = self._connection or await self._open(request.mcp_server)
        # Loading a session replays its history, which is no part of this turn.
        turn = self._client.turn = AcpTurn(on_activity=request.on_activity)
        text = f"Task: {request.text}" if request.text.lstrip().startswith("/") else request.text
        response = await connection.prompt(
            session_id=self.id or "", prompt=[schema.TextContentBlock(type="text", text=text)]
        )
        turn.tokens = count_tokens(response.usage) if response.usage else None
        turn.model = find_main_model(response)
        if response.stop_reason in _CAPS:
            turn.outcome, turn.detail = Outcome.CAPPED, response.stop_reason
        elif not turn.text.strip() and not turn.used_tools:
            turn.outcome = Outcome.EMPTY
