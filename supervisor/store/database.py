"""Opening the store, noticing damage to it, and bringing an older format up to date."""

import shlex
import sqlite3
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any

from scate.supervisor.errors import ScateError
from scate.supervisor.store.upgrade import move_turns_into_jobs

MIGRATIONS: tuple[tuple[str | Callable[[sqlite3.Connection], None], ...], ...] = (
    ("schema.sql",),
    ("turns.sql", "campaigns.sql", "comparisons.sql", "imported.sql"),
    (move_turns_into_jobs, "engine.sql"),
)
"""The store's format is the number of these steps that it has had."""


class StoreDamaged(ScateError, sqlite3.DatabaseError):
    """The store's file is not as it was written. Nothing that scate can do mends it."""


def _notice_damage(method: Callable[..., Any]) -> Any:
    """Wrap a cursor's method. SQLite meets a damaged page only when some statement needs it."""

    def call(cursor: "_Cursor", *args: Any) -> Any:
        try:
            return method(cursor, *args)
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            name = getattr(error, "sqlite_errorname", "")
            is_unreadable = isinstance(error, UnicodeDecodeError) or str(error) == "malformed JSON"
            if is_unreadable or name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
                raise cursor.connection.describe_damage(str(error)) from None
            raise

    return call


class _Cursor(sqlite3.Cursor):
    connection: "Database"
    execute = _notice_damage(sqlite3.Cursor.execute)
    executemany = _notice_damage(sqlite3.Cursor.executemany)
    fetchone = _notice_damage(sqlite3.Cursor.fetchone)
    fetchall = _notice_damage(sqlite3.Cursor.fetchall)
    __next__ = _notice_damage(sqlite3.Cursor.__next__)


class Database(sqlite3.Connection):
    """A connection whose every statement raises `StoreDamaged` when it meets damage."""

    def __init__(self, file: Path) -> None:
        super().__init__(file, timeout=60)
        self.file, self.text_factory = file, _decode

    def execute(self, *args: Any) -> Any:
        return self.cursor(_Cursor).execute(*args)

    def executemany(self, *args: Any) -> Any:
        return self.cursor(_Cursor).executemany(*args)

    def check(self) -> None:
        """Read every page, so that damage is found before anything is paid for."""
        (finding,) = self.execute("PRAGMA quick_check(1)").fetchone()
        if finding != "ok":
            raise self.describe_damage(finding.splitlines()[-1])

    def describe_damage(self, symptom: str) -> StoreDamaged:
        home = self.file.parent
        aside = shlex.quote(str(home / time.strftime("damaged-%Y%m%d-%H%M%S")))
        return StoreDamaged(
            f"The store {self.file} is damaged ({symptom}). Move it aside, and scate starts a new "
            f"one: `mkdir {aside} && mv {shlex.quote(str(self.file))}* {aside}`. Branches stay, "
            f"and so do the patches in {home}/runs."
        )


def _decode(text: bytes) -> str:
    # The last page of a long value has no structure, so SQLite cannot tell that it was zeroed.
    if text.endswith(b"\0") and text.startswith((b"{", b"\0")):
        raise UnicodeDecodeError("utf-8", text, len(text) - 1, len(text), "it ends in zeros")
    return text.decode()


def connect(home: Path) -> Database:
    file = home / "scate.db"
    try:
        with ExitStack() as on_error:
            home.mkdir(mode=0o700, parents=True, exist_ok=True)
            file.touch(mode=0o600)  # it holds source code
            database = Database(file)
            on_error.callback(database.close)
            with suppress(sqlite3.OperationalError):  # another process is making the same switch
                database.execute("PRAGMA journal_mode = WAL")
            database.execute("PRAGMA foreign_keys = ON")
            _migrate(database)
            on_error.pop_all()
    except StoreDamaged:
        raise
    except (OSError, sqlite3.Error) as error:
        raise ScateError(explain_error(error, home)) from None
    return database


def explain_error(error: Exception, home: Path) -> str:
    """Say why a sound store cannot be used, and what may help."""
    return (
        f"Cannot use the store {home / 'scate.db'}: {error}. Check its permissions and the free "
        "space, or set SCATE_HOME elsewhere."
    )


def _migrate(database: Database) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version == len(MIGRATIONS):
            return  # merely opening the file must not change it, for it may be damaged
        if version > len(MIGRATIONS):
            raise ScateError(
                f"{database.file} was written by a newer scate (format {version}). Upgrade."
            )
        for step in chain(*MIGRATIONS[version:]):
            if callable(step):
                step(database)
                continue
            # Not `executescript`, which would end the transaction.
            for statement in files(__package__).joinpath(step).read_text().split(";\n"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
