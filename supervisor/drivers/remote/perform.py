"""Running an errand on this machine, in a process that cannot outlive this one."""

import fcntl
import json
import os
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from scate.adapters import process
from scate.adapters.base import Command
from scate.adapters.transcript import Redactor
from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.model.remote import Event, RemoteProgress, RemoteResult, RunRows
from scate.supervisor.model.serial import from_json, to_json
from scate.supervisor.model.work import FinalTests
from scate.supervisor.settings.home import cache_folder, scate_home
from scate.supervisor.settings.load import FROM_ENVIRONMENT
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import count_rows, own_run, records_of, spending
from scate.supervisor.workspace.copy import remove

REFUSED = "refused"
"""The event by which the child says that it could not start."""
GRACE_SECONDS = 30.0
"""For an interrupted run to end its agent and to put its records in order."""


def perform(
    errand: RemoteTask, tell: Callable[[RemoteProgress], None], recall: threading.Event
) -> RemoteResult:
    """`tell` hears of each line of the log, and at once of any change in what has been spent."""
    if recall.is_set():
        return RemoteResult(errand.id)
    with _scratch_home() as home, closing(Store(home)) as store:
        events: list[Event] = []
        told = count_rows(store)

        def hear(line: str) -> None:
            nonlocal told
            if not (event := _event(line)):
                return
            is_kept, now = event["level"] != "debug", count_rows(store)
            if is_kept:
                events.append(event)
            if is_kept or now != told:
                rows, told = _checkpoint(store) if now != told else RunRows(), now
                tell(RemoteProgress(errand.id, *spending(store), event, rows))

        command = _command(home)
        ended = process.run(
            command,
            timeout=float("inf"),  # each step of a run has its own limit
            stdin=to_json(errand),  # never a file, since the settings may hold keys
            on_line=hear,
            grace=GRACE_SECONDS,
            should_stop=recall.is_set,
        )
        receipt = _receipt(errand, store, events)
    if receipt.report or receipt.failure or recall.is_set():
        return receipt
    said = Redactor(command.env).last_words(ended.stderr)
    failure = f"Its process ended with status {ended.status}. {said}".strip()
    return replace(receipt, failure=failure, lost=(ended.status or 0) < 0)


def _command(home: Path) -> Command:
    settled = {f"SCATE_{name.upper()}" for name in FROM_ENVIRONMENT}
    env = {name: value for name, value in os.environ.items() if name not in settled}
    argv = (sys.executable, "-P", "-m", "scate.supervisor.drivers.remote.child")
    return Command(argv, env | {"SCATE_HOME": str(home)}, Path.cwd())


def _event(line: str) -> Event | None:
    """A plug-in may print what it likes."""
    with suppress(ValueError):
        if isinstance(event := json.loads(line), dict) and {"event", "level"} <= event.keys():
            return event
    return None


def _checkpoint(store: Store) -> RunRows:
    with store.atomically():  # as of one moment
        rows = records_of(store, own_run(store) or "")
    return replace(rows, replies=tuple(row | {"transcript": ""} for row in rows.replies))


def _receipt(errand: RemoteTask, store: Store, events: list[Event]) -> RemoteResult:
    refusal = next((each["reason"] for each in events if each["event"] == REFUSED), None)
    if not (run := own_run(store)):
        return RemoteResult(errand.id, failure=refusal)
    report = store.report(run)
    (final,) = store.db.execute("SELECT final FROM runs WHERE id = ?", [run]).fetchone()
    return RemoteResult(
        errand.id,
        *spending(store),
        failure=report.error if report else refusal,
        report=report,
        final=final and from_json(FinalTests, final),
        jobs=tuple(store.jobs(run)),
        records=records_of(store, run),
        history=tuple(store.history(choose_agent(errand.settings).learner)),
        events=tuple(events),
        patch=Path(report.patch).read_bytes() if report and report.patch else b"",
    )


def abandoned_errands() -> Iterator[Path]:
    """The folders of those whose process was killed."""
    for file in scate_home().glob("errands/*/home/lock"):
        with suppress(OSError), file.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            yield file.parents[1]


@contextmanager
def _scratch_home() -> Iterator[Path]:
    """It shares only this machine's cache, which holds nothing that was learned."""
    errands, cache = scate_home() / "errands", cache_folder()
    for each in (scate_home(), errands, cache):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in abandoned_errands():
        with suppress(OSError):  # another may be removing it
            remove(folder)
    home = Path(tempfile.mkdtemp(dir=errands), "home")
    home.mkdir()
    with (home / "unlocked").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        (home / "unlocked").rename(home / "lock")  # so that no other ever finds it free
        try:
            (home / "cache").symlink_to(cache)
            yield home
        finally:
            remove(home.parent)
