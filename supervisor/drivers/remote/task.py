"""What a worker is sent, and what stays behind when that crosses the network."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path

from scate.supervisor.drivers.remote.snapshot import Snapshot
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.model.change import Change
from scate.supervisor.model.remote import Histories, RunRows
from scate.supervisor.settings.keys import may_hold_a_key
from scate.supervisor.settings.model import AgentSettings, Settings
from scate.supervisor.store.store import Store


@dataclass(frozen=True)
class RemoteTask:
    """One run, with all that it needs but the project's environment and the agent."""

    id: str
    snapshot: Snapshot
    targets: tuple[str, ...]
    settings: Settings = field(repr=False)
    history: Histories = field(repr=False)
    """All that the policy knows at the start."""
    templates: Mapping[str, bytes] = field(repr=False)
    specs: tuple[bytes, ...] = field(repr=False)
    """The contents of `requirements.spec`."""
    version: str
    withheld: tuple[str, ...] = ()
    """Variables of the agent's whose values were not sent, so that the worker must have them."""
    rows: RunRows = field(default=RunRows(), repr=False)
    """What earlier tasks did on the same target, from which this one goes on."""
    is_granted: bool = False
    """A campaign has allowed its next turn, whatever the earlier ones cost."""
    is_fallback: bool = False
    """Its agent stands in for another, whose models the settings name."""
    change: Change | None = field(default=None, repr=False)
    """Worked out already, since a snapshot has no history."""


def make_task(
    name: str,
    snapshot: Snapshot,
    targets: Sequence[str],
    settings: Settings,
    history: Histories | None = None,
) -> RemoteTask:
    """Pack a run up. `targets` are as the user names them, and `name` is unique in a pool."""
    files = settings.templates.iterdir() if settings.templates else ()
    templates = {file.name: file.read_bytes() for file in files if file.is_file()}
    specs = tuple(Path(each).read_bytes() for each in settings.requirements.spec)
    return RemoteTask(
        name, snapshot, tuple(targets), settings, history or {}, templates, specs, version("scate")
    )


def read_histories(store: Store, settings: Settings, worth_usd: float | None = None) -> Histories:
    """Read the log of the agent that the settings name, or of each of its rungs."""
    choice = choose_agent(settings)
    learners = choice.rungs.values() or [choice.learner]
    return {learner: tuple(store.read_history(learner, worth_usd)) for learner in learners}


def check_sendable(settings: Settings) -> None:
    """Refuse an agent whose command line would take a key across the network."""
    options = choose_agent(settings).options
    line = " ".join([options.command or "", *options.args])
    if may_hold_a_key(line, settings):
        raise UsageError(
            "The agent's command seems to hold a key, which would be sent to the cluster. "
            "Set it as a variable on each worker, or give --send-env."
        )


def withhold_keys(task: RemoteTask, send_env: bool) -> RemoteTask:
    """Keep only the chosen agent's settings, and of its `env` only the names, unless asked."""
    choice = choose_agent(task.settings)
    withheld: tuple[str, ...] = ()
    own = task.settings.agents.get(choice.name, AgentSettings())
    if not send_env:
        check_sendable(task.settings)
        own, withheld = own.model_copy(update={"env": {}}), tuple(own.env)
    named = task.settings.agent_cmd is None
    chosen = {
        "agents": {choice.name: own},
        "agent": choice.name if named else None,
        "campaign": Settings().campaign,  # of no use to a worker, and its commands may hold keys
    }
    return replace(task, settings=task.settings.model_copy(update=chosen), withheld=withheld)


def fit_to_worker(task: RemoteTask) -> RemoteTask:
    """Give a task this machine's interpreter, and check that the withheld variables are here."""
    if missing := [name for name in task.withheld if name not in os.environ]:
        raise ScateError(
            f"The worker lacks {', '.join(missing)}, which the agent's settings name. "
            "Set it where `dask worker` starts, or give --send-env."
        )
    python = os.environ.get("SCATE_PYTHON")
    if not python and not os.path.isfile(python := task.snapshot.python):
        raise ScateError(
            f"The worker has no {python}. Set SCATE_PYTHON, where `dask worker` starts, "
            "to an interpreter that has the project's dependencies."
        )
    return replace(task, settings=task.settings.model_copy(update={"python": python}))
