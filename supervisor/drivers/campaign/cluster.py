"""Workers on a Dask cluster. They share no disk, so an order there is a whole target."""

import secrets
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from scate.adapters.base import Reply
from scate.supervisor.drivers.campaign.messages import (
    UNAVAILABLE,
    WorkerMessage,
    WorkerResult,
    WorkerTask,
)
from scate.supervisor.drivers.campaign.meter import unanswered_usd
from scate.supervisor.drivers.remote.perform import GRACE_SECONDS
from scate.supervisor.drivers.remote.pool import open_pool
from scate.supervisor.drivers.remote.snapshot import Snapshot, take
from scate.supervisor.drivers.remote.task import errand_for
from scate.supervisor.engine.run import Run
from scate.supervisor.errors import ScateError
from scate.supervisor.model.job import Stop
from scate.supervisor.model.remote import RemoteProgress, RemoteResult
from scate.supervisor.model.serial import from_json
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.transfer import adopt
from scate.supervisor.workspace.workspace import Workspace


@dataclass
class _Away:
    number: int
    order: WorkerTask
    sent: float
    heard: float
    """When it last told of its spending."""


class ClusterCrew:
    def __init__(self, run: Run, books: CampaignLedger) -> None:
        self._run, self._books, self._away = run, books, dict[str, _Away]()
        self._snapshot, self._stack = _snapshot(run.workspace), ExitStack()
        labels = tuple(each.label for each in run.survey.targets)
        self._requirements = run.settings.requirements.model_copy(update={"shared_with": labels})
        own = run.settings.campaign
        self._pool = self._stack.enter_context(open_pool(own.scheduler, own.workers, own.send_env))

    @property
    def size(self) -> int:
        return self._pool.size

    def give(self, number: int, order: WorkerTask) -> None:
        run, agent, label = self._run, order.agent, order.entry.target.label
        command = agent.options.command if agent.name == "command" else None
        chosen = {"agent": None if command else agent.name, "agent_cmd": command}
        # All sound tests come back, since they are compacted together at the end.
        chosen |= {"model": agent.options.model, "keep": "all"}
        own = {"budget": order.allowance, "requirements": self._requirements}
        settings = run.settings.model_copy(update={**chosen, **own})
        name, target = f"{run.id}-{secrets.token_hex(4)}", run.workspace.project.shown(label)
        history = run.store.history(agent.learner)
        self._books.seat(number, "")
        self._books.assign(number, label)
        self._pool.submit(errand_for(name, self._snapshot, [target], settings, history))
        self._away[name] = _Away(number, order, time.monotonic(), time.monotonic())

    def news(self, timeout: float) -> list[WorkerMessage]:
        if (message := self._pool.news(timeout)) is None:
            return []
        away = self._away[message.errand]
        self._owe(away, message)
        if isinstance(message, RemoteProgress):
            is_its_own = message.event["event"] in ("started", "delivered")
            return [] if is_its_own else [WorkerMessage(away.number, message.event)]
        del self._away[message.errand]
        with self._run.store.atomically():
            adopt(self._run.store, self._run.id, message.records)
            self._books.unseat(away.number)
            result = _result(away, message)
            self._books.save([result.entry])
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
            for away in self._away.values():
                self._books.unseat(away.number)

    def _owe(self, away: _Away, message: RemoteProgress | RemoteResult) -> None:
        now, owed = time.monotonic(), message.spent_usd
        was_cut_off = isinstance(message, RemoteProgress) or message.report is None
        if message.mid_turn and was_cut_off:
            silence = now - away.heard if isinstance(message, RemoteResult) else 0.0
            owed += unanswered_usd(away.order.usual_usd, silence, self._run.settings.reward)
        away.heard = now
        self._books.owe(away.number, owed)


def _snapshot(workspace: Workspace) -> Snapshot:
    """Of the private copy, since the user may have edited the checkout."""
    project, copy = workspace.project, workspace.copy
    repo = copy.top / project.checkout.repo.relative_to(project.checkout.top)
    there = replace(project.checkout, top=copy.top, repo=repo)
    taken = take(replace(project, checkout=there, root=copy.root))
    return replace(taken, top=str(project.checkout.top))


def _result(away: _Away, receipt: RemoteResult) -> WorkerResult:
    """Another errand would start afresh, so a target that has brought tests back is over."""
    entry = away.order.entry
    if not receipt.jobs:
        return WorkerResult(
            entry,
            fault=receipt.failure or "It was recalled.",
            died=receipt.lost or not receipt.failure,
        )
    (job,) = receipt.jobs
    replies = [from_json(Reply, row["reply"]) for row in receipt.records.replies if not row["side"]]
    measuring = time.monotonic() - away.sent - sum(reply.seconds for reply in replies)
    entry = replace(entry, begun=True, seconds=measuring / (len(job.turns) + 1))
    is_blameless = not job.stop or (replies and replies[-1].outcome in UNAVAILABLE)
    if job.own.tests or not is_blameless:
        entry = replace(entry, stop=job.stop or Stop.INTERRUPTED, failure=job.stop_detail)
    if receipt.failure and not job.stop:
        return WorkerResult(entry, fault=receipt.failure, died=receipt.lost)
    if not replies:
        return WorkerResult(entry)
    turns, last = [turn for turn in job.turns if turn.outcome not in UNAVAILABLE], replies[-1]
    idle = all(turn.result.idle for turn in job.turns[-1:])
    return WorkerResult(entry, len(turns), last.outcome, idle, last.detail, last.retry_at)
