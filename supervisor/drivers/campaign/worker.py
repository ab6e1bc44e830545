"""A worker: a process with a copy of its own, which takes one turn for each task."""

import os
import re
import signal
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from multiprocessing.connection import Connection
from typing import Any

from scate.adapters.base import Agent
from scate.policies.base import STOP, Choice, Experience, Situation
from scate.supervisor.drivers.campaign.merge import variant
from scate.supervisor.drivers.campaign.messages import RECALL, WorkerResult, WorkerSetup, WorkerTask
from scate.supervisor.drivers.deliver import explain_fault
from scate.supervisor.engine.agent import started
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.conversation import Conversation
from scate.supervisor.engine.disk import is_disk_full
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.setup import reopen_run
from scate.supervisor.model.campaign import QueuedTarget, worker_folder
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import Stage
from scate.supervisor.model.work import Work
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.store.store import Store


class CampaignWorker:
    def __init__(self, pipe: Connection, setup: WorkerSetup, stack: ExitStack) -> None:
        self.pipe, self.setup, self.stack = pipe, setup, stack
        self.agents: dict[str, Agent] = {}
        self.engine: Engine | None = None
        self.is_verifying = False
        self._sending = threading.Lock()

    def serve(self) -> None:
        while True:
            self.tell(self._obey(self.pipe.recv()))

    def tell(self, message: WorkerResult | Mapping[str, Any]) -> None:
        with self._sending:
            self.pipe.send(message)

    def recall(self, *_: object) -> None:
        if not self.is_verifying:
            raise KeyboardInterrupt

    def _obey(self, task: WorkerTask) -> WorkerResult:
        try:
            return self._take_turn(task, self._converse(task))
        except Exception as error:  # one target's failure does not end the night
            if is_disk_full(error, scate_home()):
                return WorkerResult(task.entry, fault=str(error), disk_full=True)
            if self.engine is None:
                raise
            return WorkerResult(task.entry, fault=explain_fault(self.engine.observer, error))
        finally:
            self.is_verifying = False

    def _converse(self, task: WorkerTask) -> Conversation:
        """Fit the engine to a task's agent and to its share of the budget."""
        if not self.engine:
            run, number, settings = self.setup.run, self.setup.number, self.setup.settings
            store = self.stack.enter_context(closing(Store(scate_home())))
            folder = worker_folder(run_folder(run), number)
            self.engine = reopen_run(store, run, self.tell, lambda *_: settings, folder)
        first, choice = self.engine.header.learner, task.agent
        engine = replace(
            self.engine,
            header=replace(self.engine.header, agent=choice.name, learner=choice.learner),
            budget=replace(self.engine.budget, limit=task.limit, target=task.entry.target.label),
            outlasts_outages=True,
        )
        if choice.learner not in self.agents:
            self.agents[choice.learner], _ = self.stack.enter_context(
                started(choice, engine.workspace)
            )
        agent, is_fallback = self.agents[choice.learner], choice.learner != first
        return Conversation(engine, agent, choice, self.setup.number, is_fallback)

    def _take_turn(self, task: WorkerTask, conversation: Conversation) -> WorkerResult:
        engine, entry, began = conversation.engine, task.entry, time.monotonic()
        speaker = self.setup.number, task.agent.learner
        job = _load_job(engine, entry.target, conversation.audience)
        job = job if entry.session_of == speaker else replace(job, session=None)
        taken, measuring = len(job.turns), time.monotonic() - began

        job = engine.start(job, conversation.audience)
        if job.stage is Stage.INSTRUCTED and not job.stop:
            job, entry = conversation.instruct(job), replace(entry, session_of=speaker)
        if not (reply := job.pending and job.pending.reply):
            return WorkerResult(_rank(engine, entry, job))
        self.is_verifying, began = True, time.monotonic()
        job = engine.finish(job)

        seconds = max(entry.seconds, measuring + time.monotonic() - began)
        entry, turns = _rank(engine, replace(entry, seconds=seconds), job), job.turns[taken:]
        idle = all(turn.result.idle for turn in turns)
        return WorkerResult(entry, len(turns), reply.outcome, idle, reply.detail, reply.retry_at)


def _load_job(engine: Engine, spec: TargetSpec, audience: Audience) -> Job:
    """The store has the last word, since the queue may be a turn behind after a kill."""
    if job := engine.store.job(engine.run, spec.label):
        return job.reopen() if job.stop is Stop.BUDGET else job  # only a task's share ran out
    job = engine.measure(spec, Work(), audience)
    if spec.name:  # the parts of a module get a file each
        word = re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W", "_", spec.name).strip("_").lower()
        job = replace(job, test_file=variant(engine.workspace.project, job.test_file, word))
    return engine.begin(job)


def _rank(engine: Engine, entry: QueuedTarget, job: Job) -> QueuedTarget:
    """Bring a target's entry up to date. A stop is free, so it is taken at once."""
    entry = replace(entry, begun=True, mid_plan=bool(job.continuing))
    if job.stop is Stop.BUDGET:
        return entry
    if not job.stop:
        if isinstance(found := engine.look_ahead(job), Stop):
            job = engine.stop(job, found)
        elif not job.continuing and _policy_stops(engine, found[0]):
            job = engine.decide(job, found[0], {STOP: 1}, Choice(STOP, 1))
        else:
            return replace(entry, situation=found[0])
    return replace(entry, stop=job.stop, failure=job.stop_detail, mid_plan=False)


def _policy_stops(engine: Engine, situation: Situation) -> bool:
    """The log is costly to learn from, so only a stop that is likely anyway is looked into."""

    def stops(history: Sequence[Experience]) -> bool:
        return engine.strategy.policy.weigh(situation, history).keys() == {STOP}

    return stops(()) and stops(engine.store.history(engine.header.learner))


def main(descriptor: int) -> None:
    """Serve until interrupted, or until the daemon has closed the pipe."""
    os.set_inheritable(descriptor, False)
    pipe = Connection(descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.path[:] = pipe.recv()
        with ExitStack() as stack:
            worker = CampaignWorker(pipe, pipe.recv(), stack)
            signal.signal(RECALL, worker.recall)
            worker.serve()
    except (KeyboardInterrupt, EOFError, ConnectionError):
        return


if __name__ == "__main__":
    main(int(sys.argv[1]))
