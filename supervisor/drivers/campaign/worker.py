"""A worker: a process with a copy of its own, which takes one turn of the loop for each order."""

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
from scate.supervisor.drivers.campaign.drafts import Drafts
from scate.supervisor.drivers.campaign.merge import variant
from scate.supervisor.drivers.campaign.messages import RECALL, WorkerResult, WorkerSetup, WorkerTask
from scate.supervisor.drivers.campaign.meter import Meter
from scate.supervisor.drivers.campaign.seat import SeatedRun, SeatedStore
from scate.supervisor.drivers.deliver import failure
from scate.supervisor.engine import loop
from scate.supervisor.engine.agent import AgentChoice, started
from scate.supervisor.engine.begin import begin
from scate.supervisor.engine.choose import prospect
from scate.supervisor.engine.disk import is_disk_full
from scate.supervisor.engine.instruct import NOT_THE_AGENTS_DOING
from scate.supervisor.engine.log import open_log
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.strategy import load_strategy
from scate.supervisor.model.campaign import DRAFTS, QueuedTarget, worker_folder
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.python.observer import Observer
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.store.campaigns import CampaignLedger
from scate.supervisor.store.store import Store
from scate.supervisor.workspace.workspace import twin


class Worker:
    def __init__(self, pipe: Connection, hiring: WorkerSetup, stack: ExitStack) -> None:
        self.pipe, self.hiring, self.stack = pipe, hiring, stack
        self.books = CampaignLedger(stack.enter_context(closing(Store(scate_home()))), hiring.run)
        self.drafts = Drafts(run_folder(hiring.run) / DRAFTS)
        self.agents: dict[str, Agent] = {}
        self.run: SeatedRun | None = None
        self.meter: Meter | None = None
        self._sending = threading.Lock()

    def serve(self) -> None:
        while True:
            self.tell(self._obey(self.pipe.recv()))

    def tell(self, message: WorkerResult | Mapping[str, Any]) -> None:
        with self._sending:
            self.pipe.send(message)

    def recalled(self, *_: object) -> None:
        reply = self.meter.last if self.meter else None
        if reply is None or reply.outcome in NOT_THE_AGENTS_DOING:
            raise KeyboardInterrupt

    def _obey(self, order: WorkerTask) -> WorkerResult:
        try:
            return self._take_turn(order)
        except Exception as error:  # one target's failure does not end the night
            if is_disk_full(error, scate_home()):
                return WorkerResult(order.entry, fault=str(error), disk_full=True)
            if self.run is None:
                raise
            return WorkerResult(order.entry, fault=str(failure(self.run, error).error))
        finally:
            self.meter = None

    def _take_turn(self, order: WorkerTask) -> WorkerResult:
        self.run = self.run or self._open_run()
        header = replace(self.run.header, agent=order.agent.name, learner=order.agent.learner)
        run, began = replace(self.run, header=header, allowance=order.allowance), time.monotonic()
        agent, speaker = self._agent(run, order.agent), (run.number, order.agent.learner)
        before = job = self._job(run, order.entry.target, agent)
        if order.entry.session_of != speaker:
            job = replace(job, session=None)
        recovered = self.drafts.judge(run, job)
        measuring = time.monotonic() - began
        self.meter = meter = Meter(agent, run.settings.reward, order.usual_usd, self._owe)
        if not job.stop and not recovered:
            loop.take_turn(run, job, meter)
        job = self._saved(job.target.label) or job
        if meter.answered_at:
            measuring += time.monotonic() - meter.answered_at
        turns, reply = job.turns[len(before.turns) :], recovered or meter.last
        entry = replace(
            _ranked(run, order.entry, job),
            session_of=speaker if turns else order.entry.session_of,
            seconds=max(order.entry.seconds, measuring),
        )
        if reply is None:
            return WorkerResult(entry)
        idle = all(turn.result.idle for turn in turns)
        return WorkerResult(entry, len(turns), reply.outcome, idle, reply.detail, reply.retry_at)

    def _open_run(self) -> SeatedRun:
        hiring, found = self.hiring, self.books.store.open_run(self.hiring.run)
        assert found
        workspace, header, survey = found
        log = open_log(None, self.tell)
        log.debug("working", doing="Making a copy of the project")
        folder = worker_folder(workspace.folder, hiring.number)
        own = twin(replace(workspace, settings=hiring.settings), folder)
        store = self.stack.enter_context(closing(SeatedStore(self.drafts, own.copy)))
        observer, strategy = Observer(own, survey, log), load_strategy(hiring.settings)
        return SeatedRun(
            *(hiring.run, header, survey, observer, store, strategy.policy, strategy.arms),
            number=hiring.number,
        )

    def _agent(self, run: Run, choice: AgentChoice) -> Agent:
        if choice.learner not in self.agents:
            agent, _ = self.stack.enter_context(started(choice, run.workspace))
            self.agents[choice.learner] = agent
        return self.agents[choice.learner]

    def _job(self, run: Run, wanted: TargetSpec, agent: Agent) -> Job:
        """The store has the last word, since the agenda may be a turn behind after a kill."""
        if job := self._saved(wanted.label):
            return job
        job = begin(run, wanted, can_ask=agent.can_ask)
        if wanted.name:  # the parts of a module get a file each
            word = re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W", "_", wanted.name).strip("_").lower()
            job = replace(job, test_file=variant(run.workspace.project, job.test_file, word))
            run.store.save_job(run.id, job)
        return job

    def _saved(self, label: str) -> Job | None:
        """An order's allowance may run out, but that does not end its target."""
        job = self.books.job(label)
        return replace(job, stop=None) if job and job.stop is Stop.BUDGET else job

    def _owe(self, usd: float) -> None:
        with closing(Store(scate_home())) as store:  # a connection serves only its own thread
            CampaignLedger(store, self.hiring.run).owe(self.hiring.number, usd)


def _ranked(run: Run, entry: QueuedTarget, job: Job) -> QueuedTarget:
    """A stop is free, so it is taken at once, and not when the target next comes up."""
    entry, outlook = replace(entry, begun=True), job.stop or prospect(run, job)
    if not isinstance(outlook, Stop):
        if job.mid_plan or not _policy_stops(run, outlook):
            return replace(entry, situation=outlook, mid_plan=job.mid_plan)
        run.store.begin_turn(run.id, job, run.header.learner, outlook, {STOP: 1}, Choice(STOP, 1))
        outlook = Stop.POLICY
    if not job.stop:
        loop.stop(run, job, outlook)
    return replace(entry, stop=outlook, failure=job.stop_detail, mid_plan=False)


def _policy_stops(run: Run, situation: Situation) -> bool:
    """The log is costly to learn from, so only a stop that is likely anyway is looked into."""

    def stops(history: Sequence[Experience]) -> bool:
        return run.policy.weigh(situation, history).keys() == {STOP}

    return stops(()) and stops(run.store.history(run.header.learner))


def main(descriptor: int) -> None:
    """It leaves when it is interrupted, or when the daemon has closed the pipe."""
    os.set_inheritable(descriptor, False)
    pipe = Connection(descriptor)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        sys.path[:] = pipe.recv()
        with ExitStack() as stack:
            worker = Worker(pipe, pipe.recv(), stack)
            signal.signal(RECALL, worker.recalled)
            worker.serve()
    except (KeyboardInterrupt, EOFError, ConnectionError):
        return


if __name__ == "__main__":
    main(int(sys.argv[1]))
