"""What an agent wrote, kept until it has been judged, so that a kill wastes no answered turn."""

import json
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scate.adapters.base import Reply
from scate.supervisor.arms.base import Offer
from scate.supervisor.engine.choose import Decision
from scate.supervisor.engine.instruct import Answer
from scate.supervisor.engine.learn import learn
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.verify import verify
from scate.supervisor.model.job import Job
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.workspace.copy import PrivateCopy

MOST_BYTES = 16 << 20


@dataclass(frozen=True)
class Drafts:
    """In files, not the store, since what has not been through the gates may hold a key."""

    folder: Path

    def keep(self, turn: int, reply: Reply, copy: PrivateCopy) -> None:
        """If it cannot be kept, the worst that can follow is that the turn is taken again."""
        paths = copy.changed()
        with suppress(OSError):
            if sum(_size(copy.root / path) for path in paths) <= MOST_BYTES:
                self.folder.mkdir(exist_ok=True)
                read = {path: copy.read(path) for path in paths}
                files = {path: None if data is None else data.hex() for path, data in read.items()}
                self._file(turn).write_text(json.dumps([to_json(reply), files]))

    def drop(self, turn: int) -> None:
        self._file(turn).unlink(missing_ok=True)

    def judge(self, run: Run, job: Job) -> Reply | None:
        """Finish the target's last turn, if it was answered. Its offer is no longer known."""
        if not (found := CampaignLedger(run.store, run.id).open_turn(job.target.label)):
            return None
        turn, choice = found
        try:
            said, files = json.loads(self._file(turn).read_text())
        except (OSError, ValueError):  # none, or cut short
            return None
        reply = from_json(Reply, said)
        contents = {
            path: None if data is None else bytes.fromhex(data) for path, data in files.items()
        }
        run.workspace.copy.stage(contents)
        answer = Answer(reply, run.store.turn_cost(turn), session=None)
        learn(run, job, Decision(turn, choice, Offer("", {})), answer, verify(run, job, answer))
        return reply

    def _file(self, turn: int) -> Path:
        return self.folder / str(turn)


def _size(file: Path) -> int:
    return file.stat().st_size if file.is_file() else 0
