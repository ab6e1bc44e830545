"""Two agents: one records a model's session, and the other plays it back.

Neither reports a cost, so scate prices the recorded seconds. A replay then gives the policy the
same figures as the recording did, and the policy makes the same choices.
"""

import os
import sys
import threading
from dataclasses import asdict, dataclass
from pathlib import Path

import yaml

from scate.adapters.base import AgentOptions, Outcome, Reply, Request, Workplace
from scate.adapters.throwaway import ask_in_copy
from scate.supervisor.errors import ScateError

RECORDING = Path(__file__).with_name("lending.yaml")
INSTRUCTION = "instruction"
RECORD_AGAIN = (
    "scate no longer chooses as it did when the session was recorded. "
    "examples/replay/README.md says how to record it again."
)


@dataclass(frozen=True)
class Asked:
    """What tells a request from the others, whatever its wording."""

    kind: str
    target: str
    arm: str
    turns_done: int

    def __str__(self) -> str:
        return f"{self.kind} of {self.arm} on {self.target} (turns done: {self.turns_done})"


def identify(request: Request, *, is_question: bool) -> Asked:
    """Questions that are put at once come in any order, but their transcripts are numbered."""
    kind = f"question {int(request.transcript.suffix[1:]) + 1}" if is_question else INSTRUCTION
    focus = request.focus
    return Asked(kind, focus.path, focus.arm, focus.seed)  # the seed, 0, and one for each turn


class Replay:
    can_ask = True

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._root, self._lock = workplace.root, threading.Lock()
        self._left = yaml.safe_load(RECORDING.read_bytes())

    def check(self) -> str:
        return "a strong model's recorded session; scate's measuring and checking are live"

    def send(self, request: Request) -> Reply:
        return self._play(identify(request, is_question=False))

    def ask(self, request: Request) -> Reply:
        return self._play(identify(request, is_question=True))

    def close(self) -> None:
        pass

    def _play(self, asked: Asked) -> Reply:
        with self._lock:
            may_come = self._left[:1] if asked.kind == INSTRUCTION else self._left
            exchange = next((e for e in may_come if Asked(**e["asked"]) == asked), None)
            if exchange is None:
                due = f"the {Asked(**self._left[0]['asked'])}" if self._left else "nothing"
                raise ScateError(f"The replay got the {asked}, but has {due} next. {RECORD_AGAIN}")
            self._left.remove(exchange)
        for path, text in exchange["files"].items():
            file = self._root / path
            if text is None:
                file.unlink()
            else:
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text, encoding="utf-8")
        return make_reply(exchange)


class Recorder:
    """Relays instructions to `$MAILBOX` and questions to `$QUESTION_BOX`, and writes down all."""

    can_ask = True

    def __init__(self, options: AgentOptions, workplace: Workplace) -> None:
        self._workplace, self._lock = workplace, threading.Lock()
        self._exchanges = []

    def check(self) -> str:
        return "relay"

    def send(self, request: Request) -> Reply:
        return self._record(request, self._workplace.root)

    def ask(self, request: Request) -> Reply:
        return ask_in_copy(self._workplace, lambda copy: self._record(request, copy))

    def close(self) -> None:
        pass

    def _record(self, request: Request, folder: Path) -> Reply:
        from relay import post  # in benchmarks/, which a replay does not need

        is_question, before = folder != self._workplace.root, read_files(folder)
        mailbox = Path(os.environ["QUESTION_BOX" if is_question else "MAILBOX"])
        said, seconds = post(mailbox, folder, request.text)
        after = before if is_question else read_files(folder)
        changed = sorted({path for path, _ in before.items() ^ after.items()})
        exchange = {
            "asked": asdict(identify(request, is_question=is_question)),
            "seconds": round(seconds, 1),
            "reply": said.replace(str(folder), ".").replace(sys.prefix, ".venv"),
            "files": {path: after.get(path) for path in changed},
        }
        with self._lock:
            self._exchanges.append(exchange)
            text = yaml.dump(self._exchanges, Dumper=BlockDumper, sort_keys=False)
            RECORDING.write_text(text, encoding="utf-8")
        return make_reply(exchange)


def make_reply(exchange: dict) -> Reply:
    return Reply(Outcome.DONE, exchange["reply"], session="replay", seconds=exchange["seconds"])


def read_files(root: Path) -> dict[str, str]:
    """Read the project, without caches and hidden files."""
    paths = (file.relative_to(root) for file in root.rglob("*") if file.is_file())
    return {
        str(path): (root / path).read_text(encoding="utf-8")
        for path in paths
        if not any(part.startswith((".", "__pycache__")) for part in path.parts)
    }


class BlockDumper(yaml.SafeDumper):
    """Writes text of several lines as it stands."""

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
