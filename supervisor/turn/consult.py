"""What an arm pays to find out once it has been chosen. It all counts towards the turn's cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from scate.adapters.base import Agent, Focus, Reply, Request
from scate.supervisor.job import Job
from scate.supervisor.questions import Ask, ask_all
from scate.supervisor.run import Run
from scate.supervisor.turn.choose import Decision
from scate.supervisor.turn.instruct import book
from scate.supervisor.turn.requirements import judge_listed

SHARE_FOR_QUESTIONS = 0.5
"""Of what is left of the budget, so that the turn itself can still be paid for."""


def consult(run: Run, job: Job, decision: Decision, agent: Agent | None) -> tuple[Job, Decision]:
    """With no agent to ask, each arm makes do with what scate can see for itself."""
    if decision.choice.arm != "cover_requirement":
        return job, decision
    with _asking(run, job, decision, agent) as ask:
        job, offer = judge_listed(run, job, decision.offer, ask)
    return job, replace(decision, offer=offer)


@contextmanager
def _asking(run: Run, job: Job, decision: Decision, agent: Agent | None) -> Iterator[Ask | None]:
    if agent is None or not agent.can_ask:
        yield None
        return

    def record(request: Request, reply: Reply) -> None:
        book(run, decision.number, request, reply)

    def ask(texts: Sequence[str]) -> list[str]:
        run.workspace.copy.stage(job.work.files)
        return ask_all(agent, texts, _request(run, job, decision), record)

    yield ask


def _request(run: Run, job: Job, decision: Decision) -> Request:
    settings, target = run.settings, run.observer.target(job.wanted)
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
