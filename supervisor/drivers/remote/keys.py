"""What an errand leaves behind when it crosses the network, and what a worker puts in its place."""

import os
from dataclasses import replace

from scate.supervisor.drivers.remote.task import RemoteTask
from scate.supervisor.engine.agent import choose_agent
from scate.supervisor.errors import ScateError, UsageError
from scate.supervisor.settings.keys import may_hold_a_key
from scate.supervisor.settings.model import AgentSettings, Settings


def check_sendable(settings: Settings) -> None:
    options = choose_agent(settings).options
    line = " ".join([options.command or "", *options.args])
    if may_hold_a_key(line, settings):
        raise UsageError(
            "The agent's command seems to hold a key, which would be sent to the cluster. "
            "Set it as a variable on each worker, or give --send-env."
        )


def for_the_network(errand: RemoteTask, send_env: bool) -> RemoteTask:
    """Only the chosen agent's settings travel, and of its `env` only the names, unless asked."""
    choice = choose_agent(errand.settings)
    withheld: tuple[str, ...] = ()
    own = errand.settings.agents.get(choice.name, AgentSettings())
    if not send_env:
        check_sendable(errand.settings)
        own, withheld = own.model_copy(update={"env": {}}), tuple(own.env)
    named = errand.settings.agent_cmd is None
    chosen = {
        "agents": {choice.name: own},
        "agent": choice.name if named else None,
        "campaign": Settings().campaign,  # of no use to a worker, and its commands may hold keys
    }
    return replace(errand, settings=errand.settings.model_copy(update=chosen), withheld=withheld)


def for_this_worker(errand: RemoteTask) -> RemoteTask:
    if missing := [name for name in errand.withheld if name not in os.environ]:
        raise ScateError(
            f"The worker lacks {', '.join(missing)}, which the agent's settings name. "
            "Set it where `dask worker` starts, or give --send-env."
        )
    python = os.environ.get("SCATE_PYTHON")
    if not python and not os.path.isfile(python := errand.snapshot.python):
        raise ScateError(
            f"The worker has no {python}. Set SCATE_PYTHON, where `dask worker` starts, "
            "to an interpreter that has the project's dependencies."
        )
    return replace(errand, settings=errand.settings.model_copy(update={"python": python}))
