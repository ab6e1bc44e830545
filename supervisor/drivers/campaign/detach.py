"""Starting the daemon, or one of its workers, in a session of its own with a pipe to it."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import IO, Any

from scate.supervisor.engine.log import Listener
from scate.supervisor.errors import ScateError
from scate.supervisor.model.reports import RunReport

UNDER_WAY = "under way"
"""The event after which nothing that the user typed can still turn out to be wrong."""
Daemon = Callable[[Listener], RunReport]
"""It must survive pickling."""


def spawn(
    module: str,
    setup: object,
    env: Mapping[str, str] | None = None,
    output: IO[bytes] | int = subprocess.DEVNULL,
) -> tuple[subprocess.Popen[bytes], Connection]:
    """Run a module that opens a `ParentPipe`. `setup` goes by that, since it may hold keys."""
    ours, theirs = Pipe()
    with theirs:
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs.fileno())],
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
    with suppress(ConnectionError):  # the first read will tell of its death
        ours.send(sys.path)  # so that it finds the same plug-ins
        ours.send(setup)
    return process, ours


class ParentPipe:
    """A spawned process's end of the pipe. Any thread may send."""

    def __init__(self) -> None:
        for each in (signal.SIGINT, signal.SIGTERM):
            signal.signal(each, signal.default_int_handler)
        os.set_inheritable(descriptor := int(sys.argv[1]), False)
        self._pipe, self._sending = Connection(descriptor), threading.Lock()
        self.receive: Callable[[], Any] = self._pipe.recv
        sys.path[:] = self.receive()

    def send(self, message: object) -> None:
        with self._sending:
            self._pipe.send(message)


def detach(daemon: Daemon, listener: Listener) -> str:
    """Start a daemon. Return its campaign's id once that is under way, or raise what it raised."""
    process, pipe = spawn(__name__, daemon)
    # Closing the terminal leaves the campaign be, and Ctrl-C interrupts it.
    hang_up = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        with pipe:
            while not isinstance(message := pipe.recv(), Exception):
                if message["event"] == UNDER_WAY:
                    return str(message["run"])
                listener(message)
    except (EOFError, ConnectionError):
        raise ScateError(
            f"The daemon ended with status {process.wait()}. Try --foreground to see why."
        ) from None
    except KeyboardInterrupt:
        process.send_signal(signal.SIGINT)
        process.wait()
        raise
    finally:
        signal.signal(signal.SIGHUP, hang_up)
    raise message


def main() -> None:
    pipe = ParentPipe()

    def send(message: object) -> None:
        with suppress(OSError):  # the starter has left
            pipe.send(message)

    daemon: Daemon = pipe.receive()
    try:
        send({"event": UNDER_WAY, "run": daemon(send).run})
    except (ScateError, OSError) as error:
        send(error)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
