"""Starts pytest so that a test finds what it would find under plain `python -m pytest`."""

from __future__ import annotations

import importlib.util
import json
import os
import pdb  # noqa: F401  # pytest will, and by then a project's code.py or cmd.py would win
import signal
import sys
from collections.abc import Collection, Iterator, Sequence

import pytest

from . import environment
from .identity import Identity


def look_plain() -> None:
    """Give this process plain pytest's arguments, `__main__` and import path."""
    spec = importlib.util.find_spec("pytest.__main__")
    assert spec
    vars(sys.modules["__main__"]).update(__file__=spec.origin, __spec__=spec)
    given = json.loads(environment.get("SCATE_ARGUMENTS", "[]"))  # the user's own, as a setting
    sys.argv[:] = [str(spec.origin), *given]
    if hasattr(sys, "orig_argv"):
        sys.orig_argv[1:] = ["-m", "pytest", *given]
    if sys.path[0] != os.getcwd():
        sys.path.insert(0, os.getcwd())


def run_pytest(
    args: Sequence[str], plugins: Sequence[object], on_trial: Collection[str] = ()
) -> int:
    """Run pytest in the current folder, which is the project's root."""
    look_plain()
    return pytest.main(list(args), plugins=[Identity(os.getcwd(), on_trial), *plugins])


class TimeLimit:
    """Fails a test that hangs, which would otherwise hold up the agent's whole turn."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        words = f"It was still here after {self._seconds:g} s, the most that a new test may take."
        signal.signal(signal.SIGALRM, lambda *_: pytest.fail(words))
        signal.setitimer(signal.ITIMER_REAL, self._seconds)
        yield
        signal.setitimer(signal.ITIMER_REAL, 0)


def main() -> None:
    """The agent's test command. Its ids stay pytest's own, so that it can pass them back."""
    args = sys.argv[1:]
    look_plain()
    sys.exit(pytest.main(args, [TimeLimit(float(environment.get("SCATE_TEST_SECONDS", "0")))]))
