"""A one-module project, and requests to an agent that works in it."""

import os
import signal
import sys
import threading
import time

import psutil

from scate.adapters.base import Command, Focus, Workplace
from support.clis_workplace import make_request

SOURCE = """\
LIMIT = 10


def clamp(number: int) -> int:
    if number < 0:
        raise ValueError("negative")
    if number > LIMIT:
        return LIMIT
    return number
"""
FOCUS = Focus("continue", "src/shop/stock.py", "shop.stock", "tests/test_stock.py")


def stock_workplace(folder):
    root = folder / "project"
    (root / "src/shop").mkdir(parents=True)
    (root / "tests").mkdir()
    (root / "src/shop/__init__.py").touch()
    (root / FOCUS.path).write_text(SOURCE)
    python = Command((sys.executable,), {"PYTHONPATH": str(root / "src")}, root)
    return Workplace(root, folder / "state", ("tests",), "./run-tests", lambda _: python)


def turn(workplace, text, **changes):
    return make_request(workplace, text, **{"focus": FOCUS} | changes)


def press_ctrl_c_when(condition):
    def press():
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            if condition():
                return os.kill(os.getpid(), signal.SIGINT)
            time.sleep(0.02)
        return None

    threading.Thread(target=press, daemon=True).start()


def is_running(pid):
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
