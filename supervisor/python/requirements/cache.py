"""What judges have found, kept on disk under a digest of all that it depends on."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from scate.supervisor.python.mutation.fingerprint import digest

MOST_VERDICTS = 200_000


@dataclass(frozen=True)
class Verdicts:
    """A key is a tuple of text and numbers. A fault of the disk is a miss, never an error."""

    folder: Path
    """Tests must be unable to write to it."""

    def get(self, key: tuple[object, ...]) -> Any:
        """None if nothing is known."""
        with self._opened() as db:
            query = "select value from verdicts where key = ?"
            if db and (row := db.execute(query, [digest(*key)]).fetchone()):
                return json.loads(row[0])
        return None

    def put(self, key: tuple[object, ...], value: object) -> None:
        """`value` is anything that JSON can hold. The oldest entries make room."""
        with self._opened() as db:
            if db:
                row = digest(*key), json.dumps(value)
                newest = db.execute("insert or replace into verdicts values (?, ?)", row).lastrowid
                db.execute("delete from verdicts where rowid <= ? - ?", (newest, MOST_VERDICTS))

    @contextmanager
    def _opened(self) -> Iterator[sqlite3.Connection | None]:
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            db = sqlite3.connect(self.folder / "requirements.db", isolation_level=None)
        except (OSError, sqlite3.Error):
            yield None
            return
        with closing(db), suppress(sqlite3.Error):
            with suppress(sqlite3.Error):
                db.execute("pragma synchronous = off")
                db.execute("create table if not exists verdicts (key text primary key, value text)")
            yield db
