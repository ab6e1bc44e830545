"""The process that runs one task, read from standard input, in a scratch SCATE_HOME.

It prints the run's log as lines of JSON. All else that it has to tell is in its store.
"""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from scate.supervisor.drivers.remote.runner import REFUSED
from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.drivers.run import start
from scate.supervisor.engine.conversation import Conversation
from scate.supervisor.errors import ScateError
from scate.supervisor.model.remote import Event
from scate.supervisor.model.serial import from_json
from scate.supervisor.settings.home import scate_home
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import import_rows, seed_history


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a worker may have been ignoring it
    try:
        with suppress(KeyboardInterrupt):
            _run(from_json(RemoteTask, sys.stdin.read()), scate_home())
    except (ScateError, OSError) as error:
        _print_event({"event": REFUSED, "level": "error", "reason": str(error)})


def _run(task: RemoteTask, home: Path) -> None:
    if task.version != version("scate"):
        raise ScateError(f"The worker has scate {version('scate')}. Install {task.version}.")
    top = task.snapshot.unpack(home.parent / "tree")
    with closing(Store(home)) as store:
        for learner, history in task.history.items():
            seed_history(store, learner, history)
    # The task's settings are whole, so the project's own file must add nothing.
    (config := home / "nothing.yaml").touch()
    repo = top / task.snapshot.repo
    settings = _localise_settings(task, top, home)
    adapt = partial(_take_over, task)
    start(task.targets, repo, config, settings, _print_event, adapt=adapt, change=task.change)


def _take_over(task: RemoteTask, conversation: Conversation) -> Conversation:
    """Go on from another worker's rows. Its session and its installed packages stayed behind."""
    engine = conversation.engine
    with engine.store.atomically():
        import_rows(engine.store, engine.run, task.rows)
        if job := engine.last_job():
            if job.pending:
                job = job.with_turn(environment=engine.workspace.project.python.fingerprint())
            engine.save(replace(job.reopen(), session=None))
    granted = engine.store.count_turns(engine.run) + task.is_granted
    budget = replace(engine.budget, granted_turns=granted, is_share=task.is_granted)
    engine = replace(engine, budget=budget)
    return replace(conversation, engine=engine, is_fallback=task.is_fallback)


def _localise_settings(task: RemoteTask, top: Path, home: Path) -> dict[str, Any]:
    snapshot, settings = task.snapshot, task.settings.model_dump(mode="json")
    settings |= {"since": None, "description": None}
    settings["project"] |= {
        "source_roots": snapshot.source_roots,
        "installed_from": task.settings.project.installed_from or snapshot.top,
        # The files were chosen when the snapshot was taken, with git's help.
        "also_copy": [os.path.relpath("*", snapshot.root)],
    }
    settings["requirements"]["spec"] = list(_place_specs(task, top, home))
    if task.settings.templates:
        settings["templates"] = str(folder := home / "templates")
        folder.mkdir()
        for name, content in task.templates.items():
            (folder / name).write_bytes(content)
    return settings


def _place_specs(task: RemoteTask, top: Path, home: Path) -> Iterator[str]:
    """Yield each spec's path. One in the snapshot keeps its place, by which reports name it."""
    given = zip(map(Path, task.settings.requirements.spec), task.specs, strict=True)
    for number, (original, content) in enumerate(given):
        file = top / os.path.relpath(original, task.snapshot.top)
        if not original.is_relative_to(task.snapshot.top) or not file.is_file():
            (file := home / f"{number}-{original.name}").write_bytes(content)
        yield str(file)


def _print_event(event: Event) -> None:
    sys.stdout.write(json.dumps(event, default=str) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
