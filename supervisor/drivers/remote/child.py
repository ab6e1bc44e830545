"""The process that runs one errand, read from standard input, in a scratch SCATE_HOME.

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

from scate.supervisor.drivers.remote.perform import REFUSED
from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.drivers.run import start
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.engine.conversation import Conversation
from scate.supervisor.errors import ScateError
from scate.supervisor.model.remote import Event, RunRows
from scate.supervisor.model.serial import from_json
from scate.supervisor.settings.home import scate_home
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import adopt, remember


def main() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a worker may have been ignoring it
    try:
        with suppress(KeyboardInterrupt):
            _run(from_json(RemoteTask, sys.stdin.read()), scate_home())
    except (ScateError, OSError) as error:
        _tell({"event": REFUSED, "level": "error", "reason": str(error)})


def _run(errand: RemoteTask, home: Path) -> None:
    if errand.version != version("scate"):
        raise ScateError(f"The worker has scate {version('scate')}. Install {errand.version}.")
    top = errand.snapshot.unpack(home.parent / "tree")
    with closing(Store(home)) as store:
        remember(store, choose_agent(errand.settings).learner, errand.history)
    # The errand's settings are whole, so the project's own file must add nothing.
    (config := home / "nothing.yaml").touch()
    repo = top / errand.snapshot.repo
    settings = _settings(errand, top, home)
    start(errand.targets, repo, config, settings, _tell, adapt=partial(_adopt, errand.rows))


def _adopt(rows: RunRows, conversation: Conversation) -> Conversation:
    """Go on from another worker's rows. Its session stayed behind."""
    engine = conversation.engine
    with engine.store.atomically():
        adopt(engine.store, engine.run, rows)
        if job := engine.last_job():
            engine.save(replace(job.reopen(), session=None))
    return conversation


def _settings(errand: RemoteTask, top: Path, home: Path) -> dict[str, Any]:
    snapshot, settings = errand.snapshot, errand.settings.model_dump(mode="json")
    settings["project"] |= {
        "source_roots": snapshot.source_roots,
        "installed_from": errand.settings.project.installed_from or snapshot.top,
        # The files were chosen when the snapshot was taken, with git's help.
        "also_copy": [os.path.relpath("*", snapshot.root)],
    }
    settings["requirements"]["spec"] = list(_specs(errand, top, home))
    if errand.settings.templates:
        settings["templates"] = str(folder := home / "templates")
        folder.mkdir()
        for name, content in errand.templates.items():
            (folder / name).write_bytes(content)
    return settings


def _specs(errand: RemoteTask, top: Path, home: Path) -> Iterator[str]:
    """One that the snapshot holds keeps its place, by which reports name it."""
    given = zip(map(Path, errand.settings.requirements.spec), errand.specs, strict=True)
    for number, (original, content) in enumerate(given):
        file = top / os.path.relpath(original, errand.snapshot.top)
        if not original.is_relative_to(errand.snapshot.top) or not file.is_file():
            (file := home / f"{number}-{original.name}").write_bytes(content)
        yield str(file)


def _tell(event: Event) -> None:
    sys.stdout.write(json.dumps(event, default=str) + "\n")
    sys.stdout.flush()


if __name__ == "__main__":
    main()
