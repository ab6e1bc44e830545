"""Any command as an agent: started once a turn, with the instruction on standard input."""

import os
import shlex
import threading
import time
from pathlib import Path

from pydantic import BaseModel

from scate.adapters import process
from scate.adapters.base import (
    COMMON_EFFORTS,
    AgentOptions,
    AgentUnavailable,
    Command,
    Outcome,
    Reply,
    Request,
    Workplace,
)
from scate.adapters.extras import read_extras
from scate.adapters.process import Ended, Ending
from scate.adapters.program import make_environment
from scate.adapters.shell_words import anchor_paths, list_programs
from scate.adapters.throwaway import ask_in_copy
from scate.adapters.transcript import Redactor

_SHELL = "/bin/sh"
_GRACE_SECONDS = 1.0
_CHECK_SECONDS = 30.0
_SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".rb", ".pl")


class _CommandOptions(BaseModel):
    answers_questions: bool = False


class CommandAgent:
    efforts = COMMON_EFFORTS

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self.can_ask = read_extras("command", options, _CommandOptions).answers_questions
        if not options.command or not options.command.strip():
            raise AgentUnavailable("The agent's command is empty. Give one with --agent-cmd.")
        self._typed = " ".join([options.command, *map(shlex.quote, options.args)])
        self._start = Path.cwd()
        self._workplace = workplace
        chosen = {"SCATE_MODEL": options.model or "", "SCATE_EFFORT": options.effort or ""}
        # A scate that the command starts would refuse a ladder beside that model.
        self._env = make_environment(options, workplace) | chosen | {"SCATE_LADDER": ""}
        self._closed = threading.Event()

    def check(self) -> str:
        line = anchor_paths(self._typed, self._start, self._workplace.root)
        syntax = self._run_shell("-n", "-c", line)
        if syntax.status != 0:
            raise AgentUnavailable(
                f"The shell cannot read the agent's command: {syntax.stderr.strip()}. "
                "Correct --agent-cmd."
            )
        # Only the first command is checked, since later ones may depend on what it does.
        words = next(list_programs(line), [])
        for word in words:
            if not word.is_script and not self._can_run(word.text):
                raise AgentUnavailable(
                    f"The agent's command {word.text!r} is not on PATH and is not an executable "
                    "file. Correct --agent-cmd."
                )
            if word.text.endswith(_SCRIPT_SUFFIXES) and word.is_script:
                self._require_script(word.text)
        # Never an argument, which may be a key.
        return Path(words[0].text).name if words else Path(_SHELL).name

    def send(self, request: Request) -> Reply:
        return self._run(request, self._workplace.root)

    def ask(self, request: Request) -> Reply:
        """Answer in a copy that is thrown away, since nothing keeps a command from writing."""
        return ask_in_copy(self._workplace, lambda copy: self._run(request, copy))

    def close(self) -> None:
        self._closed.set()

    def _can_run(self, program: str) -> bool:
        if "/" in program:
            path = self._workplace.root / program
            return path.is_file() and os.access(path, os.X_OK)
        return self._run_shell("-c", 'command -v -- "$0"', program).status == 0

    def _require_script(self, script: str) -> None:
        if not (self._workplace.root / script).exists():
            raise AgentUnavailable(
                f"The agent's script {script!r} does not exist. Correct --agent-cmd."
            )

    def _run_shell(self, *args: str) -> Ended:
        command = Command((_SHELL, *args), self._env, self._workplace.root)
        return process.run(command, timeout=_CHECK_SECONDS)

    def _run(self, request: Request, folder: Path) -> Reply:
        focus = request.focus
        env = {
            **self._env,
            "PWD": str(folder),
            "SCATE_TEST_COMMAND": self._workplace.test_command,
            "SCATE_TARGET": focus.path if focus else "",
            "SCATE_TEST_FILE": focus.test_file if focus else "",
            "SCATE_ARM": focus.arm if focus else "",
            "SCATE_QUESTION": "" if folder == self._workplace.root else "1",
        }
        line, started = anchor_paths(self._typed, self._start, folder), time.monotonic()
        try:
            ended = process.run(
                Command((_SHELL, "-c", line), env, folder),
                timeout=request.timeout,
                stdin=request.text,
                transcript=request.transcript,
                grace=_GRACE_SECONDS,
                should_stop=self._closed.is_set,
            )
        except KeyboardInterrupt:
            return Reply(Outcome.INTERRUPTED, seconds=time.monotonic() - started)
        except OSError as error:
            return Reply(Outcome.CRASHED, detail=f"The command could not start: {error}")
        redact = Redactor(env)
        outcome, detail = _judge(ended, redact.last_words(ended.stderr), request)
        return Reply(outcome, redact(ended.stdout).strip(), seconds=ended.seconds, detail=detail)


def _judge(ended: Ended, said: str, request: Request) -> tuple[Outcome, str]:
    if ended.ending is Ending.STOPPED:
        return Outcome.INTERRUPTED, ""
    if ended.ending is Ending.TIMED_OUT:
        return Outcome.TIMED_OUT, (
            f"The command was still running after {request.timeout:g} s. "
            "Raise --turn-timeout if it needs longer."
        )
    if ended.status != 0:
        return Outcome.CRASHED, f"The command exited with status {ended.status}. {said}".strip()
    return Outcome.DONE, ""
