"""Runs a command to its end: on time, in bounded memory, and with nothing left behind."""

import math
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from scate.adapters.base import Command, Outcome
from scate.adapters.process_tree import Tree, guarded
from scate.adapters.transcript import Transcript

TAIL_BYTES = 2**20
MAX_LINE_BYTES = 4 * 2**20
LINGER_SECONDS = 2.0
"""How long a process may stay after `on_line` has said that it is finished."""

_CHUNK_BYTES = 2**16
_POLL_SECONDS = 0.05
_RECORD_SECONDS = 1.0
_DRAIN_SECONDS = 2.0


class Ending(StrEnum):
    EXITED = "exited"
    TIMED_OUT = "timed_out"
    STALLED = "stalled"
    STOPPED = "stopped"


@dataclass(frozen=True)
class Ended:
    status: int | None
    """None unless it exited by itself. Negative for death by a signal."""
    ending: Ending
    stdout: str
    """The last `TAIL_BYTES`, as is `stderr`."""
    stderr: str
    seconds: float


def run(
    command: Command,
    *,
    timeout: float,
    stdin: str = "",
    idle_timeout: float | None = None,
    on_line: Callable[[str], bool | None] | None = None,
    transcript: Path | None = None,
    grace: float = 0.0,
    should_stop: Callable[[], bool] = lambda: False,
) -> Ended:
    """Run a command, then end every process that it started. Raises OSError if it cannot start.

    `on_line` gets each line of standard output up to `MAX_LINE_BYTES` long, and returns True once
    the work is over. `grace` is the time between SIGINT and the kill. Ctrl-C gives the same grace
    and is raised again. `should_stop` is asked many times a second. Only the main thread sees
    Ctrl-C, so it is how other threads are stopped.
    """
    started = time.monotonic()
    with ExitStack() as stack:
        log = None
        if transcript:
            log = stack.enter_context(closing(Transcript(transcript, command.env)))
        tree = stack.enter_context(guarded())
        child = stack.enter_context(closing(_Child(command, tree, stdin, on_line, log)))
        try:
            ending = child.watch(started + timeout, idle_timeout or math.inf, should_stop)
        except KeyboardInterrupt:
            child.finish(grace)
            raise
        status = child.process.returncode
        child.finish(grace)
    return Ended(status, ending, child.out.tail(), child.err.tail(), time.monotonic() - started)


class _Stream:
    """One pipe's output, as a bounded tail and as whole lines."""

    def __init__(self) -> None:
        self._tail = bytearray()
        self._partial = bytearray()

    def keep(self, chunk: bytes) -> None:
        self._tail += chunk
        del self._tail[:-TAIL_BYTES]

    def tail(self) -> str:
        return self._tail.decode(errors="replace")

    def lines(self, chunk: bytes) -> str:
        """Return the lines that this chunk completes. An empty chunk is the end of the stream."""
        if not chunk and self._partial:
            chunk = b"\n"
        first, newline, rest = chunk.partition(b"\n")
        if len(self._partial) <= MAX_LINE_BYTES:
            self._partial += first
        if not newline:
            return ""
        line = b"[A very long line]" if len(self._partial) > MAX_LINE_BYTES else self._partial
        cut = rest.rfind(b"\n") + 1
        self._partial = bytearray(rest[cut:])
        return b"".join((line, newline, rest[:cut])).decode(errors="replace")


class _Child:
    def __init__(
        self,
        command: Command,
        tree: Tree,
        stdin: str,
        on_line: Callable[[str], bool | None] | None,
        transcript: Transcript | None,
    ) -> None:
        self.out, self.err = _Stream(), _Stream()
        self._tree, self._on_line, self._transcript = tree, on_line, transcript
        self._unsent = memoryview(stdin.encode(errors="replace"))
        self._heard_at = self._recorded_at = time.monotonic()
        self._leave_by = math.inf
        self._pipes = selectors.PollSelector()
        self.process = subprocess.Popen(
            command.argv,
            cwd=command.cwd,
            env=tree.env(command.env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
        tree.adopt(self.process.pid)
        assert self.process.stdin
        assert self.process.stdout
        assert self.process.stderr
        self._stdin = self.process.stdin
        os.set_blocking(self._stdin.fileno(), False)
        self._pipes.register(self._stdin, selectors.EVENT_WRITE)
        self._pipes.register(self.process.stdout, selectors.EVENT_READ, self.out)
        self._pipes.register(self.process.stderr, selectors.EVENT_READ, self.err)

    def watch(self, deadline: float, idle: float, should_stop: Callable[[], bool]) -> Ending:
        while self.process.poll() is None:
            now = time.monotonic()
            if now >= self._leave_by or should_stop():
                return Ending.STOPPED
            finished = self._leave_by < math.inf
            if now >= deadline:
                return Ending.STOPPED if finished else Ending.TIMED_OUT
            if now >= self._heard_at + idle and not finished:
                return Ending.STALLED
            if now >= self._recorded_at + _RECORD_SECONDS:
                self._tree.record()
                self._recorded_at = now
            self._pump()
        return Ending.EXITED

    def finish(self, grace: float) -> None:
        """Ask it to leave, end the tree, and read what is still in the pipes."""
        if grace and self.process.poll() is None:
            self._tree.record()
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGINT)
            deadline = time.monotonic() + grace
            while self.process.poll() is None and time.monotonic() < deadline:
                self._pump()
        if self._pipes.get_map():
            self._tree.end()
        deadline = time.monotonic() + _DRAIN_SECONDS
        while self._pipes.get_map() and time.monotonic() < deadline:
            self._pump()

    def close(self) -> None:
        if self.process.poll() is None:
            self._tree.end()
            self.process.kill()
        with self.process:  # Closes the pipes and reaps it.
            self._pipes.close()

    def _pump(self) -> None:
        if not self._pipes.get_map():
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(_POLL_SECONDS)
            return
        for key, _ in self._pipes.select(_POLL_SECONDS):
            if key.data is None:
                self._write()
                continue
            chunk = os.read(key.fd, _CHUNK_BYTES)
            if not chunk:
                self._pipes.unregister(key.fileobj)
            self._hear(key.data, chunk)

    def _write(self) -> None:
        try:
            sent = os.write(self._stdin.fileno(), self._unsent[:_CHUNK_BYTES])
        except BlockingIOError:
            return
        except BrokenPipeError:
            sent = len(self._unsent)
        self._unsent = self._unsent[sent:]
        if not self._unsent:
            self._pipes.unregister(self._stdin)
            self._stdin.close()

    def _hear(self, stream: _Stream, chunk: bytes) -> None:
        self._heard_at = time.monotonic()
        stream.keep(chunk)
        on_line = self._on_line if stream is self.out else None
        transcript = self._transcript if self._transcript and not self._transcript.full else None
        text = stream.lines(chunk) if on_line or transcript else ""
        if transcript and text:
            transcript.write(text)
        if on_line:
            for line in text.split("\n")[:-1]:
                if on_line(line):
                    self._leave_by = min(self._leave_by, time.monotonic() + LINGER_SECONDS)


class TurnCutShort(Exception):
    """Ends the wait on an agent whose process outlives its turns."""

    def __init__(self, outcome: Outcome, detail: str = "") -> None:
        self.outcome, self.detail = outcome, detail
