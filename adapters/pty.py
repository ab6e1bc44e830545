"""Any agent that lives in a terminal, driven as a person would drive it."""

import re
import time
import uuid
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import pexpect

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
from scate.adapters.process import TurnCutShort
from scate.adapters.program import find_version, make_environment, require_program, split_command
from scate.adapters.pty_description import describe
from scate.adapters.terminal import Terminal, plain
from scate.adapters.transcript import Redactor, Transcript

_PASTE_BEGIN, _PASTE_END, _ENTER = "\x1b[200~", "\x1b[201~", "\r"
_SESSION = re.compile(r"[0-9a-f]{32}")
_RULE = re.compile(r"(\W)\1{3,}")
_CHECK_SECONDS = 120.0
_CAUSES = {
    Outcome.TIMED_OUT: "The agent was not ready again in time. Raise --turn-timeout.",
    Outcome.STALLED: "The agent fell silent without its prompt. Check the option ready.",
    Outcome.CRASHED: "The agent exited.",
    Outcome.EMPTY: "The model did not answer.",
    Outcome.BAD_KEY: "The agent's key was refused. Give it a valid one.",
}


class PtyAgent:
    can_ask = False

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._preset, self._description = describe(options)
        self._options, self._workplace = options, workplace
        self.takes_model = bool(self._preset.model_flag)
        self._words = split_command("pty", options.command or self._preset.command, workplace.root)
        self._env = {
            **make_environment(options, workplace),
            "TERM": "xterm-256color",
            "PROMPT_TOOLKIT_NO_CPR": "1",  # Nobody is there to report the cursor's position.
            **self._preset.env,
            **options.env,
        }
        self._redact = Redactor(self._env)
        self._terminal: Terminal | None = None
        self._session = ""
        self._shown: set[str] = set()
        self._spent = 0.0

    def check(self) -> str:
        if not self._preset.version_flag:
            return Path(self._make_command().argv[0]).name
        ended = process.run(self._make_command(self._preset.version_flag), timeout=_CHECK_SECONDS)
        version = find_version(ended.stdout)
        if ended.status != 0 or not version:
            said = self._redact.last_words(plain(ended.stderr))
            raise AgentUnavailable(f"{self._words[0]} does not start. Install it again. {said}")
        return f"{self._preset.command} {version}"

    def send(self, request: Request) -> Reply:
        started = time.monotonic()
        if request.session and not self._can_continue(request.session):
            return Reply(Outcome.LOST_SESSION, detail="The agent's terminal session has ended.")
        if request.session != self._session or not self._is_live():
            self.close()
            self._session = request.session or uuid.uuid4().hex
        with closing(Transcript(request.transcript, self._env)) as transcript:
            try:
                terminal = self._terminal or self._start()
            except (AgentUnavailable, OSError, pexpect.ExceptionPexpect) as error:
                return Reply(Outcome.CRASHED, detail=f"The agent could not start: {error}")
            terminal.begin(request, transcript, started + request.timeout)
            outcome = self._take_turn(terminal, request)
            terminal.end_turn()
        reply = self._make_reply(outcome, self._redact(plain(terminal.tail)).strip())
        if outcome is not Outcome.DONE:
            self.close()
        return replace(reply, seconds=time.monotonic() - started)

    def ask(self, request: Request) -> Reply:
        return Reply(Outcome.CRASHED, detail="A terminal agent cannot answer side questions.")

    def close(self) -> None:
        terminal, self._terminal = self._terminal, None
        if terminal:
            terminal.close()

    def _is_live(self) -> bool:
        return self._terminal is not None and self._terminal.is_alive()

    def _can_continue(self, session: str) -> bool:
        if session == self._session and self._is_live():
            return True
        is_known = bool(_SESSION.fullmatch(session)) and self._locate_folder(session).is_dir()
        return self._description.resumes and is_known

    def _locate_folder(self, session: str) -> Path:
        return self._workplace.state / "pty" / session

    def _make_command(self, *args: str) -> Command:
        program = require_program(self._words[0], self._env, self._workplace.root)
        return Command((program, *self._words[1:], *args), self._env, self._workplace.root)

    def _start(self) -> Terminal:
        folder = self._locate_folder(self._session)
        folder.mkdir(parents=True, exist_ok=True)
        flag, model = self._preset.model_flag, self._options.model
        chosen = (flag, model) if flag and model else ()
        command = self._make_command(*self._preset.args, *chosen, *self._options.args)
        argv = tuple(word.replace("{session}", str(folder)) for word in command.argv)
        self._terminal = Terminal(replace(command, argv=argv))
        self._shown, self._spent = set(), 0.0
        return self._terminal

    def _take_turn(self, terminal: Terminal, request: Request) -> Outcome:
        try:
            self._await_prompt(terminal)
            terminal.tail = ""
            for line in self._show_files(request.focus):
                self._enter(terminal, plain(line))
                self._shown.add(line)
            self._enter(terminal, self._make_keys(request.text))
        except TurnCutShort as cut_short:
            return cut_short.outcome
        except KeyboardInterrupt:
            return Outcome.INTERRUPTED
        return Outcome.DONE

    def _show_files(self, focus: Focus | None) -> list[str]:
        if focus is None:
            return []
        files = (
            (self._description.show_source, focus.path),
            (self._description.show_tests, focus.test_file),
        )
        lines = [
            command.replace("{path}", path)
            for command, path in files
            if command and path.isprintable() and (self._workplace.root / path).is_file()
        ]
        return [line for line in lines if line not in self._shown]

    def _make_keys(self, instruction: str) -> str:
        """What to type, short of the last Enter. No part of it may act as a key or a command."""
        description = self._description
        text = plain(instruction).strip().expandtabs(4)
        if not text[:1].isalnum():
            text = f"Task: {text}"
        if description.send == "file":
            path = self._locate_folder(self._session) / "instruction.md"
            path.write_text(instruction, encoding="utf-8", errors="replace")
            return description.file_message.replace("{path}", str(path))
        if description.send == "paste":
            return _PASTE_BEGIN + text + _PASTE_END
        lines = [
            f"> {line}" if line.strip() == description.end else line for line in text.split("\n")
        ]
        opening = [description.begin] if description.begin else []
        return _ENTER.join([*opening, *lines, description.end])

    def _enter(self, terminal: Terminal, keys: str) -> None:
        terminal.type(keys)
        # The echo and the prompts for further lines must not pass for the end of the turn.
        terminal.wait(self._description.quiet_seconds, until=lambda: True)
        terminal.tail = ""
        terminal.type(_ENTER)
        self._await_prompt(terminal)

    def _await_prompt(self, terminal: Terminal) -> None:
        ready, confirm = self._description.ready, self._description.confirm
        patterns = [pattern for pattern in (ready, confirm) if pattern]
        while True:
            terminal.wait(
                self._description.quiet_seconds, lambda: any(map(terminal.shows, patterns))
            )
            if not (confirm and terminal.shows(confirm)):
                return
            terminal.type(self._description.answer + _ENTER)

    def _make_reply(self, outcome: Outcome, text: str) -> Reply:
        if outcome is Outcome.DONE:
            outcome = self._judge(text)
        detail = ""
        if outcome not in (Outcome.DONE, Outcome.INTERRUPTED):
            said = self._redact.last_words(_RULE.sub(" ", text))
            detail = f"{_CAUSES.get(outcome, '')} Its last words: {said or 'none'}".strip()
        cost = self._count_cost(text)
        return Reply(outcome, text, self._session, cost, model=self._options.model, detail=detail)

    def _judge(self, text: str) -> Outcome:
        description = self._description
        if description.answered and description.answered.search(text):
            return Outcome.DONE
        failures = (
            (description.bad_key, Outcome.BAD_KEY),
            (description.context_overflow, Outcome.CONTEXT_OVERFLOW),
            (description.rate_limit, Outcome.RATE_LIMIT),
            (description.outage, Outcome.OUTAGE),
        )
        found = (outcome for pattern, outcome in failures if pattern and pattern.search(text))
        return next(found, Outcome.EMPTY if description.answered else Outcome.DONE)

    def _count_cost(self, text: str) -> float | None:
        pattern = self._description.cost
        with suppress(IndexError, TypeError, ValueError):
            total = float(list(pattern.finditer(text) if pattern else ())[-1][1])
            before, self._spent = self._spent, total
            return max(0.0, total - before)
        return None
