"""An ACP server's process, and the messages that pass between it and scate."""

import asyncio
import json
import math
import subprocess
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from scate.adapters.base import Command, Outcome
from scate.adapters.process import MAX_LINE_BYTES, TurnCutShort
from scate.adapters.process_tree import guarded
from scate.adapters.transcript import Transcript

Result = TypeVar("Result")

_POLL_SECONDS = 0.05
_RECORD_SECONDS = 1.0
_STDERR_CHARACTERS = 2000


class AcpServer:
    """A transport for the protocol's library. The library's own would hold a line of any length."""

    def __init__(self, command: Command) -> None:
        self.transcript: Transcript | None = None
        self.last_words = ""
        """The end of its standard error."""
        self._heard_at = time.monotonic()
        self._pipes: list[asyncio.BaseTransport] = []
        with ExitStack() as stack:
            self._tree = stack.enter_context(guarded())
            self._process = subprocess.Popen(
                command.argv,
                cwd=command.cwd,
                env=self._tree.env(command.env),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )
            self._tree.adopt(self._process.pid)
            self._guard = stack.pop_all()

    async def connect(self) -> None:
        loop = asyncio.get_running_loop()
        self._stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, self._process.stdin)
        self._pipes.append(self._stdin)
        self._stdout = await self._open_reader(self._process.stdout)
        self._listener = asyncio.create_task(
            self._listen(await self._open_reader(self._process.stderr))
        )

    async def watch(
        self,
        work: Awaitable[Result],
        deadline: float,
        idle_timeout: float = math.inf,
        interruption: Callable[[], Outcome | None] = lambda: None,
    ) -> Result:
        """Return the work's result, or raise `TurnCutShort` and leave it running."""
        task = asyncio.ensure_future(work)
        self._heard_at = recorded_at = time.monotonic()
        while not (await asyncio.wait([task], timeout=_POLL_SECONDS))[0]:
            now = time.monotonic()
            if outcome := interruption():
                raise TurnCutShort(outcome)
            if now >= deadline:
                raise TurnCutShort(Outcome.TIMED_OUT)
            if now >= self._heard_at + idle_timeout:
                raise TurnCutShort(Outcome.STALLED)
            if now >= recorded_at + _RECORD_SECONDS:
                if not self.is_alive():  # A child of its own may be holding the pipes open.
                    raise TurnCutShort(Outcome.CRASHED, self.last_words)
                self._tree.record()
                recorded_at = now
        return task.result()

    async def send(self, message: dict[str, Any]) -> None:
        line = json.dumps(message) + "\n"
        self._note(line)
        if not self._stdin.is_closing():
            self._stdin.write(line.encode())

    async def receive(self) -> dict[str, Any] | None:
        while line := await self._read_line(self._stdout):
            self._heard_at = time.monotonic()
            with suppress(ValueError, RecursionError):
                if isinstance(message := json.loads(line), dict):
                    return message
        await asyncio.wait([self._listener], timeout=_RECORD_SECONDS)
        return None

    async def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def end(self) -> None:
        """End its whole tree."""
        self._guard.close()
        self._process.wait()

    async def _open_reader(self, pipe: object) -> asyncio.StreamReader:
        reader = asyncio.StreamReader(limit=MAX_LINE_BYTES)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(reader), pipe
        )
        self._pipes.append(transport)
        return reader

    async def _listen(self, stderr: asyncio.StreamReader) -> None:
        while line := await self._read_line(stderr):
            self.last_words = (self.last_words + line)[-_STDERR_CHARACTERS:]

    async def _read_line(self, reader: asyncio.StreamReader) -> str:
        await asyncio.sleep(0)  # A flood must leave time for the deadlines.
        try:
            line = (await reader.readline()).decode(errors="replace")
        except ValueError:
            line = "[A very long line]\n"
        self._note(line)
        return line

    def _note(self, line: str) -> None:
        if self.transcript:
            self.transcript.write(line)
