"""A program in a pseudo-terminal, read and typed into in bounded time and memory."""

import codecs
import os
import re
import select
import termios
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

import pexpect

from scate.adapters.base import Command, Outcome, Request
from scate.adapters.process import TurnCutShort
from scate.adapters.process_tree import guarded
from scate.adapters.transcript import Transcript

_ROWS, _COLUMNS = 50, 400
_TAIL_CHARACTERS = 2**16
_LAST_LINES_CHARACTERS = 2**12
_CHUNK_BYTES = 2**16
_POLL_SECONDS = 0.05
_RECORD_SECONDS = 1.0
_CONTROL_CODE = re.compile(
    r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def plain(text: str) -> str:
    """Return text without the codes that a terminal would act on."""
    return _CONTROL_CODE.sub("", text)


class Terminal:
    def __init__(self, command: Command) -> None:
        self.tail = ""
        """The end of what it has printed since this was last cleared."""
        self._last_lines = ""
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._unwritten = ""
        self._recorded_at = self._heard_at = time.monotonic()
        with ExitStack() as stack:
            self._tree = stack.enter_context(guarded())
            self._child: pexpect.spawn[bytes] = pexpect.spawn(
                command.argv[0],
                list(command.argv[1:]),
                cwd=str(command.cwd),
                env=self._tree.env(command.env),
                dimensions=(_ROWS, _COLUMNS),
                preexec_fn=_take_long_lines,
            )
            self._tree.adopt(self._child.pid or 0)
            self._stack = stack.pop_all()
        os.set_blocking(self._child.child_fd, False)

    def begin(self, request: Request, transcript: Transcript, deadline: float) -> None:
        """Set the limits and the transcript for all that follows."""
        self._idle, self._transcript, self._deadline = request.idle_timeout, transcript, deadline
        self._heard_at = time.monotonic()

    def type(self, text: str) -> None:
        """Send keys to the program.

        Reads while it types, since a program that echoes would otherwise block.
        """
        unsent = text.encode(errors="replace")
        while unsent:
            if self._pump(writing=True):
                with suppress(OSError):
                    unsent = unsent[os.write(self._child.child_fd, unsent[:1024]) :]
                    self._heard_at, self._last_lines = time.monotonic(), ""

    def wait(self, quiet: float, until: Callable[[], object]) -> None:
        """Read until the program has been silent for `quiet` seconds and `until()` holds."""
        while time.monotonic() - self._heard_at < quiet or not until():
            self._pump(writing=False)

    def shows(self, pattern: re.Pattern[str]) -> bool:
        """Whether the last lines that it printed, since it was last typed to, hold a pattern."""
        return bool(pattern.search(plain(self._last_lines)) or pattern.search(self._last_lines))

    def end_turn(self) -> None:
        self._transcript.write(plain(self._unwritten))
        self._unwritten = ""

    def is_alive(self) -> bool:
        return self._child.isalive()

    def close(self) -> None:
        self._stack.close()
        self._child.close(force=True)

    def _pump(self, *, writing: bool) -> bool:
        """Read what there is, and return whether more can be typed."""
        now = time.monotonic()
        if now >= self._deadline:
            raise TurnCutShort(Outcome.TIMED_OUT)
        if now >= self._heard_at + self._idle:
            raise TurnCutShort(Outcome.STALLED)
        if now >= self._recorded_at + _RECORD_SECONDS:
            self._tree.record()
            self._recorded_at = now
        terminal = [self._child.child_fd]
        readable, writable, _ = select.select(terminal, terminal * writing, [], _POLL_SECONDS)
        if readable:
            self._read()
        elif not self.is_alive():
            raise TurnCutShort(Outcome.CRASHED)
        return bool(writable)

    def _read(self) -> None:
        try:
            chunk = self._child.read_nonblocking(_CHUNK_BYTES, timeout=0)
        except (pexpect.TIMEOUT, BlockingIOError):
            return
        except pexpect.EOF:
            raise TurnCutShort(Outcome.CRASHED) from None
        text = self._decoder.decode(chunk)
        self._heard_at = time.monotonic()
        self.tail = (self.tail + text)[-_TAIL_CHARACTERS:]
        self._last_lines = (self._last_lines + text)[-_LAST_LINES_CHARACTERS:]
        if not self._transcript.full:
            lines, newline, rest = (self._unwritten + text).rpartition("\n")
            self._transcript.write(plain(lines + newline))
            self._unwritten = rest[-_TAIL_CHARACTERS:]


def _take_long_lines() -> None:
    """Turn off the terminal's own line editing.

    A terminal that edits lines itself drops what passes 1,024 bytes (4,096 on Linux).
    """
    settings = termios.tcgetattr(0)
    settings[3] &= ~(termios.ICANON | termios.ECHO)
    settings[6][termios.VMIN], settings[6][termios.VTIME] = 1, 0
    termios.tcsetattr(0, termios.TCSANOW, settings)
