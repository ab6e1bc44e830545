"""Running a task on this machine, in a process that cannot outlive this one."""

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
from scate.supervisor.drivers.remote.task import RemoteTask, read_histories
from scate.supervisor.model.remote import Event, RemoteProgress, RemoteResult, RunRows
from scate.supervisor.model.serial import to_json
from scate.supervisor.settings.home import cache_folder, scate_home
from scate.supervisor.settings.layers import FROM_ENVIRONMENT
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import count_rows, find_own_run, read_rows
from scate.supervisor.workspace.copy import remove
from scate.supervisor.workspace.locks import hold_lock, read_holder

REFUSED = "refused"
"""The event by which the child says that it could not start."""
TASKS = "errands"
"""The folder of the scratch homes, under the name that releases have left theirs in."""
GRACE_SECONDS = 30.0
"""For an interrupted run to end its agent and to put its records in order."""


def run_task(
    task: RemoteTask, report: Callable[[RemoteProgress], None], cancel: threading.Event
) -> RemoteResult:
    """Run a task, and `report` each line of its log and each call or turn that it stores."""
    if cancel.is_set():
        return RemoteResult(task.id)
    with _make_scratch_home() as home, closing(Store(home)) as store:
        refusal, reported = None, count_rows(store)

        def relay(line: str) -> None:
            nonlocal refusal, reported
            if not (event := _parse_event(line)):
                return
            refusal = event["reason"] if event["event"] == REFUSED else refusal
            with store.atomically():  # as of one moment
                before, reported = reported, count_rows(store)
                rows = _read_checkpoint(store) if reported != before else RunRows()
            if rows or event["level"] != "debug":
                report(RemoteProgress(task.id, event, rows))

        command = _make_command(home)
        ended = process.run(
            command,
            timeout=float("inf"),  # each step of a run has its own limit
            stdin=to_json(task),  # never a file, since the settings may hold keys
            on_line=relay,
            grace=GRACE_SECONDS,
            should_stop=cancel.is_set,
        )
        result = _read_result(task, store, refusal)
    if result.report or result.failure or cancel.is_set():
        return result
    said = Redactor(command.env).last_words(ended.stderr)
    failure = f"Its process ended with status {ended.status}. {said}".strip()
    return replace(result, failure=failure, lost=(ended.status or 0) < 0)


def _make_command(home: Path) -> Command:
    settled = {f"SCATE_{name.upper()}" for name in FROM_ENVIRONMENT}
    env = {name: value for name, value in os.environ.items() if name not in settled}
    argv = (sys.executable, "-P", "-m", "scate.supervisor.drivers.remote.child")
    return Command(argv, env | {"SCATE_HOME": str(home)}, Path.cwd())


def _parse_event(line: str) -> Event | None:
    """Read a line as an event, or as None, since a plug-in may print what it likes."""
    with suppress(ValueError):
        if isinstance(event := json.loads(line), dict) and {"event", "level"} <= event.keys():
            return event
    return None


def _read_checkpoint(store: Store) -> RunRows:
    rows = read_rows(store, find_own_run(store) or "")
    return replace(rows, replies=tuple(row | {"transcript": ""} for row in rows.replies))


def _read_result(task: RemoteTask, store: Store, refusal: str | None) -> RemoteResult:
    if not (run := find_own_run(store)):
        return RemoteResult(task.id, failure=refusal)
    report = store.read_report(run)
    (_, history), *higher = read_histories(store, task.settings).items()
    return RemoteResult(
        task.id,
        failure=report.error if report else refusal,
        report=report,
        jobs=tuple(store.list_jobs(run)),
        rows=read_rows(store, run),
        history=history,
        higher_rungs=dict(higher),
        patch=Path(report.patch).read_bytes() if report and report.patch else b"",
    )


def find_abandoned_tasks() -> list[Path]:
    """List the folders of tasks whose process was killed."""
    locks = scate_home().glob(f"{TASKS}/*/home/lock")
    return [file.parents[1] for file in locks if read_holder(file) is None]


@contextmanager
def _make_scratch_home() -> Iterator[Path]:
    """Make a SCATE_HOME that shares only the cache, which holds nothing that was learned."""
    tasks, cache = scate_home() / TASKS, cache_folder()
    for each in (scate_home(), tasks, cache):
        each.mkdir(mode=0o700, parents=True, exist_ok=True)
    for folder in find_abandoned_tasks():
        with suppress(OSError):  # another may be removing it
            remove(folder)
    home = Path(tempfile.mkdtemp(dir=tasks), "home")
    with hold_lock(home / "unlocked"):
        (home / "unlocked").rename(home / "lock")  # so that no other ever finds it free
        try:
            (home / "cache").symlink_to(cache)
            yield home
        finally:
            remove(home.parent)
