"""Workers on a Dask cluster. They share no disk, so a task there is the rest of a target."""

import secrets
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from scate.adapters.base import Reply
from scate.supervisor.drivers.campaign.messages import (
    WorkerMessage,
    WorkerResult,
    WorkerTask,
)
from scate.supervisor.drivers.remote.perform import GRACE_SECONDS
from scate.supervisor.drivers.remote.pool import open_pool
from scate.supervisor.drivers.remote.snapshot import Snapshot, take
from scate.supervisor.drivers.remote.task import errand_for
from scate.supervisor.engine.budget import charge_time
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.remote import RemoteProgress, RemoteResult
from scate.supervisor.model.serial import from_json
from scate.supervisor.model.turn import UNAVAILABLE
from scate.supervisor.python.observer import Observer
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.history import turn_id
from scate.supervisor.store.transfer import adopt, records_of
from scate.supervisor.workspace.workspace import Workspace


@dataclass
class _Away:
    number: int
    order: WorkerTask
    sent: float
    heard: float
    """When its rows last came."""
    turns: int
    """How many the target had taken before."""


class ClusterCrew:
    def __init__(self, observer: Observer, books: CampaignLedger) -> None:
        self._observer, self._books, self._away = observer, books, dict[str, _Away]()
        self._snapshot, self._stack = _snapshot(observer.workspace), ExitStack()
        labels = tuple(each.label for each in observer.survey.targets)
        self._requirements = observer.settings.requirements.model_copy(
            update={"shared_with": labels}
        )
        own = observer.settings.campaign
        self._pool = self._stack.enter_context(open_pool(own.scheduler, own.workers, own.send_env))

    @property
    def size(self) -> int:
        return self._pool.size

    def give(self, number: int, order: WorkerTask) -> None:
        observer, store, run = self._observer, self._books.store, self._books.id
        agent, label = order.agent, order.entry.target.label
        command = agent.options.command if agent.name == "command" else None
        chosen = {"agent": None if command else agent.name, "agent_cmd": command}
        # All sound tests come back, since they are compacted together at the end.
        chosen |= {"model": agent.options.model, "keep": "all"}
        own = {"budget": order.limit, "requirements": self._requirements}
        settings = observer.settings.model_copy(update={**chosen, **own})
        name, target = f"{run}-{secrets.token_hex(4)}", observer.workspace.project.shown(label)
        rows = records_of(store, run, label)
        # The target's own turns travel as rows, so they must not be learned from twice.
        episode = turn_id(run, rows.turns[0]["id"]) if rows.turns else ""
        history = [each for each in store.history(agent.learner) if each.episode != episode]
        task = errand_for(name, self._snapshot, [target], settings, history)
        self._pool.submit(replace(task, rows=rows))
        now, job = time.monotonic(), store.job(run, label)
        self._away[name] = _Away(number, order, now, now, len(job.turns) if job else 0)

    def news(self, timeout: float) -> list[WorkerMessage]:
        if (message := self._pool.news(timeout)) is None:
            return []
        away = self._away[message.errand]
        self._adopt(away, message)
        if isinstance(message, RemoteProgress):
            is_its_own = message.event["event"] in ("started", "delivered")
            return [] if is_its_own else [WorkerMessage(away.number, message.event)]
        del self._away[message.errand]
        job = self._books.store.job(self._books.id, away.order.entry.target.label)
        result = _result(away, message, job)
        return [WorkerMessage(away.number, result)]

    def recall(self) -> None:
        self._pool.recall()

    def close(self) -> None:
        with self._stack:
            give_up = time.monotonic() + 2 * GRACE_SECONDS
            with suppress(ScateError):  # without its scheduler, the night is still delivered
                self.recall()
                while self._away and time.monotonic() < give_up:
                    self.news(1.0)

    def _adopt(self, away: _Away, message: RemoteProgress | RemoteResult) -> None:
        """Take in the target's rows as they come, so that a death loses only the turn under way."""
        store, run, now = self._books.store, self._books.id, time.monotonic()
        if message.records.targets:
            adopt(store, run, message.records)
            away.heard = now
        elif isinstance(message, RemoteResult):  # its agent may have worked on until now
            usd = charge_time(now - away.heard, self._observer.settings.reward)
            store.raise_estimate(store.last_call(run, away.order.entry.target.label), usd)


def _snapshot(workspace: Workspace) -> Snapshot:
    """Of the private copy, since the user may have edited the checkout."""
    project, copy = workspace.project, workspace.copy
    repo = copy.top / project.checkout.repo.relative_to(project.checkout.top)
    there = replace(project.checkout, top=copy.top, repo=repo)
    taken = take(replace(project, checkout=there, root=copy.root))
    return replace(taken, top=str(project.checkout.top))


def _result(away: _Away, receipt: RemoteResult, job: Job | None) -> WorkerResult:
    entry, seconds = away.order.entry, time.monotonic() - away.sent
    turns = job.turns[away.turns :] if job else ()
    entry = replace(entry, begun=bool(job))
    # A share that paid for no turn would pay for none the next time either.
    if job and job.stop and (not job.stop.ends_run or (job.stop is Stop.BUDGET and not turns)):
        entry = replace(entry, stop=job.stop)
    if not receipt.jobs or (receipt.failure and not (job and job.stop)):
        fault, died = receipt.failure or "It was recalled.", receipt.lost or not receipt.failure
        return WorkerResult(entry, len(turns), fault=fault, died=died)
    rows = (row for row in receipt.records.replies if not row["side"])
    replies = [from_json(Reply, row["reply"]) for row in rows]
    measuring = max(seconds - sum(reply.seconds for reply in replies), 0)
    entry = replace(entry, seconds=measuring / (len(turns) + 1))
    if not (job and turns):
        return WorkerResult(entry)
    last, taken = replies[-1], sum(turn.outcome not in UNAVAILABLE for turn in turns)
    if job.stop is Stop.AGENT_FAILED and last.outcome not in UNAVAILABLE:
        entry = replace(entry, stop=job.stop, failure=job.stop_detail)
    return WorkerResult(
        entry, taken, last.outcome, turns[-1].result.idle, last.detail, last.retry_at
    )
