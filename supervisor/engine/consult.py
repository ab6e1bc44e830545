"""What an arm pays to find out once it has been chosen. It all counts towards the turn's cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from scate.adapters.base import Agent, Focus, Outcome, Reply, Request
from scate.policies.base import Result
from scate.supervisor.arms.planner.model import ARM as PLANNER
from scate.supervisor.engine.agent import choose_agent, started
from scate.supervisor.engine.choose import Decision
from scate.supervisor.engine.instruct import book
from scate.supervisor.engine.plans import plan_ahead
from scate.supervisor.engine.questions import ask_all
from scate.supervisor.engine.requirements import judge_listed
from scate.supervisor.engine.run import Run
from scate.supervisor.model.job import Job
from scate.supervisor.model.questions import Ask
from scate.supervisor.settings.keys import redactor_for

SHARE_FOR_QUESTIONS = 0.5
"""Of what is left of the budget, so that the turn itself can still be paid for."""


def consult(
    run: Run, job: Job, decision: Decision, agent: Agent | None
) -> tuple[Job, Decision | None]:
    """The decision is None if the arm has nothing to say after all."""
    job, ready = _consulted(run, job, decision, agent)
    if ready is not decision:
        run.store.save_job(run.id, job)  # what was paid for outlives a crash
    if ready is None and (cost := run.store.turn_cost(decision.number)):
        run.store.end_unspoken(decision.number, Result(decision.choice.arm, 0.0, cost))
    return job, ready


def _consulted(
    run: Run, job: Job, decision: Decision, agent: Agent | None
) -> tuple[Job, Decision | None]:
    if decision.choice.arm == PLANNER and not job.mid_plan:
        with _planning_agent(run, agent) as planner:
            return plan_ahead(run, job, decision, _asking(run, job, decision, planner))
    if decision.choice.arm == "cover_requirement":
        job, offer = judge_listed(run, job, decision.offer, _asking(run, job, decision, agent))
        return job, replace(decision, offer=offer) if offer else None
    return job, decision


@contextmanager
def _planning_agent(run: Run, agent: Agent | None) -> Iterator[Agent | None]:
    model = run.settings.planner.model
    if not (model and agent and agent.can_ask):
        yield agent
        return
    cheaper = run.settings.model_copy(update={"agent": run.header.agent, "model": model})
    with started(choose_agent(cheaper), run.workspace) as (planner, _):
        yield planner


def _asking(run: Run, job: Job, decision: Decision, agent: Agent | None) -> Ask | None:
    if agent is None or not agent.can_ask:
        return None

    def record(request: Request, reply: Reply) -> None:
        stored = replace(reply, text=redactor_for(run.settings)(reply.text))
        book(run, decision.number, request, stored, is_side=True)
        if reply.outcome is not Outcome.DONE:
            run.log.warning("a question got no answer", cause=reply.outcome, detail=reply.detail)

    def ask(texts: Sequence[str]) -> list[str]:
        run.workspace.copy.stage(job.work.files)
        return ask_all(agent, texts, _request(run, job, decision), record)

    return ask


def _request(run: Run, job: Job, decision: Decision) -> Request:
    settings, target = run.settings, run.observer.target(job.target)
    return Request(
        "",
        run.workspace.folder / "transcript",
        settings.turn_timeout,
        settings.idle_timeout,
        run.left * SHARE_FOR_QUESTIONS,
        focus=Focus(
            decision.choice.arm, target.path, target.module, job.test_file, decision.offer.lines
        ),
    )
