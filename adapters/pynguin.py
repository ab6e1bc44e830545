"""Pynguin, which writes tests by search and needs no model or key.

It serves typed, self-contained modules. It cannot read an instruction, so it goes by the focus.
"""

import ast
import threading
import time
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, Field

from scate.adapters import process
from scate.adapters.base import (
    AgentOptions,
    AgentUnavailable,
    Command,
    Focus,
    Outcome,
    Reply,
    Request,
    Workplace,
)
from scate.adapters.code_blocks import parse
from scate.adapters.extras import read_extras
from scate.adapters.new_file import write_beside
from scate.adapters.process import Ended, Ending
from scate.adapters.pynguin_output import tidy
from scate.adapters.transcript import Redactor

VERSION = "0.48.0"
OLDEST_PYTHON, NEWEST_PYTHON = (3, 10), (3, 15)

_CHECK_SECONDS = 60.0
_NO_TESTS_STATUS = 2

_MARK = "\n# What Pynguin exported:\n"
# Code that is called with random file names should leave them in a folder that is thrown away.
# A sandbox may hide that folder from scate, so the tests come back on standard output.
_START = f"""
import os, pathlib, sys, tempfile
from pynguin.cli import main
scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
with scratch as folder, open(os.dup(1), "wb") as out:
    os.chdir(folder)
    status = main([*sys.argv, "--output-path", folder + "/tests", "--report-dir", folder])
    for tests in pathlib.Path(folder).glob("tests/test_*.py"):
        out.write({_MARK.encode()!r} + tests.read_bytes())
os._exit(status)
"""
_OPTIONS = {
    "assertion-generation": "SIMPLE",  # scate runs mutants itself.
    "no-xfail": "true",
    "format-with-black": "false",
    "use-master-worker": "false",
    "statistics-backend": "NONE",
    "maximum-module-execution-timeout": "60",
    # Arguments of the wrong type only find crashes that nobody means to pin down.
    "none-weight": "0",
    "any-weight": "0",
    "use-random-object-for-call": "0",
    "seeded-primitives-reuse-probability": "0.5",
}
# Small numbers get past constructors that check their arguments, and land on boundaries.
# Every second turn has Pynguin's wider range, for the branches that they cannot reach.
_SMALL_NUMBERS = {"max-int": "100"}


class _PynguinOptions(BaseModel):
    search_seconds: int = Field(default=10, ge=1)


class PynguinAgent:
    can_ask = False
    takes_model = False

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._extras = read_extras("pynguin", options, _PynguinOptions)
        self._options = options
        self._workplace = workplace
        self._closed = threading.Event()

    def check(self) -> str:
        asked = _with_args(self._workplace.python([]), "-c", "import sys; print(*sys.version_info)")
        ended = process.run(asked, timeout=_CHECK_SECONDS)
        if ended.status != 0:
            raise AgentUnavailable(
                f"The project's Python does not start: {_last_words(ended)} Check --python."
            )
        version = tuple(map(int, ended.stdout.splitlines()[-1].split()[:2]))
        if not OLDEST_PYTHON <= version <= NEWEST_PYTHON:
            raise AgentUnavailable(
                "Pynguin needs Python {}.{} to {}.{}, and the project's is {}.{}. ".format(
                    *OLDEST_PYTHON, *NEWEST_PYTHON, *version
                )
                + "Give another interpreter with --python, or another agent with --agent."
            )
        self._python()
        return VERSION

    def send(self, request: Request) -> Reply:
        started = time.monotonic()
        turn = int(request.session) + 1 if request.session and request.session.isdecimal() else 1
        try:
            reply = self._search(request, turn)
        except KeyboardInterrupt:
            reply = Reply(Outcome.INTERRUPTED)
        except OSError as error:
            reply = Reply(Outcome.CRASHED, detail=f"Pynguin could not run: {error}")
        detail = Redactor(self._options.env)(reply.detail)
        return replace(reply, session=str(turn), detail=detail, seconds=time.monotonic() - started)

    def ask(self, request: Request) -> Reply:
        return Reply(Outcome.CRASHED, detail="Pynguin cannot answer questions.")

    def close(self) -> None:
        self._closed.set()

    def _python(self) -> Command:
        python = self._workplace.python([f"pynguin=={VERSION}"])
        env = {**python.env, "PYNGUIN_DANGER_AWARE": "1", "PYTHONHASHSEED": "0"}
        return replace(python, env={**env, **self._options.env})

    def _search(self, request: Request, turn: int) -> Reply:
        focus = request.focus
        if focus is None:
            return Reply(Outcome.CRASHED, detail="Pynguin needs a module to work on.")
        python = self._python()
        # Half of the turn is left for starting, adding assertions and shortening the tests.
        seconds = max(1, min(self._extras.search_seconds, int(request.timeout / 2)))
        if request.on_activity:
            request.on_activity(f"searching for up to {seconds} s")
        arguments = _list_arguments(focus, self._workplace.root, seconds, turn)
        ended = process.run(
            _with_args(python, "-c", _START, *arguments, *self._options.args),
            timeout=request.timeout,
            transcript=request.transcript,
            should_stop=self._closed.is_set,
        )
        _, mark, exported = ended.stdout.rpartition(_MARK)
        return _explain_failure(ended, focus, request) or self._hand_in(
            exported if mark else "", focus
        )

    def _hand_in(self, exported: str, focus: Focus) -> Reply:
        root = self._workplace.root
        source = (root / focus.path).read_text(encoding="utf-8", errors="replace")
        try:
            tests = tidy(exported, focus.module, source)
        except (SyntaxError, ValueError, RecursionError) as error:
            return Reply(Outcome.CRASHED, detail=f"Pynguin's tests cannot be read: {error}")
        if tests is None:
            return Reply(Outcome.DONE, "Pynguin found no test that checks anything.")
        path = write_beside(root / focus.test_file, "pynguin", tests)
        return Reply(Outcome.DONE, f"Pynguin wrote {path.relative_to(root)}.")


def _list_arguments(focus: Focus, root: Path, seconds: int, turn: int) -> list[str]:
    depth = focus.module.count(".") + (Path(focus.path).stem == "__init__")
    options = {
        **_OPTIONS,
        **(_SMALL_NUMBERS if turn % 2 or focus.builds_state else {}),
        "project-path": str((root / focus.path).parents[depth]),
        "module-name": focus.module,
        "maximum-search-time": str(seconds),
        "seed": str((focus.seed * 1000 + turn) % 2**31),
    }
    arguments = ["--no-rich", "-v"]
    for name, value in options.items():
        arguments += [f"--{name}", value]
    if focus.lines and not focus.aims_at_all:
        arguments += ["--only-cover-line-ranges", *_list_ranges(root / focus.path, focus.lines)]
    return arguments


def _list_ranges(module: Path, lines: frozenset[int]) -> list[str]:
    """Return the ranges of lines at which to aim the search.

    A line in a class stands for all of it. Pynguin builds state only with what it aims at.
    """
    try:
        classes = [
            node for node in parse(module.read_bytes()).body if isinstance(node, ast.ClassDef)
        ]
    except SyntaxError:  # It is written for a newer Python than scate's.
        classes = []
    spans = [(node.lineno, node.end_lineno or node.lineno) for node in classes]
    widened = {next((s for s in spans if s[0] <= line <= s[1]), (line, line)) for line in lines}
    return [f"{first}-{last}" for first, last in sorted(widened)]


def _explain_failure(ended: Ended, focus: Focus, request: Request) -> Reply | None:
    if ended.ending is Ending.STOPPED:
        return Reply(Outcome.INTERRUPTED)
    if ended.ending is not Ending.EXITED:
        detail = f"Pynguin was still running after {request.timeout:g} s. Raise --turn-timeout."
        return Reply(Outcome.TIMED_OUT, detail=detail)
    if "usage:" in ended.stderr and ended.status:
        detail = f"Pynguin refused its arguments: {_last_words(ended)} Correct the agent's args."
        return Reply(Outcome.CRASHED, detail=detail)
    if ended.status not in (0, _NO_TESTS_STATUS):
        detail = (
            f"Pynguin failed on {focus.module}: {_last_words(ended)} "
            "It serves only typed, self-contained modules. Choose another agent with --agent."
        )
        return Reply(Outcome.CRASHED, detail=detail)
    return None


def _last_words(ended: Ended) -> str:
    lines = (ended.stdout.partition(_MARK)[0] + "\n" + ended.stderr).splitlines()
    said = [line.strip() for line in lines if line.strip() and "[INFO]" not in line]
    return (said[-1][-300:].rstrip(".") if said else f"exit status {ended.status}") + "."


def _with_args(command: Command, *args: str) -> Command:
    return replace(command, argv=(*command.argv, *args))
