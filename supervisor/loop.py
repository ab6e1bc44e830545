"""The loop: observe, choose, instruct, verify, learn."""

from dataclasses import replace

from scate.adapters.base import Agent
from scate.supervisor.job import Job, Stop
from scate.supervisor.run import Run
from scate.supervisor.turn.begin import begin
from scate.supervisor.turn.choose import choose
from scate.supervisor.turn.consult import consult
from scate.supervisor.turn.instruct import instruct
from scate.supervisor.turn.learn import learn
from scate.supervisor.turn.verify import verify


def supervise(run: Run, agent: Agent) -> Stop | None:
    """Work through the targets in one session. Returns what ended the run early, if anything."""
    job = None
    for wanted in run.survey.targets:
        if not run.can_afford_a_turn:
            return Stop.BUDGET
        job = begin(run, wanted, after=job, can_ask=agent.can_ask)
        while not job.stop:
            job = take_turn(run, job, agent)
        if job.stop.ends_run:
            return job.stop
    return None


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


def stop(run: Run, job: Job, reason: Stop) -> Job:
    job = replace(job, stop=reason)
    run.store.save_job(run.id, job)
    run.log.info("stopped", target=job.wanted.label, reason=reason)
    return job
