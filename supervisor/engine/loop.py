"""The loop: observe, choose, consult, instruct, verify, learn."""

from dataclasses import replace

from scate.adapters.base import Agent
from scate.supervisor.engine.begin import begin
from scate.supervisor.engine.choose import choose
from scate.supervisor.engine.consult import consult
from scate.supervisor.engine.instruct import instruct
from scate.supervisor.engine.learn import learn
from scate.supervisor.engine.run import Run
from scate.supervisor.engine.verify import verify
from scate.supervisor.model.job import Job, Stop


def supervise(run: Run, agent: Agent) -> Stop | None:
    """Work through the targets in one session. Returns what ended the run early, if anything."""
    job = None
    while isinstance(found := next_job(run, job, can_ask=agent.can_ask), Job):
        job = take_turn(run, found, agent)
    return found


def take_turn(run: Run, job: Job, agent: Agent) -> Job:
    decision = choose(run, job, run.observe(job))
    if isinstance(decision, Stop):
        return stop(run, job, decision)
    job, ready = consult(run, job, decision, agent)
    if not ready:
        return job
    if run.left <= 0:
        return stop(run, job, Stop.BUDGET)
    answer = instruct(run, job, ready, agent)
    outcome = verify(run, job, answer)
    return learn(run, job, ready, answer, outcome)


def next_job(run: Run, last: Job | None, *, can_ask: bool) -> Job | Stop | None:
    """The job whose turn it is, or what ends the run early, or None after its last target."""
    if last and (not last.stop or last.stop.ends_run):
        return last.stop or last
    targets = run.survey.targets
    if not (waiting := targets[targets.index(last.target) + 1 :] if last else targets):
        return None
    return begin(run, waiting[0], last, can_ask=can_ask) if run.can_afford_a_turn else Stop.BUDGET


def stop(run: Run, job: Job, reason: Stop) -> Job:
    job = replace(job, stop=reason)
    run.store.save_job(run.id, job)
    run.log.info("stopped", target=job.target.label, reason=reason)
    return job
