"""Reads the JSON lines that agent CLIs print. Nothing in a line can make it raise."""

import json
import math
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import astuple, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from scate.adapters.base import Outcome, Tokens
from scate.adapters.process import Ended

Usage = Mapping[str, Tokens]
"""Tokens by model."""

UNNAMED_MODEL = "default"
NEARLY_SPENT = 0.98
"""The share of an allowance past which the next request may run into overage."""
MOST_DENIALS = 50
_LARGEST_NUMBER = 2**53


@dataclass(frozen=True)
class Json:
    """A JSON value in which whatever is missing, or of another type, reads as empty."""

    value: object = None

    @classmethod
    def parse(cls, text: str) -> "Json":
        try:
            return cls(json.loads(text))
        except (ValueError, RecursionError):
            return cls()

    def __getitem__(self, key: str) -> "Json":
        return Json(self.value.get(key) if isinstance(self.value, dict) else None)

    def __bool__(self) -> bool:
        return bool(self.value)

    def __iter__(self) -> Iterator["Json"]:
        return map(Json, self.value if isinstance(self.value, list) else ())

    def items(self) -> list[tuple[str, "Json"]]:
        return [(key, self[key]) for key in (self.value if isinstance(self.value, dict) else ())]

    @property
    def text(self) -> str:
        # JSON can spell half a surrogate pair, which no file or database would take.
        return self.value.encode(errors="replace").decode() if isinstance(self.value, str) else ""

    @property
    def number(self) -> float:
        value = self.value
        return value if isinstance(value, int | float) and 0 <= value < _LARGEST_NUMBER else 0

    @property
    def count(self) -> int:
        return math.floor(self.number)


class SessionFile:
    """A CLI's own record of a session, read while it grows."""

    def __init__(self, folder: Path, pattern: str) -> None:
        self._folder, self._pattern = folder, pattern
        self._read_to: dict[Path, int] = {}

    def read_new(self) -> Iterator[Json]:
        """Yield the whole lines that have been added since the last call."""
        self._read_to = self._read_to or dict.fromkeys(sorted(self._folder.glob(self._pattern)), 0)
        for path in self._read_to:
            with suppress(OSError), path.open("rb") as file:
                file.seek(self._read_to[path])
                while (line := file.readline()).endswith(b"\n"):
                    self._read_to[path] = file.tell()
                    yield Json.parse(line.decode(errors="replace"))


@dataclass(frozen=True)
class CliSession:
    """What `Reply.session` holds. Some CLIs report totals for a whole session, not for a turn."""

    id: str = ""
    cost_usd: float = 0.0
    usage: Usage = field(default_factory=dict)
    behind: bool = False
    """A turn died since these totals were reported, and it has been booked."""

    def dump(self) -> str:
        usage = {model: astuple(tokens) for model, tokens in self.usage.items()}
        return json.dumps({**vars(self), "usage": usage})

    @classmethod
    def load(cls, text: str) -> "CliSession | None":
        saved = Json.parse(text)
        if not is_session_id(saved["id"].text):
            return None
        usage = {
            model: Tokens(*[n.count for n in row][:4]) for model, row in saved["usage"].items()
        }
        return cls(saved["id"].text, saved["cost_usd"].number, usage, bool(saved["behind"]))


def is_session_id(text: str) -> bool:
    """Whether it is safe in a command line and in a file name."""
    return bool(re.fullmatch(r"\w[\w-]{0,127}", text))


@dataclass(frozen=True)
class TurnEnd:
    outcome: Outcome
    message: str = ""
    retry_at: float | None = None


@dataclass(frozen=True)
class Booking:
    session: CliSession
    usage: Usage
    cost_usd: float | None = None


@dataclass(frozen=True, order=True)
class Allowance:
    """One window of a subscription, such as five hours or a week."""

    used: float
    resets_at: float
    is_extensible: bool
    """Whether the account is charged for more, rather than refused."""

    @property
    def is_overage(self) -> bool:
        is_current = not self.resets_at or self.resets_at > time.time()
        return self.is_extensible and self.used >= NEARLY_SPENT and is_current


class EventReader(ABC):
    """Follows one turn's events."""

    def __init__(self, session: CliSession, on_activity: Callable[[str], None] | None) -> None:
        self.session = session
        self.session_id = ""
        self.started = datetime.now(UTC).isoformat()
        """It sorts with the times in a session's file."""
        self.text = ""
        self.verdict: TurnEnd | None = None
        """How the turn stands. A failure that the CLI is retrying holds until the model answers."""
        self.finished = False
        self.seems_finished = False
        """For a CLI with no closing event: it has finished, unless it soon says more."""
        self.allowance: Allowance | None = None
        """The window that is nearest to its limit."""
        self.denied: list[str] = []
        self._on_activity = on_activity
        self._text_before_tool = ""

    @property
    def is_answering(self) -> bool:
        """Whether the model has said something since it last used a tool."""
        return self.text != self._text_before_tool

    @abstractmethod
    def read(self, event: Json) -> None: ...

    @abstractmethod
    def book(self) -> Booking:
        """Return what this turn alone used, and the session to resume."""

    def book_so_far(self) -> Booking:
        """Return what a turn that is still going on has used. It is asked many times a second."""
        return self.book()

    def verdict_at_exit(self, ended: Ended) -> TurnEnd | None:
        """Return how the turn ended. Overridden where the exit status says what no event did."""
        return self.verdict

    def finish(self, verdict: TurnEnd) -> None:
        self.verdict, self.finished = verdict, True

    def note_retry(self, verdict: TurnEnd) -> None:
        """Note a failure that the CLI will retry. None mends a bad key, so that ends the turn."""
        if not self.finished:
            self.verdict, self.finished = verdict, verdict.outcome is Outcome.BAD_KEY

    def note_tool(self, name: str, subject: str) -> None:
        self._text_before_tool = self.text
        if self._on_activity:
            self._on_activity(abridge(f"{name} {subject}"))

    def note_denial(self, command: str) -> None:
        if command and len(self.denied) < MOST_DENIALS:
            self.denied.append(command)


def abridge(text: str) -> str:
    """Return the start of what an agent typed, on one line that is safe in a terminal."""
    return "".join(filter(str.isprintable, " ".join(text[:500].split())))


def add_usage(usage: Usage, more: Usage) -> Usage:
    return _combine(usage, more, 1)


def subtract_usage(before: Usage, now: Usage) -> Usage:
    return _combine(now, before, -1)


def total(usage: Usage) -> int:
    return sum(sum(astuple(tokens)) for tokens in usage.values())


def _combine(left: Usage, right: Usage, sign: int) -> Usage:
    result = {}
    for model in {**left, **right}:
        pairs = zip(*(astuple(side.get(model, Tokens())) for side in (left, right)), strict=True)
        result[model] = Tokens(*(max(0, a + sign * b) for a, b in pairs))
    return {model: tokens for model, tokens in result.items() if tokens != Tokens()}
