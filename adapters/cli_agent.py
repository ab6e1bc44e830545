"""Drives a headless CLI: one process a turn, the instruction on its input, JSON lines back."""

import errno
import math
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from scate.adapters import process
from scate.adapters.base import (
    AgentOptions,
    AgentUnavailable,
    Command,
    Outcome,
    Reply,
    Request,
    Workplace,
)
from scate.adapters.cli_events import (
    Booking,
    CliSession,
    EventReader,
    Json,
    TurnEnd,
    abridge,
    is_session_id,
    total,
)
from scate.adapters.process import Ended, Ending
from scate.adapters.program import find_version, make_environment, require_program
from scate.adapters.transcript import Redactor

_CHECK_SECONDS = 120.0
_QUIET_SECONDS = 30.0
_ANSWER_SECONDS = 2.0
_EXPLANATIONS = {
    Outcome.EMPTY: "{name} answered with nothing.",
    Outcome.TIMED_OUT: "{name} was still working after {timeout:g} s. "
    "Raise --turn-timeout if it needs longer.",
    Outcome.STALLED: "{name} printed nothing for {idle_timeout:g} s.",
    Outcome.CAPPED: "{name} stopped at its limit of money or steps.",
    Outcome.CRASHED: "{name} failed.",
    Outcome.RATE_LIMIT: "{name} is being rate limited. Try again later.",
    Outcome.USAGE_LIMIT: "{name} has used up its quota. Wait for it to reset, or add credit.",
    Outcome.BAD_KEY: "{name} has no login that the provider accepts. {login}",
    Outcome.OUTAGE: "{name} cannot reach its model. Check the network, or try again later.",
    Outcome.CONTEXT_OVERFLOW: "{name} has run out of context. It needs a new session.",
    Outcome.LOST_SESSION: "{name} cannot find the session to resume. It needs a new one.",
}


@dataclass(frozen=True)
class CliTurn:
    request: Request
    session: CliSession
    read_only: bool
    folder: Path
    """For files that the CLI needs in this turn only."""


@dataclass(frozen=True)
class Launch:
    args: Sequence[str]
    env: Mapping[str, str] = field(default_factory=dict)


class CliAgent(ABC):
    name: str
    package: str
    login: str
    """How to log in, as a sentence."""
    install_script = ""
    """What puts its program in place after npm has unpacked it."""
    grace = 1.0
    can_ask = True

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        options.refuse_extra(self.name)
        self.options = options
        self.workplace = workplace
        self.env = make_environment(options, workplace)
        self._redact = Redactor(self.env)
        self._running: set[_Watcher] = set()

    @abstractmethod
    def launch(self, turn: CliTurn) -> Launch: ...

    @abstractmethod
    def reader(self, turn: CliTurn) -> EventReader: ...

    def check_setup(self) -> None:
        """Raise `AgentUnavailable` if it could not work in this project, or not safely."""
        return

    def lacks_login(self) -> bool:
        """Whether it surely has no login. Overridden where that can be told for free."""
        return False

    def as_text(self, prompt: str) -> str:
        """Keep the CLI from taking any of the prompt for a command."""
        return f"Instruction:\n{prompt}" if prompt.lstrip().startswith(("/", "!")) else prompt

    def check(self) -> str:
        ended = self.query(Launch(["--version"]))
        if ended.status != 0:
            raise AgentUnavailable(
                f"`{self.name} --version` failed: {self._redact.last_words(ended.stderr)} "
                f"{self._advise_install()}"
            )
        if self.lacks_login():
            raise AgentUnavailable(f"{self.name} is not logged in. {self.login}")
        self.check_setup()
        return find_version(ended.stdout) or "unknown version"

    def send(self, request: Request) -> Reply:
        session = CliSession.load(request.session) if request.session else CliSession()
        if session is None:
            return self._make_reply(TurnEnd(Outcome.LOST_SESSION), request)
        return self._take_turn(request, session, read_only=False)

    def ask(self, request: Request) -> Reply:
        reply = self._take_turn(replace(request, mcp_server=()), CliSession(), read_only=True)
        return replace(reply, session=request.session)

    def close(self) -> None:
        for watcher in self._running.copy():
            watcher.is_cancelled = True

    def query(self, launch: Launch, on_line: Callable[[str], None] | None = None) -> Ended:
        """Run the CLI for something that calls no model."""
        try:
            return process.run(self._make_command(launch), timeout=_CHECK_SECONDS, on_line=on_line)
        except OSError as error:
            is_stub = error.errno == errno.ENOEXEC
            fix = f" {self._advise_install()}" if is_stub else ""
            raise AgentUnavailable(f"{self.name} cannot start: {error}.{fix}") from error

    def list_shared_args(self) -> list[str]:
        model = ["--model", self.options.model] if self.options.model else []
        return [*model, *self.options.args]

    def _advise_install(self) -> str:
        if not self.install_script:
            return f"Install it again with `npm install -g {self.package}`."
        return (
            "npm 12 and later skip its install script, which leaves a stub. "
            f'Run: node "$(npm root -g)/{self.package}/{self.install_script}"'
        )

    def _make_command(self, launch: Launch) -> Command:
        fix = f"Install it with `npm install -g {self.package}`, or choose another with --agent."
        program = require_program(self.options.command or self.name, self.env, Path.cwd(), fix)
        return Command((program, *launch.args), {**self.env, **launch.env}, self.workplace.root)

    def _take_turn(self, request: Request, session: CliSession, *, read_only: bool) -> Reply:
        started = time.monotonic()
        self.workplace.state.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix="turn-", dir=self.workplace.state) as folder:
            turn = CliTurn(request, session, read_only, Path(folder))
            reader = self.reader(turn)
            try:
                verdict = self._converse(turn, reader)
            except KeyboardInterrupt:
                verdict = TurnEnd(Outcome.INTERRUPTED)
            except (OSError, AgentUnavailable) as error:
                verdict = TurnEnd(Outcome.CRASHED, str(error))
            booking = reader.book()
        can_resume = is_session_id(booking.session.id) and verdict.outcome != Outcome.LOST_SESSION
        return replace(
            _add_usage(self._make_reply(verdict, request), booking, reader),
            text=self._redact(reader.text),
            session=booking.session.dump() if can_resume else None,
            denied=tuple(abridge(self._redact(each)) for each in dict.fromkeys(reader.denied)),
            seconds=time.monotonic() - started,
        )

    def _converse(self, turn: CliTurn, reader: EventReader) -> TurnEnd:
        watcher = _Watcher(reader, turn.request)
        self._running.add(watcher)
        try:
            ended = process.run(
                self._make_command(self.launch(turn)),
                timeout=turn.request.timeout,
                idle_timeout=turn.request.idle_timeout,
                stdin=self.as_text(turn.request.text),
                on_line=watcher.hear,
                transcript=turn.request.transcript,
                grace=self.grace,
                should_stop=watcher.should_stop,
            )
        finally:
            self._running.discard(watcher)
        verdict = judge(reader, ended)
        was_cut_short = watcher.is_capped and verdict.outcome is not Outcome.DONE
        return TurnEnd(Outcome.CAPPED) if was_cut_short else verdict

    def _make_reply(self, verdict: TurnEnd, request: Request) -> Reply:
        explanation = _EXPLANATIONS.get(verdict.outcome, "").format(
            name=self.name, login=self.login, **vars(request)
        )
        said = self._redact.last_words(verdict.message)
        detail = f"{explanation} It said: {said}" if explanation and said else explanation
        return Reply(verdict.outcome, detail=detail, retry_at=verdict.retry_at)


class _Watcher:
    """Feeds a reader, and says when the turn must end although the CLI goes on."""

    def __init__(self, reader: EventReader, request: Request) -> None:
        self.is_cancelled = self.is_capped = False
        self._reader, self._on_spend = reader, request.on_spend
        self._started = time.monotonic()
        self._quiet_by = self._answer_by = math.inf

    def hear(self, line: str) -> bool:
        if line.startswith("{"):
            self._reader.read(Json.parse(line))
            soon = min(self._quiet_by, time.monotonic() + _QUIET_SECONDS)
            self._quiet_by = soon if self._reader.seems_finished else math.inf
        return self._reader.finished

    def should_stop(self) -> bool:
        reader, now = self._reader, time.monotonic()
        if self._on_spend and not self.is_capped and reader.verdict != TurnEnd(Outcome.DONE):
            so_far = Reply(Outcome.CAPPED, seconds=now - self._started)
            self.is_capped = self._on_spend(_add_usage(so_far, reader.book_so_far(), reader))
            self._answer_by = now + _ANSWER_SECONDS
        # An answer that has been paid for gets a moment to arrive whole.
        is_over = self.is_capped and (not reader.is_answering or now >= self._answer_by)
        return self.is_cancelled or is_over or now >= self._quiet_by


def _add_usage(reply: Reply, booking: Booking, reader: EventReader) -> Reply:
    usage, allowance = booking.usage, reader.allowance
    model = max(usage, key=lambda model: total({model: usage[model]}), default=None)
    reply = replace(reply, cost_usd=booking.cost_usd, tokens=usage, model=model)
    if allowance is None:
        return reply
    used, reset = min(allowance.used, 1.0), allowance.resets_at or None
    return replace(reply, allowance=used, allowance_resets_at=reset, overage=allowance.is_overage)


def judge(reader: EventReader, ended: Ended) -> TurnEnd:
    """Return how a turn ended, once its process is gone."""
    verdict = reader.verdict_at_exit(ended)
    if verdict and verdict.outcome is Outcome.DONE and not reader.text.strip():
        return TurnEnd(Outcome.EMPTY)
    if ended.ending is Ending.EXITED:
        return verdict or TurnEnd(Outcome.CRASHED, f"{ended.stderr} (status {ended.status})")
    # What a CLI says of our own interrupt is no news, but a failure that it was retrying is.
    if verdict and verdict.outcome not in (Outcome.CRASHED, Outcome.INTERRUPTED):
        return verdict
    if ended.ending is Ending.STOPPED:
        return verdict or TurnEnd(Outcome.INTERRUPTED)
    return TurnEnd(Outcome.STALLED if ended.ending is Ending.STALLED else Outcome.TIMED_OUT)
