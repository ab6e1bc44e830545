"""Workers on a Dask cluster. They share no disk, so a task there is the rest of a target."""

import secrets
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from scate.adapters.base import Reply
from scate.supervisor.drivers.campaign.pool import WorkerMessage, WorkerResult, WorkerTask
from scate.supervisor.drivers.remote.pool import open_pool
from scate.supervisor.drivers.remote.runner import GRACE_SECONDS
from scate.supervisor.drivers.remote.snapshot import Snapshot, take_snapshot
from scate.supervisor.drivers.remote.task import make_task, read_histories
from scate.supervisor.engine.cost import charge_time
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.remote import RemoteProgress, RemoteResult
from scate.supervisor.model.serial import from_json
from scate.supervisor.model.survey import Survey
from scate.supervisor.model.turn import UNAVAILABLE
from scate.supervisor.settings.model import Settings
from scate.supervisor.store.history import turn_id
from scate.supervisor.store.store import Store
from scate.supervisor.store.transfer import import_rows, read_rows
from scate.supervisor.workspace.workspace import Workspace


@dataclass
class _Submitted:
    number: int
    task: WorkerTask
    turns: int
    """How many the target had taken before, and how many calls."""
    calls: int
    sent: float
    heard: float
    """When its rows last came."""


class ClusterWorkers:
    """A target's rows go out with its task, and come back after each call and each turn."""

    def __init__(
        self, store: Store, workspace: Workspace, survey: Survey, settings: Settings
    ) -> None:
        self._store, self._run, self._project = store, workspace.run, workspace.project
        self._snapshot, self._stack = _snapshot_copy(workspace), ExitStack()
        self._submitted: dict[str, _Submitted] = {}
        self._change = survey.change
        labels, own = tuple(each.label for each in survey.targets), settings.campaign
        requirements = settings.requirements.model_copy(update={"shared_with": labels})
        # All sound tests come back, since they are compacted together at the end.
        self._settings = settings.model_copy(update={"requirements": requirements, "keep": "all"})
        self._pool = self._stack.enter_context(open_pool(own.scheduler, own.workers, own.send_env))

    @property
    def size(self) -> int:
        return self._pool.size

    def submit(self, number: int, task: WorkerTask) -> None:
        store, run, agent = self._store, self._run, task.agent
        command = agent.options.command if agent.name == "command" else None
        chosen = {"agent": None if command else agent.name, "agent_cmd": command}
        models = {"model": None if agent.ladder else agent.options.model, "ladder": agent.ladder}
        settings = self._settings.model_copy(update={**chosen, **models, "budget": task.limit})
        rows, job = read_rows(store, run, task.label), store.read_job(run, task.label)
        # The target's own turns travel as rows, so they must not be learned from twice.
        episode = turn_id(run, rows.turns[0]["id"]) if rows.turns else ""
        history = {
            learner: tuple(each for each in known if each.episode != episode)
            for learner, known in read_histories(store, settings, settings.reward.worth_usd).items()
        }
        name, target = f"{run}-{secrets.token_hex(4)}", self._project.spell(task.label)
        remote = make_task(name, self._snapshot, [target], settings, history)
        remote = replace(remote, rows=rows, change=self._change)
        self._pool.submit(replace(remote, is_granted=True, is_fallback=task.is_fallback))
        now, turns = time.monotonic(), len(job.turns) if job else 0
        self._submitted[name] = _Submitted(number, task, turns, len(rows.replies), now, now)

    def poll(self, timeout: float) -> list[tuple[int, WorkerMessage]]:
        if (message := self._pool.poll(timeout)) is None:
            return []
        submitted = self._submitted[message.task]
        self._store_rows(submitted, message)
        if isinstance(message, RemoteProgress):
            is_its_own = message.event["event"] in ("started", "delivered")
            return [] if is_its_own else [(submitted.number, message.event)]
        del self._submitted[message.task]
        job = self._store.read_job(self._run, submitted.task.label)
        return [(submitted.number, _summarise(submitted, message, job))]

    def interrupt(self) -> None:
        self._pool.interrupt()

    def close(self) -> None:
        give_up = time.monotonic() + 2 * GRACE_SECONDS
        with self._stack, suppress(ScateError):  # without its scheduler, it is still delivered
            self.interrupt()
            while self._submitted and time.monotonic() < give_up:
                self.poll(1.0)

    def _store_rows(self, submitted: _Submitted, message: RemoteProgress | RemoteResult) -> None:
        """Take in the target's rows as they come, so that a death loses only the turn under way."""
        store, settings, now = self._store, self._settings, time.monotonic()
        if message.rows:
            import_rows(store, self._run, message.rows)
            submitted.heard = now
        elif isinstance(message, RemoteResult) and submitted.heard > submitted.sent:
            # Its worker died, and an open call may have gone on until now.
            usd = charge_time(min(now - submitted.heard, settings.turn_timeout), settings.reward)
            store.raise_estimate(store.find_last_call(self._run, submitted.task.label), usd)


def _snapshot_copy(workspace: Workspace) -> Snapshot:
    """Take a snapshot of the private copy, since the user may have edited the checkout."""
    project, copy = workspace.project, workspace.copy
    repo = copy.top / project.checkout.repo.relative_to(project.checkout.top)
    there = replace(project.checkout, top=copy.top, repo=repo)
    taken = take_snapshot(replace(project, checkout=there, root=copy.root))
    return replace(taken, top=str(project.checkout.top))


def _summarise(submitted: _Submitted, result: RemoteResult, job: Job | None) -> WorkerResult:
    """Say how a task went, as a local worker would. `job` is as its last rows left it."""
    turns, stop = (job.turns[submitted.turns :], job.stop) if job else ((), None)
    taken = sum(turn.outcome not in UNAVAILABLE for turn in turns)
    queued = replace(submitted.task.queued, begun=bool(job))
    if stop and not stop.ends_run:
        queued = replace(queued, stop=stop)
    elif not result.jobs or (result.failure and not stop):
        fault, died = result.failure or "It was interrupted.", result.lost or not result.failure
        return WorkerResult(queued, taken, fault=fault, died=died)
    calls = result.rows.replies[submitted.calls :]
    replies = [from_json(Reply, row["reply"]) for row in calls if not row["side"]]
    measuring = time.monotonic() - submitted.sent - sum(reply.seconds for reply in replies)
    queued = replace(queued, seconds=max(measuring, 0) / (len(turns) + 1))
    if not (job and turns):
        return WorkerResult(queued)
    if stop is Stop.AGENT_FAILED and turns[-1].outcome not in UNAVAILABLE:
        queued = replace(queued, stop=stop, failure=job.stop_detail)
    return WorkerResult(queued, taken, replies[-1] if replies else None, turns[-1].result.idle)
