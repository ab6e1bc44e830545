"""A worker: a process with a copy of its own, which takes one turn for each task."""

import re
import signal
import time
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from scate.adapters.base import Agent
from scate.policies.base import STOP
from scate.policies.ladder import Decision
from scate.supervisor.drivers.campaign.detach import ParentPipe
from scate.supervisor.drivers.campaign.merge import vary_name
from scate.supervisor.drivers.campaign.pool import END_TURN, WorkerResult, WorkerTask
from scate.supervisor.drivers.deliver import explain_fault
from scate.supervisor.drivers.lookup import open_store
from scate.supervisor.engine.agent import start_agent
from scate.supervisor.engine.audience import Audience
from scate.supervisor.engine.conversation import Conversation
from scate.supervisor.engine.decide import Choices
from scate.supervisor.engine.disk import is_disk_full
from scate.supervisor.engine.engine import Engine
from scate.supervisor.engine.log import Listener
from scate.supervisor.engine.setup import reopen_run
from scate.supervisor.model.campaign import QueuedTarget, worker_folder
from scate.supervisor.model.job import Job, Stop
from scate.supervisor.model.target import TargetSpec
from scate.supervisor.model.turn import Stage
from scate.supervisor.model.work import Work
from scate.supervisor.settings.home import run_folder, scate_home
from scate.supervisor.settings.model import Settings


class CampaignWorker:
    def __init__(self, run: str, number: int, settings: Settings, listener: Listener) -> None:
        self._run, self._number, self._settings, self._listener = run, number, settings, listener
        self._stack, self._is_verifying = ExitStack(), False
        self._engine: Engine | None = None
        self._agents: dict[tuple[str, tuple[str, ...]], Agent] = {}
        self._sessions: dict[tuple[str, str], tuple[str | None, int, str]] = {}
        """For an agent and a target: its session here, how many turns that has seen, its rung."""

    def perform(self, task: WorkerTask) -> WorkerResult:
        try:
            return self._take_turn(task.queued, self._open_conversation(task))
        except Exception as error:  # one target's failure does not end the campaign
            if is_disk_full(error, scate_home()):
                return WorkerResult(task.queued, fault=str(error), disk_full=True)
            if self._engine is None:
                raise
            return WorkerResult(task.queued, fault=explain_fault(self._engine.observer, error))
        finally:
            self._is_verifying = False

    def end_turn(self, *_: object) -> None:
        if not self._is_verifying:
            raise KeyboardInterrupt

    def close(self) -> None:
        self._stack.close()

    def _open_conversation(self, task: WorkerTask) -> Conversation:
        """Fit the engine to a task's agent and to its share of the budget."""
        choice, enter = task.agent, self._stack.enter_context
        if not self._engine:
            store = enter(open_store())
            folder = worker_folder(run_folder(self._run), self._number)
            self._engine = reopen_run(
                store, self._run, self._listener, lambda *_: self._settings, folder
            )
        header, key = self._engine.header, (choice.learner, choice.ladder)
        engine = replace(
            self._engine,
            header=replace(header, agent=choice.name, learner=choice.learner, rungs=choice.rungs),
            budget=replace(self._engine.budget, limit=task.limit, target=task.label),
            outlasts_outages=True,
        )
        if key not in self._agents:
            self._agents[key], _ = enter(start_agent(choice, engine.workspace))
        return Conversation(engine, self._agents[key], choice, self._number, task.is_fallback)

    def _take_turn(self, queued: QueuedTarget, conversation: Conversation) -> WorkerResult:
        engine, began, reply = conversation.engine, time.monotonic(), None
        job = _load_job(engine, queued.target, conversation.audience)
        taken, measuring = len(job.turns), time.monotonic() - began
        # A session lives in its worker's copy, and knows nothing of turns that others took.
        key = conversation.choice.learner, queued.target.label
        session, *seen = self._sessions.get(key, (None, 0, ""))
        job = replace(job, session=session if seen == [taken, job.rung] else None)

        job = engine.start(job, conversation.audience)
        if job.stage is Stage.INSTRUCTED and not job.stop:
            job = conversation.instruct(job)
            reply = job.turn.reply  # one from before a kill says nothing of today's agent
        if job.stage is Stage.ANSWERED:
            self._is_verifying, began = True, time.monotonic()
            job = engine.finish(job)
            seconds = measuring + time.monotonic() - began
            queued = replace(queued, seconds=max(queued.seconds, seconds))
            self._is_verifying = False
            job = engine.check_claims(job, conversation.audience)

        self._sessions[key], turns = (job.session, len(job.turns), job.rung), job.turns[taken:]
        idle = all(turn.result.idle for turn in turns)
        return WorkerResult(_update_queued(engine, queued, job), len(turns), reply, idle)


def _load_job(engine: Engine, spec: TargetSpec, audience: Audience) -> Job:
    """Read or begin a target's job. The queue may be a turn behind the store after a kill."""
    if job := engine.store.read_job(engine.run, spec.label):
        return job.reopen() if job.stop is Stop.BUDGET else job  # only a task's share ran out
    job = engine.measure(spec, Work(), audience)
    if spec.name:  # the parts of a module get a file each
        word = re.sub(r"(?<=[a-z\d])(?=[A-Z])|\W", "_", spec.name).strip("_").lower()
        job = replace(job, test_file=vary_name(engine.workspace.project, job.test_file, word))
    return engine.begin(job)


def _update_queued(engine: Engine, queued: QueuedTarget, job: Job) -> QueuedTarget:
    """Note what the target's next turn promises. A stop is free, so it is taken at once."""
    queued = replace(queued, begun=True, mid_plan=bool(job.continuing))
    if job.stop is Stop.BUDGET:
        return queued
    if not job.stop:
        if isinstance(found := engine.decider.look_ahead(job), Stop):
            job = engine.stop(job, found)
        elif stop := _find_sure_stop(engine, job, found):
            job = engine.decider.record(job, found, stop)
        else:
            is_urgent = queued.mid_plan or bool(found.forced)
            return replace(queued, situation=found.lowest.situation, mid_plan=is_urgent)
    return replace(queued, stop=job.stop, failure=job.stop_detail, mid_plan=False)


def _find_sure_stop(engine: Engine, job: Job, choices: Choices) -> Decision | None:
    """Return the policy's stop, if no draw could avoid it. The log is costly, so it comes last."""
    for reads_log in (False, True):
        decision = engine.decider.draw(job, choices, reads_log=reads_log)
        if decision.weights.keys() != {STOP} or decision.rung_probability < 1:
            return None
    return decision


def main() -> None:
    """Serve until interrupted, or until the daemon has closed the pipe."""
    pipe = ParentPipe()
    run, number, settings = pipe.receive()
    with closing(CampaignWorker(run, number, settings, pipe.send)) as worker:
        signal.signal(END_TURN, worker.end_turn)
        while True:
            pipe.send(worker.perform(pipe.receive()))


if __name__ == "__main__":
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        main()
