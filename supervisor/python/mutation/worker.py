"""One paused pytest in the project's interpreter, which runs trials on request."""

import json
import os
import select
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from scate.adapters.process import Tree
from scate.supervisor.workspace.launcher import Launcher

START_SECONDS = 600.0
CAN_FORK = sys.platform == "linux"  # macOS's system libraries crash in a fork


class Outcome(StrEnum):
    PASSED = "passed"  # or was skipped
    FAILED = "failed"  # twice running, if there is a mutant
    SHAKY = "shaky"  # failed, and then passed in the same process
    CRASHED = "crashed"
    TIMED_OUT = "timed_out"  # out of CPU time or memory
    BLOCKED = "blocked"  # out of time by the clock
    MISSING = "missing"  # was not collected
    UNFIT = "unfit"  # this route cannot run it truly
    ERROR = "error"


@dataclass(frozen=True)
class Step:
    """What became of importing and collecting, or of one test."""

    test: str
    outcome: Outcome
    facts: Mapping[str, Any]


class Worker:
    def __init__(
        self, launcher: Launcher, tree: Tree, folder: Path, path: str, files: Sequence[str]
    ) -> None:
        folder.mkdir()
        args = [*launcher.pytest_args, "--assert=plain", "--continue-on-collection-errors", "-qq"]
        args += [f"--basetemp={folder / 'tmp'}", *(f"./{file}" for file in files)]
        self._setup = {
            "root": str(launcher.root),
            "path": str(launcher.root / path),
            "args": args,
            "folder": str(folder),
            "note": str(folder / "mutant"),
            "lock": str(folder.parent / "lock"),
            "memory_mb": launcher.memory_mb,
            "fork": CAN_FORK,
        }
        # pytest-django adds this variable to the name of each test database.
        env = {"TOX_PARALLEL_ENV": f"scate{folder.name}"}
        self._command = launcher.command("-m", "scate_probe.mutation_server", env=env)
        self._tree = tree
        self._retired = False
        self._process = self._start()

    def run(self, job: Mapping[str, Any]) -> list[Step]:
        """The steps that began. There is always the first, which is import and collection."""
        if self._retired:
            raise InterruptedError
        if self._process.poll() is not None:
            self._stop()
            self._process = self._start()
        self._send(self._process, job)
        tests = [step["test"] for step in job["steps"]]
        try:
            reply = self._receive(START_SECONDS + 20 * sum(step["wall"] for step in job["steps"]))
            pairs = zip(tests, json.loads(reply), strict=False)
            return [Step(test, Outcome(facts["outcome"]), facts) for test, facts in pairs]
        except ValueError:
            self._process.kill()
            self._process.wait()
            return [Step(tests[0], Outcome.ERROR, {"detail": "the process that ran pytest ended"})]

    def retire(self) -> None:
        """Refuse further jobs. Any thread may call this."""
        self._retired = True
        self._process.kill()

    def close(self) -> None:
        self.retire()
        self._stop()

    def _start(self) -> "subprocess.Popen[bytes]":
        process = subprocess.Popen(
            self._command.argv,
            cwd=self._command.cwd,
            env=self._tree.env(self._command.env),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self._tree.adopt(process.pid)
        self._send(process, self._setup)
        return process

    def _stop(self) -> None:
        with suppress(BrokenPipeError), self._process:
            pass  # closes the pipes and reaps it

    def _send(self, process: "subprocess.Popen[bytes]", message: object) -> None:
        assert process.stdin
        with suppress(BrokenPipeError):  # the reply, or the lack of one, will tell
            process.stdin.write(json.dumps(message).encode() + b"\n")
            process.stdin.flush()

    def _receive(self, seconds: float) -> bytes:
        assert self._process.stdout
        poll = select.poll()
        poll.register(self._process.stdout, select.POLLIN)
        data = b""
        while poll.poll(min(seconds, 2e6) * 1000):
            chunk = os.read(self._process.stdout.fileno(), 1 << 20)
            data += chunk
            last = data.rstrip(b"\n").rpartition(b"\n")[2]  # start-up code may have printed
            if not chunk or (data.endswith(b"\n") and last.startswith(b"[{")):
                return last
        return b""
