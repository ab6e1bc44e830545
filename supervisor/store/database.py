"""Opening the store, and bringing an older format up to date."""

import sqlite3
from collections.abc import Callable
from contextlib import suppress
from importlib.resources import files
from itertools import chain
from pathlib import Path

from scate.supervisor.errors import ScateError
from scate.supervisor.store.upgrade import move_turns_into_jobs

MIGRATIONS: tuple[tuple[str | Callable[[sqlite3.Connection], None], ...], ...] = (
    ("schema.sql",),
    ("turns.sql", "campaigns.sql", "comparisons.sql", "imported.sql"),
    (move_turns_into_jobs, "engine.sql"),
)
"""The store's format is the number of these steps that it has had."""


def connect(home: Path) -> sqlite3.Connection:
    file = home / "scate.db"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(mode=0o600)  # it holds source code
        database = sqlite3.connect(file, timeout=60)
        with suppress(sqlite3.OperationalError):  # another process is making the same switch
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA foreign_keys = ON")
        _migrate(database, file)
    except (OSError, sqlite3.Error) as error:
        raise ScateError(explain_error(error, home)) from None
    return database


def explain_error(error: Exception, home: Path) -> str:
    """Say what is wrong with the store, and how to go on without losing it."""
    file = home / "scate.db"
    if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return (
            f"The store {file} is damaged ({error}). Move it aside, with any scate.db-wal beside "
            f"it, and scate starts a new one. Branches stay, and so do the patches in {home}/runs."
        )
    return (
        f"Cannot use the store {file}: {error}. Check its permissions and the free space, or set "
        "SCATE_HOME elsewhere."
    )


def _migrate(database: sqlite3.Connection, file: Path) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > len(MIGRATIONS):
            raise ScateError(f"{file} was written by a newer scate (format {version}). Upgrade.")
        for step in chain(*MIGRATIONS[version:]):
            if callable(step):
                step(database)
                continue
            # Not `executescript`, which would end the transaction.
            for statement in files(__package__).joinpath(step).read_text().split(";\n"):
                database.execute(statement)
        database.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
