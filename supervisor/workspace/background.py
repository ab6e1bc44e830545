"""The one process that may work in a folder in the background, which any other can wait for or end.

Its starter takes two locks and hands them over, so there is no moment at which it cannot be found.
"""

import fcntl
import os
import subprocess
import threading
from collections.abc import Sequence
from pathlib import Path

from scate.adapters.process_tree import Tree, end_orphans, make_mark
from scate.supervisor.workspace.locks import hold_lock, read_holder

ALIVE = "alive"
"""Held for as long as it lives. It says how to end it, with all that it has started."""
AWAITED = "awaited"
"""Held until it has done the part that is worth waiting for."""


def start_background(folder: Path, argv: Sequence[str], *, is_worth_waiting: bool) -> None:
    """Start a process in place of any other. Its last argument is the descriptor of `AWAITED`."""
    end_background(folder)
    folder.mkdir(exist_ok=True)
    tree = Tree(make_mark())
    with (folder / ALIVE).open("a") as alive, (folder / AWAITED).open("a") as awaited:
        for lock in (alive, awaited) if is_worth_waiting else (alive,):
            fcntl.flock(lock, fcntl.LOCK_EX)
        alive.truncate(0)
        print(tree.identity, file=alive, flush=True)
        process = subprocess.Popen(
            [*argv, str(awaited.fileno())],
            env=tree.env(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[alive.fileno(), awaited.fileno()],
            start_new_session=True,
        )
    threading.Thread(target=process.wait, daemon=True).start()  # or it would stay a zombie


def is_awaited(folder: Path) -> bool:
    return read_holder(folder / AWAITED) is not None


def wait_for_background(folder: Path) -> None:
    if is_awaited(folder):
        with hold_lock(folder / AWAITED):
            pass


def end_background(folder: Path) -> None:
    if identity := read_holder(folder / ALIVE):
        end_orphans(identity)
