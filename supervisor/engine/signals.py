"""Keeping Ctrl-C out of the moments in which it would lose something."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

ENDING = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1)


@contextmanager
def hold_signals(*, drop: bool = False) -> Iterator[None]:
    """Deliver them only afterwards, or `drop` them where the program is ending anyway."""
    held: list[int] = []
    signals = ENDING if threading.current_thread() is threading.main_thread() else ()
    handlers = {
        each: signal.signal(each, lambda number, _: held.append(number)) for each in signals
    }
    try:
        yield
    finally:
        for each, handler in handlers.items():
            signal.signal(each, handler)
    if held and not drop:
        signal.raise_signal(held[0])
