"""Running a campaign away from the terminal. Its starter listens until the survey is over."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from scate.supervisor.drivers.campaign.daemon import UNDER_WAY
from scate.supervisor.engine.log import Listener
from scate.supervisor.errors import ScateError
from scate.supervisor.model.reports import RunReport

Work = Callable[[Listener], RunReport]
"""It must survive pickling."""


def detach(work: Work, listener: Listener) -> str:
    """Returns the campaign's id once it is under way, or raises what kept it from starting."""
    ours, theirs = Pipe()
    with ours, theirs:
        daemon = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            start_new_session=True,
        )
        theirs.close()
        # Closing the terminal leaves the campaign be, and Ctrl-C interrupts it.
        hang_up = signal.signal(signal.SIGHUP, signal.SIG_DFL)
        try:
            ours.send(sys.path)
            ours.send(work)  # by pipe, since the settings may hold keys
            return _listen(ours, listener)
        except (EOFError, ConnectionError):
            raise ScateError(
                f"The daemon ended with status {daemon.wait()}. Try --foreground to see why."
            ) from None
        except KeyboardInterrupt:
            daemon.send_signal(signal.SIGINT)
            ours.close()
            daemon.wait()
            raise
        finally:
            signal.signal(signal.SIGHUP, hang_up)


def _listen(pipe: Connection, listener: Listener) -> str:
    while True:
        message = pipe.recv()
        if isinstance(message, BaseException):
            raise message
        if message["event"] == UNDER_WAY:
            return str(message["run"])
        listener(message)


def main(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    pipe, sending = Connection(descriptor), threading.Lock()

    def tell(message: Mapping[str, Any] | Exception) -> None:
        with sending, suppress(OSError):  # the starter has left
            pipe.send(message)

    for each in (signal.SIGINT, signal.SIGTERM):
        signal.signal(each, signal.default_int_handler)
    sys.path[:] = pipe.recv()
    work: Work = pipe.recv()
    try:
        tell({"event": UNDER_WAY, "run": work(tell).run})
    except (ScateError, OSError) as error:
        tell(error)
    except KeyboardInterrupt:
        return


if __name__ == "__main__":
    main(int(sys.argv[1]))
